"""Reading and writing the image's own files. A write survives a power cut whole, or not at all."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path
from typing import Iterator


def read(path: Path) -> str:
    """Returns nothing for a file that is missing."""
    try:
        return path.read_text("utf-8", "surrogateescape")
    except OSError:
        return ""


def write(
    path: Path, contents: str | bytes, mode: int = 0o600, owner: os.stat_result | None = None
) -> None:
    data = contents.encode("utf-8", "surrogateescape") if isinstance(contents, str) else contents
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    with draft.open("wb") as file:
        draft.chmod(mode)
        if owner:
            os.chown(draft, owner.st_uid, owner.st_gid)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextlib.contextmanager
def zeroed_afterwards(path: Path) -> Iterator[None]:
    """Overwrites the file once the block has deleted or replaced it, which leaves its bytes."""
    if not path.is_file():
        yield
        return
    with path.open("r+b", buffering=0) as old:
        yield
        status = os.fstat(old.fileno())
        if not status.st_nlink:
            old.write(bytes(status.st_size))
            os.fsync(old.fileno())


@functools.lru_cache(maxsize=None)
def lock_until_exit(folder: Path) -> None:
    """Makes the folder, and waits until no other task holds it."""
    import fcntl  # Late, since a Windows laptop imports the tasks for their constants.

    folder.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
