"""Reads and writes on a card that was opened past the page cache, which takes whole sectors."""

import errno
import mmap
import os
import struct
from collections.abc import Callable

from assets.core.errors import DeckError, Refused
from flasher.host.drives import Drive

BLOCK = 4096  # a whole number of sectors on every card
_MOST = 1 << 20  # about half a second on the slowest cards, which bounds the wait for a cancel
_BLKDISCARD = 0x1277


class Disk:
    def __init__(self, descriptor: int, drive: Drive, beat: Callable[[], None]) -> None:
        self.path = drive.path
        self.size = drive.size
        self._descriptor = descriptor
        self._beat = beat
        self._buffer = memoryview(mmap.mmap(-1, _MOST))  # page-aligned, as O_DIRECT demands
        self._touched = False

    def read(self, start: int, length: int) -> bytes:
        first, end = start // BLOCK * BLOCK, self._block_end(start + length)
        parts = []
        for at in range(first, end, _MOST):
            part = self._buffer[: min(_MOST, end - at)]
            self._transfer(os.preadv, part, at)
            parts.append(bytes(part))
        return b"".join(parts)[start - first : start - first + length]

    def write(self, start: int, data: bytes) -> None:
        # `start` is on a sector. Where `data` ends within one, the rest of it is kept.
        end = start + len(data)
        if end > self.size:
            message = f"{self.path} is full at {self.size:,} bytes, and the image goes on."
            raise DeckError("too-small", message, "Use a larger card.")
        if len(data) % BLOCK:
            data += self.read(end, self._block_end(end) - end)
        for at in range(0, len(data), _MOST):
            part = self._buffer[: min(_MOST, len(data) - at)]
            part[:] = data[at : at + _MOST]
            self._transfer(os.pwritev, part, start + at)
            self._touched = True

    def discard(self, start: int, length: int) -> bool:
        """Returns whether the device took the request. Many USB readers do not."""
        import fcntl

        try:
            fcntl.ioctl(self._descriptor, _BLKDISCARD, struct.pack("QQ", start, length))
        except OSError:
            return False
        self._beat()
        return True

    def flush(self) -> None:
        try:
            os.fsync(self._descriptor)
        except OSError as error:
            raise self._failure(error, "while being flushed") from error

    def close(self) -> None:
        os.close(self._descriptor)

    def _block_end(self, end: int) -> int:
        return min(-(-end // BLOCK) * BLOCK, self.size)

    def _transfer(
        self, call: Callable[[int, list[memoryview], int], int], part: memoryview, at: int
    ) -> None:
        try:
            if call(self._descriptor, [part], at) != len(part):
                raise OSError(errno.EIO, "The card ended early")
        except OSError as error:
            raise self._failure(error, f"at byte {at:,}") from error
        self._beat()

    def _failure(self, error: OSError, where: str) -> DeckError:
        if error.errno in (errno.EROFS, errno.EPERM):
            return (DeckError if self._touched else Refused)(
                "locked",
                f"{self.path} is write-protected.",
                "Slide the switch on the card or its adapter away from LOCK.",
            )
        return DeckError(
            "card-failed",
            f"{self.path} failed {where}: {error.strerror}. It was pulled out, or is faulty.",
            "Insert it again and retry. If it fails again, try another card or reader.",
        )
