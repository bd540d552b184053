"""Runs the steps that are left, judges each by its output, and remembers where it stopped."""

import time
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Note, Step
from assets.core.text import duration, suggestion
from assets.files.store import Store, Versioned
from toolbox.programs import alone_in, run
from toolbox.rebuild import checks
from toolbox.rebuild.steps import RebuildStep, SourceTree

CLONE_GIGABYTES = 3


class _Record(Versioned):
    """The steps that broke off, or were built on outputs that have been replaced since."""

    stale: list[str] = field(default_factory=list, name="spoilt")


class StepResult(Struct, frozen=True):
    name: str
    state: Literal["done", "skipped", "failed", "pending"]
    seconds: float = 0
    log: str | None = None


class Rebuild:
    """Runs the steps that are left. Outputs made by hand count. `outcomes` stays current."""

    def __init__(self, tree: SourceTree, *, redo: str = "", min_free: float | None = None) -> None:
        """Plans the work. `redo` runs again, with all after it. `min_free` is in gigabytes."""
        self.tree = tree
        self._store = Store(tree.logs / "progress.json", _Record)
        self._stages = tree.stages()
        self._min_free = min_free
        names = [stage.name for stage in self._stages]
        if (redo := redo.lower()) and redo not in names:
            fix = f"{suggestion(redo, names)}The steps are {', '.join(names)}."
            raise Misuse("unknown-step", f"There is no step '{redo}' to redo.", fix)
        self._redo = redo
        self._find_steps_left()

    def _find_steps_left(self) -> None:
        self._clones = [clone for clone in self.tree.clones() if not clone.present]
        self._stale = {*self._store.load().stale}
        self._left: list[RebuildStep] = []
        for stage in self._stages:
            missing = stage.missing_output()
            if self._left or missing or stage.name in (self._redo, *self._stale):
                self._left.append(stage)
                if not missing or stage.outputs[0].exists():
                    self._stale.add(stage.name)
        self.outcomes = {"clone": StepResult("clone", "pending" if self._clones else "skipped")}
        for stage in self._stages:
            self.outcomes[stage.name] = StepResult(
                stage.name, "pending" if stage in self._left else "skipped"
            )

    @property
    def finished(self) -> bool:
        return all(each.state in ("done", "skipped") for each in self.outcomes.values())

    @property
    def summaries(self) -> dict[str, str]:
        return {"clone": "Sources", **{stage.name: stage.summary for stage in self._stages}}

    def script(self) -> list[str]:
        """Returns the commands that `run` would run."""
        lines = ["# clone" if self._clones else "# clone: done already"]
        lines += [str(each) for clone in self._clones for each in clone.commands()]
        for stage in self._stages:
            if stage in self._left:
                reset = stage.reset if stage.name in self._stale else []
                lines += [f"# {stage.name}: {stage.summary}", *map(str, reset + stage.commands)]
            else:
                lines.append(f"# {stage.name}: done already")
        return lines

    def check(self, emit: Emit, cancel: CancelFlag) -> None:
        """Names all that is missing in one refusal."""
        emit(Step("check", "running", "tools and disk space"))
        # A step that broke off has taken much of its room already.
        fresh = (stage for stage in self._left if stage.name not in self._stale)
        guess = sum(stage.gigabytes for stage in fresh)
        if self._clones:
            guess += CLONE_GIGABYTES
        gigabytes = guess if self._min_free is None else self._min_free
        found = checks.shortfalls(self.tree.folder, gigabytes * 1e9, cancel)
        for clone in self._clones:
            if clone.folder.is_dir() and any(clone.folder.iterdir()):
                found.append(checks.Shortfall(f"{clone.folder} is not a git clone", "move it away"))
        if found:
            rows = "".join(f"\n  - {each.problem}: {each.fix}" for each in found)
            fix = "Then try again. The tools must be set up in the shell that starts dpudeck."
            raise Refused("not-ready", f"This computer cannot rebuild yet:{rows}", fix)
        emit(Step("check", "done", "tools and disk space"))
        for text in checks.cautions():
            emit(Note(text, "warning"))

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        if self.finished:
            return
        self.check(emit, cancel)
        with alone_in(self.tree.folder):
            self._find_steps_left()
            for name, outcome in self.outcomes.items():
                if outcome.state == "skipped":
                    emit(Step(name, "skipped", "done already"))
                else:
                    self._step(name, emit, cancel)

    def _step(self, name: str, emit: Emit, cancel: CancelFlag) -> None:
        log, began = self.tree.logs / f"{name}.log", time.monotonic()
        emit(Step(name, "running", self.summaries[name]))
        state: Literal["done", "failed"] = "failed"
        try:
            if name == "clone":
                for clone in self._clones:
                    clone.fetch(emit, cancel, log)
            else:
                self._build(
                    next(each for each in self._left if each.name == name), log, emit, cancel
                )
            state = "done"
        finally:
            seconds = round(time.monotonic() - began, 1)
            self.outcomes[name] = StepResult(name, state, seconds, str(log))
            emit(Step(name, state, f"{self.summaries[name]}, {duration(seconds)}"))

    def _build(self, stage: RebuildStep, log: Path, emit: Emit, cancel: CancelFlag) -> None:
        reset = stage.reset if stage.name in self._stale else []
        self._remember(self._stale | {stage.name})
        for program in reset + stage.commands:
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

    def _remember(self, stale: set[str]) -> None:
        self._stale = stale
        with self._store.edit() as record:
            record.stale = sorted(stale)
