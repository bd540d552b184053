"""Writes several images in one run, each to its own cards."""

from collections.abc import Callable, Sequence

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Emit, Step
from flasher.flash import CardResult, Flashed
from flasher.source.naming import Source


def write_in_turn(
    images: Sequence[tuple[Source, list[int]]],
    devices: Sequence[str],
    write: Callable[[Source, list[int]], Flashed],
    emit: Emit,
    cancel: CancelFlag,
) -> Flashed:
    """Each image has the places of its cards among `devices`. One that fails stops no other."""
    if len(images) == 1:
        return write(*images[0])
    cards: dict[int, CardResult] = {}
    written = []
    for source, places in images:
        try:
            if cancel.is_set():
                raise Cancelled
            written.append(write(source, places))
            cards |= zip(places, written[-1].cards, strict=True)
        except DeckError as error:
            for place in places:
                cards[place] = CardResult(devices[place], 0, 0, error)
                emit(Step(devices[place], "failed", error.message, error.fix))
    return Flashed(
        ", ".join(source.name for source, _ in images),
        [cards[place] for place in sorted(cards)],
        max((each.size for each in written), default=0),
        max((each.used for each in written), default=0),
    )
