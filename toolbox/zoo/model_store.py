"""Compiled models: the folders that builds fill, with their records, and one made elsewhere."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from assets.core.errors import Misuse, Refused
from assets.core.text import suggestion
from assets.files.paths import state_dir
from assets.files.store import Store, Versioned
from demos.own.files import full_path
from demos.own.model import is_path, read_model
from toolbox.zoo.arch import Arch
from toolbox.zoo.listing import NAME, named

MODELS = "vitis_ai_library/models"


class Built(Struct, frozen=True):
    """One build. `inputs` is a digest of all that went in; `files` maps FOLDER/NAME to its MD5."""

    arch: Arch
    inputs: str
    files: dict[str, str]


class _Record(Versioned):
    models: dict[str, Built] = {}


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.expanduser(folder)).absolute()
        self.models = self.folder / MODELS
        self._record = Store(self.folder / "built.json", _Record)

    @classmethod
    def of(cls, arch: Arch, folder: Path | None) -> "ModelStore":
        return cls(folder or state_dir() / "zoo" / arch.key)

    @classmethod
    def defaults(cls) -> list["ModelStore"]:
        return [cls(path.parent) for path in sorted(state_dir().glob("zoo/*/built.json"))]

    @classmethod
    def built_anywhere(cls) -> set[str]:
        return {name for store in cls.defaults() for name in store.built()}

    def built(self) -> dict[str, Built]:
        return self._record.load().models

    def intact(self, built: Built) -> bool:
        try:
            return all(md5_of(self.models / name) == md5 for name, md5 in built.files.items())
        except OSError:
            return False

    def place(self, model: str, ready: Path, arch: Arch, inputs: str) -> None:
        """Moves the folders in `ready` into the store. What they replace lands beside `ready`."""
        self.models.mkdir(parents=True, exist_ok=True)
        built = Built(arch, inputs, sums(sorted(ready.iterdir())))
        with self._record.edit() as record:
            for name in folders_of(built.files):
                if os.path.lexists(self.models / name):
                    shutil.move(self.models / name, ready.with_name(f"replaced-{name}"))
                shutil.move(ready / name, self.models / name)
            record.models[model] = built


def folders_of(files: dict[str, str]) -> list[str]:
    return sorted({name.partition("/")[0] for name in files})


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def sums(folders: list[Path]) -> dict[str, str]:
    return {
        f"{folder.name}/{path.name}": md5_of(path)
        for folder in folders
        for path in sorted(folder.iterdir())
        # macOS puts a hidden ._NAME beside each file.
        if path.is_file() and not path.name.startswith(".")
    }


OWN_FOLDER = "For a model of your own, give the folder that holds NAME.xmodel, as ./NAME."


class Package(NamedTuple):
    """The files of one compiled model. `files` maps FOLDER/NAME, under `root`, to its MD5."""

    name: str
    root: Path
    files: dict[str, str]
    # Of the DPUs that its xmodels were compiled for.
    fingerprints: set[int]
    from_zoo: bool

    @property
    def folders(self) -> list[str]:
        return folders_of(self.files)


def editions(word: str, folder: Path | None = None) -> list[Package]:
    """Returns the model that `word` names, once for each DPU that it was built for."""
    path = full_path(word)
    if Path(word).name != word and os.path.isdir(path):
        return [_own_folder(path)]
    if is_path(word.rstrip("/")):
        raise Misuse("not-built", f"{word} is not a folder.", OWN_FOLDER)
    stores = [ModelStore(folder)] if folder else ModelStore.defaults()
    built = [(store, name, each) for store in stores for name, each in store.built().items()]
    names = {name: folders_of(each.files) for _, name, each in built}
    if not (wanted := named(word, names)):
        known = [*names, *(name for folders in names.values() for name in folders)]
        raise Misuse(
            "not-built",
            f"No model '{word}' has been built{f' in {folder}' if folder else ''}.",
            f"{suggestion(word, known)}{OWN_FOLDER} One that 'dpudeck zoo list' shows must be "
            "built first.",
        )
    packages = [
        Package(
            name, store.models, each.files, _fingerprints(store.models, each.files, each.arch), True
        )
        for store, name, each in built
        if name == wanted and store.intact(each)
    ]
    if not packages:
        message = f"The files of {wanted} have changed or gone since it was built."
        fix = "Build it again. To install your own changes, give the model's folder as a path."
        raise Refused("model-changed", message, fix)
    return packages


def _own_folder(path: Path) -> Package:
    xmodel = path / f"{path.name}.xmodel"
    if not os.path.isfile(xmodel):
        fix = "A model's folder has the same name as its xmodel: NAME/NAME.xmodel."
        raise Refused("not-a-model", f"{path} holds no {xmodel.name}.", fix)
    if not re.fullmatch(NAME, path.name):
        fix = "Rename the folder and its files, using letters, digits and _.+- only."
        raise Refused("not-a-model", f"The demos cannot take '{path.name}' as a name.", fix)
    try:
        files = sums([path])
    except OSError as error:
        message = f"Cannot read {error.filename}: {error.strerror}."
        raise Refused("not-a-model", message, "Check its permissions.") from error
    files.pop(f"{path.name}/{path.name}_org.xmodel", None)
    return Package(path.name, path.parent, files, _fingerprints(path.parent, files), False)


def _fingerprints(root: Path, files: dict[str, str], recorded: Arch | None = None) -> set[int]:
    try:
        return {read_model(root / name).fingerprint for name in files if name.endswith(".xmodel")}
    except Refused as error:
        # What the compiler made is an xmodel, even if it is beyond our reader.
        if recorded and recorded.fingerprint:
            return {recorded.fingerprint}
        # Scripts know this refusal by its kind.
        raise Refused("no-fingerprint", error.message, error.fix) from error
