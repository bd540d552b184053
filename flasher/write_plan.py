"""An image as the pieces that belong on a card."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from flasher.image.layout.reader import Span, merged
from flasher.image.layout.survey import ALIGN, LayoutSurvey
from flasher.image.layout.table import HEAD, read_table, refitted_gpt
from flasher.ready.patches import Patch, overlaps, patched
from flasher.writer.messages import Put


class WritePlan:
    """Reads the image once. While it streams in, `size` is only the most that it can be.

    `rooms` has each card's size, to which a GPT is refitted. For ready cards, `patches` has each
    card's own.
    """

    def __init__(
        self,
        chunks: Iterator[bytes],
        size: int,
        *,
        exact: bool,
        rooms: Sequence[int] = (),
        patches: Sequence[Sequence[Patch]] = (),
    ) -> None:
        # For each card, the bytes that its patches add to those in use.
        self.added: Counter[int] = Counter()
        self.head = next(chunks, b"")
        self._refits = [refitted_gpt(self.head, room) for room in rooms]
        self._patches = [
            [*own, *itertools.starmap(Patch.of, refit)]
            for own, refit in itertools.zip_longest(patches, self._refits, fillvalue=())
        ]
        self.size = size
        self.used = 0
        self._chunks = itertools.chain([self.head], chunks)
        self._survey = None if exact else LayoutSurvey(self.head, size)
        self._ended = False
        self._tables = [Span(0, HEAD)]
        if spare := read_table(self.head).backup_header:
            start = spare.start // ALIGN * ALIGN
            self._tables.append(Span(start, start + ALIGN))

    @property
    def total(self) -> int:
        """The bytes in use: an estimate that firms up with each filesystem, and ends exact."""
        spare = self._survey.spare if self._survey else 0
        return self.used if self._ended else max(self.used, self.size - spare)

    def chunks(self) -> Iterator[list[Put]]:
        """Yields a list for each chunk, even a free one, so that a long gap can be cancelled."""
        at = 0
        for chunk in self._chunks:
            spans = self._survey.used(at, chunk) if self._survey else [Span(at, at + len(chunk))]
            self.used += _length(spans)
            yield list(self._for_each_card(at, chunk, spans))
            at += len(chunk)
        backups = {card: refit[-1] for card, refit in enumerate(self._refits) if refit}
        self.added.update({card: len(data) for card, (_, data) in backups.items()})
        yield [Put(start, data, True, card) for card, (start, data) in backups.items()]
        self.size, self._ended = at, True

    def _for_each_card(self, at: int, chunk: bytes, used: list[Span]) -> Iterator[Put]:
        within = Span(at, at + len(chunk))
        changed = [[span for _, span in overlaps(own, within)] for own in self._patches]
        if not any(changed):
            yield from self._pieces(at, chunk, used, None)
            return
        for card, own in enumerate(self._patches):
            spans = merged([*used, *(_aligned(span, within.end) for span in changed[card])])
            self.added[card] += _length(spans) - _length(used)
            yield from self._pieces(at, patched(own, at, chunk), spans, card)

    def _pieces(self, at: int, chunk: bytes, spans: list[Span], card: int | None) -> list[Put]:
        return [
            Put(start, chunk[start - at : end - at], self._is_table(start), card)
            for span in spans
            for start, end in self._cut_at_tables(span)
        ]

    def _cut_at_tables(self, span: Span) -> Iterator[tuple[int, int]]:
        edges = {edge for table in self._tables for edge in table if span.start < edge < span.end}
        return itertools.pairwise([span.start, *sorted(edges), span.end])

    def _is_table(self, at: int) -> bool:
        return any(start <= at < end for start, end in self._tables)


def _aligned(span: Span, limit: int) -> Span:
    return Span(span.start // ALIGN * ALIGN, min(-(-span.end // ALIGN) * ALIGN, limit))


def _length(spans: list[Span]) -> int:
    return sum(end - start for start, end in spans)
