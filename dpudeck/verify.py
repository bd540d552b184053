"""Compares cards with an image. Nothing is written."""

from typing import Any

from msgspec.structs import asdict

from assets.core.asking import Asker
from assets.core.errors import DeckError, ErrorKind
from assets.core.events import CancelFlag, Emit
from dpudeck.cards import Device, drive_of, one_password, source_of, with_member
from dpudeck.verb import Request, Result
from flasher.flash import CardResult, failure_of, prepare
from flasher.host.safety import Policy
from flasher.source.naming import Source
from flasher.verify import Verified, compare
from flasher.writer_client import start_writer

_STOPS_ALL: set[ErrorKind] = {"interrupted", "source-changed"}


class VerifyRequest(Request, frozen=True):
    source: str | Source
    devices: tuple[Device, ...]
    checksum: str | None = None
    member: str = ""
    exact: bool = False


class VerifyResult(Result, frozen=True):
    """`cards` has them all, and `verified` those that hold the image."""

    cards: list[CardResult]
    verified: list[Verified]
    member: str

    def fields(self) -> dict[str, Any]:
        # The command takes one card.
        return asdict(self.verified[0]) if self.verified else {}


async def verify(request: VerifyRequest, emit: Emit, asker: Asker) -> VerifyResult:
    """Takes the cards in turn. Only what concerns them all, such as a bad image, ends it early."""
    source = await source_of(request.source, request.checksum)
    drives = [await drive_of(device) for device in request.devices]
    policy = Policy().keeping(source.path)

    def compare_each(member: str, cancel: CancelFlag) -> VerifyResult:
        cards, verified = [], []
        for drive in drives:
            with start_writer([drive], policy, elevator, emit, cancel, reading=True) as writer:
                if not (trouble := writer.cards[0].error):
                    fetched, image = prepare(source, member=member, emit=emit, cancel=cancel)
                    writer.policy = policy.keeping(fetched.path)
                    try:
                        verified.append(compare(writer, source.name, image, request.exact, emit))
                    except DeckError as error:
                        if error.kind in _STOPS_ALL:
                            raise
                        trouble = error
            cards.append(CardResult(drive.path, 0, 0, trouble))
        emit(result := VerifyResult(cards, verified, member))
        return result

    with one_password(asker) as elevator:
        result = await with_member(request.member, asker, compare_each)
    if error := failure_of(result.cards):
        raise error
    return result
