"""Changes to an image, kept apart from it, and the record of them that a ready card carries."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from assets.core.errors import Refused
from flasher.image.input import CHUNK, opened
from flasher.image.layout.reader import Read, Span, merged, parts_within

LARGEST_RECORD = 1 << 20
_TITLE = "# dpudeck changes 1: the bytes where this card differs from its image, and their XXH128."


class NoRoom(Exception):
    """A filesystem cannot take what is to be added."""


class Patch(NamedTuple):
    """New bytes for `span` of the image. `read` counts from the span's start."""

    span: Span
    read: Read

    @classmethod
    def of(cls, start: int, data: bytes) -> "Patch":
        return cls(Span(start, start + len(data)), lambda at, length: data[at : at + length])

    @classmethod
    def of_file(cls, span: Span, path: Path, offset: int) -> "Patch":
        """Takes its bytes from `offset` on in a file, which may be too large to hold."""

        def read(at: int, length: int) -> bytes:
            with opened(path) as file:
                file.seek(offset + at)
                data = file.read(length)
            if len(data) != length:
                message = f"{path.name} changed while it was being read."
                raise Refused("source-changed", message, "Let it finish saving, then try again.")
            return data

        return cls(span, read)


def blanks(spans: Iterable[tuple[int, int]], besides: Iterable[Patch]) -> list[Patch]:
    """Returns patches of zeros for the spans, but for what the other patches cover."""
    covered, left = merged(patch.span for patch in besides), []
    for span in merged(spans):
        edges = [span.start, *itertools.chain(*parts_within(covered, span)), span.end]
        left += merged(zip(edges[::2], edges[1::2], strict=True))
    return [Patch(span, lambda _, length: bytes(length)) for span in left]


def overlaps(patches: Sequence[Patch], within: Span) -> Iterator[tuple[Patch, Span]]:
    for patch in patches:
        start, end = max(patch.span.start, within.start), min(patch.span.end, within.end)
        if start < end:
            yield patch, Span(start, end)


def patched(patches: Sequence[Patch], start: int, data: bytes) -> bytes:
    """Returns `data`, which lies at `start` in the image, with the patches laid over it."""
    result = bytearray(data)
    for patch, (begin, end) in overlaps(patches, Span(start, start + len(data))):
        result[begin - start : end - start] = patch.read(begin - patch.span.start, end - begin)
    return bytes(result)


class Draft:
    """A volume being edited, as the blocks that were opened for a change."""

    def __init__(self, read: Read, start: int, block_size: int) -> None:
        self._read, self._start, self._size = read, start, block_size
        self._blocks: dict[int, bytearray] = {}

    def edit(self, at: int, length: int) -> memoryview:
        """Returns bytes within one block, at an offset in the image, to change in place."""
        within = (at - self._start) % self._size
        if at - within not in self._blocks:
            self._blocks[at - within] = bytearray(self._read(at - within, self._size))
        return memoryview(self._blocks[at - within])[within : within + length]

    def read(self, at: int, length: int) -> bytes:
        """Returns bytes within one block, with the changes so far."""
        within = (at - self._start) % self._size
        if block := self._blocks.get(at - within):
            return bytes(block[within : within + length])
        return self._read(at, length)

    def replace(self, at: int, data: bytes) -> None:
        """Fills a whole block without reading it."""
        self._blocks[at] = bytearray(data.ljust(self._size, b"\0"))

    def discard(self, span: Span) -> None:
        """Drops the changes to blocks that have been freed."""
        self._blocks = {at: b for at, b in self._blocks.items() if not span.start <= at < span.end}

    def patches(self) -> list[Patch]:
        return [Patch.of(at, bytes(block)) for at, block in self._blocks.items()]


def put(view: memoryview | bytearray, at: int, width: int, value: int) -> None:
    """Stores the low `width` bytes of a little-endian number. Past the view's end, nothing."""
    if at < len(view):
        view[at : at + width] = (value % (1 << 8 * width)).to_bytes(width, "little")


class Record(NamedTuple):
    """The list of changes by which `verify` knows a ready card on any laptop.

    The sum covers `spans`. The record's own bytes are at `own`.
    `mounted_checksum` leaves out what a mount changes. Version 0.2 wrote none.
    """

    spans: list[Span]
    own: list[Span]
    checksum: str
    mounted_checksum: str

    def text(self) -> bytes:
        lines = [_TITLE, f"sum {self.checksum}"]
        lines += [f"once mounted {self.mounted_checksum}"] if self.mounted_checksum else []
        lines += [f"changed {start} {end}" for start, end in self.spans]
        lines += [f"record {start} {end}" for start, end in self.own]
        return "\n".join([*lines, ""]).encode()


def parse_record(data: bytes) -> Record | None:
    text = data.decode(errors="replace")
    checksum = re.search(r"^sum (\w+)$", text, re.MULTILINE)
    if not (checksum and text.startswith(_TITLE)):
        return None

    def spans(word: str) -> list[Span]:
        found = re.findall(rf"^{word} (\d{{1,15}}) (\d{{1,15}})$", text, re.MULTILINE)
        return [Span(int(start), int(end)) for start, end in found]

    mounted = re.search(r"^once mounted (\w+)$", text, re.MULTILINE)
    return Record(spans("changed"), spans("record"), checksum[1], mounted[1] if mounted else "")


def checksum_of(
    patches: Sequence[Patch], view: Callable[[int, bytes], bytes] = lambda _, data: data
) -> str:
    digest = xxh3_128()
    for (start, end), read in patches:
        for at in range(0, end - start, CHUNK):
            digest.update(view(start + at, read(at, min(CHUNK, end - start - at))))
    return digest.hexdigest()
