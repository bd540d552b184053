"""Writes an image to cards or to files, plain or as ready cards, and reads it back."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from assets.core.asking import Asker, Confirmation
from assets.core.errors import DeckError, Misuse
from assets.core.events import CancelFlag, Emit, Note
from assets.core.running import blocking
from assets.core.text import plural
from demos.ready.wishes import Label, Wishes
from dpudeck.cards import Device, drive_of, one_password, source_of, with_member
from dpudeck.verb import Request, Result, confirm_replacing, to_plain
from flasher.flash import CardResult, Flashed, checking_ahead, write_cards
from flasher.host.safety import Policy, erase_warning, worth_writing
from flasher.in_turn import write_in_turn
from flasher.source.naming import Source, board_source
from flasher.to_file import ONE_CARD_A_FILE, check_targets, write_files

if TYPE_CHECKING:
    from demos.ready.batch import ReadyBatch


class FlashRequest(Request, Wishes, frozen=True):
    """Has either `devices` or `files`. Any of the `Wishes` makes ready cards."""

    # With none, each card gets the image of its role in the show.
    source: str | Source | None
    devices: tuple[Device, ...] = ()
    files: tuple[Path, ...] = ()
    checksum: str | None = None
    member: str = ""
    exact: bool = False
    stream: bool = False
    allow_fixed: bool = False
    allow_large: bool = False


class FlashResult(Result, frozen=True):
    """Ready cards have `labels`, with None for each that failed. `member` may have been asked."""

    flashed: Flashed
    member: str
    labels: list[Label | None] = []

    @property
    def cards(self) -> list[CardResult]:
        return self.flashed.cards

    def fields(self) -> dict[str, Any]:
        cards = [card.fields() for card in self.cards]
        for card, label in zip(cards, self.labels, strict=False):
            card["label"] = to_plain(label)
        sums = {"md5": self.flashed.md5 or None, "matched": self.flashed.matched or None}
        return {**asdict(self.flashed), **sums, "cards": cards}


async def flash(request: FlashRequest, emit: Emit, asker: Asker) -> FlashResult:
    """Emits its result as soon as the cards have one, also if some failed or it was stopped."""
    files = request.files
    if bool(request.devices) == bool(files):
        raise _misuse("Give either --to DEVICE or --to-file FILE.")
    if request.source is None and (not request.show or request.checksum or request.member):
        raise _misuse(
            "Give a SOURCE. Only --show does without, and then with no --checksum or --member."
        )
    source = None if request.source is None else await source_of(request.source, request.checksum)
    drives = [await drive_of(device) for device in request.devices]
    if len({drive.identity for drive in drives}) < len(drives):
        raise Misuse("same-card", "The same card is named twice.", "Name each card once.")
    check_targets(files, source.path if source else None)
    batch = await _ready_batch(request, source, emit, asker)
    if source:
        images = [(source, [*range(len(drives or files))])]
    else:
        assert batch
        images = [(board_source(model), cards) for model, cards in batch.by_model()]
    policy = Policy(request.allow_fixed, request.allow_large).keeping(images[0][0].path)
    for file in files:
        await confirm_replacing(file, asker)
    places = [drive.name for drive in drives] or [str(file) for file in files]
    who = batch.describe(places) if batch else ""

    def write_image(source: Source, cards: list[int], member: str, cancel: CancelFlag) -> Flashed:
        with batch.filling(cards, emit, cancel) if batch else contextlib.nullcontext() as ready:
            if files:
                targets = [files[n] for n in cards]
                return write_files(
                    source, targets, member=member, ready=ready, emit=emit, cancel=cancel
                )
            return write_cards(
                source,
                [drives[n] for n in cards],
                exact=request.exact,
                stream=request.stream,
                member=member,
                ready=ready,
                policy=policy,
                elevator=elevator,
                emit=emit,
                cancel=cancel,
            )

    def write(member: str, cancel: CancelFlag) -> FlashResult:
        devices = [drive.path for drive in drives] or places

        def work(source: Source, cards: list[int]) -> Flashed:
            done = write_image(source, cards, member, cancel)
            # These cards may be taken out while the next image is written, and a kill may follow.
            if batch:
                # `remember` tries again, and reports a failure.
                with contextlib.suppress(DeckError):
                    verified = (n for n, it in zip(cards, done.cards, strict=True) if not it.error)
                    batch.save_boards(verified, emit)
            return done

        flashed = write_in_turn(images, devices, work, emit, cancel)
        # From here, since after a stop nothing that follows this work runs.
        emit(result := FlashResult(flashed, member))
        if batch:
            if files and not all(card.error for card in flashed.cards):
                emit(Note(ONE_CARD_A_FILE, "warning"))
            labels = batch.remember([not card.error for card in flashed.cards], emit)
            emit(result := FlashResult(flashed, member, labels))
        return result

    with contextlib.ExitStack() as stack:
        if fit := worth_writing(drives, policy):
            names = ", ".join(image.name for image, _ in images)
            which = "The" if len(images) == 1 else "Each card's"
            then = f"{which} image ({names}) is then written and read back."
            # A card holds a little less than its label says.
            then += "".join(
                f" It asks for a card of {image.card_gb} GB, which {drives[n].path} is not."
                for image, cards in images
                for n in cards
                if drives[n].size < 0.9e9 * image.card_gb
            )
            situation = "\n\n".join(filter(None, (erase_warning(fit), then, who)))
            check = stack.enter_context(checking_ahead(images[0][0], request.member))
            question = f"Erase {plural(len(fit), 'card')}?"
            await asker.confirm(Confirmation(situation, question, "Erase"))
            check.cancel()
        elif batch and batch.replaces_boards:
            await asker.confirm(Confirmation(who, "Go ahead?", "Go ahead"))
        elevator = stack.enter_context(one_password(asker))
        result = await with_member(request.member, asker, write)
    if error := result.flashed.error:
        raise error
    return result


def _misuse(message: str) -> Misuse:
    return Misuse("usage", message, "See 'dpudeck flash --help'.")


async def _ready_batch(
    request: FlashRequest, source: Source | None, emit: Emit, asker: Asker
) -> "ReadyBatch | None":
    """Returns None for plain cards. Asks for the passwords once all else has been checked."""
    given = request.names, request.ips, request.show, request.wifi, request.mode
    wants_more = request.spare or request.lockdown not in (None, "off")
    if not wants_more and all(wish in (None, ()) for wish in given):
        return None
    if request.stream:
        raise _misuse("A ready card needs the whole image first, so leave out --stream.")
    # A plain card needs nothing of the boards and demos, which take 0.1 s to load.
    from demos.ready.batch import ReadyBatch

    count = len(request.devices or request.files)
    batch = await blocking(lambda: ReadyBatch(request, count, source.text if source else None))
    await batch.check_own_files(emit)
    await batch.ask_secrets(asker)
    return batch
