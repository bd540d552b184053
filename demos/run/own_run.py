"""Runs what the user brings: reads it, and saves its results."""

import asyncio
import contextlib
import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Event, Note
from assets.core.running import blocking
from assets.core.text import plain, plural
from assets.system import command_line
from demos.link.base import LinkDown, after_cancel
from demos.own.demo import model_demo, script_demo
from demos.own.files import files_ending, full_path
from demos.own.model import read_model
from demos.own.saved import RESULTS, ResultSaver
from demos.own.script import script_files
from demos.run.choice import Choice, canonical, kind_of, with_own_model
from demos.run.runner import Runner
from demos.run.status import Status
from demos.run.watch import Condition, ended, run_demo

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
            fix = "Give labels with --labels, and one clip, picture or folder with --source."
            raise Misuse("usage", message, fix)
        self._asked, self._wishes, self._words, self._asker = asked, wishes, words, asker
        self._answers: dict[str, str] = {}
        self._xmodel: Path | None = None
        self._labels: list[Path] = []

    async def read(self) -> Choice:
        asked = self._asked
        if self.kind == "script":
            own = await blocking(lambda: script_demo(asked.demo, self._words, bool(asked.source)))
            choice = replace(asked, brought=own)
        elif self.kind == "model":
            choice = await self._read_model()
        else:
            choice = await blocking(lambda: with_own_model(asked))
        self._xmodel = choice.own.xmodel if choice.own else None
        return canonical(choice)

    async def _read_model(self) -> Choice:
        # Late, since they load numpy.
        from demos.own.settings import read_settings
        from demos.own.settle import assess_by_asking

        model, wishes = await blocking(lambda: read_model(self._asked.demo)), self._wishes
        settings = read_settings(model.xmodel, wishes.labels, wishes.family, wishes.scaling)
        self._labels = [Path(settings.labels)] if settings.labels else []
        before = dict(self._answers)
        found = await assess_by_asking(model, settings, self._asker, self._answers)
        if found.obstacle:
            raise found.obstacle
        assert found.setup
        notes = [Note(f"Running {model.name} ({model.upload.build}) as {found.summary}.")]
        if self._answers != before:
            given = asdict(wishes) | self._answers
            flags = (word for key, it in given.items() if it for word in (f"--{key}", str(it)))
            words = command_line(self._asked.demo, *flags)
            notes.append(Note(f"To be asked no more, run 'dpudeck inspect {words} --write'."))
        notes += [Note(warning, "warning") for warning in found.warnings]
        return replace(self._asked, own=model, brought=model_demo(model, found.setup, notes))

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
            # `until` may have ended the following, and left the model at work.
            await runner.stop_own()
            await saver.fetch(board.shell)
        finally:
            await saver.tidy(board.shell)
            if unread := saver.unreadable:
                text = f"{plural(len(unread), 'file')} could not be read, such as {unread[0]}."
                emit(Note(plain(text), "warning"))
            if saver.frames:
                emit(Saved(saver.frames - len(unread), folder / RESULTS))

    try:
        while not running.done():
            # Following the run brings a lost link back.
            with contextlib.suppress(LinkDown):
                await saver.fetch(board.shell)
            await asyncio.wait([running], timeout=0.25)
        return running.result()
    finally:
        await after_cancel(wind_up())
