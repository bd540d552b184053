"""MBR and GPT partition tables."""

import itertools
import struct
import zlib
from collections.abc import Generator, Iterator
from typing import NamedTuple

from flasher.image.layout.reader import Span, Unsure, Want, number, require

HEAD = 64 * 1024
"""The start of an image, which holds whatever makes a computer take a card for finished."""

SECTOR = 512
_EXTENDED = {0x05, 0x0F, 0x85}
_PROTECTIVE = 0xEE


class PartitionTable(NamedTuple):
    """Empty when there is no table that can be trusted."""

    partitions: tuple[Span, ...] = ()
    extended: Span | None = None
    backup_header: Span | None = None
    # For a GPT: the size of the disk that it describes, and of its backup at that disk's end.
    disk_size: int = 0
    backup_length: int = 0

    @property
    def spans(self) -> list[Span]:
        return sorted([*self.partitions, *([self.extended] if self.extended else [])])

    @property
    def extent(self) -> int:
        return max((span.end for span in self.spans), default=0)

    def need(self, room: int) -> int:
        """Returns what a disk of `room` bytes must hold if the GPT is to be refitted, or else 0."""
        return max(self.extent, HEAD) + self.backup_length if room < self.disk_size else 0


def has_boot_mark(sector: bytes) -> bool:
    return sector[510:512] == b"\x55\xaa"


def read_table(head: bytes) -> PartitionTable:
    try:
        require(has_boot_mark(head))
        entries = list(_mbr_entries(head, 0))
        gpt = any(kind == _PROTECTIVE for kind, _ in entries)
        table = _gpt(head) if gpt else _mbr(entries)
        require(all(0 < span.start < span.end for span in table.spans))
        require(all(a.end <= b.start for a, b in itertools.pairwise(table.spans)))
    except Unsure:
        return PartitionTable()
    return table


def refitted_gpt(head: bytes, room: int) -> list[tuple[int, bytes]]:
    """Returns the changes that make a GPT describe a disk of `room` bytes, if it describes more.

    Linux and U-Boot ignore such a table. The last change is the backup, at the disk's end.
    """
    table = read_table(head)
    if not 0 < table.need(room) <= room:
        return []
    sector, header, entries = _gpt_parts(head)
    last = room // sector - 1
    backup = last + 1 - table.backup_length // sector

    def header_at(own: int, other: int, own_entries: int) -> bytes:
        new = bytearray(header)
        struct.pack_into("<I4xQQ", new, 16, 0, own, other)
        struct.pack_into("<Q", new, 48, backup - 1)
        struct.pack_into("<Q", new, 72, own_entries)
        struct.pack_into("<I", new, 16, zlib.crc32(new))
        return bytes(new).ljust(sector, b"\0")

    guard = next(at for at in range(446, 510, 16) if head[at + 4] == _PROTECTIVE)
    both = entries.ljust(table.backup_length - sector, b"\0") + header_at(last, 1, backup)
    return [
        (guard + 12, min(last, number(head, guard + 12, 4)).to_bytes(4, "little")),
        (sector, header_at(1, last, number(header, 72, 8))),
        (backup * sector, both),
    ]


def logical_partition(
    extended: Span, at: int
) -> Generator[Want, bytes, tuple[Span | None, int | None]]:
    """Returns the partition at one link of an extended chain, and where the next link is."""
    record = yield Want(at, SECTOR)
    require(has_boot_mark(record))
    inner = [span for kind, span in _mbr_entries(record, at) if kind not in _EXTENDED]
    links = [span.start for kind, span in _mbr_entries(record, extended.start) if kind in _EXTENDED]
    require(len(inner) <= 1 and len(links) <= 1)
    limit = links[0] if links else extended.end
    require(at < limit <= extended.end)
    require(all(at < span.start and span.end <= limit for span in inner))
    return next(iter(inner), None), next(iter(links), None)


def _mbr_entries(sector: bytes, base: int) -> Iterator[tuple[int, Span]]:
    for at in range(446, 510, 16):
        require(sector[at] in (0, 0x80))
        start, length = number(sector, at + 8, 4) * SECTOR, number(sector, at + 12, 4) * SECTOR
        if sector[at + 4] and length:
            yield sector[at + 4], Span(base + start, base + start + length)


def _mbr(entries: list[tuple[int, Span]]) -> PartitionTable:
    extended = [span for kind, span in entries if kind in _EXTENDED]
    require(len(extended) <= 1)
    plain = tuple(span for kind, span in entries if kind not in _EXTENDED)
    return PartitionTable(plain, next(iter(extended), None))


def _gpt_parts(head: bytes) -> tuple[int, bytes, bytes]:
    """Returns the sector size, the header and the entries."""
    sector = SECTOR if head.startswith(b"EFI PART", SECTOR) else 4096
    header = head[sector : sector + min(sector, number(head, sector + 12, 4))]
    require(header.startswith(b"EFI PART") and len(header) >= 92)
    require(zlib.crc32(header[:16] + bytes(4) + header[20:]) == number(header, 16, 4))
    first = number(header, 72, 8) * sector
    count, size = struct.unpack_from("<II", header, 80)
    entries = head[first : first + count * size]
    require(size >= 128 and len(entries) == count * size)
    require(zlib.crc32(entries) == number(header, 88, 4))
    return sector, header, entries


def _gpt(head: bytes) -> PartitionTable:
    sector, header, entries = _gpt_parts(head)
    partitions = tuple(
        Span(number(entries, at + 32, 8) * sector, (number(entries, at + 40, 8) + 1) * sector)
        for at in range(0, len(entries), number(header, 84, 4))
        if any(entries[at : at + 16])
    )
    backup = number(header, 32, 8) * sector
    disk_size = max(backup, number(header, 48, 8) * sector) + sector
    backup_length = -(-len(entries) // sector) * sector + sector
    return PartitionTable(partitions, None, Span(backup, backup + sector), disk_size, backup_length)
