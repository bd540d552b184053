"""Searches each card's partitions. It runs without privileges, as a card may hold anything."""

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from assets.catalog.platforms import platforms
from assets.core.errors import DeckError
from assets.files.on_card import SECRETS, with_drafts
from flasher.image.layout.ext4 import is_ext4
from flasher.image.layout.fat import is_fat
from flasher.image.layout.reader import Span, Unsure, merged, require
from flasher.image.layout.survey import ALIGN
from flasher.image.layout.table import HEAD, PartitionTable, read_table
from flasher.old_secrets.ext4 import PIECE, OldRoot
from flasher.old_secrets.fat import on_fat
from flasher.writer_client import WriterClient

# Bounds on one card's search, well above what a board's card needs. A read is ALIGN, a page PIECE.
_MOST_READS, _MOST_PAGES, _MOST_SPANS = 50_000, 4096, 1024
# 128 MiB, which an ordinary card reads in under 2 s.
_MOST_PIECES = 2048


class OldSecrets(NamedTuple):
    """`unsure` means that a filesystem could not be searched to its end."""

    spans: list[Span]
    unsure: bool


def search_cards(writer: WriterClient, new: PartitionTable) -> dict[int, OldSecrets]:
    """Searches the open cards side by side. A card that fails meanwhile is left out.

    An unfinished write leaves no table. Such a card is searched where the `new` one has partitions.
    """
    paths = {platform.expand(path) for platform in platforms().values() for path in SECRETS}
    found = {}

    def search(index: int) -> None:
        with contextlib.suppress(DeckError):
            found[index] = _Search(writer, index, with_drafts(sorted(paths))).run(new)

    with ThreadPoolExecutor(len(writer.cards)) as pool:
        list(pool.map(search, [card.tally.card for card in writer.working]))
    writer.check_cancel()
    return found


class _Search:
    def __init__(self, writer: WriterClient, index: int, patterns: list[str]) -> None:
        self._writer, self._index, self._patterns = writer, index, patterns
        self._size = writer.cards[index].drive.size
        self._page = functools.lru_cache(64)(self._load)
        self._reads = self._pages = self._pieces = 0
        self._spans: list[Span] = []
        self._unsure = False

    def run(self, new: PartitionTable) -> OldSecrets:
        for start, _ in read_table(self._page(0)[:HEAD]).partitions or new.partitions:
            if start + ALIGN <= self._size:
                with self._as_far_as_possible():
                    self._search(Span(start, self._size))
        return OldSecrets(merged(self._spans), self._unsure)

    def _search(self, volume: Span) -> None:
        start = self._read(volume.start, ALIGN)
        if is_fat(start):
            with self._as_far_as_possible():
                self._note(on_fat(self._read, volume))
        if is_ext4(start):
            root = OldRoot(self._read, volume)
            with self._as_far_as_possible():
                root.replay_journal()
            for pattern in self._patterns:
                with self._as_far_as_possible():
                    self._note(root.places_of(pattern))
            self._note(root.deleted(self._read_pieces))

    def _read_pieces(self, pieces: list[Span]) -> Iterator[bytes]:
        pieces = pieces[: _MOST_PIECES - self._pieces]
        self._pieces += len(pieces)
        return self._writer.read(pieces, self._index)

    def _note(self, spans: Iterator[Span]) -> None:
        for start, end in spans:
            require(start < self._size and len(self._spans) < _MOST_SPANS)
            end = min(-(-end // ALIGN) * ALIGN, self._size)
            self._spans.append(Span(start // ALIGN * ALIGN, end))

    @contextlib.contextmanager
    def _as_far_as_possible(self) -> Iterator[None]:
        try:
            yield
        except Unsure:
            self._unsure = True

    def _read(self, start: int, length: int) -> bytes:
        self._reads += -(-length // ALIGN)
        require(self._reads <= _MOST_READS and start + length <= self._size)
        pages = range(start // PIECE, -(-(start + length) // PIECE))
        return b"".join(map(self._page, pages))[start % PIECE :][:length]

    def _load(self, page: int) -> bytes:
        self._pages += 1
        require(self._pages <= _MOST_PAGES)
        span = Span(page * PIECE, min((page + 1) * PIECE, self._size))
        return b"".join(self._writer.read([span], self._index))
