"""A compressed file: one stream or many in a row, and whatever a publisher put after them.

The blocks of an xz stream and the frames of a zstd file unpack independently, and so in parallel.
"""

import itertools
import re
import zlib
from collections.abc import Callable, Generator, Iterator

from flasher.image.decoders import one_stream, window_of
from flasher.image.formats import damaged, incomplete, unsupported
from flasher.image.input import ZEROS, Bytes, FileInput, Input, zeros
from flasher.image.parallel import Part, in_order, read_ahead

_MAGIC = {
    "gz": b"\x1f\x8b\x08",
    "xz": b"\xfd7zXZ\x00",
    "zst": b"\x28\xb5\x2f\xfd",
    "bz2": b"BZh",
    "lzma": b"\x5d\x00\x00",
}
_SKIPPABLE_FRAME = rb"[\x50-\x5f]\x2a\x4d\x18"  # pzstd starts with one
_LONGEST_TRAILER = 64 * 1024
_MOST_LAYERS = 4
# A first part that is longer than this is most likely the only one.
_LONGEST_SEARCH = 64 << 20
_LONGEST_BLANK, _BLANK_RATIO = 256 * 1024, 1000
_XZ_HEADER = 12
_STATES_SIZES = 0xC0
# By the last byte of a stream's flags. liblzma passes over any other kind without a word.
_XZ_CHECKS = {b"\x01": "CRC32", b"\x04": "CRC64", b"\x0a": "SHA-256"}
NO_CHECK = "none"

# A splitter takes its source at the start of a stream and leaves it just past the end. It returns
# False, with the source unmoved, for a stream that has to be unpacked in one piece.
Splitting = Generator[Part, None, bool]


def compression_of(start: bytes) -> str:
    """Returns the kind of compression, or "" for none."""
    if re.match(_SKIPPABLE_FRAME, start):
        return "zst"
    return next((kind for kind, magic in _MAGIC.items() if start.startswith(magic)), "")


def unwrapped(source: Input, passing: Callable[[Input], Input] = lambda layer: layer) -> Input:
    """Undoes each compression in turn. What comes out of one goes through `passing`."""
    for _ in range(_MOST_LAYERS):
        if kind := compression_of(source.peek(8)):
            source = passing(Input(source.name, decompressed(kind, source)))
    return source


def decompressed(kind: str, source: Input) -> Iterator[Bytes]:
    if not isinstance(source, FileInput):
        # A thread could still be reading this member when its archive moves on to the next.
        return _every_stream(kind, source)
    if kind in ("xz", "zst"):
        return in_order(_parts(kind, source))
    return read_ahead(_every_stream(kind, source))


def _every_stream(kind: str, source: Input) -> Iterator[Bytes]:
    while _has_stream(kind, source):
        yield from one_stream(kind, source)


def _parts(kind: str, source: FileInput) -> Iterator[Part]:
    split = split_xz if kind == "xz" else split_zst
    while _has_stream(kind, source):
        was_split = yield from split(source)
        if not was_split:
            yield Part(_every_stream(kind, source))
            return


def _has_stream(kind: str, source: Input) -> bool:
    """Moves to the next stream, past padding. OpenWrt and others end a file with metadata."""
    while (padding := source.peek(1)) in (b"\0", b"\xff"):
        source.put_back(bytes(source.some()).lstrip(padding))
    if compression_of(start := source.peek(8)) == kind:
        if kind == "xz" and isinstance(source, FileInput):
            source.xz_checks.add(_XZ_CHECKS.get(start[7:], NO_CHECK))
        return True
    trailer, magic = source.peek(_LONGEST_TRAILER + 1), _MAGIC[kind]
    if trailer and magic.startswith(trailer):
        raise incomplete(source.name)
    nearly_magic = sum(a == b for a, b in zip(trailer, magic, strict=False)) >= len(magic) - 1
    if nearly_magic:
        raise damaged(source.name, f"what follows byte {source.position:,} is not {kind} data")
    if len(trailer) > _LONGEST_TRAILER:
        raise unsupported(source.name, f"has much other data after the end of its {kind} data")
    return False


