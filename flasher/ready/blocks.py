"""Reading here and there in an image that can only be unpacked from its start."""

import zlib
from collections.abc import Callable, Iterable, Iterator

from flasher.image.layout.reader import Read, Span, require

PAGE = 4096
Job = Callable[[Read], Iterable["Job"]]
"""Reads a little, and returns the jobs that follow from it. It may be run more than once."""


class _NotLoaded(Exception):
    def __init__(self, page: int) -> None:
        self.page = page


class PackedImage:
    """Remembers every page that was read or marked with `keep`, since going back starts over."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]]) -> None:
        self._start_over = chunks
        self._chunks = chunks()
        self._chunk, self._chunk_start = b"", 0
        self._pages: dict[int, bytes] = {}
        self._to_keep: set[int] = set()

    def keep(self, span: Span) -> None:
        """Marks bytes that may be wanted after the unpacking has passed them."""
        self._to_keep.update(_pages_of(span))
        self._keep_from_chunk()

    def read(self, start: int, length: int) -> bytes:
        for page in _pages_of(Span(start, start + length)):
            self._load(page)
        return self._read_loaded(start, length)

    def run(self, jobs: Iterable[Job]) -> None:
        """Runs the jobs in the order of the bytes that they need, which takes the fewest passes."""
        runnable = list(jobs)
        waiting: dict[int, list[Job]] = {}
        while runnable or waiting:
            if not runnable:
                page = min(waiting, key=lambda page: (page * PAGE < self._chunk_start, page))
                self._load(page)
                runnable = waiting.pop(page)
            job = runnable.pop()
            try:
                runnable += list(job(self._read_loaded))
            except _NotLoaded as missing:
                waiting.setdefault(missing.page, []).append(job)

    def _read_loaded(self, start: int, length: int) -> bytes:
        pages = _pages_of(Span(start, start + length))
        for page in pages:
            if page not in self._pages:
                raise _NotLoaded(page)
        data = b"".join(zlib.decompress(self._pages[page]) for page in pages)
        return data[start % PAGE :][:length]

    def _load(self, page: int) -> None:
        if page in self._pages:
            return
        if page * PAGE < self._chunk_start:
            self._chunks, self._chunk, self._chunk_start = self._start_over(), b"", 0
        while page * PAGE >= self._chunk_start + len(self._chunk):
            self._chunk_start += len(self._chunk)
            self._chunk = next(self._chunks, b"")
            require(self._chunk)
            self._keep_from_chunk()
        self._remember(page)

    def _keep_from_chunk(self) -> None:
        here = _pages_of(Span(self._chunk_start, self._chunk_start + len(self._chunk)))
        for page in self._to_keep.intersection(here):
            self._remember(page)

    def _remember(self, page: int) -> None:
        at = page * PAGE - self._chunk_start
        # Inode tables can take a hundred megabytes, and shrink to a twentieth.
        self._pages[page] = zlib.compress(self._chunk[at : at + PAGE], 1)
        self._to_keep.discard(page)


def _pages_of(span: Span) -> range:
    return range(span.start // PAGE, -(-span.end // PAGE))
