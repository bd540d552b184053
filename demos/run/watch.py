"""Follows a board twice a second, and gets it back when the link drops."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator

from msgspec.structs import replace

from assets.core.error_kinds import ErrorKind
from assets.core.errors import DeckError
from assets.core.events import Event
from assets.system import clock
from demos.link.base import LinkDown
from demos.link.console_login import ConsoleLine
from demos.run.runner import Runner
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
        try:
            while True:
                waiting = asyncio.ensure_future(self._news.wait())
                try:
                    await asyncio.wait(
                        [polling, waiting], timeout=2 * PERIOD, return_when="FIRST_COMPLETED"
                    )
                finally:
                    waiting.cancel()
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
            self._recent.extend(await self._runner.recent_rates())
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
        def heard(event: Event) -> None:
            """Notes a sign of booting.

            After a power cut a board is silent at first, and then it boots.
            """
            if isinstance(event, ConsoleLine) and self._link == "hung":
                self._link = "rebooting"
                self._news.set()

        rebooted = await self._runner.board.reconnect(heard)
        note = "The board rebooted." if rebooted else "The link was down; the board ran on."
        self._note = note, clock.now() + NOTE_FOR
