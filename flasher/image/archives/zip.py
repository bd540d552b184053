"""A zip, by the directory at its end or, where that is out of reach, from the front."""

import contextlib
import struct
from collections.abc import Iterator
from typing import NamedTuple

from assets.core.errors import Refused
from flasher.image.archives import WRAP, Checked, Member
from flasher.image.decoders import bare_lzma, deflate64, one_stream
from flasher.image.formats import damaged, incomplete, unsupported
from flasher.image.input import CHUNK, Bytes, FileInput, Input
from flasher.image.layout.reader import number
from flasher.image.parallel import read_ahead

_STORED, _DEFLATE, _DEFLATE64, _LZMA = 0, 8, 9, 14
_STREAMS = {_DEFLATE: "deflate", 12: "bz2", 93: "zst", 95: "xz"}
_ENCRYPTED, _SIZES_FOLLOW, _UTF8 = 0x1, 0x8, 0x800
_LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_LISTED_HEADER = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL_MAGIC, _LISTED_MAGIC, _DESCRIPTOR_MAGIC = b"PK\x03\x04", b"PK\x01\x02", b"PK\x07\x08"
_END_MAGIC, _END64_MAGIC, _LOCATOR_MAGIC = b"PK\x05\x06", b"PK\x06\x06", b"PK\x06\x07"
_IN_ZIP64 = 0xFFFFFFFF
# Between two files lies a descriptor, or nothing. Before the first, the mark of a split zip.
_GAPS = (0, 4, 12, 16, 20, 24)
_BEST_DEFLATE_RATIO = 1032
_QUICKLY_UNPACKED = 64 << 20


class _Header(NamedTuple):
    """A file's header. Read from the front, its sizes and CRC may be unknown."""

    name: str
    flags: int
    method: int
    packed: int | None
    size: int | None
    crc: int | None
    is_zip64: bool
    offset: int = 0

    @property
    def sure_size(self) -> int | None:
        """The size, unless it may be stated modulo 4 GiB, as by macOS's packer before zip64.

        Such packers put sizes after the data. Other large files are spared a trial.
        """
        packed = self.packed or 0
        may_wrap = self.method == _DEFLATE and packed * _BEST_DEFLATE_RATIO > WRAP
        is_doubtful = self.flags & _SIZES_FOLLOW or packed < _QUICKLY_UNPACKED
        return None if may_wrap and is_doubtful and not self.is_zip64 else self.size


def zip_members(source: Input) -> Iterator[Member]:
    if not isinstance(source, FileInput) or source.size is None:
        yield from _from_the_front(source)
        return
    for header in _directory(source, source.size):
        yield Member(header.name, header.sure_size, read_ahead(_listed_bytes(source, header)))


class EndRecord(NamedTuple):
    """What follows the directory. `at` counts from the tail's start, and is -1 for none."""

    at: int
    earlier_parts: int
    directory_length: int
    directory_offset: int
    ends_file: bool


def end_record(tail: bytes) -> EndRecord:
    """Reads the last such record in a file's tail, or the zip64 one that stands in for it."""
    at = tail.rfind(_END_MAGIC, 0, max(0, len(tail) - 18))
    # Its last field is the length of the comment after it.
    ends_file = at >= 0 and at + 22 + number(tail, at + 20, 2) == len(tail)
    parts = number(tail, at + 4, 2)
    if at < 20 or not tail.startswith(_LOCATOR_MAGIC, at - 20):
        return EndRecord(at, parts, number(tail, at + 12, 4), number(tail, at + 16, 4), ends_file)
    if parts == 0xFFFF:  # The zip64 locator ends with the number of all parts.
        parts = min(parts, number(tail, at - 4, 4) - 1)
    at = tail.rfind(_END64_MAGIC, 0, at)
    return EndRecord(at, parts, number(tail, at + 40, 8), number(tail, at + 48, 8), ends_file)


def _directory(source: FileInput, size: int) -> list[_Header]:
    base = max(0, size - CHUNK)
    end = end_record(source.at(base).peek(CHUNK))
    start = base + end.at - end.directory_length
    if end.at < 0 or start < 0:
        raise incomplete(source.name, "the list of files at its end is missing")
    listing, headers = source.at(start), []
    while listing.position < base + end.at:
        headers.append(_listed_header(listing))
    is_in_place = end.directory_offset == start and not end.earlier_parts
    return headers if is_in_place else list(_placed(source, headers, start))


