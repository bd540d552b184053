"""A 7z, in bounded memory. The layout is that of 7zFormat.txt in the LZMA SDK."""

import itertools
import lzma
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from flasher.image.archives import Checked, Member
from flasher.image.decoders import bare_lzma, deflate64, one_stream
from flasher.image.formats import damaged, incomplete, unsupported
from flasher.image.input import Bytes, FileInput, Input
from flasher.image.parallel import read_ahead

_START_HEADER = 32
_LONGEST_HEADER = 16 << 20
_END, _HEADER, _STREAMS, _FILES, _PACKED, _FOLDERS, _SUBSTREAMS = 0, 1, 4, 5, 6, 7, 8
_SIZES, _CRCS, _CODERS, _CODER_SIZES, _FILE_COUNTS, _EMPTY = 9, 10, 11, 12, 13, 14
_NAMES, _PACKED_HEADER = 17, 23

_COPY, _DEFLATE64, _LZMA, _LZMA2, _AES = "00", "040109", "030101", "21", "06f10701"
_WHOLE_STREAMS = {"040108": "deflate", "040202": "bz2", "04f71101": "zst"}
_BRANCH_FILTERS = {"03030103": lzma.FILTER_X86, "03030501": lzma.FILTER_ARM}


@dataclass
class _Folder:
    """Files that were packed as one stream. Each coder is a method and its settings."""

    coders: list[tuple[str, bytes]]
    inputs: int
    last_coder: int
    start: int = 0
    packed: int = 0
    sizes: list[int] = field(default_factory=list)
    crcs: list[int | None] = field(default_factory=list)


def sevenzip_members(source: FileInput) -> Iterator[Member]:
    """Yields nothing while the file downloads, as the list of files is at its end."""
    if source.size is None:
        return
    folders, names = _Header(source).contents()
    for folder in folders:
        stream, start = Input(source.name, read_ahead(_unpacked(source, folder))), 0
        for size, crc in zip(folder.sizes, folder.crcs, strict=True):
            name = next(names, "")
            yield Member(name, None, _file_bytes(stream, name, start, size, crc))
            start += size


def _file_bytes(
    stream: Input, name: str, start: int, size: int, crc: int | None
) -> Iterator[Bytes]:
    stream.skip(start - stream.position)
    checked = Checked(stream.name, name)
    yield from checked.pieces(stream.pieces(size), size)
    checked.require_crc(crc)


def _unpacked(archive: FileInput, folder: _Folder) -> Iterator[Bytes]:
    name, methods = archive.name, [method for method, _ in folder.coders]
    source = Input(name, archive.at(folder.start).pieces(folder.packed))
    branches = [{"id": _BRANCH_FILTERS[each]} for each in methods if each in _BRANCH_FILTERS]
    packers = [coder for coder in folder.coders if coder[0] not in _BRANCH_FILTERS]
    method, settings = packers[0] if len(packers) == 1 else ("", b"")
    if _AES in methods:
        raise unsupported(name, "is protected by a password")
    if method in (_LZMA, _LZMA2):
        version = 2 if method == _LZMA2 else 1
        yield from bare_lzma(source, version, settings, sum(folder.sizes), branches)
    elif methods == [_COPY]:
        yield from source.rest()
    elif methods == [_DEFLATE64]:
        yield from deflate64(source, folder.packed)
    elif method in _WHOLE_STREAMS and not branches:
        while source.peek(1):
            yield from one_stream(_WHOLE_STREAMS[method], source)
    else:
        raise unsupported(name, f"uses 7z method {' + '.join(methods)}, which dpudeck cannot read")


