"""A download that survives a dropped link, a restart, and a server that mishandles ranges."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from assets.core.errors import Cancelled, DeckError, Misuse
from assets.core.events import CancelFlag, Emit, Note, Progress, ignore
from assets.core.links import is_hidden
from assets.core.text import duration, size
from assets.files.store import Versioned, unwritable, write_whole
from assets.net.checksum import file_md5, new_digest
from assets.system.files import replace_file

if TYPE_CHECKING:
    from assets.net.web import Site, WebReply

# Between attempts that bring nothing new. A server that never answered gets only the first two.
PAUSES = (0.2, 1, 2, 4, 8, 8)
# The most of a server's Retry-After that is waited out.
LONGEST_PAUSE = 300
# A resumed download asks again for this much, to see that the two halves belong together.
OVERLAP = 4096


class Partial(Versioned):
    """Which edition of the file the bytes on disk came from."""

    version: str = ""
    total: int | None = None


def download(url: str, path: Path, emit: Emit, cancel: CancelFlag, subject: str) -> str:
    """Returns the MD5 of the whole file at `path`. A file that is already there is kept."""
    with exclusive(path, emit, cancel):
        if path.exists():
            return file_md5(path, ignore, cancel)
        transfer = Download(url, path.with_name(f"{path.name}.part"), emit, cancel, subject)
        md5 = transfer.run()
        replace_file(transfer.part, path)
        return md5


@contextlib.contextmanager
def exclusive(path: Path, emit: Emit, cancel: CancelFlag) -> Iterator[None]:
    """Waits for any other copy of the app to finish with `path`."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    told = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            if cancel.is_set():
                raise Cancelled from None
            if not told:
                emit(Note("This file is being downloaded already. Waiting for that to finish."))
            told = True
        except OSError as error:
            raise _disk_error(path.parent, error) from error
    try:
        yield
    finally:
        lock.release()


