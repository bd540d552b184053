"""Whether a card holds an image. Nothing is written."""

import contextlib
import functools

from msgspec import Struct

from assets.core.errors import DeckError
from assets.core.events import Emit, Progress, Step
from assets.core.text import size
from assets.files.on_card import FOLDER, RECORD
from flasher.host.safety import too_small
from flasher.image.inspect import CardImage
from flasher.image.layout.fat import is_fat
from flasher.image.layout.reader import Span, Unsure, merged, require
from flasher.image.layout.table import HEAD, read_table
from flasher.ready.fat_edit import FatVolume
from flasher.ready.mount_marks import MountMarks
from flasher.ready.patches import LARGEST_RECORD, Patch, checksum_of, parse_record
from flasher.write_plan import WritePlan
from flasher.writer import messages as m
from flasher.writer.card import WRITE_AGAIN, require_same
from flasher.writer_client import WriterClient

_MOUNT_MARKS = "the times, counters and journal that mounting it has changed"


class Verified(Struct, frozen=True):
    """`compared` is how many of the image's `size` bytes were compared.

    If `mounted`, the card differs from the image, but only in what a mount changes.
    """

    device: str
    image: str
    size: int
    compared: int
    ready: bool = False
    mounted: bool = False

    @property
    def holds(self) -> str:
        ready = ", as a ready card" if self.ready else ""
        return f"{self.image}{ready}{f', but for {_MOUNT_MARKS}' if self.mounted else ''}"


def compare(writer: WriterClient, name: str, image: CardImage, exact: bool, emit: Emit) -> Verified:
    """Raises unless the writer's one card holds the bytes of a write with the same `exact`."""
    drive = writer.cards[0].drive
    if not exact:
        image = image.fitted(drive.size, emit)
    table = image.table()
    if unfit := too_small(drive, max(image.need, table.need(drive.size))):
        raise DeckError("card-differs", unfit.message, "Check that it is the right card.")

    writer.open()
    marks = MountMarks(writer.read_at, table.partitions or [Span(0, image.need)])
    changes = _recorded_changes(writer, image.size, marks)
    mounted, done_here = marks.is_mounted, 0
    # A card that another program wrote from our file has its GPT refitted to that file.
    stated = read_table(writer.read_at(0, min(HEAD, drive.size))).disk_size
    room = stated if image.need < stated < drive.size else drive.size
    plan = WritePlan(image.chunks(), image.size, exact=exact, rooms=[room], patches=[changes])
    for pieces in plan.chunks():
        writer.check_cancel()
        writer.check_card()
        for piece in pieces:
            start, data = piece.start, piece.data
            if not marks.touch(Span(start, start + len(data))):
                writer.order(m.Compare(start, data))
                continue
            if (found := writer.read_at(start, len(data))) != data:
                require_same(drive.path, start, *marks.evened(start, found, data))
                mounted = True
            done_here += len(data)
        done, total = writer.cards[0].tally.unchanged + done_here, plan.total + plan.added[0]
        emit(Progress("Compare", done, max(done, total), subject=drive.path))
    writer.wait()
    writer.check_card()
    compared = plan.used + plan.added[0]
    verified = Verified(drive.path, name, image.size, compared, bool(changes), mounted)
    if mounted and exact:
        message = f"{drive.path} differs from the image, but only in {_MOUNT_MARKS}."
        raise DeckError("card-differs", message, "Its files are right, so it needs no new write.")
    emit(Progress("Compare", compared, compared, subject=drive.path))
    emit(Step(drive.path, "done", f"Holds {verified.holds}: {size(compared)} compared."))
    return verified


def _recorded_changes(writer: WriterClient, image_size: int, marks: MountMarks) -> list[Patch]:
    """Returns patches that read from the card, of which a plain one has none.

    `marks` learns whether they have changed by a mount.
    """
    read = writer.read_at

    def patch(span: Span) -> Patch:
        require(span.start < span.end <= image_size)
        return Patch(span, lambda at, length: read(span.start + at, length))

    # Whatever cannot be read as a record is compared with the plain image, and differs from it.
    with contextlib.suppress(Unsure):
        partitions = read_table(read(0, HEAD)).partitions
        require(partitions and is_fat(read(partitions[0].start, 512)))
        volume = FatVolume(functools.cache(read), partitions[0])
        text = volume.read_file(FOLDER, RECORD, LARGEST_RECORD) or b""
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
