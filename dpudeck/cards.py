"""Lists the drives, and holds what the verbs that open a card share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct

from assets.core.asking import Asker
from assets.core.errors import DeckError
from assets.core.events import CancelFlag, Emit
from assets.core.running import blocking, stoppable
from dpudeck.verb import Request, Result
from flasher.host.drives import Drive, find_drive, list_drives
from flasher.host.privilege import Elevator, shared_elevator
from flasher.host.safety import Policy, refusal
from flasher.source.naming import Source, parse_source

Value = TypeVar("Value")

Device = str | Drive
"""A path, or the drive that a list showed. A card that has since taken its place is refused."""


class CardsRequest(Request, frozen=True):
    allow_fixed: bool = False
    allow_large: bool = False


class ListedDrive(Struct, frozen=True):
    """`reason` is the refusal's message without the drive's name."""

    drive: Drive
    refusal: DeckError | None = None
    reason: str = ""

    def fields(self) -> dict[str, object]:
        drive = self.drive
        return {
            "device": drive.path,
            "model": drive.model,
            "size": drive.size,
            "kind": drive.kind,
            "labels": drive.labels,
            "mounts": drive.mounts,
            "usable": not self.refusal,
            "refusal": self.refusal,
        }


class CardsResult(Result, frozen=True):
    cards: list[ListedDrive]

    def fields(self) -> dict[str, Any]:
        return {"cards": [card.fields() for card in self.cards]}


async def cards(request: CardsRequest, emit: Emit, asker: Asker) -> CardsResult:
    policy = Policy(request.allow_fixed, request.allow_large).keeping()
    listed = []
    for drive in await blocking(lambda: list_drives(loop_labels=request.allow_fixed)):
        unfit = refusal(drive, policy)
        listed.append(ListedDrive(drive, unfit, unfit.reason if unfit else ""))
    return CardsResult(listed)


def one_password(asker: Asker) -> AbstractContextManager[Elevator]:
    """Keeps root until the block ends, so that all the verbs in it ask for a password once."""
    return shared_elevator(asker.stand_aside)


async def drive_of(device: Device) -> Drive:
    return device if isinstance(device, Drive) else await blocking(lambda: find_drive(device))


async def source_of(source: str | Source, checksum: str | None) -> Source:
    """A `Source`, as a list of images has it, brings its own checksum."""
    if isinstance(source, Source):
        return source
    return await blocking(lambda: parse_source(source, checksum))


async def with_member(member: str, asker: Asker, work: Callable[[str, CancelFlag], Value]) -> Value:
    """Runs blocking work on one image of an archive. If it holds several, asks which."""
    # Only the verbs that read an image need the archive readers.
    from flasher.image.archive import SeveralImages

    try:
        return await stoppable(partial(work, member))
    except SeveralImages as several:
        index = await asker.choose("Which image?", several.members)
        if index is None:
            raise
        member = several.members[index]
    return await stoppable(partial(work, member))
