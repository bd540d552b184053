"""A folder of compiled models, with a record of what each was made from."""

import hashlib
import os
import shutil
from pathlib import Path

from msgspec import Struct

from assets.files.paths import state_dir
from assets.files.store import Store, Versioned
from toolbox.zoo.arch import Arch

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
    def of(cls, arch: Arch, folder: Path | None = None) -> "ModelStore":
        return cls(folder or state_dir() / "zoo" / arch.key)

    @classmethod
    def defaults(cls) -> list["ModelStore"]:
        return [cls(path.parent) for path in sorted(state_dir().glob("zoo/*/built.json"))]

    @classmethod
    def built_anywhere(cls) -> set[str]:
        return {name for store in cls.defaults() for name in store.built()}

    def built(self) -> dict[str, Built]:
        return self._record.load().models

    def log(self, model: str) -> Path:
        return self.folder / "logs" / f"{model}.log"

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
        if path.is_file()
    }
