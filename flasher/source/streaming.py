"""An image that is written while it downloads, and judged once it is whole."""

import contextlib
from collections.abc import Iterator

from assets.core.errors import DeckError
from assets.core.events import CancelFlag, Emit
from assets.files.names import PART
from assets.net.download import exclusive
from flasher.source.arriving import Arriving
from flasher.source.cached import cached, slot_for
from flasher.source.fetch import Fetched, announced, judge_download
from flasher.source.naming import Source


class Streamed(Arriving):
    def begin(self) -> bool:
        """Returns False if the image cannot be had this way, but perhaps from the whole file."""
        try:
            if self._find_image():
                return True
            self.finish()
        except DeckError as error:
            if error.kind != "web-page":  # `fetch` then looks for a copy that a browser has saved
                raise
        return False

    def check(self) -> Fetched:
        """Raises unless what went past was whole, and is the image that the checksum names."""
        emit, cancel = self._emit, self._cancel
        entry, file = self.finish()
        fetched = judge_download(self._slot, entry, file, self._source.checksum, emit, cancel)
        image = announced(self._source, fetched, emit).image(self._member, emit=emit, cancel=cancel)
        if file.findings.pins is not self._file.findings.pins:  # the trial read other bytes
            raise file.changed()
        if image.member != self._name:
            message = f"The image in {file.name} is {image.member}, but {self._name} came first."
            raise DeckError("several-images", message, "Write it again, from the cache.")
        return fetched

    def _find_image(self) -> bool:
        trial = self.trial
        while found := trial.next_image():
            candidate, self.chunks = found
            self._name, _, self.head = candidate
            if not (self._name or candidate.is_image):
                # Only its end tells the last part of a split zip from a damaged one.
                if (refusal := trial.contents.refusal(candidate)).remedy == "new copy":
                    return False
                raise refusal
            is_only_choice = bool(self._member) or not self._name
            if candidate.is_card or (is_only_choice and candidate.is_image):
                return True
            trial.measure(*found)
        return False


@contextlib.contextmanager
def streamed(
    source: Source, member: str, emit: Emit, cancel: CancelFlag
) -> Iterator[Streamed | None]:
    """Yields the image as it begins to arrive, or None if it has to be fetched whole first."""
    if not (source.form_file or PART.search(source.name)):
        slot = slot_for(source)
        with exclusive(slot.folder, emit, cancel):
            if not cached(source):  # another copy of the app may just have finished it
                with contextlib.closing(Streamed(source, slot, member, emit, cancel)) as download:
                    if download.begin():
                        yield download
                        return
    yield None