def split_zst(source: FileInput) -> Splitting:
    frame, header = source.at(source.position), source.peek(64)
    if not header.startswith(b"\x28\xb5\x2f\xfd"):  # a skippable frame
        source.skip(4)
        source.skip(source.number(4) - 1)
        source.take(1)
        return True
    if source.size is None:  # the search would wait for the network, which is the slower anyway
        return False
    source.skip(4)
    flags = source.number(1)
    single_segment = bool(flags & 0x20)
    size_width = (1 if single_segment else 0, 2, 4, 8)[flags >> 6]
    source.skip((0 if single_segment else 1) + (0, 1, 2, 4)[flags & 3] + size_width)
    is_last = False
    while not is_last:
        if source.position - frame.position > _LONGEST_SEARCH:
            source.seek(frame.position)
            return False
        block = source.number(3)
        is_last, is_one_repeated_byte = bool(block & 1), block >> 1 & 3 == 1
        source.skip(1 if is_one_repeated_byte else block >> 3)
    source.skip(4 if flags & 0x04 else 0)
    yield Part(one_stream("zst", frame), window_of("zst", header))
    return True


def split_xz(source: FileInput) -> Splitting:
    """Wraps each block as a stream of its own, so that liblzma checks all of it."""
    start, header = source.position, source.take(_XZ_HEADER)
    flags = header[6:8]
    check_size = 4 << ((flags[1] & 0xF) - 1) // 3 if flags[1] & 0xF else 0
    longest_search = _LONGEST_SEARCH if source.size else 0  # it would wait for a download
    blocks: list[tuple[int, int]] = []
    blank_blocks: set[bytes] = set()
    while source.peek(1) != b"\0":
        block, window = source.at(source.position), window_of("xz", header + source.peek(52))
        if (size := _skip_xz_block(source, None if blocks else longest_search)) is None:
            source.seek(start)
            return False
        packed = source.position - block.position
        source.skip(-packed % 4 + check_size)
        blocks.append((packed + check_size, size))
        length, end = source.position - block.position, _xz_end(flags, blocks[-1:])
        window = min(window, size)  # the rest of it is never touched
        alone = Input(source.name, itertools.chain([header], block.pieces(length), [end]))
        if length < _LONGEST_BLANK and length * _BLANK_RATIO < size:
            yield Part(_perhaps_blank(alone, size, blank_blocks), window)
        else:
            yield Part(one_stream("xz", alone), window)
    end = _xz_end(flags, blocks)
    if source.take(len(end)) != end:
        raise damaged(source.name, "its index does not match its blocks")
    return True


def _perhaps_blank(stream: Input, size: int, blank_blocks: set[bytes]) -> Iterator[Bytes]:
    # Free space packs into the same few bytes block after block, so it is unpacked only once.
    packed = stream.peek(2 * _LONGEST_BLANK)
    if packed in blank_blocks:
        yield from zeros(size)
        return
    is_blank = True
    for piece in one_stream("xz", stream):
        is_blank = is_blank and ZEROS.startswith(piece)
        yield piece
    if is_blank and len(blank_blocks) < 8:
        blank_blocks.add(packed)


def _skip_xz_block(source: FileInput, longest: int | None) -> int | None:
    """Returns the block's unpacked size, or None if that takes a search of over `longest` bytes."""
    length = source.take(1)
    header = length + source.take(length[0] * 4 - 1)
    if zlib.crc32(header) != source.number(4):
        raise damaged(source.name, "the header of a block fails its CRC check")
    if header[1] & _STATES_SIZES == _STATES_SIZES:
        sizes = Input(source.name, [header[2:]])
        source.skip(_read_varint(sizes))
        return _read_varint(sizes)
    start, size = source.position, 0
    while control := source.number(1):  # LZMA2 chunks, each of which states its sizes
        if longest is not None and source.position - start > longest:
            return None
        unpacked = int.from_bytes(source.take(2)) + 1
        if control < 0x80:
            source.skip(unpacked)
        else:
            unpacked += (control & 0x1F) << 16
            has_settings = control >= 0xC0
            source.skip(int.from_bytes(source.take(2)) + (2 if has_settings else 1))
        size += unpacked
    return size


def _xz_end(flags: bytes, blocks: list[tuple[int, int]]) -> bytes:
    """Returns the index and footer that a stream of these blocks must end with."""
    index = b"\0" + b"".join(map(_varint, [len(blocks), *itertools.chain(*blocks)]))
    index += bytes(-len(index) % 4)
    footer = (len(index) // 4).to_bytes(4, "little") + flags
    return index + _crc(index) + _crc(footer) + footer + b"YZ"


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _varint(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _read_varint(source: Input) -> int:
    byte = source.number(1)
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(source) << 7
