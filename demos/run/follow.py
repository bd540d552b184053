"""The one loop that follows a board, for `run`, `bench` and the demo menu."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import cast

from assets.catalog.advice import after_power_cut
from assets.catalog.boards import BoardModel
from assets.core.error_kinds import ErrorKind
from assets.core.errors import DeckError
from assets.core.events import Emit, Line, Note
from assets.core.text import duration, sentences
from assets.system import clock
from demos.agent.protocol import Entry
from demos.run.choice import Choice
from demos.run.runner import STOP_PATIENCE, Runner
from demos.run.status import LinkState, Status
from demos.run.watch import watch

OnStatus = Callable[[Status], None]
Condition = Callable[[Status], bool]

LINK_TROUBLE = {
    "lost": "The link is lost. Reconnecting; the demo may well be running still.",
    "rebooting": "The board is rebooting. Set-up is repeated when it is back.",
    "hung": "The board does not answer: it has hung, or lost its power or network.",
}
# A boot, and an SSH server after it, take less than this.
PATIENCE = {"lost": 120.0, "rebooting": 240.0, "hung": 90.0}


class DemoReplaced(DeckError):
    def __init__(self, demo: str) -> None:
        message = f"{demo} was ended from elsewhere, or by a reboot."
        super().__init__("demo-ended", message, "See 'dpudeck status', and start it again.")


class BoardLost(DeckError):
    def __init__(self, link: LinkState, seconds: float, model: BoardModel | None) -> None:
        super().__init__(
            cast(ErrorKind, f"link-{link}"),
            f"The board has not answered for {duration(seconds)}.",
            sentences("Check its power and cables.", after_power_cut(model)),
        )


def ended(status: Status) -> bool:
    return status.running is None


def under_way(status: Status) -> bool:
    """Returns whether the demo has begun its work, or has ended."""
    return status.state == "running" or ended(status)


async def follow(runner: Runner, emit: Emit, *, on_status: OnStatus, until: Condition) -> Status:
    """Emits the new log lines and notes of each status, whichever demo plays."""
    last = Status()
    async with contextlib.aclosing(watch(runner)) as statuses:
        while True:
            status = await anext(statuses)
            for event in _news(last, status):
                emit(event)
            on_status(status)
            if until(status):
                return status
            last = status


async def run_demo(
    runner: Runner,
    choice: Choice | Entry,
    emit: Emit,
    *,
    on_status: OnStatus,
    until: Condition = ended,
) -> Status:
    """Starts a demo and follows that run alone. If cancelled, stops it and nothing else.

    A show that it paused plays again once it has ended.
    Raises `DemoReplaced` or `BoardLost`. `on_status` never sees a figure from another run.
    """
    heard, boot = clock.now(), runner.board.facts.boot_id

    def check(status: Status) -> None:
        nonlocal heard
        if status.link != "up":
            if clock.now() - heard > PATIENCE[status.link]:
                raise BoardLost(status.link, clock.now() - heard, runner.board.facts.model)
        elif status.plan == runner.started:
            heard = clock.now()
        elif status.fault and runner.board.facts.boot_id != boot:
            # The agent of the new boot knows from its journal that the board reset.
            if status.running:
                raise status.fault.error()
        else:
            raise DemoReplaced(choice.demo)
        on_status(status)

    try:
        await runner.start(choice, emit)
        heard = clock.now()
        last = await follow(
            runner, emit, on_status=check, until=lambda now: now.link == "up" and until(now)
        )
    except (asyncio.CancelledError, BrokenPipeError):
        await _stop_own_demo(runner, emit)
        raise
    if ended(last) and last.paused:
        await runner.end_pause(emit)
    return last


async def _stop_own_demo(runner: Runner, emit: Emit) -> None:
    try:
        async with asyncio.timeout(STOP_PATIENCE):
            paused = await runner.stop_own()
    except (DeckError, TimeoutError):
        emit(Note("The demo may still be running: 'dpudeck stop' ends it.", "warning"))
    else:
        if paused:
            await runner.end_pause(emit)


def _news(last: Status, status: Status) -> Iterator[Line | Note]:
    agent_restarted = status.logged < last.logged
    new_lines = status.logged if agent_restarted else status.logged - last.logged
    if new_lines:
        yield from map(Line, status.log[-new_lines:])
    for note in (status.overheated, *status.notes):
        if note and note not in (last.overheated, *last.notes):
            yield Note(note, "warning")
    if status.link not in ("up", last.link):
        yield Note(LINK_TROUBLE[status.link], "warning")
