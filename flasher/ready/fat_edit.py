"""A folder or file in the root of a FAT12, FAT16 or FAT32 volume: reading it, and replacing it."""

import itertools
import re
import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from flasher.image.input import length_of
from flasher.image.layout.fat import (
    CLEAN_BITS,
    LONG_NAME,
    SLOT,
    geometry,
    long_name_in,
    table_entries,
)
from flasher.image.layout.reader import Read, Span, number, require
from flasher.image.layout.table import SECTOR
from flasher.ready.patches import Draft, NoRoom, Patch, blanks, put

_END, _DELETED = 0x00, 0xE5  # a slot's first byte
_LABEL, _FOLDER, _FILE = 0x08, 0x10, 0x20  # attributes
_LONG_NAME_BYTES, _LAST_PART = 26, 0x40
_INFO_MARKS = rb"(?s)RRaA.{480}rrAa"
_LARGEST_FILE = (1 << 32) - 1


class _Entry(NamedTuple):
    name: str
    is_folder: bool
    cluster: int
    size: int
    slots: list[int]


class FatVolume:
    """A volume whose changes go to a draft, not the image. Offsets are the image's."""

    def __init__(self, read: Read, volume: Span) -> None:
        self._read, self._start = read, volume.start
        self._boot = read(volume.start, SECTOR)
        self.shape = shape = geometry(self._boot)
        self._draft = Draft(read, volume.start, SECTOR)
        self._table = read(volume.start + shape.first_table, shape.table_length)
        self._mask = shape.entry_mask
        self._next = table_entries(self._table, shape.bits)[: shape.clusters + 2]
        # v++ makes a volume that is longer than its partition; the next partition owns the rest.
        self._end = 2 + min(
            shape.clusters, (volume.end - volume.start - shape.data) // shape.cluster
        )
        self._root = shape.root_cluster
        self._contents: list[Patch] = []
        self._freed: list[Span] = []

    def require_sound(self) -> None:
        """Checks a volume that was not unmounted cleanly.

        Linux never clears a flag that it found set, so the flag may be long out of date.
        """
        shape, clean = self.shape, CLEAN_BITS[self.shape.bits]
        if not self._boot[shape.dirty_flag] & 1 and self._next[1] & clean == clean:
            return
        for table in shape.tables[1:]:
            require(self._read(self._start + table, len(self._table)) == self._table)
        for entry, chain in self._walk():
            has_end_mark = not chain or self._next[chain[-1]] & self._mask >= self._mask - 7
            require(has_end_mark)
            require(entry.is_folder or len(chain) == -(-entry.size // shape.cluster))

    def listings(self) -> list[Span]:
        """Returns where the entries of every folder lie."""
        folders = [entry.cluster for entry, _ in self._walk() if entry.is_folder]
        return [span for folder in folders for span in self._listing(folder)]

    def info_sectors(self) -> list[int]:
        """Returns where FAT32 notes its free count: in one sector, a copy of it, or nowhere."""
        first, size = number(self._boot, 48, 2), number(self._boot, 11, 2)
        sectors = {first, first + number(self._boot, 50, 2)} if self._root else set()
        places = [self._start + n * size for n in sectors if n * size < self.shape.first_table]
        return [at for at in places if re.match(_INFO_MARKS, self._read(at, SECTOR))]

    def read_file(self, folder: str, name: str, most: int) -> bytes | None:
        """Returns the first `most` bytes of a file in a folder of the root, if it is there."""
        parent = self._entry(self._root, folder)
        entry = self._entry(parent.cluster, name) if parent and parent.is_folder else None
        if not entry:
            return None
        spans = self._spans(self._chain(entry.cluster), min(most, entry.size))
        return b"".join(self._read(start, end - start) for start, end in spans)

    def has(self, name: str) -> bool:
        return self._entry(self._root, name) is not None

    def remove(self, name: str) -> None:
        """Removes a file or folder of the root, if it is there. Its clusters are zeroed."""
        if entry := self._entry(self._root, name):
            self._free(entry)
            for slot in entry.slots:
                self._draft.edit(slot, 1)[0] = _DELETED

    def add_folder(self, name: str, files: Mapping[str, bytes | Path]) -> dict[str, list[Span]]:
        """Adds a folder, whose `name` has at most eight letters.

        Returns where each file's bytes lie.
        """
        slots = 2 + sum(1 + len(_long_name(file, b"")) for file in files)
        clusters = self._allocate(slots * SLOT)
        listing = _short_slot(b".", _FOLDER, clusters[0], 0) + _short_slot(b"..", _FOLDER, 0, 0)
        places = {}
        for index, (file, content) in enumerate(files.items()):
            places[file], its_slots = self._store(file, b"FILE~%d" % (index + 1), content)
            listing += b"".join(its_slots)
        whole = len(clusters) * self.shape.cluster
        self._fill(self._spans(clusters, whole), listing.ljust(whole, b"\0"))
        short = name.upper().encode()
        self._add_to_root([*_long_name(name, short), _short_slot(short, _FOLDER, clusters[0], 0)])
        return places

    def replace_files(self, files: Mapping[str, bytes]) -> None:
        """Puts them in the root, in place of any of the same names."""
        taken = {self._draft.read(at, 11).rstrip() for at in self._slots(self._root)}
        shorts = (short for n in itertools.count(1) if (short := b"SEED~%d" % n) not in taken)
        for (name, content), short in zip(files.items(), shorts, strict=False):
            self.remove(name)
            self._add_to_root(self._store(name, short, content)[1])

    def _store(self, name: str, short: bytes, data: bytes | Path) -> tuple[list[Span], list[bytes]]:
        """Returns where the bytes lie, and the slots for a listing."""
        length = length_of(data)
        chain = self._allocate(length)
        self._fill(spans := self._spans(chain, length), data)
        first = chain[0] if chain else 0
        return spans, [*_long_name(name, short), _short_slot(short, _FILE, first, length)]

    def patches(self) -> list[Patch]:
        for info in self.info_sectors():
            put(self._draft.edit(info + 488, 4), 0, 4, self._next[2:].count(0))
        patches = [*self._draft.patches(), *self._contents, *self._table_patches()]
        return patches + blanks(self._freed, patches)

    def unused(self) -> list[Span]:
        return self._whole([cluster for cluster in range(2, self._end) if not self._next[cluster]])

    def _whole(self, clusters: list[int]) -> list[Span]:
        return self._spans(clusters, len(clusters) * self.shape.cluster)

    def _table_patches(self) -> list[Patch]:
        """Returns a patch for each copy of the table, from its first changed sector to its last."""
        shape, old = self.shape, self._table
        if shape.bits == 12:
            packed = sum(entry << 12 * index for index, entry in enumerate(self._next))
            new = packed.to_bytes(len(old), "little")
        else:
            new = self._next.tobytes()
        starts = range(0, len(old), SECTOR)
        changed = [at for at in starts if new[at : at + SECTOR] != old[at : at + SECTOR]]
        if not changed:
            return []
        data = new[changed[0] : changed[-1] + SECTOR]
        return [Patch.of(self._start + table + changed[0], data) for table in shape.tables]

    def _chain(self, cluster: int) -> list[int]:
        chain: list[int] = []
        while 2 <= cluster < len(self._next):
            require(len(chain) < len(self._next))
            chain.append(cluster)
            cluster = self._next[cluster] & self._mask
        return chain

    def _spans(self, clusters: list[int], length: int) -> list[Span]:
        """Returns the first `length` bytes of these clusters, with neighbours joined."""
        spans: list[Span] = []
        size = self.shape.cluster
        for cluster, done in zip(clusters, range(0, length, size), strict=False):
            start = self._start + self.shape.offset(cluster)
            end = start + min(size, length - done)
            if spans and spans[-1].end == start:
                start = spans.pop().start
            spans.append(Span(start, end))
        return spans

    def _listing(self, folder: int) -> list[Span]:
        if folder:
            return self._whole(self._chain(folder))
        start, end = self.shape.fixed_root
        return [Span(self._start + start, self._start + end)]

    def _slots(self, folder: int) -> list[int]:
        return [slot for start, end in self._listing(folder) for slot in range(start, end, SLOT)]

    def _walk(self) -> Iterator[tuple[_Entry, list[int]]]:
        """Yields the root and all that is in it, each with clusters that no other has."""
        entries, taken = [_Entry("", True, self._root, 0, [])], set[int]()
        for entry in entries:
            chain = self._chain(entry.cluster)
            require(taken.isdisjoint(chain))
            taken.update(chain)
            yield entry, chain
            if entry.is_folder:
                require(chain or not entry.slots)
                entries += self._entries(entry.cluster)

    def _entries(self, folder: int) -> Iterator[_Entry]:
        name_parts, slots = [], []
        for at in self._slots(folder):
            slot = self._draft.read(at, SLOT)
            if slot[0] == _END:
                return
            slots.append(at)
            if slot[0] != _DELETED and slot[11] == LONG_NAME:
                name_parts.append(slot)
                continue
            if slot[0] not in (_DELETED, ord(".")) and not slot[11] & _LABEL:
                short = (slot[:8].rstrip() + b"." + slot[8:11]).rstrip(b". ").decode("latin-1")
                name = long_name_in(name_parts) or short
                cluster = self.shape.first_cluster(slot)
                yield _Entry(name, bool(slot[11] & _FOLDER), cluster, number(slot, 28, 4), slots)
            name_parts, slots = [], []

    def _entry(self, folder: int, name: str) -> _Entry | None:
        return next((e for e in self._entries(folder) if e.name.lower() == name.lower()), None)

    def _free(self, entry: _Entry) -> None:
        inside = list(self._entries(entry.cluster)) if entry.is_folder and entry.cluster else []
        chain = self._chain(entry.cluster)
        require(all(self._next[cluster] for cluster in chain))
        for cluster in chain:
            self._next[cluster] = 0
        self._freed += self._whole([cluster for cluster in chain if cluster < self._end])
        for child in inside:
            self._free(child)

    def _allocate(self, length: int) -> list[int]:
        count = -(-length // self.shape.cluster)
        free = (cluster for cluster in range(2, self._end) if not self._next[cluster])
        clusters = list(itertools.islice(free, count))
        if len(clusters) < count or length > _LARGEST_FILE:
            raise NoRoom
        for cluster, following in itertools.pairwise([*clusters, self._mask]):
            self._next[cluster] = following
        return clusters

    def _fill(self, spans: list[Span], content: bytes | Path) -> None:
        done = 0
        for span in spans:
            length = span.end - span.start
            if isinstance(content, bytes):
                self._contents.append(Patch.of(span.start, content[done : done + length]))
            else:
                self._contents.append(Patch.of_file(span, content, done))
            done += length

    def _add_to_root(self, new: list[bytes]) -> None:
        slots = self._slots(self._root)
        marks = [self._draft.read(at, 1)[0] for at in slots]
        end = marks.index(_END) if _END in marks else len(slots)
        while end and marks[end - 1] == _DELETED:
            end -= 1
        if len(slots) - end < len(new):
            if not self._root:
                raise NoRoom
            more = self._allocate(self.shape.cluster)
            self._next[self._chain(self._root)[-1]] = more[0]
            for at in range(*self._spans(more, self.shape.cluster)[0], SECTOR):
                self._draft.replace(at, b"")
            slots = self._slots(self._root)
        # What follows the end mark may be anything, so the mark moves along.
        for at, slot in zip(slots[end:], [*new, bytes(SLOT)], strict=False):
            self._draft.edit(at, SLOT)[:] = slot


def _short_slot(name: bytes, attribute: int, cluster: int, size: int) -> bytes:
    now = time.localtime()
    date = max(0, now.tm_year - 1980) << 9 | now.tm_mon << 5 | now.tm_mday
    clock = now.tm_hour << 11 | now.tm_min << 5
    high, low = divmod(cluster, 1 << 16)
    fields = clock, date, date, high, clock, date, low, size
    return struct.pack("<11sB2x7HI", name.ljust(11), attribute, *fields)


def _long_name(name: str, short: bytes) -> list[bytes]:
    """Returns the slots that go before a short one, last part first."""
    checksum = 0
    for byte in short.ljust(11):
        checksum = ((checksum >> 1 | checksum << 7) + byte) & 0xFF
    text = name.encode("utf-16-le")
    starts = range(0, len(text), _LONG_NAME_BYTES)
    slots = []
    for order, at in enumerate(starts, 1):
        part = (text + b"\0\0")[at : at + _LONG_NAME_BYTES].ljust(_LONG_NAME_BYTES, b"\xff")
        mark = order | _LAST_PART if order == len(starts) else order
        fields = mark, part[:10], LONG_NAME, checksum, part[10:22], part[22:]
        slots.append(struct.pack("<B10sBxB12s2x4s", *fields))
    return slots[::-1]
