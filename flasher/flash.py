"""From a source to verified cards."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Note, Progress, Step, ignore
from assets.core.text import plural, size
from assets.files.endings import PART
from assets.files.on_card import Fill
from assets.net.download import exclusive
from flasher.host.drives import Drive
from flasher.host.privilege import Elevator
from flasher.host.safety import Policy, too_small
from flasher.image.inspect import CardImage
from flasher.image.layout.survey import extent_of
from flasher.image.layout.table import read_table
from flasher.old_secrets import OldSecrets, search_cards
from flasher.ready.editor import patches_for
from flasher.source.arriving import Arriving
from flasher.source.cached import cached, distrust, slot_for
from flasher.source.fetch import Fetched, Matched, announced, fetch, judge_download, size_at_hand
from flasher.source.naming import Source
from flasher.write_plan import WritePlan
from flasher.writer import messages as m
from flasher.writer_client import CardState, WriterClient, start_writer

EJECT_BY_HAND = "Close what uses the card, and eject it from the desktop before you take it out."
_UNFINISHED = "The write is unfinished, so the card will not boot."
_EARLY = (
    "Writing starts before the checksum is known. If the download turns out bad, the card is left"
    " erased."
)
_REFITTED = "The image's GPT was made for a larger disk, so it is refitted to {}."


class CardResult(Struct, frozen=True):
    device: str
    written: int
    unchanged: int
    error: DeckError | None
    # Why a verified card may still be mounted.
    not_ejected: str = ""
    # Of the card's old contents: bytes of secrets that were overwritten, and bytes discarded.
    overwritten: int = 0
    discarded: int = 0

    def fields(self) -> dict[str, object]:
        counts = {"written": self.written, "unchanged": self.unchanged}
        counts |= {"overwritten": self.overwritten, "discarded": self.discarded}
        error = self.error.fields() if self.error else None
        verdicts = {"ok": not self.error, "ejected": not (self.error or self.not_ejected)}
        return {"device": self.device, **verdicts, **counts, "error": error}


class Flashed(Struct, frozen=True):
    """`used` is how many of the image's `size` bytes belong on a card."""

    image: str
    cards: list[CardResult]
    size: int = 0
    used: int = 0
    md5: str = ""
    matched: Matched = ""

    @property
    def error(self) -> DeckError | None:
        return failure_of(self.cards)


def failure_of(cards: Sequence[CardResult]) -> DeckError | None:
    """Returns one error for all the cards that failed."""
    errors = [card.error for card in cards if card.error]
    if not errors or len(cards) == 1 or isinstance(errors[0], Cancelled):
        return next(iter(errors), None)
    untouched = all(isinstance(card.error, Refused) for card in cards)
    causes = " ".join(error.message for error in errors)
    failure = Refused if untouched else DeckError
    return failure(
        "cards-failed",
        f"{len(errors)} of {plural(len(cards), 'card')} failed. {causes}",
        " ".join(dict.fromkeys(error.fix for error in errors)),
    )


def prepare(
    source: Source, *, member: str = "", emit: Emit = ignore, cancel: CancelFlag
) -> tuple[Fetched, CardImage]:
    """Returns the source's file and the image in it, both checked. No card is needed."""
    fetched = fetch(source, emit=emit, cancel=cancel)
    return fetched, fetched.image(member, emit=emit, cancel=cancel)


@contextlib.contextmanager
def checking_ahead(source: Source, member: str = "") -> Iterator[threading.Timer]:
    """Starts the check that `prepare` will need, for while the user answers a question.

    Cancel the timer at the answer. A script's comes at once, and `prepare` then reports each stage.
    """
    stop = CancelFlag()
    timer = threading.Timer(0.2, size_at_hand, [source, stop, member])
    timer.daemon = True
    timer.start()
    try:
        yield timer
    finally:
        timer.cancel()
        stop.set()


