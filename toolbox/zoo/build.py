"""Compiles models into a store: downloads run ahead of the compiler, and each model fails alone."""

import contextlib
import hashlib
import json
import os
import shlex
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Note, Step
from assets.core.links import without_secrets
from assets.core.text import duration, plural
from assets.files.store import unwritable
from toolbox.programs import Command, alone_in, run
from toolbox.zoo import archives
from toolbox.zoo.arch import Arch
from toolbox.zoo.container import Container
from toolbox.zoo.listing import Build, ModelArchive, Network, ZooModel
from toolbox.zoo.model_store import ModelStore

# The compiler also leaves NAME_org.xmodel, which is large and of no use on a board.
KEPT = ("meta.json", "md5sum.txt")
KILLED = 137


@dataclass
class Job:
    """Compiles one model. Its inputs get fixed names, so that a dry run knows the commands."""

    name: str
    build: Build
    arch: Arch
    store: ModelStore
    container: Container

    def __post_init__(self) -> None:
        self.log = self.store.folder / "logs" / f"{self.name}.log"
        self.work = self.store.folder / ".work" / self.name

    @property
    def archives(self) -> list[ModelArchive]:
        return [self.build.source, *(network.prebuilt for network in self.build.networks)]

    def download(self, emit: Emit, cancel: CancelFlag) -> None:
        for archive in self.archives:
            archives.fetch(archive, emit, cancel)

    def up_to_date(self) -> bool:
        built = self.store.built().get(self.name)
        return bool(built and built.inputs == self._digest() and self.store.intact(built))

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        """Builds the model. An earlier build stays in the store until every network is ready."""
        try:
            if self.work.exists():
                self.container.remove(self.work)
                shutil.rmtree(self.work)
            self.log.unlink(missing_ok=True)
            self._unpack(cancel)
            for network in self.build.networks:
                self._compile(network, emit, cancel)
                self._add_prototxt(network, emit)
            self.store.place(self.name, self.work / "ready", self.arch, self._digest())
        except OSError as error:
            raise unwritable(self.work, error) from error
        finally:
            shutil.rmtree(self.work, ignore_errors=True)

    def _digest(self) -> str:
        inputs = msgspec.json.encode((self.build, self.arch.key, self.container.image))
        return hashlib.sha256(inputs).hexdigest()

    def _inputs(self, network: Network) -> dict[str, str]:
        return {
            flag: f"input/{network.name}-{number}{Path(pattern).suffix}"
            for number, (flag, pattern) in enumerate(network.inputs.items(), 1)
        }

    def command(self, network: Network) -> Command:
        compiler, shape = self.build.compiler, self.build.input_shape
        values = ("arch.json", f"output/{network.name}", network.name)
        options = {**self._inputs(network), **dict(zip(compiler.flags, values, strict=True))}
        if shape:
            options["--options"] = json.dumps({"input_shape": shape})
        words = [compiler.program, *(word for pair in options.items() for word in pair)]
        return self.container.run_command(self.work, compiler.environment, words)

    def _unpack(self, cancel: CancelFlag) -> None:
        wanted = {}
        for network in self.build.networks:
            (self.work / "output" / network.name).mkdir(parents=True)
            for flag, name in self._inputs(network).items():
                wanted[self.work / name] = network.inputs[flag]
        (self.work / "arch.json").write_bytes(self.arch.as_json())
        archives.take_inputs(self.build.source, wanted, cancel)

    def _compile(self, network: Network, emit: Emit, cancel: CancelFlag) -> None:
        try:
            ended = run(self.command(network), emit, cancel, self.log)
        except BaseException:
            self.container.remove(self.work)
            raise
        xmodel = self.work / "output" / network.name / f"{network.name}.xmodel"
        if ended.status or not (xmodel.is_file() and xmodel.stat().st_size):
            what = f"ended with status {ended.status}" if ended.status else "made no xmodel"
            fix = f"The log is {self.log}."
            if ended.status == KILLED:
                fix = f"It was killed, probably for lack of memory. {fix}"
            raise DeckError(
                "compile-failed",
                f"{self.build.compiler.program} {what} for {network.name}: {ended.complaint}",
                fix,
            )
        ready = self.work / "ready" / network.name
        ready.mkdir(parents=True)
        for path in (xmodel, *map(xmodel.with_name, KEPT)):
            if path.is_file():
                path.rename(ready / path.name)

    def _add_prototxt(self, network: Network, emit: Emit) -> None:
        name = network.name
        folders = archives.prototxt_files(network.prebuilt, name)
        if name not in folders:
            emit(Note(f"{name} comes with no prototxt, which most Library demos need."))
        for folder_name, files in folders.items():
            folder = self.work / "ready" / folder_name
            folder.mkdir(exist_ok=True)
            for file_name, data in files.items():
                (folder / file_name).write_bytes(data)
            if folder_name != name:
                link, target = folder / f"{folder_name}.xmodel", f"../{name}/{name}.xmodel"
                try:
                    link.symlink_to(target)
                except OSError:
                    # Windows and FAT have no links for an ordinary user.
                    shutil.copyfile(folder / target, link)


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
                job = Job(model.name, model.build, arch, self.store, container)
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
            lines.append(f"# {job.name}")
            for archive in job.archives:
                link = shlex.quote(without_secrets(archive.url))
                lines.append(f"#   download {link} (MD5 {archive.md5 or 'none'})")
            lines += [str(job.command(network)) for network in job.build.networks]
        return lines

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        """Builds every pending model, and raises at the end if any failed."""
        if not self.jobs:
            return
        self.container.check(cancel)
        pool, stop = ThreadPoolExecutor(1), CancelFlag()
        with alone_in(self.store.folder), contextlib.ExitStack() as tidying:
            tidying.callback(pool.shutdown, cancel_futures=True)
            tidying.callback(stop.set)
            downloads = [pool.submit(job.download, emit, stop) for job in self.jobs]
            self.container.pull(emit, cancel)
            for job, download in zip(self.jobs, downloads, strict=True):
                self._finish(job, download, emit, cancel)
        if failed := [each.name for each in self.outcomes.values() if each.state == "failed"]:
            raise DeckError(
                "build-failed",
                f"{plural(len(failed), 'model')} failed: {', '.join(failed)}.",
                "Each one's cause is above. Building again redoes only these.",
            )

    def _finish(self, job: Job, download: Future[None], emit: Emit, cancel: CancelFlag) -> None:
        name, began = job.name, time.monotonic()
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
            networks = ", ".join(network.name for network in job.build.networks)
            emit(Step(name, "done", f"{networks} in {duration(seconds)}"))
