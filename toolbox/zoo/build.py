"""Builds many models: downloads run ahead of the compiler, and each model fails alone."""

import contextlib
import os
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Literal

from msgspec import Struct

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Step
from assets.core.links import without_secrets
from assets.core.text import duration, plural
from toolbox.programs import alone_in
from toolbox.zoo import archives
from toolbox.zoo.arch import Arch
from toolbox.zoo.container import Container
from toolbox.zoo.job import Job
from toolbox.zoo.model import ZooModel
from toolbox.zoo.model_store import ModelStore

State = Literal["built", "unchanged", "failed", "unsupported", "pending"]
WORDS: dict[State, str] = {
    "built": "built",
    "unchanged": "up to date",
    "failed": "failed",
    "unsupported": "not for these boards",
    "pending": "not reached",
}


class ModelOutcome(Struct, frozen=True):
    name: str
    state: State
    seconds: float = 0
    reason: str | None = None
    log: str | None = None


class ModelBuilds:
    """Builds models for one DPU. `outcomes` stays current, also after an error or a cancel."""

    def __init__(
        self,
        models: Sequence[ZooModel],
        arch: Arch,
        container: Container,
        *,
        folder: Path | None = None,
        again: bool = False,
    ) -> None:
        container.check_fits(arch)
        self.arch = arch
        self.container = container
        self.store = ModelStore.of(arch, folder)
        if ":" in os.path.splitdrive(self.store.folder)[1]:
            message = f"A container cannot mount {self.store.folder}, because of the colon."
            raise Refused("bad-folder", message, "Choose another folder with --output.")
        self.jobs: list[Job] = []
        self.outcomes: dict[str, ModelOutcome] = {}
        for model in models:
            state: State = "unsupported"
            if model.build:
                job = Job(model, arch, self.store, container)
                state = "pending" if again or not job.up_to_date() else "unchanged"
                if state == "pending":
                    self.jobs.append(job)
            self.outcomes[model.name] = ModelOutcome(
                model.name, state, reason=model.why_not or None
            )

    def summary(self) -> str:
        counts = Counter(outcome.state for outcome in self.outcomes.values())
        parts = (f"{counts[state]} {word}" for state, word in WORDS.items() if counts[state])
        return f"{plural(len(self.outcomes), 'model')} for {self.arch}: {', '.join(parts)}."

    def script(self) -> list[str]:
        """Returns the commands that `run` would run, with what dpudeck does itself as comments."""
        lines = [f"# arch.json: {self.arch.as_json().decode().strip()}"]
        for outcome in self.outcomes.values():
            if outcome.state != "pending":
                lines.append(f"# {outcome.name!r}: {outcome.reason or WORDS[outcome.state]}")
        if self.jobs:
            lines += ["# Only if the image is missing:", str(self.container.pull_command())]
        for job in self.jobs:
            lines.append(f"# {job.model.name}")
            for archive in job.archives:
                lines.append(
                    f"#   download {shlex.quote(without_secrets(archive.url))} "
                    f"(MD5 {archive.md5 or 'none'})"
                )
            lines += map(str, job.commands())
        return lines

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        """Builds every pending model, and raises at the end if any failed."""
        if not self.jobs:
            return
        self.container.check(cancel)
        with alone_in(self.store.folder), self._downloads(emit) as downloads:
            self.container.pull(emit, cancel)
            for job, download in zip(self.jobs, downloads, strict=True):
                self._finish(job, download, emit, cancel)
        if failed := [each.name for each in self.outcomes.values() if each.state == "failed"]:
            raise DeckError(
                "build-failed",
                f"{plural(len(failed), 'model')} failed: {', '.join(failed)}.",
                "Each one's cause is above. Building again redoes only these.",
            )

    @contextlib.contextmanager
    def _downloads(self, emit: Emit) -> Iterator[list[Future[None]]]:
        stop = CancelFlag()

        def fetch(job: Job) -> None:
            for archive in job.archives:
                archives.fetch(archive, emit, stop)

        pool = ThreadPoolExecutor(1)
        try:
            yield [pool.submit(fetch, job) for job in self.jobs]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _finish(self, job: Job, download: Future[None], emit: Emit, cancel: CancelFlag) -> None:
        name, began = job.model.name, time.monotonic()
        place = f"{self.jobs.index(job) + 1} of {len(self.jobs)}"
        emit(Step(name, "running", f"downloading, {place}"))
        while not wait([download], 0.1).done:
            if cancel.is_set():
                raise Cancelled
        failure = None
        try:
            download.result()
            emit(Step(name, "running", f"compiling, {place}"))
            job.run(emit, cancel)
        except Cancelled:
            raise
        except DeckError as error:
            failure = error
        seconds = round(time.monotonic() - began, 1)
        # A log from before the failed download would mislead.
        log = str(job.log) if not download.exception() and job.log.exists() else None
        if failure:
            self.outcomes[name] = ModelOutcome(name, "failed", seconds, failure.message, log)
            emit(Step(name, "failed", failure.message, failure.fix))
        else:
            self.outcomes[name] = ModelOutcome(name, "built", seconds, log=log)
            emit(Step(name, "done", f"{', '.join(job.model.networks)} in {duration(seconds)}"))
