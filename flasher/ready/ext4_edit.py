"""Removing files from, and adding some to, an ext2, ext3 or ext4 filesystem."""

import functools
import posixpath
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from assets.files.on_card import RootFile
from flasher.image.input import length_of
from flasher.image.layout.ext4 import BLOCK_UNINIT, WIDE, BlockGroup, crc32c
from flasher.image.layout.reader import Read, Span, number, require
from flasher.ready.blocks import Job
from flasher.ready.ext4_files import (
    BLOCK_MAP,
    ENTRY_HEADER,
    EXTENTS_FLAG,
    SMALL_INODE,
    DirectoryEntry,
    Ext4Files,
    Inode,
    directory_entries,
    matches,
    sealed,
    seeded_sum,
)
from flasher.ready.ext4_map import HAS_EXTENTS, block_map, largest_file
from flasher.ready.patches import Draft, NoRoom, Patch, blanks, put

_HAS_TYPES = 0x2  # an incompatible feature
_QUOTA = 0x100  # a read-only feature: new files would have to be counted in hidden files
_INODE_UNINIT = 0x1
_INDEXED_FLAG = 0x1000
_REGULAR, _LINK = 1, 7  # types in a directory entry
_TAIL_TYPE, _TAIL_SIZE = 0xDE, 12
_LINKS = 0x1A
# Ends the walk of a damaged folder that holds itself.
_MOST_REMOVED = 100_000
# In an inode: the mode, and the halves of the owner and the group.
_PERMISSIONS = (0, 0x2, 0x18, 0x78, 0x7A)
_EXTRA_INODE_SIZE = 32

# In a group descriptor: the offsets of a 32-bit field's low and high halves.
_Halves = tuple[int, int]
_FREE_BLOCKS, _FREE_INODES, _NEVER_USED_INODES = (0xC, 0x2C), (0xE, 0x2E), (0x1C, 0x32)
_BLOCK_BITMAP_SUM, _INODE_BITMAP_SUM = (0x18, 0x38), (0x1A, 0x3A)
_FOLDERS = 0x10, 0x30
_FLAGS, _DESCRIPTOR_SUM = 0x12, 0x1E


def edit_files(
    files: Ext4Files, additions: Sequence[RootFile], removals: Sequence[str] = ()
) -> list[Patch]:
    """Removes, then adds, as `CardFiles` describes. The blocks of what is removed are zeroed.

    Raises FileExistsError, FileNotFoundError for a missing folder, NoRoom or Unsure.
    """
    files.find([posixpath.dirname(path) for path in (*removals, *(f.path for f in additions))])
    edit = _Edit(files)
    edit.remove(removals)
    for file in additions:
        edit.add(file)
    return edit.finish()


