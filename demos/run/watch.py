"""Follows a board twice a second, and gets it back when the link drops."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from typing import cast

from msgspec.structs import replace

from assets.catalog.advice import after_power_cut
from assets.catalog.boards import BoardModel
from assets.core.errors import DeckError, ErrorKind
from assets.core.events import Emit, Event, Line, Note
from assets.core.text import duration, sentences
from assets.system import clock
from demos.agent.protocol import Entry, unseal
from demos.link.base import LinkDown
from demos.link.console_login import ConsoleLine
from demos.run.choice import Choice
from demos.run.runner import STOP_PATIENCE, Runner
from demos.run.status import STALE_AFTER, LinkState, Status

PERIOD = 0.5
RETRY_AFTER = 1.0
NOTE_FOR = 30.0
# Waiting cures these. Any other error while reconnecting needs a person, and ends the watch.
PASSING: set[ErrorKind] = {
    "board-slow",
    "agent-gone",
    "link-noisy",
    "port-busy",
    "console-unusable",
}
LINK_TROUBLE = {
    "lost": "The link is lost. Reconnecting; the demo may well be running still.",
    "rebooting": "The board is rebooting. Set-up is repeated when it is back.",
    "hung": "The board does not answer: it has hung, or lost its power or network.",
}
# A boot, and an SSH server after it, take less than this.
PATIENCE = {"lost": 120.0, "rebooting": 240.0, "hung": 90.0}

Condition = Callable[[Status], bool]


def watch(runner: Runner) -> AsyncGenerator[Status, None]:
    return _Watch(runner).follow()


class _Watch:
    """Polls in a task of its own, so that a link that is slow to fail still shows as stale."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._status: Status | None = None
        self._heard = clock.now()
        self._news = asyncio.Event()
        self._recent: deque[float] = deque(maxlen=120)
        self._link: LinkState = "up"
        self._note = ("", 0.0)

    async def follow(self) -> AsyncGenerator[Status, None]:
        polling = asyncio.ensure_future(self._poll())
        polling.add_done_callback(lambda _: self._news.set())
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(2 * PERIOD):
                        await self._news.wait()
                if polling.done():
                    polling.result()
                self._news.clear()
                if self._status or self._link != "up":
                    yield self._shown(self._status or Status())
        finally:
            polling.cancel()

    def _shown(self, status: Status) -> Status:
        now = clock.now()
        stale = status.stale or self._link != "up" or now - self._heard > STALE_AFTER
        note, until = self._note
        return replace(
            status,
            link=status.link if self._link == "up" else self._link,
            stale=stale,
            rate=replace(status.rate, stale=True) if stale and status.rate else status.rate,
            recent=tuple(self._recent),
            notes=(*status.notes, note) if note and now < until else status.notes,
        )

    async def _poll(self) -> None:
        while True:
            began = clock.now()
            try:
                if self._link != "up":
                    await self._recover()
                await self._take(await self._runner.status(mend=True))
            except DeckError as error:
                self._went_down(error)
                await asyncio.sleep(RETRY_AFTER)
            await asyncio.sleep(max(0.05, began + PERIOD - clock.now()))

    async def _take(self, status: Status) -> None:
        if not self._status:
            # The board keeps the rates of the last minute.
            self._recent.extend(unseal(await self._runner.board.agent.read("recent")) or [])
        elif status.demo != self._status.demo:
            self._recent.clear()
        if status.state == "running" and status.rate and not status.rate.stale:
            self._recent.append(status.rate.value)
        self._status, self._heard, self._link = status, clock.now(), "up"
        self._news.set()

    def _went_down(self, error: DeckError) -> None:
        if not isinstance(error, LinkDown) and error.kind not in PASSING:
            raise error
        announced = self._status and self._status.state == "rebooting"
        outage = error.outage if isinstance(error, LinkDown) else "hung"
        # A board that is rebooting refuses connections for a while.
        rebooting = announced or (self._link == "rebooting" and outage == "lost")
        self._link = "rebooting" if rebooting else outage
        self._news.set()

    async def _recover(self) -> None:
        def notice_boot(event: Event) -> None:
            # After a power cut a board is silent at first, and then it boots.
            if isinstance(event, ConsoleLine) and self._link == "hung":
                self._link = "rebooting"
                self._news.set()

        rebooted = await self._runner.board.reconnect(notice_boot)
        note = "The board rebooted." if rebooted else "The link was down; the board ran on."
        self._note = note, clock.now() + NOTE_FOR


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


async def follow(runner: Runner, emit: Emit, until: Condition) -> Status:
    """Emits each status, after its new log lines and notes, whichever demo plays."""
    last = Status()
    async with contextlib.aclosing(watch(runner)) as statuses:
        while True:
            status = await anext(statuses)
            for event in _news(last, status):
                emit(event)
            emit(status)
            if until(status):
                return status
            last = status


async def run_demo(
    runner: Runner, choice: Choice | Entry, emit: Emit, until: Condition = ended
) -> Status:
    """Starts a demo and follows that run alone. If cancelled, stops it and nothing else.

    A show that it paused plays again once it has ended.
    Raises `DemoReplaced` or `BoardLost`. A status of another run is never emitted.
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

    def checked(event: Event) -> None:
        if isinstance(event, Status):
            check(event)
        emit(event)

    try:
        await runner.start(choice, emit)
        heard = clock.now()
        last = await follow(runner, checked, lambda now: now.link == "up" and until(now))
    except (asyncio.CancelledError, BrokenPipeError):
        await stop_own_demo(runner, emit)
        raise
    if ended(last) and last.paused:
        await runner.end_pause(emit)
    return last


async def stop_own_demo(runner: Runner, emit: Emit) -> None:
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
    if last.plan == status.plan and new_lines > len(status.log):
        yield Line(f"[{new_lines - len(status.log)} lines skipped]")
    if new_lines:
        yield from map(Line, status.log[-new_lines:])
    for note in (status.overheated, *status.notes):
        if note and note not in (last.overheated, *last.notes):
            yield Note(note, "warning")
    if status.link not in ("up", last.link):
        yield Note(LINK_TROUBLE[status.link], "warning")
