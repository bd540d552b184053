"""Bytes that are read in order: a stretch of a file, or what a decompressor gives."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from assets.core.errors import Refused
from flasher.image.formats import incomplete

CHUNK = 1 << 20
ZEROS = bytes(CHUNK)

Bytes = bytes | memoryview


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}."
        raise Refused("cannot-read", message, "Check the file and its disk.") from error


def length_of(content: bytes | Path) -> int:
    if isinstance(content, bytes):
        return len(content)
    with opened(content) as file:
        return file.seek(0, 2)


class Input:
    """Lets a reader look ahead, and put back what it took too much. `name` is for errors."""

    def __init__(self, name: str, pieces: Iterable[Bytes]) -> None:
        self.name = name
        self.position = 0
        self._pieces = filter(None, pieces)
        self._ahead = memoryview(b"")
        self._error: Refused | None = None

    def some(self, most: int = CHUNK) -> memoryview:
        """Returns up to `most` bytes, and none only at the end."""
        ahead = self._ahead or memoryview(self._more())
        data, self._ahead = ahead[:most], ahead[most:]
        self.position += len(data)
        return data

    def put_back(self, data: Bytes) -> None:
        self._ahead = memoryview(b"".join([data, self._ahead]))
        self.position -= len(data)

    def peek(self, count: int) -> bytes:
        while len(self._ahead) < count and (more := self._more()):
            self._ahead = memoryview(b"".join([self._ahead, more]) if self._ahead else more)
        return bytes(self._ahead[:count])

    def pieces(self, count: int) -> Iterator[Bytes]:
        while count:
            if not (data := self.some(min(count, CHUNK))):
                raise incomplete(self.name)
            count -= len(data)
            yield data

    def rest(self) -> Iterator[Bytes]:
        while data := self.some():
            yield data

    def take(self, count: int) -> bytes:
        return b"".join(self.pieces(count))

    def number(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def skip(self, count: int) -> None:
        for _ in self.pieces(count):
            pass

    def drain(self) -> None:
        """Reads to the end, which is where a decompressor compares its checksum."""
        for _ in self.rest():
            pass

    def _more(self) -> Bytes:
        # A reader that forgives an error must not make it look like the end to the next one.
        if self._error:
            raise self._error
        try:
            return next(self._pieces, b"")
        except Refused as error:
            self._error = error
            raise


class FileInput(Input):
    """An input that can also be read at other places, by other threads.

    `block(n)` returns the file's nth CHUNK. `size` is None while the file is still downloading.
    `xz_checks` gathers the kind of check of each xz stream that any of the readers has met.
    """

    def __init__(self, name: str, block: Callable[[int], bytes], size: int | None) -> None:
        super().__init__(name, ())
        self.size = size
        self.xz_checks: set[str] = set()
        self._block = block

    def at(self, position: int) -> "FileInput":
        other = FileInput(self.name, self._block, self.size)
        other.position, other._ahead = self.position, self._ahead
        other.xz_checks = self.xz_checks
        other.seek(position)
        return other

    def seek(self, position: int) -> None:
        passed = position - self.position
        self._ahead = self._ahead[passed:] if passed >= 0 else memoryview(b"")
        self.position = position

    def skip(self, count: int) -> None:
        self.seek(self.position + count)

    def _more(self) -> Bytes:
        index, within = divmod(self.position + len(self._ahead), CHUNK)
        return memoryview(self._block(index))[within:]


def zeros(count: int) -> Iterator[bytes]:
    return (ZEROS[: count - at] for at in range(0, count, CHUNK))


def in_chunks(pieces: Iterable[Bytes]) -> Iterator[bytes]:
    """Cuts pieces of any size into chunks of exactly CHUNK bytes, and a last shorter one."""
    parts: list[memoryview] = []
    room = CHUNK
    for data in pieces:
        piece = memoryview(data)
        if not parts and isinstance(piece.obj, bytes) and len(piece) == len(piece.obj) == CHUNK:
            yield piece.obj
            continue
        while len(piece) >= room:
            yield b"".join([*parts, piece[:room]])
            parts, piece, room = [], piece[room:], CHUNK
        if piece:
            parts.append(piece)
            room -= len(piece)
    if parts:
        yield b"".join(parts)