def _placed(source: FileInput, headers: list[_Header], end: int) -> Iterator[_Header]:
    """Finds each file where the one before ends, up to the directory at `end`.

    The stated places are of no use: they count from the start of a part, or modulo 4 GiB.
    """

    def next_header(least: int) -> tuple[int, int]:
        for wraps in range(0, end - least + 1, WRAP):
            ahead = source.at(least + wraps).peek(_GAPS[-1] + 4)
            for gap in _GAPS:
                if least + wraps + gap == end or ahead.startswith(_LOCAL_MAGIC, gap):
                    return least + wraps + gap, wraps
        raise _misplaced(source)

    offset, _ = next_header(0)
    for header in headers:
        data, packed = source.at(offset), header.packed or 0
        _local_header(data)
        following, wraps = next_header(data.position + packed)
        size = packed + wraps if header.method == _STORED else header.size
        yield header._replace(offset=offset, packed=packed + wraps, size=size)
        offset = following


def _listed_bytes(archive: FileInput, header: _Header) -> Iterator[Bytes]:
    source = archive.at(header.offset)
    _local_header(source)
    yield from _checked_bytes(source, header)


def _from_the_front(source: Input) -> Iterator[Member]:
    """Stops at a file whose end cannot be found without the directory."""
    while source.peek(4) == _LOCAL_MAGIC:
        header = _local_header(source)
        if header.packed is None and (header.method not in _STREAMS or header.flags & _ENCRYPTED):
            return
        start, pieces = source.position, _checked_bytes(source, header)
        pieces = read_ahead(pieces) if isinstance(source, FileInput) else pieces
        yield Member(header.name, None, pieces)
        with contextlib.suppress(Refused):  # of a file that nobody wanted
            for _ in pieces:
                pass
        if header.packed is not None:
            source.skip(max(0, start + header.packed - source.position))
        if header.flags & _SIZES_FOLLOW:
            source.skip(max(0, source.peek(20).find(_LOCAL_MAGIC, 8)))


def _local_header(source: Input) -> _Header:
    fields = _LOCAL_HEADER.unpack(source.take(_LOCAL_HEADER.size))
    magic, flags, method, crc, packed, size, name_length, extra_length = fields
    if magic != _LOCAL_MAGIC:
        raise _misplaced(source)
    name, wide = _name(source.take(name_length), flags), _zip64(source.take(extra_length))
    if flags & _SIZES_FOLLOW:
        return _Header(name, flags, method, None, None, None, bool(wide))
    size, packed = _widened([size, packed], wide)
    return _Header(name, flags, method, packed, size, crc, bool(wide))


def _listed_header(source: Input) -> _Header:
    fields = _LISTED_HEADER.unpack(source.take(_LISTED_HEADER.size))
    magic, flags, method, crc, packed, size, name_length, extra_length, comment, offset = fields
    if magic != _LISTED_MAGIC:
        raise damaged(source.name, "its list of files cannot be read")
    name, wide = _name(source.take(name_length), flags), _zip64(source.take(extra_length))
    source.skip(comment)
    size, packed, offset = _widened([size, packed, offset], wide)
    return _Header(name, flags, method, packed, size, crc, bool(wide), offset or 0)


def _name(data: bytes, flags: int) -> str:
    return data.decode("utf-8" if flags & _UTF8 else "cp437", "replace")


def _zip64(extra: bytes) -> list[int]:
    """Returns the numbers in the zip64 field among a header's extra ones."""
    while extra and number(extra, 0, 2) != 1:
        extra = extra[4 + number(extra, 2, 2) :]
    return [number(extra, 4 + at, 8) for at in range(0, number(extra, 2, 2) - 7, 8)]


def _widened(values: list[int], wide: list[int]) -> list[int | None]:
    rest = iter(wide)
    return [next(rest, None) if value == _IN_ZIP64 else value for value in values]


def _misplaced(source: Input) -> Refused:
    return damaged(source.name, "its list of files points to the wrong place")


def _checked_bytes(source: Input, header: _Header) -> Iterator[Bytes]:
    checked = Checked(source.name, header.name)
    yield from checked.pieces(_decoded(source, header), header.size)
    if header.crc is None and source.peek(4) == _DESCRIPTOR_MAGIC:
        source.skip(4)
    checked.require_crc(source.number(4) if header.crc is None else header.crc)


def _decoded(source: Input, header: _Header) -> Iterator[Bytes]:
    if header.flags & _ENCRYPTED:
        raise unsupported(source.name, "is protected by a password")
    if header.method in _STREAMS:
        return one_stream(_STREAMS[header.method], source)
    if header.method == _STORED:
        return source.pieces(header.packed or 0)
    if header.method == _DEFLATE64:
        return deflate64(source, header.packed or 0)
    if header.method == _LZMA:
        packed = Input(source.name, source.pieces(header.packed or 0))
        packed.skip(2)  # the packer's version
        return bare_lzma(packed, 1, packed.take(packed.number(2)), header.size or 0)
    trouble = f"uses zip compression method {header.method}, which dpudeck cannot read"
    raise unsupported(source.name, trouble)
