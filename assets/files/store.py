"""Versioned JSON files that survive a crash and two copies of the app."""

import contextlib
import errno
import os
import platform
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from assets.core.errors import DeckError, Misuse, Refused
from assets.system import LINUX, WINDOWS
from assets.system.files import (
    FORBIDDEN_NAMES,
    copy_owner,
    followed,
    is_forbidden,
    once_released,
    replace_file,
)


class Versioned(msgspec.Struct, kw_only=True):
    """Base of every stored format. A subclass gives each field a default."""

    format: int = 1


Stored = TypeVar("Stored", bound=Versioned)


def unreadable(path: Path | str, error: OSError) -> DeckError:
    """Returns the error for an input file that the user named."""
    if isinstance(error, PermissionError) and WINDOWS and os.path.isdir(path):
        error = IsADirectoryError(errno.EISDIR, "Is a directory")
    message = f"Cannot read {path}: {error.strerror}."
    if isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError):
        return Misuse("no-such-file", message, "Check the file's name.")
    return Refused("cannot-read", message, "Check the file's permissions, and its disk.")


def unwritable(path: Path, error: OSError) -> DeckError:
    fix = "Check that the folder exists, is yours to write, and that its disk has room."
    if WINDOWS and isinstance(error, PermissionError):
        fix = f"Close any program that has it open, such as a spreadsheet. {fix}"
    elif is_forbidden(path.name):
        fix = FORBIDDEN_NAMES
    return DeckError("cannot-write", f"Cannot write {path}: {error.strerror}.", fix)


def not_utf8(error: UnicodeEncodeError) -> DeckError:
    """Returns the error for a file's name that JSON, TOML and zip cannot hold."""
    around = r'[^/\\\n"]{0,100}'
    name = re.search(f"{around}[\ud800-\udfff]{around}", error.object)
    message = f"The name '{name[0] if name else ''}' is not UTF-8, so it cannot be recorded."
    return DeckError("bad-name", message, "Rename that file or folder, and try again.")


def would_replace(path: Path) -> bool:
    """Returns whether an output file exists. Refuses one that is read-only, or not ordinary."""
    if os.path.lexists(path) and not path.is_file():
        message = f"{path} exists, and is not an ordinary file."
        raise Refused("file-exists", message, "Choose another name.")
    # The mode is read too, since root has access to everything.
    if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        fix = "Make it writable, or choose another name."
        raise Refused("cannot-write", f"{path} is read-only.", fix)
    return os.path.lexists(path)


@contextlib.contextmanager
def draft_folder(target: Path) -> Iterator[Path]:
    """Yields a private folder beside `target`, in which to prepare it.

    A killed run leaves its folder, perhaps with gigabytes or keys in it. The next run that writes
    beside it removes that.
    """
    target = followed(target)
    prefix = _draft_prefix(_process_space())
    # Version 0.2 marked a draft with its target's name.
    for known in (prefix, _draft_prefix(target.name)):
        for earlier in target.parent.glob(f"{known}*"):
            import psutil

            owner = re.fullmatch(rf"{known}(\d{{1,9}})-\w+", earlier.name)
            if owner and not psutil.pid_exists(int(owner[1])):
                shutil.rmtree(earlier, ignore_errors=True)
    # A virus scanner may hold a file in it, which is no reason to fail finished work.
    with tempfile.TemporaryDirectory(
        dir=target.parent, prefix=f"{prefix}{os.getpid()}-", ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def _draft_prefix(mark: str) -> str:
    return f".dpudeck-{zlib.crc32(os.fsencode(mark)):08x}-"


def _process_space() -> str:
    """Names where our process ids hold. WSL, a container or another computer may share a folder."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2] if LINUX else ""
    return f"{platform.node()} {sys.platform} {namespace}"


def lock_folder(lock: Path, busy: Refused) -> contextlib.AbstractContextManager[object]:
    """Makes the folder of `lock` if need be. Raises `busy` if another dpudeck is using it."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise busy from None
    except OSError as error:
        raise unwritable(lock.parent, error) from error


def write_whole(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replaces `path` in one step, so that a reader sees the old file or the new one.

    A link stays a link. A file keeps its owner, and its mode unless it is to be `private`.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        exists = would_replace(followed(path))
        with draft_folder(path) as folder:
            draft = folder / "draft"
            draft.touch(0o600 if private else 0o666)
            with draft.open("wb") as file:
                if exists and not private:
                    # On Linux this copies an ACL too. A FAT drive may refuse it.
                    with contextlib.suppress(OSError):
                        shutil.copystat(path, draft)
                        os.utime(draft)
                copy_owner(path, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            replace_file(draft, path)
    except OSError as error:
        raise unwritable(path, error) from error


class Store(Generic[Stored]):
    """One file. A damaged or newer one is an error, and is never overwritten."""

    def __init__(self, path: Path, shape: type[Stored]) -> None:
        self.path = path
        self._shape = shape

    def load(self) -> Stored:
        try:
            data = once_released(self.path.read_bytes)
            if msgspec.json.decode(data, type=Versioned).format > self._shape().format:
                raise DeckError(
                    "newer-format", f"A newer dpudeck wrote {self.path}.", "Upgrade dpudeck."
                )
            return msgspec.json.decode(data, type=self._shape)
        except (FileNotFoundError, NotADirectoryError):
            return self._shape()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise DeckError(
                "damaged-file",
                f"Cannot read {self.path}: {error}.",
                "Repair the file, or move it away to start afresh.",
            ) from error

    @contextlib.contextmanager
    def edit(self) -> Iterator[Stored]:
        """Yields the current contents under a lock, and saves them afterwards."""
        from filelock import FileLock

        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        try:
            lock.acquire()
        except OSError as error:
            raise unwritable(self.path, error) from error
        try:
            value = self.load()
            yield value
            try:
                data = msgspec.json.format(msgspec.json.encode(value))
            except UnicodeEncodeError as error:
                raise not_utf8(error) from error
            write_whole(self.path, data + b"\n", private=True)
        finally:
            lock.release()
