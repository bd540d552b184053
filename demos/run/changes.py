"""Starts the user's model or script again whenever its files change."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from assets.core.errors import DeckError
from assets.core.events import Emit, Note
from demos.link.base import after_cancel
from demos.run.choice import Choice
from demos.run.own_run import ChoiceReader, Stamps
from demos.run.runner import Runner
from demos.run.status import Status
from demos.run.watch import Condition, ended, stop_own_demo

# Seconds between two looks at the files. A change counts once they have stayed the same for two.
LOOK_EVERY = 0.15
# A later change may cure these. Any other error ends the watch.
CURABLE = ("wrong-fingerprint", "source-changed", "no-such-file")

PlayChoice = Callable[[Choice, Condition], Awaitable[Status]]


def _with_new_notes(choice: Choice, before: Choice) -> Choice:
    if not (choice.brought and before.brought):
        return choice
    notes = tuple(note for note in choice.brought.notes if note not in before.brought.notes)
    return replace(choice, brought=replace(choice.brought, notes=notes))


class ChangeWatcher:
    """While the files are bad, as when half written, the last good ones play on."""

    def __init__(self, runner: Runner, reader: ChoiceReader, play: PlayChoice, emit: Emit) -> None:
        self._runner, self._reader, self._play, self._emit = runner, reader, play, emit
        self._changed = asyncio.Queue[Choice]()
        self._is_waiting = False
        # Of the files as they are now.
        self._failure: DeckError | None = None

    async def watch(self, first: Choice, seconds: float | None) -> None:
        """When the time is up, raises if the latest files did not run well."""
        tasks = asyncio.create_task(self._notice(first)), asyncio.create_task(self._keep(first))

        async def wind_up() -> None:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await stop_own_demo(self._runner, self._emit)

        try:
            done, _ = await asyncio.wait(tasks, timeout=seconds, return_when="FIRST_COMPLETED")
        finally:
            await after_cancel(wind_up())
        for task in done:
            task.result()
        if self._failure:
            raise self._failure

    def _failed(self, error: DeckError) -> None:
        self._failure = error
        self._emit(Note(f"{error.message} {error.fix}", "warning"))

    async def _notice(self, latest: Choice) -> None:
        # None at first, since the files may have changed while the board was being reached.
        seen: Stamps | None = None
        before: list[Stamps] = []
        while True:
            await asyncio.sleep(LOOK_EVERY)
            now = await asyncio.to_thread(self._reader.stamps)
            is_steady, before = before == [now, now], [*before[-1:], now]
            if now == seen or not is_steady:
                continue
            is_due, seen = seen is not None and (self._is_waiting or self._failure), now
            try:
                found = await self._reader.read()
            except DeckError as error:
                self._failed(error)
                continue
            if is_due or found.uploads != latest.uploads:
                self._changed.put_nowait(_with_new_notes(found, latest))
                latest = found

    async def _keep(self, choice: Choice) -> None:
        while True:
            self._is_waiting, self._failure = False, None
            try:
                last = await self._play(choice, lambda now: ended(now) or not self._changed.empty())
                if last.fault:
                    self._failed(last.fault.error())
            except DeckError as error:
                if error.kind not in CURABLE:
                    raise
                self._failed(error)
            if self._changed.empty():
                self._is_waiting = True
                self._emit(Note("Waiting for a change."))
            choice = await self._changed.get()
            while not self._changed.empty():
                choice = self._changed.get_nowait()
            self._emit(Note(f"{choice.demo} has changed, and starts again."))
