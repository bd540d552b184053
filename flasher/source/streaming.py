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


class Streamed:
    def __init__(self, source: Source, member: str, emit: Emit, cancel: CancelFlag) -> None:
        self._source, self._member, self._emit, self._cancel = source, member, emit, cancel

    def begin(self, until_done: contextlib.ExitStack) -> bool:
        """Returns False if the image cannot be had this way, but perhaps from the whole file."""
        if self._source.form_file or PART.search(self._source.name):
            return False
        self._slot, emit, cancel = slot_for(self._source), self._emit, self._cancel
        until_done.enter_context(exclusive(self._slot.folder, emit, cancel))
        if cached(self._source):  # another copy of the app has just finished it
            return False
        self._arriving = Arriving(self._source, self._slot, self._member, emit, cancel)
        until_done.callback(self._arriving.close)
        try:
            if self._find_image():
                return True
            self._arriving.finish()
        except DeckError as error:
            if error.kind != "web-page":  # `fetch` then looks for a copy that a browser has saved
                raise
        return False

    def check(self) -> Fetched:
        """Raises unless what went past was whole, and is the image that the checksum names."""
        emit, cancel = self._emit, self._cancel
        entry, file = self._arriving.finish()
        fetched = judge_download(self._slot, entry, file, self._source.checksum, emit, cancel)
        image = announced(self._source, fetched, emit).image(self._member, emit=emit, cancel=cancel)
        if not self._arriving.became(file):
            raise file.changed()
        if image.member != self._name:
            message = f"The image in {file.name} is {image.member}, but {self._name} came first."
            raise DeckError("several-images", message, "Write it again, from the cache.")
        return fetched

    def _find_image(self) -> bool:
        trial = self._arriving.trial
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
    download = Streamed(source, member, emit, cancel)
    with contextlib.ExitStack() as until_done:
        if download.begin(until_done):
            yield download
            return
    yield None
