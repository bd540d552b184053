"""Compiling one model, from its downloaded archives to its folders in the model store."""

import hashlib
import json
import shutil
from pathlib import Path

import msgspec

from assets.core.errors import DeckError
from assets.core.events import CancelFlag, Emit, Note
from assets.files.store import unwritable
from toolbox.programs import Command, run
from toolbox.zoo import archives
from toolbox.zoo.arch import Arch
from toolbox.zoo.container import Container
from toolbox.zoo.model import ModelArchive, Network, ZooModel
from toolbox.zoo.model_store import ModelStore

# The compiler also leaves NAME_org.xmodel, which is large and of no use on a board.
KEPT = ("meta.json", "md5sum.txt")
KILLED = 137


class Job:
    """Compiles one model. Its inputs get fixed names, so that a dry run knows the commands."""

    def __init__(
        self, model: ZooModel, arch: Arch, store: ModelStore, container: Container
    ) -> None:
        assert model.build
        self.model = model
        self.log = store.log(model.name)
        self.work = store.folder / ".work" / model.name
        self._build = model.build
        self._arch = arch
        self._store = store
        self._container = container

    @property
    def archives(self) -> list[ModelArchive]:
        return [self._build.source, *(network.prebuilt for network in self._build.networks)]

    def commands(self) -> list[Command]:
        return [self._command(network) for network in self._build.networks]

    def up_to_date(self) -> bool:
        built = self._store.built().get(self.model.name)
        return bool(built and built.inputs == self._digest() and self._store.intact(built))

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        """Builds the model. An earlier build stays in the store until every network is ready."""
        try:
            if self.work.exists():
                self._container.remove(self.work)
                shutil.rmtree(self.work)
            self.log.unlink(missing_ok=True)
            self._unpack(cancel)
            for network in self._build.networks:
                self._compile(network, emit, cancel)
                self._add_prototxt(network, emit)
            self._store.place(self.model.name, self.work / "ready", self._arch, self._digest())
        except OSError as error:
            raise unwritable(self.work, error) from error
        finally:
            shutil.rmtree(self.work, ignore_errors=True)

    def _digest(self) -> str:
        inputs = msgspec.json.encode((self._build, self._arch.key, self._container.image))
        return hashlib.sha256(inputs).hexdigest()

    def _inputs(self, network: Network) -> dict[str, str]:
        return {
            flag: f"input/{network.name}-{number}{Path(pattern).suffix}"
            for number, (flag, pattern) in enumerate(network.inputs.items(), 1)
        }

    def _command(self, network: Network) -> Command:
        compiler, shape = self._build.compiler, self._build.input_shape
        values = ("arch.json", f"output/{network.name}", network.name)
        options = {**self._inputs(network), **dict(zip(compiler.flags, values, strict=True))}
        if shape:
            options["--options"] = json.dumps({"input_shape": shape})
        words = [compiler.program, *(word for pair in options.items() for word in pair)]
        return self._container.run_command(self.work, compiler.environment, words)

    def _unpack(self, cancel: CancelFlag) -> None:
        wanted = {}
        for network in self._build.networks:
            (self.work / "output" / network.name).mkdir(parents=True)
            for flag, name in self._inputs(network).items():
                wanted[self.work / name] = network.inputs[flag]
        (self.work / "arch.json").write_bytes(self._arch.as_json())
        archives.take_inputs(self._build.source, wanted, cancel)

    def _compile(self, network: Network, emit: Emit, cancel: CancelFlag) -> None:
        try:
            ended = run(self._command(network), emit, cancel, self.log)
        except BaseException:
            self._container.remove(self.work)
            raise
        xmodel = self.work / "output" / network.name / f"{network.name}.xmodel"
        if ended.status or not (xmodel.is_file() and xmodel.stat().st_size):
            what = f"ended with status {ended.status}" if ended.status else "made no xmodel"
            fix = f"The log is {self.log}."
            if ended.status == KILLED:
                fix = f"It was killed, probably for lack of memory. {fix}"
            raise DeckError(
                "compile-failed",
                f"{self._build.compiler.program} {what} for {network.name}: {ended.complaint}",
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