class _Edit:
    def __init__(self, files: Ext4Files) -> None:
        self._files, self._system = files, files.system
        require(self._system.block <= 4096 and not number(self._system.header, 0x64, 4) & _QUOTA)
        self._draft = Draft(files.image.read, self._system.start, self._system.block)
        self._changed_groups: set[int] = set()
        self._freed: list[Span] = []
        self._contents: list[Patch] = []
        self._loaded = 0
        self._removed: dict[str, Inode] = {}

    def remove(self, patterns: Sequence[str]) -> None:
        """Removes files, links, and folders with all that they hold."""
        files = self._files
        places = [posixpath.split(pattern) for pattern in patterns]
        places = [(folder, name) for folder, name in places if folder in files.folders]
        files.image.run(
            functools.partial(self._load, files.folders[folder], name) for folder, name in places
        )
        for folder, pattern in places:
            parent = files.folders[folder]
            for entry in self._listed(self._inode(parent), pattern, self._draft.read):
                self._removed[posixpath.join(folder, entry.text)] = self._inode(entry.inode)
                self._unlink(parent, entry)

    def _load(self, inode: int, pattern: str | None, read: Read) -> list[Job]:
        """Reads all that a removal will, in as few passes over the image as can be."""
        found = self._files.inode(inode, read)
        self._files.owned(found, read)
        require(self._loaded < _MOST_REMOVED)
        inside = self._listed(found, pattern, read)
        self._loaded += 1
        return [functools.partial(self._load, entry.inode, None) for entry in inside]

    def _listed(self, folder: Inode, pattern: str | None, read: Read) -> list[DirectoryEntry]:
        """Returns the entries that match, or with no pattern all. A file has none."""
        blocks = self._files.blocks(folder, read) if stat.S_ISDIR(folder.mode) else []
        return [
            entry
            for at in blocks
            for entry in directory_entries(read(at, self._system.block))
            if entry.name not in (b".", b"..")
            if pattern is None or matches(entry.text, pattern)
        ]

    def _unlink(self, folder: int, entry: DirectoryEntry) -> None:
        if stat.S_ISDIR(self._inode(entry.inode).mode):
            self._drop_link(folder, least=2)
        self._lay_out(self._inode(folder), lambda entries: entries.remove(entry))
        self._release(entry.inode)

    def _drop_link(self, inode: int, least: int) -> bool:
        """Returns False, and changes nothing, if the inode has no more than `least` links."""
        raw = bytearray(self._inode(inode).raw)
        if (links := number(bytes(raw), _LINKS, 2)) > least:
            put(raw, _LINKS, 2, links - 1)
            self._write_inode(inode, raw)
        return links > least

    def _release(self, at: int) -> None:
        system, inode = self._system, self._inode(at)
        is_folder = stat.S_ISDIR(inode.mode)
        if not is_folder and self._drop_link(at, least=1):
            return
        self._draft.edit(self._files.inode_at(at), system.inode_size)[:] = bytes(system.inode_size)
        group, index = divmod(at - 1, system.inodes)
        self._give_back(self._files.groups[group], index, 1, of_inodes=True)
        self._count(self._files.groups[group], _FOLDERS, -1 if is_folder else 0)
        for entry in self._listed(inode, None, self._draft.read):
            self._release(entry.inode)
        for start, end in self._files.owned(inode, self._draft.read):
            self._freed.append(Span(system.offset(start), system.offset(end)))
            self._draft.discard(self._freed[-1])
            while start < end:
                group, index = divmod(start - system.first, system.per_group)
                count = min(end - start, system.per_group - index)
                self._give_back(self._files.groups[group], index, count, of_inodes=False)
                start += count

    def _inode(self, inode: int) -> Inode:
        return self._files.inode(inode, self._draft.read)

    def add(self, file: RootFile) -> None:
        folder, name = posixpath.split(file.path)
        if folder not in self._files.folders:
            raise FileNotFoundError(folder)
        inode = self._allocate_inode()
        raw, old = self._new_inode(inode, file), self._removed.get(file.path)
        if old and stat.S_ISREG(old.mode) and not file.is_link:
            for at in _PERMISSIONS:
                raw[at : at + 2] = old.raw[at : at + 2]
        self._write_inode(inode, raw)
        kind = _LINK if file.is_link else _REGULAR
        has_types = self._system.features & _HAS_TYPES
        entry = DirectoryEntry(inode, name.encode(), kind if has_types else 0)

        def append(entries: list[DirectoryEntry]) -> None:
            if any(other.name == entry.name for other in entries):
                raise FileExistsError(name)
            entries.append(entry)

        self._lay_out(self._inode(self._files.folders[folder]), append)

    def finish(self) -> list[Patch]:
        system, groups = self._system, self._files.groups
        for index in self._changed_groups:
            descriptor = self._descriptor(groups[index])
            if (checksum := system.descriptor_sum(index, bytes(descriptor))) is not None:
                put(descriptor, _DESCRIPTOR_SUM, 2, checksum)
        header = self._draft.edit(system.start + 1024, 1024)
        free_blocks = sum(self._field(group, _FREE_BLOCKS) for group in groups)
        put(header, 0xC, 4, free_blocks)
        if system.features & WIDE:
            put(header, 0x158, 4, free_blocks >> 32)
        put(header, 0x10, 4, sum(self._field(group, _FREE_INODES) for group in groups))
        if system.seed is not None:
            put(header, 0x3FC, 4, crc32c(0xFFFFFFFF, bytes(header[:0x3FC])))
        patches = self._draft.patches() + self._contents
        return patches + blanks(self._freed, patches)

    def _new_inode(self, inode: int, file: RootFile) -> bytearray:
        system, length = self._system, length_of(file.data)
        require(length <= largest_file(system))
        raw = bytearray(system.inode_size)
        put(raw, 0, 2, stat.S_IFLNK | 0o777 if file.is_link else stat.S_IFREG | file.mode)
        put(raw, 4, 4, length)
        # The image's own time, since a board's clock starts there and not at today's date.
        for time_field in (0x8, 0xC, 0x10):
            put(raw, time_field, 4, number(self._system.header, 0x30, 4))
        put(raw, _LINKS, 2, 1)
        put(raw, SMALL_INODE, 2, _EXTRA_INODE_SIZE)
        map_size = len(raw[BLOCK_MAP])
        if isinstance(file.data, bytes) and file.is_link and length < map_size:
            raw[BLOCK_MAP] = file.data.ljust(map_size, b"\0")
            return raw
        runs = self._store(file.data)
        owned = list(runs)

        def store_part(part: bytes) -> int:
            owned.extend(self._store(part))
            return owned[-1].start

        mapped = block_map(system, Inode(inode, bytes(raw)), runs, store_part)
        raw[BLOCK_MAP] = mapped.ljust(map_size, b"\0")
        put(raw, 0x1C, 4, sum(end - start for start, end in owned) * system.block // 512)
        put(raw, 0x20, 4, EXTENTS_FLAG if system.features & HAS_EXTENTS else 0)
        return raw

    def _store(self, data: bytes | Path) -> list[Span]:
        """Returns the runs of blocks that it fills."""
        system, length, done, runs = self._system, length_of(data), 0, []
        while done < length:
            runs.append(self._allocate_run(-(-(length - done) // system.block)))
            start, end = map(system.offset, runs[-1])
            part = min(end - start, length - done)
            if isinstance(data, Path):
                self._contents.append(Patch.of_file(Span(start, start + part), data, done))
            else:
                self._contents.append(Patch.of(start, data[done : done + part]))
            self._contents += blanks([(start + part, end)], [])
            done += part
        return runs

    def _write_inode(self, inode: int, raw: bytearray) -> None:
        whole = sealed(self._system, Inode(inode, bytes(raw)))
        self._draft.edit(self._files.inode_at(inode), len(raw))[:] = whole

    def _lay_out(self, folder: Inode, change: Callable[[list[DirectoryEntry]], None]) -> None:
        """Lays the folder out afresh as a plain list, which Linux reads as well as an index."""
        size, read = self._system.block, self._draft.read
        blocks = self._files.blocks(folder, read)
        entries = [entry for at in blocks for entry in directory_entries(read(at, size))]
        change(entries)
        seed = self._system.seed
        for at in blocks:
            block = _take_block(entries, size if seed is None else size - _TAIL_SIZE)
            if seed is not None:
                tail = ENTRY_HEADER.pack(0, _TAIL_SIZE, 0, _TAIL_TYPE)
                block += tail + seeded_sum(seed, folder, block).to_bytes(4, "little")
            self._draft.replace(at, block)
        if entries:
            raise NoRoom
        raw = bytearray(folder.raw)
        put(raw, 0x20, 4, folder.flags & ~_INDEXED_FLAG)
        self._write_inode(folder.number, raw)

    def _allocate_run(self, most: int) -> Span:
        system = self._system
        # A large file passes over the gaps in groups that are nearly full.
        group = self._group_with(_FREE_BLOCKS, min(most, system.per_group // 2))
        if self._initialise(group, BLOCK_UNINIT):
            taken = system.implied_bitmap(group, system.tables(self._files.groups)[group.number])
            self._new_bitmap(group.bitmap, taken, system.length(group))
        index, count = self._take_bits(group, most, of_inodes=False)
        first = system.first + group.number * system.per_group + index
        return Span(first, first + count)

    def _allocate_inode(self) -> int:
        system = self._system
        group = self._group_with(_FREE_INODES, 1)
        if self._initialise(group, _INODE_UNINIT):
            self._new_bitmap(group.inode_bitmap, 0, system.inodes)
        index, _ = self._take_bits(group, 1, of_inodes=True)
        never_used = min(self._field(group, _NEVER_USED_INODES), system.inodes - index - 1)
        self._set_field(group, _NEVER_USED_INODES, never_used)
        return group.number * system.inodes + index + 1

    def _group_with(self, free: _Halves, wanted: int) -> BlockGroup:
        """Returns the first group with that many free, or else the one with the most."""
        group = max(self._files.groups, key=lambda it: min(self._field(it, free), wanted))
        if not self._field(group, free):
            raise NoRoom
        return group

    def _initialise(self, group: BlockGroup, flag: int) -> bool:
        """Clears the flag that says that a bitmap was never written. Returns whether it was set."""
        descriptor = self._descriptor(group)
        flags = number(bytes(descriptor), _FLAGS, 2)
        put(descriptor, _FLAGS, 2, flags & ~flag)
        return self._system.group_sums and bool(flags & flag)

    def _new_bitmap(self, block: int, taken: int, length: int) -> None:
        padding = (1 << self._system.block * 8) - (1 << length)
        bitmap = (taken | padding).to_bytes(self._system.block, "little")
        self._draft.replace(self._system.offset(block), bitmap)

    def _take_bits(self, group: BlockGroup, most: int, *, of_inodes: bool) -> tuple[int, int]:
        """Takes the first free ones that lie side by side. Returns their index and their count."""
        bitmap = self._bitmap(group, of_inodes)
        taken = int.from_bytes(bitmap, "little")
        index = (~taken & taken + 1).bit_length() - 1
        later = (taken | 1 << 8 * len(bitmap)) >> index
        count = min(most, (later & -later).bit_length() - 1)
        require(count)
        self._flip(group, index, -count, of_inodes)
        return index, count

    def _give_back(self, group: BlockGroup, index: int, count: int, *, of_inodes: bool) -> None:
        mask = (1 << count) - 1 << index
        require(int.from_bytes(self._bitmap(group, of_inodes), "little") & mask == mask)
        self._flip(group, index, count, of_inodes)

    def _bitmap(self, group: BlockGroup, of_inodes: bool) -> memoryview:
        system = self._system
        block = group.inode_bitmap if of_inodes else group.bitmap
        length = system.inodes if of_inodes else system.per_group
        return self._draft.edit(system.offset(block), length // 8)

    def _flip(self, group: BlockGroup, index: int, freed: int, of_inodes: bool) -> None:
        """Frees that many from `index` on, or takes them if `freed` is negative."""
        bitmap = self._bitmap(group, of_inodes)
        flipped = int.from_bytes(bitmap, "little") ^ (1 << abs(freed)) - 1 << index
        bitmap[:] = flipped.to_bytes(len(bitmap), "little")
        if self._system.seed is not None:
            sum_field = _INODE_BITMAP_SUM if of_inodes else _BLOCK_BITMAP_SUM
            self._set_field(group, sum_field, crc32c(self._system.seed, bytes(bitmap)))
        self._count(group, _FREE_INODES if of_inodes else _FREE_BLOCKS, freed)

    def _count(self, group: BlockGroup, halves: _Halves, more: int) -> None:
        self._set_field(group, halves, self._field(group, halves) + more)
        self._changed_groups.add(group.number)

    def _descriptor_at(self, group: BlockGroup) -> int:
        return self._system.descriptors.start + group.number * self._system.entry_size

    def _descriptor(self, group: BlockGroup) -> memoryview:
        return self._draft.edit(self._descriptor_at(group), self._system.entry_size)

    def _field(self, group: BlockGroup, halves: _Halves) -> int:
        descriptor = self._draft.read(self._descriptor_at(group), self._system.entry_size)
        return number(descriptor, halves[0], 2) | number(descriptor, halves[1], 2) << 16

    def _set_field(self, group: BlockGroup, halves: _Halves, value: int) -> None:
        put(self._descriptor(group), halves[0], 2, value)
        put(self._descriptor(group), halves[1], 2, value >> 16)


def _take_block(entries: list[DirectoryEntry], room: int) -> bytes:
    """Removes from the front of `entries` those that fit, and returns them as a block."""
    block, last = bytearray(), 0
    while entries and len(block) + (length := _entry_length(entries[0])) <= room:
        inode, name, kind = entries.pop(0)
        last = len(block)
        block += (ENTRY_HEADER.pack(inode, length, len(name), kind) + name).ljust(length, b"\0")
    block = block.ljust(room, b"\0")
    # The last entry's length reaches the end. In an empty block it is an unused entry.
    put(block, last + 4, 2, room - last)
    return bytes(block)


def _entry_length(entry: DirectoryEntry) -> int:
    return -(-(ENTRY_HEADER.size + len(entry.name)) // 4) * 4
