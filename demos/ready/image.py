"""What an image tells of its board: the model, its SSH server and network, and its inventory."""

import contextlib
import fnmatch
import glob
import json
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from assets.catalog.boards import BoardModel, find_model, platform_of
from assets.catalog.platforms import Platform
from assets.core.errors import Refused
from assets.files.on_card import Found, ImageContents, cannot_be_ready
from demos.agent.init import UNITS
from demos.agent.protocol import CARD, HOOK, PLATFORM_FILE
from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.agent.tasks.inventory import Files, take
from demos.board.facts import signs_of_vitis_ai
from demos.board.identity import KEY_FILES
from demos.run.inventory import Inventory, request

_HOSTNAME, _OPENSSH, _DROPBEAR = "/etc/hostname", "/etc/ssh/sshd_config", "/etc/dropbear"
_AVAHI = "/etc/avahi/avahi-daemon.conf"
_OWN_FILES = (CARD, f"/etc/init.d/{HOOK}*", f"{UNITS}/{HOOK}*")


class Recognised(NamedTuple):
    model: BoardModel
    host_key_files: list[str]
    # Whether the board will answer to HOSTNAME.local.
    announces_name: bool
    # Whether dpudeck has set it up before, as a board or as a ready card.
    is_backup: bool


def recognise(image: ImageContents) -> Recognised:
    """Refuses an image that is no board's in the catalogue."""
    signs = signs_of_vitis_ai()
    stock = [_OPENSSH, _DROPBEAR, _AVAHI, *signs]
    found = image.find([*stock, *_OWN_FILES], read=[_HOSTNAME])
    hostname = found[_HOSTNAME].data.decode(errors="replace").strip() if _HOSTNAME in found else ""
    model = find_model(hostname)
    if not (model and model.hostname.lower() == hostname.lower()):
        model = _stored_model(image)
    if not model:
        reason = f"its hostname '{hostname[:64]}' belongs to no image in the catalogue"
        raise cannot_be_ready(image.name, reason)
    if found.keys().isdisjoint(signs):
        raise Refused(
            "unknown-image",
            f"{image.name} cannot become a ready card: it has no Vitis-AI, neither xdputil nor "
            "the samples. No card was touched.",
            f"Use the board's Vitis-AI image: give {model.id} in place of this one.",
        )
    # Dropbear's folder may be made only with its first key.
    dropbear = _DROPBEAR in found or platform_of(model).ssh_server == "dropbear"
    keys = [DROPBEAR_KEY] if dropbear else []
    if _OPENSSH in found or not dropbear:
        keys += [path for path in KEY_FILES if path != DROPBEAR_KEY]
    is_backup = bool(found.keys() - {*stock, _HOSTNAME})
    return Recognised(model, keys, _AVAHI in found, is_backup)


def _stored_model(image: ImageContents) -> BoardModel | None:
    """Returns the model recorded in a backup of a board that was given a name of its own."""
    found = image.find([], read=[PLATFORM_FILE])
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return find_model(str(json.loads(found[PLATFORM_FILE].data)["model"]))
    return None


def demo_files(image: ImageContents, platform: Platform) -> dict[str, Found]:
    """Finds, in one pass over the image, all that an inventory looks at."""
    asked = request(platform)
    patterns = [f"{folder}/*" for folder in asked["clip_folders"]]
    patterns += [f"{platform.models}/*/*.xmodel"]
    for folder, names in asked["wanted"].items():
        patterns += [folder, *(f"{folder}/{name}" for name in (*names, "*", "video/*"))]
    return image.find(patterns, read=[f"{platform.models}/*/*.prototxt"])


def inventory_of(files: Mapping[str, Found], platform: Platform, free: int) -> Inventory:
    asked = request(platform)
    found = take(_ListedFiles(files), asked["wanted"], asked["clip_folders"], asked["models"])
    inventory = msgspec.convert({**found, "free": free}, Inventory)
    return msgspec.structs.replace(inventory, platform=platform)


class _ListedFiles(Files):
    def __init__(self, files: Mapping[str, Found]) -> None:
        self._files = files
        self._names: dict[str, set[str]] = defaultdict(set)
        for path in files:
            while path.strip("/"):
                path, name = posixpath.split(path)
                self._names[path].add(name)

    def find(self, folder: str, pattern: str) -> list[str]:
        paths = ["/"]
        for part in posixpath.normpath(posixpath.join(glob.escape(folder), pattern)).split("/")[1:]:
            paths = [
                posixpath.join(path, name)
                for path in paths
                for name in self._names.get(path, ())
                if fnmatch.fnmatchcase(name, part)
            ]
        return sorted(paths)

    def is_folder(self, path: str) -> bool:
        return path in self._names or (path in self._files and self._files[path].is_folder)

    def size(self, path: str) -> int | None:
        return None if path not in self._files or self.is_folder(path) else self._files[path].size

    def text(self, path: str) -> str | None:
        return self._files[path].data.decode(errors="replace") if path in self._files else None
