"""The free clusters of a FAT12, FAT16 or FAT32 volume."""

import re
import zlib
from array import array
from typing import NamedTuple

from flasher.image.layout.reader import Free, Outside, Reader, Span, Spare, Want, number, require
from flasher.image.layout.table import has_boot_mark

_PIECE = 3 * 64 * 1024  # a whole number of entries at every width
_MOST_RUNS = 1 << 18
_UNKNOWN = 0xFFFFFFFF
# In the second entry of the table. Windows clears them where Linux sets the dirty flag.
CLEAN_BITS = {12: 0, 16: 0xC000, 32: 0x0C000000}
# The attributes of a folder's entry that holds a part of a long name.
LONG_NAME = 0x0F
SLOT = 32  # the size of a folder's entry


class Geometry(NamedTuple):
    """Offsets and sizes in bytes, from the start of the volume."""

    bits: int
    first_table: int
    table_size: int
    copies: int
    data: int
    cluster: int
    clusters: int
    # FAT12 and FAT16 have a root of fixed size after their tables, and FAT32 a chain of clusters.
    fixed_root: Span
    root_cluster: int

    @property
    def table_length(self) -> int:
        """The part of a table that has entries."""
        return -(-(self.clusters + 2) * self.bits // 8)

    @property
    def entry_mask(self) -> int:
        return (1 << min(self.bits, 28)) - 1

    @property
    def tables(self) -> list[int]:
        """Where each copy of the table starts."""
        return [self.first_table + copy * self.table_size for copy in range(self.copies)]

    @property
    def dirty_flag(self) -> int:
        """Where the lowest bit is set while the volume is mounted, and stays after a power cut."""
        return 65 if self.bits == 32 else 37

    def offset(self, cluster: int) -> int:
        return self.data + (cluster - 2) * self.cluster

    def first_cluster(self, slot: bytes) -> int:
        high = number(slot, 20, 2) if self.bits == 32 else 0
        return high << 16 | number(slot, 26, 2)


def is_fat(boot: bytes) -> bool:
    return (
        has_boot_mark(boot)
        and boot[0] in (0xEB, 0xE9)
        and number(boot, 11, 2) in (512, 1024, 2048, 4096)
        and boot[13].bit_count() == 1
        and number(boot, 14, 2) > 0
        and boot[16] in (1, 2)
    )


def fat_length(boot: bytes) -> int:
    return (number(boot, 19, 2) or number(boot, 32, 4)) * number(boot, 11, 2)


def read_fat(volume: Span, boot: bytes) -> Reader:
    shape = geometry(boot)
    require(not boot[shape.dirty_flag] & 1)
    stated_free = _UNKNOWN
    if shape.bits == 32:
        sector = number(boot, 11, 2)
        info = yield Want(volume.start + number(boot, 48, 2) * sector, 512)
        require(info.startswith(b"RRaA"))
        stated_free = number(info, 488, 4)
        if spare_boot := number(boot, 50, 2):
            copy = yield Want(volume.start + spare_boot * sector, 512)
            require(copy[11:52] == boot[11:52])
    require(volume.start + shape.data <= volume.end)

    runs: list[Span] = []
    sums = [0] * shape.copies
    for index, table in enumerate(shape.tables):
        for at in range(0, shape.table_length, _PIECE):
            piece = yield Want(volume.start + table + at, min(_PIECE, shape.table_length - at))
            sums[index] = zlib.crc32(piece, sums[index])
            if index == 0:
                runs += _free_runs(piece, at * 8 // shape.bits, shape, media=boot[21])
                require(len(runs) <= _MOST_RUNS)
    free = sum(run.end - run.start for run in runs)
    require(len(set(sums)) == 1 and stated_free in (_UNKNOWN, free))

    yield Spare(min(free * shape.cluster, volume.end - volume.start))
    for run in runs:
        # v++ makes a volume that is longer than its partition; the next partition owns the rest.
        start, end = (min(volume.start + shape.offset(cluster), volume.end) for cluster in run)
        yield Free(start, end)
    yield Outside(volume.start + shape.offset(shape.clusters + 2), volume.end)


def geometry(boot: bytes) -> Geometry:
    sector, short_table = number(boot, 11, 2), number(boot, 22, 2)
    first_table, cluster = number(boot, 14, 2) * sector, boot[13] * sector
    table_size = (short_table or number(boot, 36, 4)) * sector
    root_start, root_size = first_table + boot[16] * table_size, number(boot, 17, 2) * SLOT
    data = root_start + -(-root_size // sector) * sector
    clusters = (fat_length(boot) - data) // cluster
    # Linux, like mkfs.vfat, tells FAT32 by its header and not by the number of clusters.
    bits = (12 if clusters < 4085 else 16) if short_table else 32
    require(clusters > 0 and (clusters + 2) * bits <= table_size * 8)
    require(bool(root_size) == (bits != 32))
    require(bits != 32 or number(boot, 40, 4) == 0)  # the copies mirror each other; version 0
    root = Span(root_start, root_start + root_size), number(boot, 44, 4) if bits == 32 else 0
    return Geometry(bits, first_table, table_size, boot[16], data, cluster, clusters, *root)


def _free_runs(piece: bytes, first: int, shape: Geometry, media: int) -> list[Span]:
    """Returns runs of cluster numbers, in a piece of the table that starts at entry `first`."""
    entries = table_entries(piece, shape.bits)[: shape.clusters + 2 - first]
    if first == 0:
        clean = CLEAN_BITS[shape.bits]
        require(entries[0] & 0xFF == media >= 0xF0 and entries[1] and entries[1] & clean == clean)
    taken = bytes(map(bool, entries))
    return [Span(first + run.start(), first + run.end()) for run in re.finditer(b"\0+", taken)]


def long_name_in(slots: list[bytes]) -> str:
    """Returns the name that these entries hold, which come last part first."""
    parts = (slot[1:11] + slot[14:26] + slot[28:] for slot in reversed(slots))
    return b"".join(parts).decode("utf-16-le", "replace").partition("\0")[0]


def table_entries(piece: bytes, bits: int) -> "array[int]":
    if bits == 12:
        places = range(len(piece) * 2 // 3)
        return array("H", (number(piece, n * 3 // 2, 2) >> n % 2 * 4 & 0xFFF for n in places))
    return array("H" if bits == 16 else "I", piece)
