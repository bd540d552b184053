"""Finding and reading files in an ext2, ext3 or ext4 filesystem."""

import functools
import itertools
import posixpath
import stat
import struct
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from assets.files.on_card import Found
from flasher.image.layout.ext4 import Filesystem, crc32c, read_ext4
from flasher.image.layout.reader import Read, Span, merged, number, require, run_reader
from flasher.ready.blocks import Job, PackedImage
from flasher.ready.patches import put

ROOT_INODE = 2
SMALL_INODE = 128
EXTENTS_FLAG = 0x80000
EXTENT_MAGIC = 0xF30A
BLOCK_MAP = slice(0x28, 0x64)  # in an inode; a short link's target lies there too
ENTRY_HEADER = struct.Struct("<IHBB")  # inode, the entry's length, the name's length, type

_UNREADABLE_FLAGS = 0x10000000 | 0x40000000 | 0x800  # inline data, case folding, encryption
_MAP_DEPTHS = (*[0] * 12, 1, 2, 3)  # without extents: direct blocks, then tables of them
_UNWRITTEN = 1 << 15  # an extent's length above this marks blocks that are only reserved
_MOST_DEPTH, _MOST_LINKS, _LARGEST_READ = 5, 8, 1 << 20


class DirectoryEntry(NamedTuple):
    inode: int
    name: bytes
    kind: int

    @property
    def text(self) -> str:
        return self.name.decode(errors="replace")


class Inode(NamedTuple):
    number: int
    raw: bytes

    @property
    def mode(self) -> int:
        return number(self.raw, 0, 2)

    @property
    def size(self) -> int:
        return number(self.raw, 4, 4) | number(self.raw, 0x6C, 4) << 32

    @property
    def flags(self) -> int:
        return number(self.raw, 0x20, 4)


class _Search(NamedTuple):
    """One glob pattern, part of the way down. `real` is `path` with its links resolved."""

    path: str
    real: str
    rest: tuple[str, ...]
    with_data: bool
    # How many of `rest` are a link's target, and so no part of `path`.
    hidden: int = 0
    links: int = 0

    def into(self, name: str) -> "_Search":
        return self._replace(
            path=self.path if self.hidden else f"{self.path}/{name}",
            real=f"{self.real}/{name}",
            rest=self.rest[1:],
            hidden=max(0, self.hidden - 1),
        )

    def through(self, target: str) -> "_Search":
        parts = _parts(posixpath.join(posixpath.dirname(self.real), target))
        return self._replace(
            real="", rest=parts + self.rest, hidden=self.hidden + len(parts), links=self.links + 1
        )


class Ext4Volume:
    """A cleanly unmounted filesystem's groups and inodes."""

    def __init__(self, read: Read, volume: Span) -> None:
        self.system = Filesystem(volume, read(volume.start + 1024, 1024))
        self.groups = self.system.all_groups(read(*self.system.descriptors))

    def inode_at(self, inode: int) -> int:
        group, index = divmod(inode - 1, self.system.inodes)
        require(0 <= group < len(self.groups))
        return self.system.offset(self.groups[group].inode_table) + index * self.system.inode_size

    def inode(self, inode: int, read: Read) -> Inode:
        return Inode(inode, read(self.inode_at(inode), self.system.inode_size))

    def journal_blocks(self, read: Read) -> Iterator[Span]:
        """Yields where each block of the journal lies, if there is one. The first is its header."""
        system = self.system
        if system.journal_inode:
            for block in file_blocks(system, self.inode(system.journal_inode, read), read):
                yield Span(system.offset(block), system.offset(block + 1))


