"""The inventory that a board will have, taken from its image."""

import fnmatch
import glob
import posixpath
from collections import defaultdict
from collections.abc import Mapping

import msgspec

from assets.catalog.platforms import Platform
from assets.files.on_card import Found, ImageContents
from demos.agent.tasks.inventory import Files, take
from demos.run.inventory import Inventory, request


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
