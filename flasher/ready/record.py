"""The list of changes that a ready card carries, by which `verify` knows it on any laptop."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xxhash import xxh3_128

from assets.core.errors import DeckError
from assets.files.on_card import FOLDER, RECORD
from flasher.image.input import CHUNK
from flasher.image.layout.fat import is_fat
from flasher.image.layout.reader import Read, Span, Unsure, merged, require
from flasher.image.layout.table import HEAD, read_table
from flasher.ready.blocks import PAGE
from flasher.ready.fat_edit import FatVolume
from flasher.ready.mount_marks import MountMarks
from flasher.ready.patches import Patch
from flasher.writer.card import WRITE_AGAIN
from flasher.writer_client import WriterClient

LARGEST = 1 << 20
_TITLE = "# dpudeck changes 1: the bytes where this card differs from its image, and their XXH128."


class Record(NamedTuple):
    """The sum covers `spans`. The record's own bytes are at `own`.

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


def card_reader(writer: WriterClient) -> Read:
    """Returns a function that reads from the writer's only card."""

    def read(start: int, length: int) -> bytes:
        first, last = start // PAGE * PAGE, -(-(start + length) // PAGE) * PAGE
        require(last <= writer.cards[0].drive.size)
        spans = [Span(at, min(at + CHUNK, last)) for at in range(first, last, CHUNK)]
        return b"".join(writer.read(spans))[start - first :][:length]

    return read


def recorded_changes(writer: WriterClient, image_size: int, marks: MountMarks) -> list[Patch]:
    """Returns patches that read from the card, of which a plain one has none.

    `marks` learns whether they have changed by a mount.
    """
    read = card_reader(writer)

    def patch(span: Span) -> Patch:
        require(span.start < span.end <= image_size)
        return Patch(span, lambda at, length: read(span.start + at, length))

    # Whatever cannot be read as a record is compared with the plain image, and differs from it.
    with contextlib.suppress(Unsure):
        partitions = read_table(read(0, HEAD)).partitions
        require(partitions and is_fat(read(partitions[0].start, 512)))
        volume = FatVolume(functools.cache(read), partitions[0])
        text = volume.read_file(FOLDER, RECORD, LARGEST) or b""
        if found := parse_record(text):
            patches, own = list(map(patch, found.spans)), list(map(patch, merged(found.own)))
            whole = found.text().ljust(len(text)) == text
            marks.is_mounted = checksum_of(patches) != found.checksum
            if marks.is_mounted:
                whole &= checksum_of(patches, marks.blanked) == found.mounted_checksum
            if not whole:
                raise DeckError(
                    "card-differs",
                    f"{writer.cards[0].drive.path} is a ready card whose own files have changed.",
                    WRITE_AGAIN,
                )
            return patches + own
    return []
