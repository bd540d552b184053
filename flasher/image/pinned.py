"""A file that gives every reader the same bytes, and what has been found out about those bytes.

The first read of each MiB records a fingerprint, its pin, and every later read must match it. So a
checksum, a trial unpacking and a write all concern the same bytes, even days apart.
"""

import contextlib
import hashlib
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from xxhash import xxh3_64_intdigest

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Progress
from assets.files.paths import cache_dir
from assets.files.store import Store, Versioned, write_whole
from assets.net.cache import stamp
from assets.net.checksum import new_digest
from flasher.image.input import CHUNK, FileInput, length_of, opened
from flasher.image.parts import parts_of

CHECKING = "Check image"
_MOST_REMEMBERED = 50


class WholeImage(msgspec.Struct):
    """An image that is known to be whole. `extent` is where its partitions end."""

    member: str
    size: int
    extent: int
    sums: dict[str, str] = {}


class FileFindings(Versioned):
    """What is known of a file: its own sums by algorithm, and images by the name asked for."""

    stamp: tuple[int, ...] = ()
    pins: dict[int, int] = msgspec.field(default_factory=dict)
    sums: dict[str, str] = msgspec.field(default_factory=dict)
    images: dict[str, WholeImage] = msgspec.field(default_factory=dict)


class PinnedFile:
    """A file whose bytes `read(offset, count)` gives. `size` is None while it downloads."""

    def __init__(self, name: str, read: Callable[[int, int], bytes]) -> None:
        self.name = name
        self.size: int | None = None
        self.findings = FileFindings()
        self.last_read = 0
        self._read = read

    def input(self, cancel: CancelFlag) -> FileInput:
        def block(index: int) -> bytes:
            if cancel.is_set():
                raise Cancelled
            return self._block(index)

        return FileInput(self.name, block, self.size)

    def sum(self, algorithm: str, emit: Emit, cancel: CancelFlag) -> str:
        if algorithm not in self.findings.sums:
            digest, source = new_digest(algorithm), self.input(cancel)
            for piece in source.rest():
                digest.update(piece)
                emit(Progress(algorithm, source.position, self.size))
            self.findings.sums[algorithm] = digest.hexdigest()
        return self.findings.sums[algorithm]

    def _block(self, index: int) -> bytes:
        if self.size is not None and index * CHUNK >= self.size:
            return b""
        data = self._read(index * CHUNK, CHUNK)
        pin = xxh3_64_intdigest(data)
        if index not in self.findings.pins and self._stamp() != self.findings.stamp:
            raise self.changed()
        if self.findings.pins.setdefault(index, pin) != pin:
            raise self.changed()
        self.last_read = index * CHUNK + len(data)
        return data

    def _stamp(self) -> tuple[int, ...]:
        """A download has no stamp yet. It notices by itself if the server's file changes."""
        return ()

    def changed(self) -> Refused:
        message = f"{self.name} has changed since dpudeck began to read it."
        return Refused("source-changed", message, "Let it finish saving, then try again.")


class StoredFile(PinnedFile):
    """A file on this computer, or the split file of which it is a part.

    The findings are remembered while its size and times stay.
    """

    _known: dict[Path, "StoredFile"] = {}

    def __init__(self, path: Path) -> None:
        super().__init__(path.name, self._read_file)
        self.path = path
        key = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
        self._store = Store(cache_dir() / "checks" / f"{key}.json", FileFindings)
        self._busy = threading.Lock()
        self.parts = parts_of(path)
        self.findings = FileFindings(self._stamp())
        self._lengths = list(map(length_of, self.parts.files))
        self.size = sum(self._lengths)
        with contextlib.suppress(DeckError):
            if (stored := self._store.load()).stamp == self.findings.stamp:
                self.findings = stored

    @classmethod
    def at(cls, path: Path) -> "StoredFile":
        """Returns the one object for the file as it is now, so that threads share their work."""
        file = cls._known.get(path)
        if not file or file.findings.stamp != file._stamp() or file.parts != parts_of(path):
            file = cls._known[path] = cls(path)
        return file

    @contextlib.contextmanager
    def checking(self, emit: Emit, cancel: CancelFlag) -> Iterator[None]:
        """Waits for any check that began earlier, and afterwards stores what was found."""
        while not self._busy.acquire(timeout=0.1):
            if cancel.is_set():
                raise Cancelled
            emit(Progress(CHECKING, self.last_read, self.size))
        before = self._results()
        try:
            yield
        finally:
            if self._results() != before:
                self._save()
            self._busy.release()

    def adopt(self, download: PinnedFile) -> None:
        """Takes over what was found while this file was downloading."""
        self.findings = msgspec.structs.replace(download.findings, stamp=self.findings.stamp)
        self._save()

    def changed(self) -> Refused:
        self._known.pop(self.path, None)
        self.findings.stamp = ()  # no file has this one, so nothing more is read or remembered
        with contextlib.suppress(OSError):
            self._store.path.unlink()
        return super().changed()

    def part_sums(self, algorithm: str, cancel: CancelFlag) -> dict[Path, str]:
        source, sums = self.input(cancel), {}
        for part, length in zip(self.parts.files, self._lengths, strict=True):
            digest = new_digest(algorithm)
            for piece in source.pieces(length):
                digest.update(piece)
            sums[part] = digest.hexdigest()
        return sums

    def _stamp(self) -> tuple[int, ...]:
        return tuple(itertools.chain.from_iterable(map(stamp, self.parts.files)))

    def _results(self) -> bytes:
        return msgspec.json.encode([self.findings.sums, self.findings.images])

    def _save(self) -> None:
        """The record only saves work, so a read-only cache can do without it."""
        with contextlib.suppress(DeckError, OSError):
            write_whole(self._store.path, msgspec.json.encode(self.findings))
            records = self._store.path.parent.glob("*.json")
            newest_first = sorted(records, key=os.path.getmtime, reverse=True)
            for old in itertools.islice(newest_first, _MOST_REMEMBERED, None):
                old.unlink()

    def _read_file(self, offset: int, count: int) -> bytes:
        data = b""
        for part, length in zip(self.parts.files, self._lengths, strict=True):
            if offset < length and len(data) < count:
                with opened(part) as file:
                    file.seek(offset)
                    data += file.read(count - len(data))
            offset = max(0, offset - length)
        return data
