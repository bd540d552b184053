"""The files in a zip, a tar or a 7z, and what the three readers have in common."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flasher.image.formats import damaged
from flasher.image.input import Bytes

# A zip with no zip64 states sizes and places modulo this.
WRAP = 1 << 32


class Member(NamedTuple):
    """A file in an archive. `pieces` can be read until the next member is asked for.

    `size` is None where the archive has to be unpacked anyway to get past the file, or to be
    sure of its size.
    """

    name: str
    size: int | None
    pieces: Iterator[Bytes]


class Checked:
    """Passes a member's bytes on, to compare them with what its archive states."""

    def __init__(self, archive: str, member: str) -> None:
        self._archive, self._member = archive, member
        self._crc = 0

    def pieces(self, pieces: Iterable[Bytes], size: int | None) -> Iterator[Bytes]:
        from isal.isal_zlib import crc32

        done = 0
        for piece in pieces:
            done, self._crc = done + len(piece), crc32(piece, self._crc)
            yield piece
        if size is not None and (done - size) % WRAP:
            raise damaged(self._archive, f"{self._member} is not the {size:,} bytes that it states")

    def require_crc(self, stated: int | None) -> None:
        if stated not in (None, self._crc):
            raise damaged(self._archive, f"{self._member} fails its CRC check")
