"""The bytes that change when a card is mounted and looked at, though no file does."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from flasher.image.layout.ext4 import crc32c, is_ext4
from flasher.image.layout.fat import CLEAN_BITS, LONG_NAME, SLOT, is_fat
from flasher.image.layout.reader import Read, Span, Unsure, merged, number
from flasher.ready.ext4_files import SMALL_INODE, Ext4Volume, Inode, sealed
from flasher.ready.fat_edit import FatVolume

Fields = Sequence[tuple[int, int]]
"""Offsets in a record, each with a mask of the bits from there on, lowest first."""


def _whole(*fields: tuple[int, int]) -> Fields:
    return [(at, (1 << 8 * width) - 1) for at, width in fields]


_SUPERBLOCK = _whole(
    (0xC, 8),  # free counts, which Linux works out afresh
    (0x2C, 12),  # the times of the last mount and write, the count of mounts and its limit
    (0x88, 64),  # where it was mounted
    (0x178, 8),  # kilobytes written
    (0x248, 4),  # overhead
    (0x274, 2),  # the high bytes of the two times
    (0x3FC, 4),  # checksum
)
_DESCRIPTOR = [(0x12, 0x4), (0x1E, 0xFFFF)]  # "Linux has cleared the inode table", checksum
_INODE = _whole((0x8, 4), (0x7C, 2))  # the time of the last reading, checksum
_LARGE_INODE = _whole((0x82, 2), (0x8C, 4))  # the rest of those two
# Its sequence number, the features that Linux turns on, the kind of checksum, its head, checksum.
_JOURNAL_HEADER = [*_whole((0x18, 4), (0x50, 1), (0x54, 8), (0xFC, 4)), (0x2B, 0x3F)]


class _Records(NamedTuple):
    """A row of records. `fields` gives what may change in the nth: nothing if its sum is wrong."""

    span: Span
    size: int
    fields: Callable[[int, bytes], Fields]
    # These change only along with the superblock, which is first.
    follows_superblock: bool = False


class MountMarks:
    """Where those bytes lie in a card or an image. A filesystem that is not sound has none."""

    def __init__(self, read: Read, volumes: Sequence[Span]) -> None:
        self.is_mounted = False
        self._records: list[_Records] = []
        self._logs: list[Span] = []
        self._superblocks: list[Span] = []
        for volume in volumes:
            with contextlib.suppress(Unsure):
                start = read(volume.start, 2048)
                if is_fat(start):
                    self._records += list(_of_fat(read, volume))
                elif is_ext4(start):
                    self._add_ext4(read, volume)

    def touch(self, span: Span) -> bool:
        places = [*self._logs, *(records.span for records in self._records)]
        return any(start < span.end and span.start < end for start, end in places)

    def blanked(self, start: int, data: bytes, *, is_mounted: bool = True) -> bytes:
        """Returns `data`, which lies at `start`, with zeros for what a mount may change."""
        result, end = bytearray(data), start + len(data)
        for log in self._logs if is_mounted else ():
            part = slice(max(0, log.start - start), max(0, log.end - start))
            result[part] = bytes(len(result[part]))
        for span, size, fields, follows_superblock in self._records:
            first = max(0, -(-(start - span.start) // size))
            last = (min(end, span.end) - span.start) // size
            for index in range(first, last) if is_mounted or not follows_superblock else ():
                at = span.start + index * size - start
                record = data[at : at + size]
                mask = sum(bits << 8 * offset for offset, bits in fields(index, record))
                result[at : at + size] = (number(record, 0, size) & ~mask).to_bytes(size, "little")
        return bytes(result)

    def evened(self, start: int, found: bytes, wanted: bytes) -> tuple[bytes, bytes]:
        """Returns a card's bytes and its image's, blanked. It is given them in order."""
        for first, last in self._superblocks:
            part = slice(max(0, first - start), max(0, last - start))
            self.is_mounted |= found[part] != wanted[part]
        blanked = functools.partial(self.blanked, start, is_mounted=self.is_mounted)
        return blanked(found), blanked(wanted)

    def _add_ext4(self, read: Read, volume: Span) -> None:
        # This passes only one that is cleanly unmounted, so its journal's log means nothing.
        ext4 = Ext4Volume(read, volume)
        system = ext4.system

        def of_inode(first: int, index: int, raw: bytes) -> Fields:
            if not any(raw[:2]) or sealed(system, Inode(first + index, raw)) != raw:
                return []
            return [*_INODE, *(_LARGE_INODE if number(raw, SMALL_INODE, 2) >= 16 else [])]

        own = Span(volume.start + 1024, volume.start + 2048)
        self._superblocks.append(own)
        self._records.append(_Records(own, 1024, lambda *_: _SUPERBLOCK))
        table, length = system.descriptors
        span = Span(table, table + length)
        self._records.append(_Records(span, system.entry_size, lambda *_: _DESCRIPTOR, True))
        for group in ext4.groups:
            at = system.offset(group.inode_table)
            span = Span(at, at + system.inodes * system.inode_size)
            fields = functools.partial(of_inode, group.number * system.inodes + 1)
            self._records.append(_Records(span, system.inode_size, fields, True))
        blocks = ext4.journal_blocks(read)
        if header := next(blocks, None):
            span = Span(header.start, header.start + 1024)
            self._records.append(_Records(span, 1024, _of_journal, True))
            self._logs += merged(blocks)


def _of_journal(_: int, header: bytes) -> Fields:
    has_sum = header[0x2B] & 0x18
    right = crc32c(0xFFFFFFFF, header[:0xFC] + bytes(4) + header[0x100:])
    return [] if has_sum and right != int.from_bytes(header[0xFC:0x100]) else _JOURNAL_HEADER


def _of_fat(read: Read, volume: Span) -> Iterator[_Records]:
    files = FatVolume(read, volume)
    shape = files.shape

    def once(at: int, size: int, fields: Fields) -> _Records:
        return _Records(Span(at, at + size), size, lambda *_: fields)

    yield once(volume.start, 512, [(shape.dirty_flag, 1)])
    for table in shape.tables:
        yield once(volume.start + table, 8, [(shape.bits // 8, CLEAN_BITS[shape.bits])])
    for at in files.info_sectors():
        yield once(at, 512, _whole((488, 8)))  # the free count, and where to look for room next
    for span in files.listings():
        yield _Records(span, SLOT, _of_slot)


def _of_slot(_: int, slot: bytes) -> Fields:
    """Returns the day of a file's last reading, and its time of creation, which Linux tidies."""
    return _whole((13, 7)) if slot[0] and slot[11] != LONG_NAME else []