def write_cards(
    source: Source,
    drives: Sequence[Drive],
    *,
    exact: bool = False,
    stream: bool = False,
    member: str = "",
    ready: Fill | None = None,
    policy: Policy,
    elevator: Elevator,
    emit: Emit = ignore,
    cancel: CancelFlag,
) -> Flashed:
    """Writes the cards. Raises for what concerns them all; one card's trouble is in the result.

    `ready` makes ready cards. It needs the whole image first, so it rules out `stream`.
    """
    policy = policy.keeping(source.path)
    rooms = [drive.size for drive in drives]
    with start_writer(drives, policy, elevator, emit, cancel) as writer:
        if not writer.working:
            return Flashed(source.name, _results(writer, {}))
        if stream and not ready and source.url and not cached(source):
            with streamed(source, member, emit, cancel) as download:
                if download:
                    emit(Note(_EARLY, "warning"))
                    extent = extent_of(download.head)
                    most = extent or min(card.drive.size for card in writer.working)
                    plan = WritePlan(download.chunks, most, exact=exact, rooms=rooms)
                    return _Write(source, writer, plan, emit).run(extent, extent, download.check)
        fetched, image = prepare(source, member=member, emit=emit, cancel=cancel)
        writer.policy = policy.keeping(fetched.path)
        if not exact:
            image = image.fitted(max(rooms), emit)
        patches = patches_for(source.name, image, ready, emit) if ready else []
        plan = WritePlan(image.chunks(), image.size, exact=exact, rooms=rooms, patches=patches)
        return _Write(source, writer, plan, emit).run(image.need, image.size, lambda: fetched)


class _Streamed(Arriving):
    """An image that is written while it downloads, and judged once it is whole."""

    def begin(self) -> bool:
        """Returns False if the image cannot be had this way, but perhaps from the whole file."""
        try:
            if self._find_image():
                return True
            self.finish()
        except DeckError as error:
            if error.kind != "web-page":  # `fetch` then looks for a copy that a browser has saved
                raise
        return False

    def check(self) -> Fetched:
        """Raises unless what went past was whole, and is the image that the checksum names."""
        emit, cancel = self._emit, self._cancel
        entry, file = self.finish()
        fetched = judge_download(self._slot, entry, file, self._source.checksum, emit, cancel)
        image = announced(self._source, fetched, emit).image(self._member, emit=emit, cancel=cancel)
        if file.findings.pins is not self._file.findings.pins:  # the trial read other bytes
            raise file.changed()
        if image.member != self._name:
            message = f"The image in {file.name} is {image.member}, but {self._name} came first."
            raise DeckError("several-images", message, "Write it again, from the cache.")
        return fetched

    def _find_image(self) -> bool:
        trial = self.trial
        while found := trial.next_image():
            candidate, self.chunks = found
            self._name, _, self.head = candidate
            if not (self._name or candidate.is_image):
                # Only its end tells the last part of a split zip from a damaged one.
                if (refusal := trial.contents.refusal(candidate)).remedy == "new copy":
                    return False
                raise refusal
            is_only_choice = bool(self._member) or not self._name
            if candidate.is_card or (is_only_choice and candidate.is_image):
                return True
            trial.measure(*found)
        return False


@contextlib.contextmanager
def streamed(
    source: Source, member: str, emit: Emit, cancel: CancelFlag
) -> Iterator[_Streamed | None]:
    """Yields the image as it begins to arrive, or None if it has to be fetched whole first."""
    if not (source.form_file or PART.search(source.name)):
        slot = slot_for(source)
        with exclusive(slot.folder, emit, cancel):
            if not cached(source):  # another copy of the app may just have finished it
                download = _Streamed(source, slot, member, emit, cancel)
                try:
                    with contextlib.closing(download):
                        if download.begin():
                            yield download
                            return
                except DeckError as error:
                    is_bad = error.kind in ("damaged-image", "incomplete-image")
                    if is_bad and not source.checksum and (path := cached(source)):
                        distrust(path)
                    raise
    yield None


