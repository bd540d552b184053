"""Whether a card holds an image. Nothing is written."""

from msgspec import Struct

from assets.core.errors import DeckError
from assets.core.events import Emit, Progress, Step
from assets.core.text import size
from flasher.host.safety import too_small
from flasher.image.inspect import CardImage
from flasher.image.layout.reader import Span
from flasher.image.layout.table import HEAD, read_table
from flasher.ready.mount_marks import MountMarks
from flasher.ready.record import card_reader, recorded_changes
from flasher.write_plan import WritePlan
from flasher.writer import messages as m
from flasher.writer.card import require_same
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
    marks = MountMarks(card_reader(writer), table.partitions or [Span(0, image.need)])
    changes = recorded_changes(writer, image.size, marks)
    mounted, done_here = marks.is_mounted, 0
    # A card that another program wrote from our file has its GPT refitted to that file.
    stated = read_table(b"".join(writer.read([Span(0, HEAD)]))).disk_size
    room = stated if image.need < stated < drive.size else drive.size
    plan = WritePlan(image.chunks(), image.size, exact=exact, rooms=[room], patches=[changes])
    for pieces in plan.chunks():
        writer.check_cancel()
        writer.check_card()
        for start, data, *_ in pieces:
            if not marks.touch(span := Span(start, start + len(data))):
                writer.order(m.Compare(start, data))
                continue
            if (found := b"".join(writer.read([span]))) != data:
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
