"""Runs the readers over an image, as it streams past or on a card."""

import contextlib
import heapq
from collections.abc import Iterator

from flasher.image.layout.ext4 import ext4_length, is_ext4, read_ext4
from flasher.image.layout.fat import fat_length, is_fat, read_fat
from flasher.image.layout.reader import (
    Free,
    Outside,
    Read,
    Reader,
    Span,
    Spare,
    Unsure,
    Want,
    number,
    run_reader,
)
from flasher.image.layout.table import has_boot_mark, logical_partition, read_table

ALIGN = 4096
_SMALLEST_SKIP = 64 * 1024  # a shorter gap costs a card more as a seek than as data
_MOST_LOGICAL = 128
_PAGE = 4096


def looks_like_image(head: bytes) -> bool:
    return has_boot_mark(head) or is_ext4(head)


def is_whole_card(head: bytes) -> bool:
    """Tells an image with a partition table from that of a single filesystem."""
    return has_boot_mark(head) and (bool(read_table(head).spans) or not is_fat(head))


def extent_of(head: bytes) -> int:
    """Returns where the partitions end, or the one filesystem. 0 if that cannot be told."""
    return read_table(head).extent or (_stated_length(head) if _is_bare(head) else 0)


class LayoutSurvey:
    """Is fed the whole image in order, and says which parts of each chunk must be written.

    Bytes are left out only once a filesystem has marked them free. Where the mark comes later in
    the stream than the bytes, they have been written already.
    """

    def __init__(self, head: bytes, size: int) -> None:
        self.spare = 0
        self._free: list[Free] = []
        self._needless: list[Free | Outside] = []
        self._waiting: dict[Reader, tuple[Want, bytearray]] = {}
        for reader in _readers(head, size):
            self._advance(reader, None)

    def used(self, start: int, chunk: bytes) -> list[Span]:
        """Returns the chunk's spans that are in use.

        `start` is a multiple of ALIGN, and so is every edge returned but the image's end.
        """
        for reader in list(self._waiting):
            self._feed(reader, start, chunk)
        spans, at, end = [], start, start + len(chunk)
        while self._needless and self._needless[0].end <= end:
            heapq.heappop(self._needless)
        while self._free and self._free[0].start < end:
            gap = heapq.heappop(self._free)
            if gap.end > end:
                heapq.heappush(self._free, Free(end, gap.end))
            if gap.end > at:
                spans.append(Span(at, max(at, gap.start)))
                at = min(gap.end, end)
        return [span for span in (*spans, Span(at, end)) if span.start < span.end]

    def is_needless(self, missing: Span) -> bool:
        """Returns whether nothing in use lies in `missing`, which starts where the image ended."""
        reached = missing.start
        for start, end in sorted(self._needless):
            if start <= reached:
                reached = max(reached, end)
        return reached >= missing.end

    def _feed(self, reader: Reader, start: int, chunk: bytes) -> None:
        while reader in self._waiting:
            want, got = self._waiting[reader]
            at = want.start + len(got) - start
            if at < 0:
                del self._waiting[reader]
                return
            got += chunk[at : at + want.length - len(got)]
            if len(got) < want.length:
                return
            del self._waiting[reader]
            self._advance(reader, bytes(got))

    def _advance(self, reader: Reader, answer: bytes | None) -> None:
        with contextlib.suppress(StopIteration, Unsure):
            item = next(reader) if answer is None else reader.send(answer)
            while not isinstance(item, Want):
                if isinstance(item, Spare):
                    self.spare += item.length
                else:
                    heapq.heappush(self._needless, item)
                if isinstance(item, Free) and item.end - item.start >= _SMALLEST_SKIP:
                    inside = Free(-(-item.start // ALIGN) * ALIGN, item.end // ALIGN * ALIGN)
                    heapq.heappush(self._free, inside)
                item = next(reader)
            self._waiting[reader] = item, bytearray()


def free_spans(head: bytes, size: int, read: Read) -> Iterator[Free]:
    """Yields every free span, however short, where `read(start, length)` can seek."""
    for reader in _readers(head, size):
        with contextlib.suppress(Unsure):
            yield from run_reader(reader, read)


def _readers(head: bytes, size: int) -> list[Reader]:
    table = read_table(head)
    if not table.spans:
        return [_volume(Span(0, size))] if _is_bare(head) else []
    readers = [_volume(span) for span in table.partitions]
    return [*readers, _logical_volumes(table.extended)] if table.extended else readers


def _is_bare(head: bytes) -> bool:
    """Tells a filesystem with no table around it from a damaged table over an old filesystem."""
    return not any(head[462:510])


def _stated_length(start: bytes) -> int:
    """Returns how much of its partition a filesystem claims, or 0 for an unknown one."""
    lengths = [
        ext4_length(start) if is_ext4(start) else 0,
        fat_length(start) if is_fat(start) else 0,
        number(start, 40, 8) if start.startswith(b"hsqs") else 0,  # SquashFS
        _PAGE if start[:_PAGE].endswith(b"SWAPSPACE2") else 0,
    ]
    return max(lengths)


def _volume(span: Span) -> Reader:
    start = yield Want(span.start, _PAGE)
    if length := _stated_length(start):
        yield Outside(span.start + length, span.end)
    # With both signatures, one is left over from an earlier filesystem, and nothing says which.
    if is_ext4(start) != is_fat(start):
        yield from (read_ext4 if is_ext4(start) else read_fat)(span, start)


def _logical_volumes(extended: Span) -> Reader:
    link: int | None = extended.start
    for _ in range(_MOST_LOGICAL):
        if link is None:
            return
        partition, link = yield from logical_partition(extended, link)
        if partition:
            if link is None:
                yield Outside(partition.end, extended.end)
            with contextlib.suppress(Unsure):
                yield from _volume(partition)