class _Write:
    def __init__(self, source: Source, writer: WriterClient, plan: WritePlan, emit: Emit) -> None:
        self._name, self._writer, self._plan, self._emit = source.name, writer, plan, emit
        self._old: dict[int, OldSecrets] = {}
        self._last_orders: dict[int, int] = {}
        self._reading_back: set[str] = set()
        self._verdict = ""

    def run(self, need: int, covered: int, check_source: Callable[[], Fetched]) -> Flashed:
        """Writes and verifies the cards.

        A card must hold `need` bytes, of which the image is to cover the first `covered`.
        """
        writer, plan = self._writer, self._plan
        table = read_table(plan.head)
        writer.refuse(lambda drive: too_small(drive, max(need, table.need(drive.size))))
        writer.open()
        self._old = search_cards(writer, table)
        writer.advanced = self._advanced
        for card in writer.working:
            if table.need(card.drive.size):
                self._emit(Note(_REFITTED.format(card.drive.path)))
            self._emit(Step(card.drive.path, "running", "Writing."))
        try:
            writer.order(m.Erase(covered, {card: old.spans for card, old in self._old.items()}))
            for pieces in plan.chunks():
                writer.check_cancel()
                if not writer.working:
                    return Flashed(self._name, _results(writer, self._old))
                for piece in pieces:
                    writer.order(piece)
            writer.order(m.ReadBack())
            fetched = check_source()
            # Waiting here keeps the table out of the writer's queue, should the user cancel.
            writer.wait()
            writer.check_cancel()
            self._verdict = fetched.verdict
            self._last_orders = {card.tally.card: card.orders + 1 for card in writer.cards}
            writer.order(m.Finish())
            writer.wait(cancellable=False)
        except Cancelled as error:
            raise Cancelled(f"Interrupted. {_UNFINISHED}", "Write it again before use.") from error
        except DeckError as error:
            # A refusal becomes a failure, since it would promise that the cards are unchanged.
            raise DeckError(error.kind, f"{error.message} {_UNFINISHED}", error.fix) from error
        cards = _results(writer, self._old)
        return Flashed(self._name, cards, plan.size, plan.used, fetched.md5, fetched.matched)

    def _advanced(self, card: CardState) -> None:
        path, tally = card.drive.path, card.tally
        done, added = tally.written + tally.unchanged, self._plan.added[tally.card]
        used = self._plan.used + added
        if not tally.read_back:
            self._emit(Progress("Write", done, max(done, self._plan.total + added), subject=path))
            return
        if path not in self._reading_back:
            self._reading_back.add(path)
            self._emit(Progress("Write", used, used, subject=path))
            self._emit(Step(path, "running", "Reading back."))
        to_read = used - tally.unchanged
        self._emit(Progress("Read back", tally.read_back, to_read, subject=path))
        if tally.orders == self._last_orders.get(tally.card):
            old = self._old[tally.card]
            if text := _about_old_data(old, tally):
                self._emit(Note(f"{path}: {text}.", "warning" if old.unsure else "info"))
            kept = f", {size(tally.unchanged)} already right" if tally.unchanged else ""
            detail = f"{self._verdict}: {size(tally.written)} written{kept}."
            if why := tally.not_ejected:
                self._emit(Step(path, "warning", f"{detail} Not ejected: {why}.", EJECT_BY_HAND))
            else:
                self._emit(Step(path, "done", f"{detail} Safe to remove."))


def _about_old_data(old: OldSecrets, tally: m.Tally) -> str:
    said = ["overwrote the old keys and passwords that were found"] if old.spans else []
    if old.unsure:
        said.append("could not search all of its old files for keys")
    if tally.discarded:
        said.append(f"discarded {size(tally.discarded)}, which is no secure erase")
    if tally.left:
        said.append(f"old data may remain in {size(tally.left)} of unused space")
    return "; ".join(said)


def _results(writer: WriterClient, old: dict[int, OldSecrets]) -> list[CardResult]:
    def result(card: CardState) -> CardResult:
        tally = card.tally
        spans = [] if card.error else old[tally.card].spans
        overwritten = sum(end - start for start, end in spans)
        counts = tally.written, tally.unchanged
        return CardResult(
            card.drive.path, *counts, card.error, tally.not_ejected, overwritten, tally.discarded
        )

    return list(map(result, writer.cards))
