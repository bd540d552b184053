"""Runs what the user brings: reads it, saves its results, and starts it again when it changes."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Event, Note
from assets.core.running import blocking
from assets.core.text import plain, plural
from demos.link.base import LinkDown, after_cancel
from demos.own.demo import model_demo, script_demo
from demos.own.files import files_ending, full_path
from demos.own.model import read_model
from demos.own.saved import RESULTS, ResultSaver
from demos.own.script import script_files
from demos.own.settings import read_settings
from demos.run.choice import Choice, canonical, kind_of, with_own_model
from demos.run.runner import Runner
from demos.run.status import Status
from demos.run.watch import Condition, ended, run_demo

# Seconds between two looks at the files. A change counts once they have stayed the same for two.
LOOK_EVERY = 0.15
# Seconds for which a model may wait for the laptop to fetch its results, before it counts as hung.
SAVING_PAUSE = 600
Stamps = dict[Path, tuple[int, int, int]]


class Saved(Event, frozen=True):
    EVENT = "saved"

    frames: int
    path: Path


class ModelWishes(Struct, frozen=True):
    labels: Path | None = None
    family: str | None = None
    scaling: str | None = None


class ChoiceReader:
    """Reads the user's files, as often as it is asked. A question is put only once."""

    def __init__(
        self, asked: Choice, wishes: ModelWishes, words: tuple[str, ...], asker: Asker
    ) -> None:
        self.kind = kind_of(asked.demo)
        if wishes != ModelWishes() and self.kind != "model":
            message = "--labels, --family and --scaling are for a model that is run by itself."
            raise Misuse("usage", message, "Give the .xmodel as the demo, or leave them out.")
        if words and self.kind != "script":
            message = f"'{words[0]}' is one word too many: only a script takes words of its own."
            raise Misuse("usage", message, "Give a clip or a picture with --source.")
        self._asked, self._wishes, self._words, self._asker = asked, wishes, words, asker
        self._answers: dict[str, str] = {}
        self._xmodel: Path | None = None
        self._labels: list[Path] = []

    async def read(self) -> Choice:
        choice = self._asked
        if self.kind == "script":
            own = await blocking(lambda: script_demo(choice.demo, self._words, bool(choice.source)))
            choice = replace(choice, brought=own)
        elif self.kind == "model":
            choice = await self._read_model()
        else:
            choice = await blocking(lambda: with_own_model(self._asked))
        self._xmodel = choice.own.xmodel if choice.own else None
        return canonical(choice)

    async def _read_model(self) -> Choice:
        # Late, since it loads numpy.
        from demos.own.settle import inspect_command, settle_by_asking

        model, wishes = await blocking(lambda: read_model(self._asked.demo)), self._wishes
        settings = read_settings(model.xmodel, wishes.labels, wishes.family, wishes.scaling)
        self._labels = [Path(settings.labels)] if settings.labels else []
        before = dict(self._answers)
        settled = await settle_by_asking(model, settings, self._asker, self._answers)
        notes = [Note(f"Running {model.name} ({model.upload.build}) as {settled}.")]
        if self._answers != before:
            flags = " ".join(f"--{key} {value}" for key, value in self._answers.items())
            notes.append(Note(f"To be asked no more: {inspect_command(model)} {flags} --write"))
        if settled.warning:
            notes.append(Note(settled.warning, "warning"))
        return replace(self._asked, own=model, brought=model_demo(model, settled.setup, notes))

    def stamps(self) -> Stamps:
        """Returns what changes when any of the files does. Empty while they cannot be listed."""
        with contextlib.suppress(OSError, DeckError):
            if self._xmodel:
                paths = files_ending(self._xmodel.parent, ".xmodel", ".prototxt", ".toml")
            else:
                paths = script_files(full_path(self._asked.demo), self._words).sent
            found = {path: path.stat() for path in (*paths, *filter(os.path.exists, self._labels))}
            return {
                path: (it.st_size, it.st_mtime_ns, it.st_ctime_ns) for path, it in found.items()
            }
        return {}


async def run_and_save(
    runner: Runner, choice: Choice, folder: Path, emit: Emit, until: Condition = ended
) -> Status:
    """Does what `run_demo` does. What the model had finished is saved however it ends."""
    assert choice.brought
    board, demo = runner.board, choice.brought.demo
    saver = ResultSaver(folder, board.shell)
    demo = replace(demo, command=(*demo.command, *saver.words), pause=SAVING_PAUSE)
    saving = replace(choice, brought=replace(choice.brought, demo=demo))
    running = asyncio.create_task(run_demo(runner, saving, emit, until))

    async def wind_up() -> None:
        running.cancel()
        await asyncio.wait([running])
        try:
            await saver.fetch(board.shell)
        finally:
            await saver.tidy(board.shell)
            if unread := saver.unreadable:
                text = f"{plural(len(unread), 'file')} could not be read, such as {unread[0]}."
                emit(Note(plain(text), "warning"))
            if saver.frames:
                emit(Saved(saver.frames, folder / RESULTS))

    try:
        while not running.done():
            # Following the run brings a lost link back.
            with contextlib.suppress(LinkDown):
                await saver.fetch(board.shell)
            await asyncio.wait([running], timeout=0.25)
        return running.result()
    finally:
        await after_cancel(wind_up())


async def run_at_each_change(
    reader: ChoiceReader,
    first: Choice,
    play: Callable[[Choice, Condition], Awaitable[Status]],
    emit: Emit,
) -> None:
    """Never returns. While the files are bad, as when half written, the last good ones play on."""
    choice, is_over = first, False
    changed = asyncio.Queue[Choice]()

    async def notice() -> None:
        latest, seen = first, await asyncio.to_thread(reader.stamps)
        before = [seen, seen]
        while True:
            await asyncio.sleep(LOOK_EVERY)
            now = await asyncio.to_thread(reader.stamps)
            is_steady, before = before == [now, now], [before[1], now]
            if now == seen or not is_steady:
                continue
            seen = now
            try:
                found = await reader.read()
            except DeckError as error:
                emit(Note(f"{error.message} {error.fix}", "warning"))
                continue
            if found.uploads != latest.uploads or is_over:
                changed.put_nowait(latest := found)

    noticing = asyncio.create_task(notice())
    try:
        while True:
            is_over = False
            try:
                last = await play(choice, lambda now: ended(now) or not changed.empty())
                failure = last.fault.error() if last.fault else None
            except DeckError as error:
                if error.kind not in ("wrong-fingerprint", "source-changed", "no-such-file"):
                    raise
                failure = error
            if failure:
                emit(Note(f"{failure.message} {failure.fix}", "warning"))
            if is_over := changed.empty():
                emit(Note("Waiting for a change."))
            choice = await changed.get()
            while not changed.empty():
                choice = changed.get_nowait()
            emit(Note(f"{choice.demo} has changed, and starts again."))
    finally:
        noticing.cancel()
