"""The files that a board needs of the user's, and the folder that they have there."""

import hashlib
import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from assets.core.errors import Misuse, Refused
from assets.core.text import ascii_only
from assets.files.store import unreadable
from demos.agent.protocol import OWN
from demos.inference.setup import PICTURE_ENDINGS

MOST_PICTURES = 5000
# These often lie among pictures, and nobody takes them for one.
ANNOTATIONS = (".txt", ".xml", ".json", ".csv", ".db")


class OwnFile(Struct, frozen=True):
    # In the folder on the board, with / between its parts.
    name: str
    # As it was read. The board checks that it gets just that.
    sha256: str
    size: int
    mode: int
    source: bytes | Path


class Upload(Struct, frozen=True):
    folder: str
    files: tuple[OwnFile, ...]

    @property
    def build(self) -> str:
        """A short name for these contents."""
        sums = sorted((file.name, file.sha256) for file in self.files)
        return hashlib.sha256(ascii(sums).encode()).hexdigest()[:8]

    @property
    def rows(self) -> dict[str, tuple[str, int, int]]:
        """What the board's task `own_files` is told of them."""
        return {file.name: (file.sha256, file.size, file.mode) for file in self.files}

    @property
    def paths(self) -> list[Path]:
        return [file.source for file in self.files if isinstance(file.source, Path)]

    def portable(self, name: str) -> "Upload":
        """Returns what any laptop would send: a folder that is named after its contents.

        Every file may be run, since neither Windows nor a zip tells which are programs.
        """
        files = tuple(replace(file, mode=0o755) for file in self.files)
        return Upload(f"{OWN}/{safe_name(name)}-{self.build}", files)


def made_file(name: str, data: bytes) -> OwnFile:
    return OwnFile(name, hashlib.sha256(data).hexdigest(), len(data), 0o644, data)


def read_file(name: str, path: Path) -> OwnFile:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            mode = 0o755 if os.fstat(file.fileno()).st_mode & 0o100 else 0o644
            return OwnFile(name, digest, file.tell(), mode, path)
    except OSError as error:
        raise unreadable(path, error) from error


def safe_name(text: str) -> str:
    """Returns a name that is safe in a command, and in a path on the board."""
    return re.sub(r"[^\w.+-]", "_", ascii_only(text)).lstrip(".+-")[:100] or "model"


def folder_for(local: Path) -> str:
    """The folder stays the same from one build to the next, and differs for another of its name."""
    mark = hashlib.sha256(os.fsencode(os.path.abspath(local))).hexdigest()[:6]
    return f"{OWN}/{safe_name(local.stem)}-{mark}"


def full_path(given: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(given)))


def files_ending(folder: Path, *suffixes: str) -> list[Path]:
    """Leaves out the hidden ._NAME that macOS puts beside each."""
    named = (path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    return sorted(path for path in named if path.is_file() and not path.name.startswith("."))


def local_pictures(source: str | None) -> Path | None:
    """Returns the source, if it is a picture or a folder on this computer."""
    path = full_path(source or "")
    is_picture = os.path.isfile(path) and path.suffix.lower() in PICTURE_ENDINGS
    return path if source and (is_picture or os.path.isdir(path)) else None


def read_pictures(source: Path) -> tuple[Upload, list[Path]]:
    """Also returns what was left out of a folder."""
    try:
        paths = files_ending(source, *PICTURE_ENDINGS) if source.is_dir() else [source]
        listed = source.glob("[!.]*") if source.is_dir() else ()
        others = sorted({it for it in listed if it.suffix.lower() not in ANNOTATIONS} - {*paths})
    except OSError as error:
        raise unreadable(source, error) from error
    if not paths:
        fix = (
            f"Give the folder that they lie in directly. They end in {', '.join(PICTURE_ENDINGS)}."
        )
        raise Misuse("bad-source", f"{source} holds no pictures.", fix)
    if len(paths) > MOST_PICTURES:
        message = f"{source} holds {len(paths)} pictures, and {MOST_PICTURES} is the limit."
        raise Refused("too-large", message, "Put some of them in a folder of their own.")
    files = tuple(read_file(path.name, path) for path in paths)
    # A script may lie in the same folder.
    return Upload(f"{folder_for(source)}-pictures", files), others
