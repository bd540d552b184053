"""Lists the demos' folders, the clips and the models."""

from __future__ import annotations

import glob
import os
import re
import shutil

VIDEO = re.compile(r"(?i).*\.(avi|mp4|webm|mkv|mov|m4v|mpe?g|h264)$")
MODEL_TYPE = re.compile(r"(?m)^[^#\n]*\bmodel_type\s*:\s*(\w+)")
MOST_CLIPS, MOST_LISTS = 50, 20


class Files:
    """The board's files, by their paths without the prefix. An image can stand in for them."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def find(self, folder: str, pattern: str) -> list[str]:
        found = glob.glob(os.path.join(glob.escape(self._prefix + folder), pattern))
        return sorted(path[len(self._prefix) :] for path in found)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._prefix + path)

    def size(self, path: str) -> int | None:
        """Returns a file's size, or None for anything else."""
        path = self._prefix + path
        return os.path.getsize(path) if os.path.isfile(path) else None

    def text(self, path: str) -> str | None:
        try:
            with open(self._prefix + path, errors="replace") as file:
                return file.read()
        except OSError:
            return None


def _folders(files: Files, pattern: str) -> list[str]:
    return [path for path in files.find("/", pattern[1:]) if files.is_folder(path)]


def _clips(files: Files, folder: str) -> list[str]:
    """Passes over an empty file, which is what a power cut leaves of an upload."""
    videos = [path for path in files.find(folder, "*") if VIDEO.match(path)]
    return [path for path in videos if files.size(path)][:MOST_CLIPS]


def _prototxts(files: Files, store: str) -> dict[str, str | None]:
    """Returns the text of each installed model's prototxt, or None if it has none."""
    texts = {}
    for folder in files.find(store, "*"):
        name = os.path.basename(folder)
        if files.size(f"{folder}/{name}.xmodel") is not None:
            texts[name] = files.text(f"{folder}/{name}.prototxt")
    return texts


def _model_type(prototxt: str | None) -> str | None:
    if prototxt is None:
        return None
    found = MODEL_TYPE.search(prototxt)
    return found[1] if found else ""


def take(
    files: Files, wanted: dict[str, list[str]], clip_folders: list[str], models: str
) -> dict[str, object]:
    """Returns what the board has of programs, clips and models.

    `wanted` gives, for each folder's pattern, the files to look for in it.
    """
    folders, clips = {}, []
    for pattern, names in wanted.items():
        for folder in _folders(files, pattern)[:1]:
            lists = files.find(folder, "*.list")[:MOST_LISTS]
            folders[pattern] = {
                "path": folder,
                "files": [name for name in names if files.find(folder, name)],
                "lists": [os.path.basename(path) for path in lists],
            }
            clips += _clips(files, f"{folder}/video") + _clips(files, folder)
    for pattern in clip_folders:
        for folder in _folders(files, pattern):
            clips += _clips(files, folder)
    prototxts = _prototxts(files, models)
    return {
        "folders": folders,
        "clips": list(dict.fromkeys(clips)),
        "installed": {name: _model_type(text) for name, text in prototxts.items()},
        "empty": [name for name in prototxts if not files.size(f"{models}/{name}/{name}.xmodel")],
        "split": [name for name, text in prototxts.items() if text and "avg_pool_param" in text],
    }


def main(
    prefix: str, wanted: dict[str, list[str]], clip_folders: list[str], models: str, home: str
) -> dict[str, object]:
    found = take(Files(prefix), wanted, clip_folders, models)
    cameras = Files(prefix).find("/sys/class/video4linux", "video*")
    return {**found, "free": shutil.disk_usage(prefix + home).free, "has_camera": bool(cameras)}
