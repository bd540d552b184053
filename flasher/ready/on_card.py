"""The changes that a ready card says it has, checked against their sum."""

import contextlib
import functools

from assets.core.errors import DeckError
from assets.files.on_card import FOLDER, RECORD
from flasher.image.input import CHUNK
from flasher.image.layout.fat import is_fat
from flasher.image.layout.reader import Span, Unsure, merged, require
from flasher.image.layout.table import HEAD, read_table
from flasher.ready import record
from flasher.ready.blocks import PAGE, Read
from flasher.ready.fat_edit import FatVolume
from flasher.ready.mount_marks import MountMarks
from flasher.ready.patches import Patch
from flasher.writer.card import WRITE_AGAIN
from flasher.writer_client import WriterClient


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
        text = volume.read_file(FOLDER, RECORD, record.LARGEST) or b""
        if found := record.parse_record(text):
            patches, own = list(map(patch, found.spans)), list(map(patch, merged(found.own)))
            whole = found.text().ljust(len(text)) == text
            marks.is_mounted = record.checksum_of(patches) != found.checksum
            if marks.is_mounted:
                whole &= record.checksum_of(patches, marks.blanked) == found.mounted_checksum
            if not whole:
                raise DeckError(
                    "card-differs",
                    f"{writer.cards[0].drive.path} is a ready card whose own files have changed.",
                    WRITE_AGAIN,
                )
            return patches + own
    return []
