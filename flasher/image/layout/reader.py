"""What the readers of on-disk structures have in common.

A reader is a generator. It yields `Want` and is sent those bytes, so that the same code serves a
stream, where offsets must rise, and a card, which can be read anywhere.
"""

import bisect
import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int


class Want(NamedTuple):
    start: int
    length: int


class Free(Span):
    """These bytes hold nothing. Once yielded it cannot be taken back."""


class Outside(Span):
    """No filesystem reaches these bytes. They are written, but an image may lack them."""


class Spare(NamedTuple):
    """About this many bytes will turn out free. It serves only to estimate progress."""

    length: int


Reader = Generator[Want | Free | Outside | Spare, bytes, None]
Read = Callable[[int, int], bytes]
"""Returns the bytes at an offset, given that and their number."""


class Unsure(Exception):
    """The structure is damaged or unknown, so the rest of it counts as in use."""


def require(condition: object) -> None:
    if not condition:
        raise Unsure


def run_reader(reader: Reader, read: Read) -> Iterator[Free]:
    """Yields what a reader finds free, where the bytes can be read in any order."""
    with contextlib.suppress(StopIteration):
        item = next(reader)
        while True:
            if isinstance(item, Free):
                yield item
            item = reader.send(read(*item) if isinstance(item, Want) else b"")


def number(data: bytes, at: int, width: int) -> int:
    return int.from_bytes(data[at : at + width], "little")


def merged(parts: Iterable[tuple[int, int]]) -> list[Span]:
    spans: list[Span] = []
    for start, end in sorted(parts):
        if spans and start <= spans[-1].end:
            spans[-1] = Span(spans[-1].start, max(end, spans[-1].end))
        elif start < end:
            spans.append(Span(start, end))
    return spans


def parts_within(spans: Sequence[Span], within: Span) -> list[Span]:
    """Returns what lies `within` of spans that have been `merged`."""
    first = bisect.bisect(spans, within.start, key=lambda span: span.end)
    last = bisect.bisect_left(spans, within.end, key=lambda span: span.start)
    return [Span(max(a, within.start), min(b, within.end)) for a, b in spans[first:last]]


def zeroed(data: bytes, start: int, span: Span) -> bytes:
    """Returns `data`, which lies at `start`, with zeros where it meets `span`."""
    first, last = max(0, span.start - start), min(len(data), span.end - start)
    return data[:first] + bytes(last - first) + data[last:] if first < last else data
