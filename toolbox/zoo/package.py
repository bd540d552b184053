"""What `zoo install` copies: a model that dpudeck built, or a folder compiled elsewhere."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from assets.core.errors import Misuse, Refused
from assets.core.text import suggestion
from demos.run.own_model import is_path
from toolbox.zoo.arch import Arch
from toolbox.zoo.listing import named
from toolbox.zoo.model_store import ModelStore, folders_of, sums
from toolbox.zoo.recipes import NAME

OWN_FOLDER = "For a model of your own, give the folder that holds NAME.xmodel, as ./NAME."


class Package(NamedTuple):
    """The files of one compiled model.

    `files` maps FOLDER/NAME, under `root`, to its MD5. `arch` is None if it is not on record.
    """

    name: str
    root: Path
    files: dict[str, str]
    arch: Arch | None

    @property
    def folders(self) -> list[str]:
        return folders_of(self.files)


def editions(word: str, folder: Path | None = None) -> list[Package]:
    """Returns the model that `word` names, once for each DPU that it was built for."""
    path = Path(os.path.abspath(os.path.expanduser(word)))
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
        Package(name, store.models, each.files, each.arch)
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
    return Package(path.name, path.parent, files, None)
