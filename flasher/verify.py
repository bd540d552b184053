"""Whether a card holds an image. Nothing is written."""

from collections.abc import Sequence

from msgspec import Struct

from assets.errors import DeckError
from assets.events import CancelFlag, Emit, Progress, Step, ignore
from assets.source import Source
from assets.text import size
from flasher.flash import CardResult, prepare
from flasher.host.drives import Drive
from flasher.host.privilege import Elevator
from flasher.host.safety import Policy, too_small
from flasher.image.layout.reader import Span
from flasher.image.layout.table import HEAD, read_table
from flasher.image.write_plan import Plan
from flasher.ready.on_card import recorded_changes
from flasher.writer import messages as m
from flasher.writer_client import start_writer

_STOPS_ALL = ("interrupted", "no-permission", "source-changed")


class Verified(Struct, frozen=True):
    """`compared` is how many of the image's `size` bytes were compared."""

    device: str
    image: str
    size: int
    compared: int
    ready: bool = False


def verify(
    source: Source,
    drive: Drive,
    *,
    exact: bool = False,
    member: str = "",
    elevator: Elevator | None = None,
    emit: Emit = ignore,
    cancel: CancelFlag,
) -> Verified:
    """Raises unless the card holds the bytes that `flash` writes with the same `exact`."""
    guarded = Policy().keeping(source.path)
    with start_writer([drive], guarded, elevator, emit, cancel, reading=True) as writer:
        writer.check_card()
        fetched, image = prepare(source, member=member, emit=emit, cancel=cancel)
        if not exact:
            image = image.fitted(drive.size, emit)
        table = image.table()
        if unfit := too_small(drive, max(image.need, table.need(drive.size))):
            raise DeckError("card-differs", unfit.message, "Check that it is the right card.")

        writer.policy = guarded.keeping(fetched.path)
        writer.open()
        changes = recorded_changes(writer, image.size)
        # A card that another program wrote from our file has its GPT refitted to that file.
        stated = read_table(b"".join(writer.read([Span(0, HEAD)]))).disk_size
        room = stated if image.need < stated < drive.size else drive.size
        plan = Plan(image.chunks(), image.size, exact=exact, rooms=[room], patches=[changes])
        for pieces in plan.chunks():
            writer.check_cancel()
            writer.check_card()
            for piece in pieces:
                writer.order(m.Compare(piece.start, piece.data))
            done, total = writer.cards[0].tally.unchanged, plan.total + plan.added[0]
            emit(Progress("Compare", done, max(done, total), subject=drive.path))
        writer.wait()
        writer.check_card()
    compared = plan.used + plan.added[0]
    holds = f"{source.name}, as a ready card" if changes else source.name
    emit(Progress("Compare", compared, compared, subject=drive.path))
    emit(Step(drive.path, "done", f"Holds {holds}: {size(compared)} compared."))
    return Verified(drive.path, source.name, image.size, compared, ready=bool(changes))


def verify_each(
    source: Source,
    drives: Sequence[Drive],
    *,
    exact: bool = False,
    member: str = "",
    elevator: Elevator | None = None,
    emit: Emit = ignore,
    cancel: CancelFlag,
) -> list[CardResult]:
    """Verifies the cards in turn. Raises for what concerns them all, such as a bad image."""
    prepare(source, member=member, emit=emit, cancel=cancel)
    results = []
    for drive in drives:
        trouble = None
        try:
            verify(
                source, drive, exact=exact, member=member, elevator=elevator, emit=emit,
                cancel=cancel,
            )  # fmt: skip
        except DeckError as error:
            if error.kind in _STOPS_ALL:
                raise
            trouble = error
        results.append(CardResult(drive.path, 0, 0, trouble))
    return results