class _Header:
    """The list of files. Each part of it starts with a tag, and most parts may be absent."""

    def __init__(self, archive: FileInput) -> None:
        self._archive = archive
        start = archive.at(12)
        self._require(zlib.crc32(start.peek(20)) == archive.at(8).number(4))
        offset, length, crc = _START_HEADER + start.number(8), start.number(8), start.number(4)
        if offset + length > (archive.size or 0):
            raise incomplete(archive.name, "the list of files at its end is missing")
        self._load(archive.at(offset).pieces(length), length, crc)

    def contents(self) -> tuple[list[_Folder], Iterator[str]]:
        if self._has(_PACKED_HEADER):
            folders = self._streams()
            self._require(len(folders) == 1 and folders[0].sizes)
            folder = folders[0]
            self._load(_unpacked(self._archive, folder), folder.sizes[0], folder.crcs[0])
        self._has(_HEADER)
        folders = self._streams() if self._has(_STREAMS) else []
        return folders, iter(self._names() if self._has(_FILES) else [])

    def _load(self, pieces: Iterator[Bytes], length: int, crc: int | None) -> None:
        self._require(length <= _LONGEST_HEADER)
        data = Input(self._archive.name, pieces).take(length)
        self._require(crc in (None, zlib.crc32(data)))
        self._data, self._length = Input(self._archive.name, [data]), length

    def _streams(self) -> list[_Folder]:
        self._require(self._has(_PACKED))
        start, count = _START_HEADER + self._number(), self._count()
        self._require(self._has(_SIZES))
        packed = [self._number() for _ in range(count)]
        self._crcs(count)
        self._require(self._has(_END) and self._has(_FOLDERS) and self._has(_CODERS))
        count = self._count()
        self._require(self._has(0))  # the folders follow here, not in another stream
        folders = [self._folder() for _ in range(count)]
        self._require(self._has(_CODER_SIZES))
        for folder in folders:
            folder.start, folder.packed = start, sum(packed[: folder.inputs])
            start, packed = start + folder.packed, packed[folder.inputs :]
            folder.sizes = [[self._number() for _ in folder.coders][folder.last_coder]]
        for folder, crc in zip(folders, self._crcs(len(folders)), strict=True):
            folder.crcs = [crc]
        self._require(self._has(_END))
        if self._has(_SUBSTREAMS):
            self._divide(folders)
        self._require(self._has(_END))
        return folders

    def _folder(self) -> _Folder:
        coders, inputs = [], 0
        for _ in range(self._count()):
            flags = self._data.number(1)
            method = self._data.take(flags & 0xF).hex()
            coder_inputs, coder_outputs = (self._count(), self._count()) if flags & 0x10 else (1, 1)
            self._require(coder_outputs == 1)
            inputs += coder_inputs
            coders.append((method, self._data.take(self._count()) if flags & 0x20 else b""))
        # Each coder but the last feeds another.
        feeding = [(self._number(), self._number())[1] for _ in coders[1:]]
        inputs -= len(feeding)
        for _ in range(inputs if inputs > 1 else 0):
            self._number()
        last = [index for index in range(len(coders)) if index not in feeding]
        self._require(last)
        return _Folder(coders, inputs, last[0])

    def _divide(self, folders: list[_Folder]) -> None:
        """Reads the size and CRC of each file in each folder."""
        has_counts = self._has(_FILE_COUNTS)
        counts = [self._count() if has_counts else 1 for _ in folders]
        self._has(_SIZES)
        for folder, count in zip(folders, counts, strict=True):
            sizes = [self._number() for _ in range(count - 1)]
            self._require(sum(sizes) <= folder.sizes[0])
            folder.sizes = [*sizes, folder.sizes[0] - sum(sizes)][:count]
        lacking = [each for each in folders if len(each.sizes) != 1 or each.crcs == [None]]
        crcs = iter(self._crcs(sum(len(folder.sizes) for folder in lacking)))
        for folder in lacking:
            folder.crcs = list(itertools.islice(crcs, len(folder.sizes)))
        self._require(self._has(_END))

    def _names(self) -> list[str]:
        """Returns the names of the files that hold data, in the order of their data."""
        count = self._count()
        names, empty = [""] * count, [False] * count
        while tag := self._number():
            data = self._data.take(self._count())
            if tag == _EMPTY:
                empty = _bits(data, count)
            elif tag == _NAMES:
                names = data[1:].decode("utf-16-le", "replace").replace("\\", "/").split("\0")
        return [name for name, is_empty in zip(names, empty, strict=False) if not is_empty]

    def _crcs(self, count: int) -> list[int | None]:
        if not self._has(_CRCS):
            return [None] * count
        all_given = self._data.number(1)
        given = [True] * count if all_given else _bits(self._data.take(-(-count // 8)), count)
        return [self._data.number(4) if is_given else None for is_given in given]

    def _has(self, tag: int) -> bool:
        """Takes the tag if it comes next."""
        return self._data.peek(1) == bytes([tag]) and bool(self._data.take(1))

    def _number(self) -> int:
        # The first byte has a leading one for each byte that follows, then the highest bits.
        first = self._data.number(1)
        more = 8 - (first ^ 0xFF).bit_length()
        return (first & 0x7F >> more) << 8 * more | self._data.number(more)

    def _count(self) -> int:
        count = self._number()
        self._require(count <= self._length)
        return count

    def _require(self, condition: object) -> None:
        if not condition:
            raise damaged(self._archive.name, "its list of files cannot be read")


def _bits(data: bytes, count: int) -> list[bool]:
    data = data.ljust(-(-count // 8), b"\0")
    return [bool(data[index // 8] & 0x80 >> index % 8) for index in range(count)]
