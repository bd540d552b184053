"""A tar, read once from the front. `tarfile` reads the headers."""

import io
import tarfile
from collections.abc import Iterator
from typing import cast

from flasher.image.archives import Member
from flasher.image.formats import damaged, incomplete
from flasher.image.input import CHUNK, Bytes, Input, zeros


def tar_members(source: Input) -> Iterator[Member]:
    try:
        with tarfile.TarFile(fileobj=_Forward(source), errors="replace") as archive:
            for entry in archive:
                if entry.isfile():
                    yield Member(entry.name.removeprefix("./"), None, _bytes(source, entry))
    except (tarfile.TarError, ValueError) as error:
        if not source.peek(1):
            raise incomplete(source.name) from error
        raise damaged(source.name, error) from error
    source.drain()


def _bytes(source: Input, entry: tarfile.TarInfo) -> Iterator[Bytes]:
    """Yields a member's bytes. `tar --sparse` stores only the stretches that hold data."""
    sparse = cast(list[tuple[int, int]] | None, entry.sparse)
    stored = [(0, entry.size)] if sparse is None else [each for each in sparse if each[1]]
    at = 0
    for start, length in [*stored, (entry.size, 0)]:
        if start < at or length < 0:
            raise damaged(source.name, f"the map of {entry.name} is out of order")
        yield from zeros(start - at)
        yield from source.pieces(length)
        at = start + length


class _Forward(io.BytesIO):
    """The little of a file that `tarfile` needs to go from header to header."""

    def __init__(self, source: Input) -> None:
        self._source = source

    def tell(self) -> int:
        return self._source.position

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if offset < self.tell():
            raise ValueError("a file overlaps the next one")
        self._source.skip(offset - self.tell())
        return offset

    def read(self, count: int | None = -1, /) -> bytes:
        if count is None or not 0 <= count <= 16 * CHUNK:
            raise ValueError("a header is too long")
        return self._source.take(len(self._source.peek(count)))
