"""A download that is checked while it arrives, so that nothing need be read again afterwards."""

import contextlib
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Emit, Event, Progress, ignore
from assets.core.links import url_name
from assets.net.cache import CacheEntry, Slot
from assets.net.checksum import algorithm_of
from flasher.image.archive import Contents
from flasher.image.formats import BadImage, archive_of
from flasher.image.inspect import Trial
from flasher.image.pinned import CHECKING, PinnedFile, StoredFile
from flasher.source.naming import Source

NAP_SECONDS = 0.01
DOWNLOAD_ANEW = "Try again, which downloads it anew. If it fails again, tell its publisher."


class Arriving:
    """Starts to fill `slot`, which `trial` reads meanwhile.

    The caller holds `exclusive(slot.folder)` until after `close`.
    """

    def __init__(
        self, source: Source, slot: Slot, member: str, emit: Emit, cancel: CancelFlag
    ) -> None:
        self._source, self._slot, self._member = source, slot, member
        self._emit, self._cancel, self._stop = emit, cancel, CancelFlag()
        self._transfer = slot.transfer(source.url, emit, self._stop)
        self._pool = ThreadPoolExecutor(1)
        self._whole = self._pool.submit(slot.fill, source.url, self._transfer)
        self._file = PinnedFile(url_name(source.url), self.read)
        self.trial = Trial(self._file, member, source.checksum, self._report, cancel)
        self._summing = threading.Thread(target=self._sum, args=[source.checksum], daemon=True)
        self._summing.start()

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
            if self._transfer.rewritten or (ended and data is None):
                raise DeckError(
                    "source-changed",
                    "The file changed while it was being downloaded.",
                    "Run it again to write the new one.",
                )
            if data is not None:
                return data
            time.sleep(NAP_SECONDS)
        raise Cancelled

    def finish(self) -> tuple[CacheEntry, StoredFile]:
        """Waits for the whole file. What is wrong with its content is for `inspect` to say.

        But a board's xz with no checksum is given up at its first fault, which nothing can excuse.
        """
        try:
            self.trial.run()
            self.trial.verdict()
        except BadImage as error:
            if self._source.is_own_evidence and self.trial.xz_checks and error.remedy == "new copy":
                self.close()
                shutil.rmtree(self._slot.folder, ignore_errors=True)
                error.fix = DOWNLOAD_ANEW
                raise
        except DeckError:
            pass
        entry = self._wait()  # raises again if it was the download that failed
        self._summing.join()
        stored = StoredFile.at(self._slot.path(entry))
        if not self._transfer.rewritten:
            if not self._directory_agrees(stored):
                self._file.findings.images.clear()
            stored.adopt(self._file)
        return entry, stored

    def close(self) -> None:
        """Stops the download if it has not ended. What has come is kept."""
        self._stop.set()
        self._pool.shutdown()

    def _wait(self) -> CacheEntry:
        while not self._cancel.is_set():
            if self._whole.done():
                return self._whole.result()
            time.sleep(NAP_SECONDS)
        raise Cancelled("The download was interrupted.", "It resumes where it stopped.")

    def _report(self, event: Event) -> None:
        """Gives the check a bar of its own, but only if it outlasts the download."""
        if self._whole.done() and self._transfer.sound and isinstance(event, Progress):
            self._emit(Progress(CHECKING, event.done, self._transfer.sound))

    def _sum(self, checksum: str) -> None:
        with contextlib.suppress(DeckError):
            if checksum:
                self._file.sum(algorithm_of(checksum), ignore, self._cancel)

    def _directory_agrees(self, stored: StoredFile) -> bool:
        # A zip was read from the front, but the directory at its end has the last word.
        source = stored.input(self._cancel)
        with contextlib.suppress(DeckError):
            if archive_of(source.peek(8)) != "zip":
                return True
            listed = Contents(source)
            for _ in listed:
                pass
            return listed.names == self.trial.contents.names
        return False