class Download:
    """Fills `part`. Meanwhile others may read its first `sound` bytes, unless `rewritten`."""

    def __init__(
        self, url: str, part: Path, emit: Emit, cancel: CancelFlag, subject: str = ""
    ) -> None:
        self.part = part
        self.name = ""
        self.total: int | None = None
        self.sound = 0
        self.rewritten = False
        self._open_ended = False
        self._url = url
        self._emit = emit
        self._cancel = cancel
        self._subject = subject
        self._record = part.with_name(f"{part.name}.json")
        self._digest = new_digest("MD5")

    def run(self) -> str:
        if is_hidden(self._url):
            message = "dpudeck did not keep the end of this link, which may be a secret."
            fix = "Give the whole link again. A download that was cut short then resumes."
            raise Misuse("bad-source", message, fix)
        try:
            self.part.parent.mkdir(parents=True, exist_ok=True)
            with self.part.open("a+b") as file:
                self._retry_until_whole(file)
                os.fsync(file.fileno())
            self._record.unlink(missing_ok=True)
        except OSError as error:
            raise _disk_error(self.part.parent, error) from error
        finally:
            with contextlib.suppress(OSError):
                if not self.part.stat().st_size:
                    self.part.unlink()
        self._emit(Progress("Download", self.sound, self.sound, subject=self._subject))
        return self._digest.hexdigest()

    def _retry_until_whole(self, file: BinaryIO) -> None:
        from assets.net.web import Dropped, Site

        failures = furthest = 0
        with contextlib.closing(Site(self._url, self._cancel)) as site:
            while True:
                try:
                    resume = max(0, _length(file) - OVERLAP)
                    if self._take(file, site.get(resume)) or self._take(file, site.get(0)):
                        if self._open_ended:
                            self._confirm_end(site)
                        return
                    raise Dropped("the server sent the wrong part of the file")
                except Dropped as drop:
                    failures = 0 if self.sound > furthest else failures + 1
                    furthest = max(furthest, self.sound)
                    if failures >= (len(PAUSES) if furthest else 3):
                        raise site.failed(str(drop), _resuming(_length(file))) from drop
                    pause = max(PAUSES[failures], min(drop.retry_after, LONGEST_PAUSE))
                    again = f"Trying again in {duration(pause)}" if pause >= 1 else "Trying again"
                    self._emit(Note(f"The download stopped: {drop}. {again}.", "warning"))
                    self._cancel.wait(pause)

    def _take(self, file: BinaryIO, items: Iterator[object]) -> bool:
        """Returns whether the file is now whole. False means that this reply cannot continue it."""
        from assets.net.web import Dropped, WebReply

        reply, have = next(items), _length(file)
        assert isinstance(reply, WebReply)
        at = reply.start
        if at is None or at > have or (at and not self._continues(reply)):
            return False
        self.name, self.total, self._open_ended = reply.name, reply.total, reply.open_ended
        self._check_room(have)
        recorded = False
        for chunk in items:
            assert isinstance(chunk, bytes)
            # What is on disk is compared, not replaced, so a replay from the top loses nothing.
            file.seek(at)
            known = file.read(len(chunk))
            if not chunk.startswith(known):
                if reply.start:
                    return False
                self._cut(file, at)
                known = b""
            if len(known) < len(chunk):
                if not recorded:
                    edition = Partial(reply.version, reply.total)
                    write_whole(self._record, msgspec.json.encode(edition))
                    recorded = True
                file.write(chunk[len(known) :])
                file.flush()
            at += len(chunk)
            self._hash_up_to(file, at)
            self._emit(Progress("Download", at, self.total, subject=self._subject))
        if at < reply.end:
            raise Dropped("the connection closed early")
        if not at:
            raise Dropped("the server sent an empty file")
        self._cut(file, at)
        return True

    def _confirm_end(self, site: "Site") -> None:
        """Asks for the last bytes again, as the reply to a range states the file's length."""
        from assets.net.web import Dropped, WebReply

        try:
            with contextlib.closing(site.get(max(1, self.sound - OVERLAP))) as items:
                reply = next(items)
        except Cancelled:
            raise
        except DeckError:
            return  # A link that works only once.
        assert isinstance(reply, WebReply)
        if reply.end > self.sound:
            raise Dropped("the connection closed early")

    def _cut(self, file: BinaryIO, length: int) -> None:
        if length < self.sound:
            self.rewritten, self.sound = True, 0
            self._digest = new_digest("MD5")
        file.truncate(length)
        file.seek(length)
        self._hash_up_to(file, length)

    def _hash_up_to(self, file: BinaryIO, end: int) -> None:
        file.seek(self.sound)
        while self.sound < end and (block := file.read(min(end - self.sound, 1 << 20))):
            if self._cancel.is_set():
                raise Cancelled
            self._digest.update(block)
            self.sound += len(block)

    def _continues(self, reply: "WebReply") -> bool:
        """Returns whether this reply is of the same edition as the bytes on disk."""
        try:
            stored = msgspec.json.decode(self._record.read_bytes(), type=Partial)
        except (OSError, msgspec.DecodeError):
            return False
        # A chunked reply gives no length, where a range of the same file does.
        return stored.version == reply.version and stored.total in (None, reply.total)

    def _check_room(self, have: int) -> None:
        needed, free = (self.total or 0) - have, shutil.disk_usage(self.part.parent).free
        if needed > free:
            raise _full(self.part.parent, f"has {size(free)} free, and {size(needed)} is to come")


def _length(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _resuming(have: int) -> str:
    kept = f" The {size(have)} so far is kept, and it resumes from there." if have else ""
    return f"Check the network and try again.{kept}"


def _full(folder: Path, state: str) -> DeckError:
    return DeckError(
        "disk-full",
        f"This computer's disk, which holds {folder}, {state}.",
        "Make room ('dpudeck clean' removes old downloads), or set XDG_CACHE_HOME to a folder "
        "on another disk. The download resumes where it stopped.",
    )


def _disk_error(folder: Path, error: OSError) -> DeckError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return _full(folder, "is full")
    return unwritable(folder, error)