class Ext4Files(Ext4Volume):
    def __init__(self, image: PackedImage, volume: Span) -> None:
        super().__init__(image.read, volume)
        self.image, self._volume = image, volume
        system = self.system
        # Inodes are found through folders that lie further on, and an edit needs the bitmaps.
        for group in self.groups:
            # One block more holds the next free inode.
            in_use = min(system.table_blocks, system.table_blocks - group.idle_table_blocks + 1)
            for first, count in (
                (group.bitmap, 1),
                (group.inode_bitmap, 1),
                (group.inode_table, in_use),
            ):
                image.keep(Span(system.offset(first), system.offset(first + count)))
        # The inode of each folder that was found.
        self.folders: dict[str, int] = {}

    def find(self, patterns: Sequence[str], read: Sequence[str] = ()) -> dict[str, Found]:
        found: dict[str, Found] = {}
        searches = [_Search("", "", _parts(text), text in read) for text in {*patterns, *read}]
        self.image.run(functools.partial(self._visit, found, ROOT_INODE, s) for s in searches)
        return found

    def blocks(self, inode: Inode, read: Read) -> list[int]:
        """Returns the image offset of each block of a folder or a small file, in order."""
        require(inode.size <= _LARGEST_READ)
        count = -(-inode.size // self.system.block)
        blocks = list(itertools.islice(file_blocks(self.system, inode, read), count))
        require(len(blocks) == count)
        return list(map(self.system.offset, blocks))

    def owned(self, inode: Inode, read: Read) -> list[Span]:
        """Returns the numbers of all blocks of a file of any size, with those that map it."""
        require(not inode.flags & _UNREADABLE_FLAGS and not number(inode.raw, 0x68, 4))  # no xattrs
        has_blocks = number(inode.raw, 0x1C, 4)
        return merged(_runs(self.system, inode, read, with_maps=True)) if has_blocks else []

    def unused(self) -> Iterator[tuple[int, int]]:
        """Yields the bytes that may hold what was deleted: free space, and the journal's log."""
        read = self.image.read
        yield from run_reader(read_ext4(self._volume, read(self._volume.start, 2048)), read)
        # The filesystem is clean, so only the journal's first block, its header, is needed.
        yield from itertools.islice(self.journal_blocks(read), 1, None)

    def _data(self, inode: Inode, read: Read) -> bytes:
        if stat.S_ISLNK(inode.mode) and inode.size < len(inode.raw[BLOCK_MAP]):
            return inode.raw[BLOCK_MAP][: inode.size]
        blocks = (read(at, self.system.block) for at in self.blocks(inode, read))
        return b"".join(blocks)[: inode.size]

    def _visit(self, found: dict[str, Found], at: int, search: _Search, read: Read) -> list[Job]:
        inode = self.inode(at, read)
        is_folder = stat.S_ISDIR(inode.mode)
        if stat.S_ISLNK(inode.mode):
            if search.links >= _MOST_LINKS:
                return []
            onward = search.through(self._data(inode, read).decode(errors="replace"))
            return [functools.partial(self._visit, found, ROOT_INODE, onward)]
        if search.rest:
            blocks = self.blocks(inode, read) if is_folder else []
            return [functools.partial(self._list, found, block, search) for block in blocks]
        if is_folder:
            self.folders[search.path] = at
        if search.with_data and stat.S_ISREG(inode.mode):
            found[search.path] = Found(False, inode.size, self._data(inode, read))
        else:
            found.setdefault(search.path, Found(is_folder, inode.size))
        return []

    def _list(self, found: dict[str, Found], block: int, search: _Search, read: Read) -> list[Job]:
        jobs: list[Job] = []
        for entry in directory_entries(read(block, self.system.block)):
            if matches(entry.text, search.rest[0]):
                inside = search.into(entry.text)
                jobs.append(functools.partial(self._visit, found, entry.inode, inside))
        return jobs


def seeded_sum(seed: int, owner: Inode, data: bytes) -> int:
    generation = owner.raw[0x64:0x68]
    return crc32c(seed, owner.number.to_bytes(4, "little") + generation + data)


def sealed(system: Filesystem, inode: Inode) -> bytes:
    """Returns the inode with the right checksum."""
    raw = bytearray(inode.raw)
    if system.seed is not None:
        halves = (0x7C, 0x82) if number(inode.raw, SMALL_INODE, 2) >= 4 else (0x7C,)
        for at in halves:
            put(raw, at, 2, 0)
        checksum = seeded_sum(system.seed, inode, bytes(raw))
        for index, at in enumerate(halves):
            put(raw, at, 2, checksum >> 16 * index)
    return bytes(raw)


def file_blocks(system: Filesystem, inode: Inode, read: Read) -> Iterator[int]:
    require(not inode.flags & _UNREADABLE_FLAGS)
    for run in _runs(system, inode, read, with_maps=False):
        yield from range(*run)


def _runs(system: Filesystem, inode: Inode, read: Read, *, with_maps: bool) -> Iterator[Span]:
    """Yields a file's block numbers in order, and `with_maps` the blocks that list them."""

    def extents(node: bytes, most_depth: int) -> Iterator[Span]:
        magic, count, _, depth = struct.unpack_from("<4H", node)
        require(magic == EXTENT_MAGIC and depth <= most_depth and 12 * count + 12 <= len(node))
        for at in range(12, 12 * count + 12, 12):
            if depth:
                below = number(node, at + 4, 6)
                if with_maps:
                    yield Span(below, below + 1)
                yield from extents(read(system.offset(below), system.block), depth - 1)
            else:
                first = number(node, at + 6, 2) << 32 | number(node, at + 8, 4)
                length = number(node, at + 4, 2)
                yield Span(first, first + (length - _UNWRITTEN if length > _UNWRITTEN else length))

    def indirect(table: bytes, depths: Iterable[int]) -> Iterator[Span]:
        for (block,), depth in zip(struct.iter_unpack("<I", table), depths, strict=False):
            if block and (with_maps or not depth):
                yield Span(block, block + 1)
            if block and depth:
                below = read(system.offset(block), system.block)
                yield from indirect(below, itertools.repeat(depth - 1))

    top = inode.raw[BLOCK_MAP]
    has_extents = inode.flags & EXTENTS_FLAG
    for run in extents(top, _MOST_DEPTH) if has_extents else indirect(top, _MAP_DEPTHS):
        require(0 < run.start < run.end <= system.blocks)
        yield run


def directory_entries(block: bytes) -> Iterator[DirectoryEntry]:
    """Skips the entries that look unused, in which a hash index and a checksum hide."""
    at = 0
    while at < len(block):
        require(at + ENTRY_HEADER.size <= len(block))
        inode, length, name_length, kind = ENTRY_HEADER.unpack_from(block, at)
        require(length % 4 == 0 and ENTRY_HEADER.size + name_length <= length <= len(block) - at)
        if inode:
            yield DirectoryEntry(inode, block[at + ENTRY_HEADER.size :][:name_length], kind)
        at += length


def matches(name: str, pattern: str) -> bool:
    """Matches as a shell does: a wildcard matches no leading dot."""
    return fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in posixpath.normpath(f"/{path}").split("/") if part)
