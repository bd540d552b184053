"""A file that is being sent, and whether it stayed the same meanwhile."""

import asyncio
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

from xxhash import xxh3_128

from assets.core.errors import DeckError


def source_changed(file: Path | str) -> DeckError:
    message = f"{file} changed while it was being sent, so it was not copied."
    return DeckError("source-changed", message, "Wait for whatever writes to it, and try again.")


class Outgoing:
    def __init__(self, source: bytes | Path) -> None:
        self._source = source
        self._file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        self.size, self._modified, self.mode = self._status()
        self.sent = 0
        self.md5 = hashlib.md5(usedforsecurity=False)
        # MD5 is what a board has. This sum is ten times as quick to take again.
        self._quick_sum = xxh3_128()

    def pieces(self, length: int) -> Iterator[bytes]:
        while piece := self._file.read(min(length, self.size - self.sent)):
            self.md5.update(piece)
            self._quick_sum.update(piece)
            self.sent += len(piece)
            yield piece

    async def check_unchanged(self) -> None:
        """Raises if what was sent may be a mix of two versions.

        The file is read again, since its time misses a write through a memory map, and on FAT
        moves only every 2 s.
        """
        changed = self._status()[:2] != (self.size, self._modified)
        if not changed and self.sent == self.size:
            changed = await asyncio.to_thread(self._read_again) != self._quick_sum.digest()
        if changed:
            raise source_changed(str(self._source))

    def close(self) -> None:
        self._file.close()

    def _status(self) -> tuple[int, int, int]:
        if isinstance(self._source, bytes):
            return len(self._source), 0, 0o644
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns, status.st_mode

    def _read_again(self) -> bytes:
        self._file.seek(0)
        return hashlib.file_digest(self._file, xxh3_128).digest()
