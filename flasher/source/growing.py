"""A download that can be read while the rest of it arrives."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Emit
from assets.net.cache import CacheEntry, Slot

NAP_SECONDS = 0.01


class Growing:
    """Starts to fill `slot`. The caller holds `exclusive(slot.folder)` until after `close`."""

    def __init__(self, slot: Slot, url: str, emit: Emit, cancel: CancelFlag) -> None:
        self._slot, self._cancel, self._stop = slot, cancel, CancelFlag()
        self._transfer = slot.transfer(url, emit, self._stop)
        self._pool = ThreadPoolExecutor(1)
        self._whole = self._pool.submit(slot.fill, url, self._transfer)

    @property
    def size(self) -> int | None:
        """None until the download has ended."""
        return self._transfer.sound if self._whole.done() else None

    @property
    def was_rewritten(self) -> bool:
        return self._transfer.rewritten

    def read(self, offset: int, count: int) -> bytes:
        """Waits for these bytes or the file's end, and raises the download's errors."""
        while not self._cancel.is_set():
            ended, data = self._whole.done(), None
            if ended or self._transfer.sound >= offset + count:
                path = self._slot.path(self._whole.result()) if ended else self._transfer.part
                # The part is missing for a moment as it gets its final name.
                with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                    file.seek(offset)
                    data = file.read(count)
            if self.was_rewritten or (ended and data is None):
                raise DeckError(
                    "source-changed",
                    "The file changed while it was being downloaded.",
                    "Run it again to write the new one.",
                )
            if data is not None:
                return data
            time.sleep(NAP_SECONDS)
        raise Cancelled

    def wait(self) -> CacheEntry:
        while not self._cancel.is_set():
            if self._whole.done():
                return self._whole.result()
            time.sleep(NAP_SECONDS)
        raise Cancelled("The download was interrupted.", "It resumes where it stopped.")

    def close(self) -> None:
        """Stops the download if it has not ended. What has come is kept."""
        self._stop.set()
        self._pool.shutdown()
