"""Runs the steps that are left, judges each by its output, and remembers where it stopped."""

import time
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from assets.core.errors import DeckError, Misuse
from assets.core.events import CancelFlag, Emit, Step
from assets.core.text import duration, suggestion
from assets.files.store import Store, Versioned
from toolbox.programs import Command, alone_in, run
from toolbox.rebuild.steps import RebuildStep, SourceTree

CLONE_GIGABYTES = 3


class _Record(Versioned):
    """The steps that broke off, or were built on outputs that have been replaced since."""

    stale: list[str] = field(default_factory=list, name="spoilt")


class StepOutcome(Struct, frozen=True):
    name: str
    state: Literal["done", "skipped", "failed", "pending"]
    seconds: float = 0
    log: str | None = None


class Rebuild:
    """Runs the steps that are left. Outputs made by hand count. `steps` stays current."""

    def __init__(self, tree: SourceTree, redo: str) -> None:
        self._tree = tree
        self._store = Store(tree.logs / "progress.json", _Record)
        self._stages = tree.stages()
        names = [stage.name for stage in self._stages]
        if (redo := redo.lower()) and redo not in names:
            fix = f"{suggestion(redo, names)}The steps are {', '.join(names)}."
            raise Misuse("unknown-step", f"There is no step '{redo}' to redo.", fix)
        self._redo = redo
        self._find_steps_left()

    def _find_steps_left(self) -> None:
        self._clones = [clone for clone in self._tree.clones() if not clone.present]
        self._stale = {*self._store.load().stale}
        self._left: dict[str, RebuildStep] = {}
        self._outcomes = {"clone": StepOutcome("clone", "pending" if self._clones else "skipped")}
        for stage in self._stages:
            name, missing = stage.name, stage.missing_output()
            if self._left or missing or name in (self._redo, *self._stale):
                self._left[name] = stage
                if not missing or stage.outputs[0].exists():
                    self._stale.add(name)
            self._outcomes[name] = StepOutcome(name, "pending" if name in self._left else "skipped")

    @property
    def finished(self) -> bool:
        return all(each.state in ("done", "skipped") for each in self._outcomes.values())

    def steps(self) -> list[StepOutcome]:
        return list(self._outcomes.values())

    def script(self) -> list[str]:
        """Returns the commands that `run` would run."""
        lines = ["# clone" if self._clones else "# clone: done already"]
        lines += [str(each) for clone in self._clones for each in clone.commands()]
        for stage in self._stages:
            if stage.name in self._left:
                lines += [f"# {stage.name}: {stage.summary}", *map(str, self._commands(stage))]
            else:
                lines.append(f"# {stage.name}: done already")
        return lines

    def gigabytes(self) -> float:
        """Estimates the room that is needed. A step that broke off has taken much of its own."""
        fresh = (stage.gigabytes for name, stage in self._left.items() if name not in self._stale)
        return sum(fresh) + (CLONE_GIGABYTES if self._clones else 0)

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        with alone_in(self._tree.folder):
            self._find_steps_left()
            for name, outcome in self._outcomes.items():
                if outcome.state == "skipped":
                    emit(Step(name, "skipped", "done already"))
                else:
                    self._step(name, emit, cancel)

    def _step(self, name: str, emit: Emit, cancel: CancelFlag) -> None:
        log, began = self._tree.logs / f"{name}.log", time.monotonic()
        summary = self._tree.summaries()[name]
        emit(Step(name, "running", summary))
        state: Literal["done", "failed"] = "failed"
        try:
            if name == "clone":
                for clone in self._clones:
                    clone.fetch(emit, cancel, log)
            else:
                self._build(self._left[name], log, emit, cancel)
            state = "done"
        finally:
            seconds = round(time.monotonic() - began, 1)
            self._outcomes[name] = StepOutcome(name, state, seconds, str(log))
            emit(Step(name, state, f"{summary}, {duration(seconds)}"))

    def _build(self, stage: RebuildStep, log: Path, emit: Emit, cancel: CancelFlag) -> None:
        commands = self._commands(stage)
        self._remember(self._stale | {stage.name})
        for program in commands:
            if (ended := run(program, emit, cancel, log)).status:
                problem = f"{program.words[0]} ended with status {ended.status}"
                break
        else:
            if not (missing := stage.missing_output()):
                self._remember(self._stale - {stage.name})
                return
            problem = f"it reported success, but {missing}"
        raise DeckError(
            "step-failed",
            f"The {stage.name} step failed: {problem}.\n  {ended.complaint}",
            f"Read {log}. The next run starts at this step.",
        )

    def _commands(self, stage: RebuildStep) -> list[Command]:
        return stage.reset + stage.commands if stage.name in self._stale else stage.commands

    def _remember(self, stale: set[str]) -> None:
        self._stale = stale
        with self._store.edit() as record:
            record.stale = sorted(stale)
