"""A file that gives every reader the same bytes, and what has been found out about those bytes.

The first read of each MiB records a fingerprint, its pin, and every later read must match it. So a
checksum, a trial unpacking and a write all concern the same bytes, even days apart.
"""

import contextlib
import hashlib
import itertools
import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Progress
from assets.files.endings import PART
from assets.files.paths import cache_dir
from assets.files.store import Store, Versioned, write_whole
from assets.net.cache import stamp
from assets.net.checksum import new_digest
from flasher.image.archives.zip import end_record
from flasher.image.compression import unwrapped
from flasher.image.formats import archive_of
from flasher.image.input import CHUNK, FileInput, Input, length_of, opened
from flasher.image.layout.survey import looks_like_image
from flasher.image.layout.table import HEAD, read_table

CHECKING = "Check image"
_MOST_REMEMBERED = 50
_LONGEST_GAP = 20


class WholeImage(msgspec.Struct):
    """An image that is known to be whole. `extent` is where its partitions end."""

    member: str
    size: int
    extent: int
    sums: dict[str, str] = {}


class FileFindings(Versioned):
    """What is known of a file: its own sums by algorithm, and images by the name asked for.

    `xz_checks` are the kinds of check that an xz file has passed, as its streams may differ.
    """

    stamp: tuple[int, ...] = ()
    pins: dict[int, int] = msgspec.field(default_factory=dict)
    sums: dict[str, str] = msgspec.field(default_factory=dict)
    images: dict[str, WholeImage] = msgspec.field(default_factory=dict)
    xz_checks: tuple[str, ...] = ()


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
        # A download has no stamp yet. It notices by itself if the server's file changes.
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
        # The record only saves work, so a read-only cache can do without it.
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


class Parts(NamedTuple):
    """The files that 7-Zip, zip or split has cut one file into, and any known to be `missing`.

    Joined, they are that file again. A lost last one shows in unpacking.
    """

    files: list[Path]
    missing: str = ""


def parts_of(path: Path) -> Parts:
    """Returns the set that the file belongs to, which is mostly the file alone."""
    if re.fullmatch(r"(?i)\.(zip|z\d\d+)", path.suffix):
        return _zip_parts(path)
    if not (PART.search(path.name) or re.fullmatch(r"\.\d", path.suffix)):
        return Parts([path])
    names = list(_numbered(path))
    there = [index for index, name in enumerate(names) if os.path.isfile(name)]
    run = names[: next((n for n, index in enumerate(there) if n != index), len(there))]
    # wget numbers its copies of one file in this way, and people number their backups.
    if any(_is_another_file(names[index], names[0]) for index in there if index):
        return Parts([path])
    if len(run) < len(there):
        return Parts([path], names[len(run)].name)
    return Parts(run if path in run else [path])


def _numbered(path: Path) -> Iterator[Path]:
    """Yields the names of the set from its first, to well past the last file that is there."""
    if digits := re.search(r"\d{1,4}$", path.name):
        stem, width = path.name[: digits.start()], len(digits[0])
        if os.path.isfile(path.with_name(f"{stem}1")):  # 9 is followed by 10
            width = 1
        first_number = 0 if os.path.isfile(path.with_name(stem + "0" * width)) else 1
        counters = [f"{number:0{width}}" for number in range(first_number, 1000)]
    else:
        stem = path.name[:-2]
        counters = [first + second for first in ascii_lowercase for second in ascii_lowercase]
    gap = 0
    for counter in counters:
        yield (name := path.with_name(stem + counter))
        gap = 0 if os.path.isfile(name) else gap + 1
        if gap > _LONGEST_GAP:
            return


def _zip_parts(path: Path) -> Parts:
    """Returns NAME.z01 and so on, and then NAME.zip, whose end says how many came before."""
    letter = path.suffix[1]
    ending = ".zip" if letter == "z" else ".ZIP"
    last = path if path.suffix.lower() == ".zip" else path.with_suffix(ending)
    if not os.path.isfile(last):
        return Parts([path], last.name)
    with opened(last) as file:
        is_joined = file.read(4) == b"PK\x07\x08"
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1024))
        end = end_record(file.read())
    count = end.earlier_parts if end.ends_file and not is_joined else 0
    files = [*(last.with_suffix(f".{letter}{n + 1:02}") for n in range(count)), last]
    if missing := next((file.name for file in files if not os.path.isfile(file)), ""):
        return Parts([path], missing)
    return Parts(files if path in files else [path])


def _is_another_file(later: Path, first: Path) -> bool:
    head = _head(later)
    if archive_of(head) or read_table(head).spans:
        return True
    # A filesystem goes on from a partition table, but not from another filesystem.
    start = _head(first) if looks_like_image(head) else b""
    return looks_like_image(start) and not read_table(start).spans


def _head(path: Path) -> bytes:
    with contextlib.suppress(Refused), opened(path) as file:
        return unwrapped(Input(path.name, [file.read(CHUNK)])).peek(HEAD)
    return b""
