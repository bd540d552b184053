"""The free blocks of an ext2, ext3 or ext4 filesystem, from its group descriptors and bitmaps."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flasher.image.layout.reader import Free, Reader, Span, Spare, Want, number, require


def _reflected(polynomial: int) -> Callable[[int, bytes], int]:
    table = list(range(256))
    for _ in range(8):
        table = [value >> 1 ^ (polynomial if value & 1 else 0) for value in table]

    def update(value: int, data: bytes) -> int:
        for byte in data:
            value = table[(value ^ byte) & 0xFF] ^ value >> 8
        return value

    return update


# The two checksums of ext4, in the kernel's form: no inversion before or after.
crc32c = _reflected(0x82F63B78)
crc16 = _reflected(0xA001)


# The features that leave the meaning of a block bitmap alone. Notably absent: a journal that needs
# replay, meta_bg, bigalloc, and orphans waiting to be released.
_COMPAT = 0x1E3F
_INCOMPAT = 0x3E7C2
_RO_COMPAT = 0xB57B

WIDE, _OWN_SEED = 0x80, 0x2000  # incompatible features
_GROUP_SUMS, _METADATA_SUMS = 0x10, 0x400  # read-only features
BLOCK_UNINIT, _TABLE_ZEROED = 0x2, 0x4  # group flags
_CLEAN = 1
_MOST_GROUPS = 1 << 15  # 4 TiB at the usual block size


class BlockGroup(NamedTuple):
    number: int
    bitmap: int
    inode_bitmap: int
    inode_table: int
    free: int
    has_bitmap: bool
    bitmap_sum: int
    idle_table_blocks: int


def is_ext4(start: bytes) -> bool:
    return start[1080:1082] == b"\x53\xef"


def ext4_length(start: bytes) -> int:
    header = start[1024:2048]
    high = number(header, 0x150, 4) if number(header, 0x60, 4) & WIDE else 0
    return (high << 32 | number(header, 4, 4)) * 1024 << min(number(header, 0x18, 4), 6)


def read_ext4(volume: Span, start: bytes) -> Reader:
    system = Filesystem(volume, start[1024:2048])
    groups = system.all_groups((yield system.descriptors))
    tables = system.tables(groups)
    yield Spare(sum(group.free + group.idle_table_blocks for group in groups) * system.block)
    for group in groups:
        table_end = group.inode_table + system.table_blocks
        yield Free(system.offset(table_end - group.idle_table_blocks), system.offset(table_end))
        if not group.has_bitmap:
            yield from system.free(group, system.implied_bitmap(group, tables[group.number]))
    for group in sorted(groups, key=lambda group: group.bitmap):
        if group.has_bitmap:
            bitmap = yield Want(system.offset(group.bitmap), system.per_group // 8)
            taken = system.checked_bitmap(group, bitmap)
            require(all(taken & mask == mask for mask in _masks(tables[group.number])))
            yield from system.free(group, taken)


def _masks(spans: list[Span]) -> Iterator[int]:
    return ((1 << span.end) - (1 << span.start) for span in spans)


class Filesystem:
    """A superblock that passed every check. Bitmaps are integers, with bit n for block n.

    With `any_state`, it may have been in use or have unknown features, so its bitmaps may be wrong.
    """

    def __init__(self, volume: Span, header: bytes, *, any_state: bool = False) -> None:
        compat, incompat, read_only = (number(header, at, 4) for at in (0x5C, 0x60, 0x64))
        if not any_state:
            require(not (compat & ~_COMPAT or incompat & ~_INCOMPAT or read_only & ~_RO_COMPAT))
            require(number(header, 0x3A, 2) == _CLEAN and not number(header, 0xE8, 4))  # no orphans
        require(number(header, 0x18, 4) <= 6 and number(header, 0x4C, 4) <= 1)
        self.start, self.header, self.features = volume.start, header, incompat
        self.journal_inode = number(header, 0xE0, 4)
        self.block = 1024 << number(header, 0x18, 4)
        self.blocks = number(header, 4, 4)
        self.entry_size = 32
        if incompat & WIDE:
            self.blocks |= number(header, 0x150, 4) << 32
            self.entry_size = number(header, 0xFE, 2)
            require(self.entry_size in (64, 128))
        self.first, self.per_group = number(header, 0x14, 4), number(header, 0x20, 4)
        require(self.first == (1 if self.block == 1024 else 0))
        require(self.offset(self.blocks) <= volume.end)
        require(0 < self.per_group <= self.block * 8 and self.per_group % 8 == 0)
        self.groups = -(-(self.blocks - self.first) // self.per_group)
        self.inodes = number(header, 0x28, 4)
        require(0 < self.groups <= _MOST_GROUPS)
        require(self.inodes * self.groups == number(header, 0, 4))

        self.inode_size = number(header, 0x58, 2) if number(header, 0x4C, 4) else 128
        self.table_blocks = -(-self.inodes * self.inode_size // self.block)
        require(0 < self.table_blocks <= self.per_group)
        self.descriptors = Want(self.offset(self.first + 1), self.groups * self.entry_size)
        descriptor_blocks = -(-self.descriptors.length // self.block)
        self.header_blocks = 1 + descriptor_blocks + number(header, 0xCE, 2)
        require(self.header_blocks <= self.per_group)

        self.uuid = header[0x68:0x78]
        self.group_sums = bool(read_only & (_GROUP_SUMS | _METADATA_SUMS))
        self.seed: int | None = None
        if read_only & _METADATA_SUMS:
            require(crc32c(0xFFFFFFFF, header[:0x3FC]) == number(header, 0x3FC, 4))
            own = incompat & _OWN_SEED
            self.seed = number(header, 0x270, 4) if own else crc32c(0xFFFFFFFF, self.uuid)

    def offset(self, block: int) -> int:
        return self.start + block * self.block

    def length(self, group: BlockGroup) -> int:
        return min(self.per_group, self.blocks - self.first - group.number * self.per_group)

    def all_groups(self, descriptors: bytes) -> list[BlockGroup]:
        size = self.entry_size
        return [self.group(n, descriptors[n * size : (n + 1) * size]) for n in range(self.groups)]

    def descriptor_sum(self, index: int, entry: bytes) -> int | None:
        """Returns the checksum that a group's descriptor should have, if they have any."""
        before, after = index.to_bytes(4, "little") + entry[:0x1E], entry[0x20:]
        if self.seed is not None:
            return crc32c(self.seed, before + bytes(2) + after) & 0xFFFF
        return crc16(0xFFFF, self.uuid + before + after) if self.group_sums else None

    def group(self, index: int, entry: bytes) -> BlockGroup:
        require(self.descriptor_sum(index, entry) in (None, number(entry, 0x1E, 2)))

        def field(low: int, high: int, width: int) -> int:
            return number(entry, low, width) | number(entry, high, width) << width * 8

        flags = number(entry, 0x12, 2)
        # Linux clears the never-used end of an inode table itself, unless told that it is clear.
        idle_inodes = field(0x1C, 0x32, 2) if self.group_sums and not flags & _TABLE_ZEROED else 0
        require(idle_inodes <= min(field(0xE, 0x2E, 2), self.inodes))
        return BlockGroup(
            number=index,
            bitmap=field(0, 0x20, 4),
            inode_bitmap=field(4, 0x24, 4),
            inode_table=field(8, 0x28, 4),
            free=field(0xC, 0x2C, 2),
            has_bitmap=not (self.group_sums and flags & BLOCK_UNINIT),
            bitmap_sum=field(0x18, 0x38, 2),
            idle_table_blocks=idle_inodes * self.inode_size // self.block,
        )

    def tables(self, groups: list[BlockGroup]) -> dict[int, list[Span]]:
        """Returns, for each group, its blocks that hold some group's bitmaps or inodes."""
        found = defaultdict(list, {0: [Span(0, self.header_blocks)]})
        for group in groups:
            require(group.free <= self.length(group))
            for block, count in (
                (group.bitmap, 1),
                (group.inode_bitmap, 1),
                (group.inode_table, self.table_blocks),
            ):
                require(self.first < block <= self.blocks - count)
                owner, at = divmod(block - self.first, self.per_group)
                found[owner].append(Span(at, min(at + count, self.per_group)))
                if at + count > self.per_group:
                    found[owner + 1].append(Span(0, at + count - self.per_group))
        return found

    def implied_bitmap(self, group: BlockGroup, tables: list[Span]) -> int:
        # A group with no bitmap yet still holds tables, and perhaps a spare superblock.
        taken = 0
        for mask in _masks(tables):
            taken |= mask
        if self.length(group) - taken.bit_count() != group.free:
            taken |= (1 << self.header_blocks) - 1
        return taken

    def checked_bitmap(self, group: BlockGroup, bitmap: bytes) -> int:
        if self.seed is not None:
            stored_bits = 0xFFFF if self.entry_size == 32 else 0xFFFFFFFF
            require(crc32c(self.seed, bitmap) & stored_bits == group.bitmap_sum)
        return int.from_bytes(bitmap, "little")

    def free(self, group: BlockGroup, taken: int) -> Iterator[Free]:
        empty = ~taken & (1 << self.length(group)) - 1
        require(empty.bit_count() == group.free)
        base = self.first + group.number * self.per_group
        for run in re.finditer("1+", f"{empty:b}"[::-1]):
            yield Free(self.offset(base + run.start()), self.offset(base + run.end()))
