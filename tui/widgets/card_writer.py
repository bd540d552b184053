"""Work on cards: the confirmation, a bar for each, and a result for each."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.message import Message

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Event, Step
from assets.core.running import stoppable
from assets.core.text import plural
from assets.files.error_log import as_deck_error
from flasher.backup import backup
from flasher.flash import EJECT_BY_HAND, CardResult, Flashed, flash
from flasher.host.drives import Drive
from flasher.host.privilege import Elevator
from flasher.host.safety import Policy, erase_warning
from flasher.image.archive import SeveralImages
from flasher.source.naming import Source
from flasher.to_file import write_files
from flasher.verify import verify_each
from tui.screens.dialogs import Dialogs
from tui.widgets.activity import Activity
from tui.widgets.card_bars import CardBars
from tui.work import lent_terminal, start

if TYPE_CHECKING:
    from demos.ready.batch import ReadyBatch

Result = TypeVar("Result")


class CardWriter(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    CardWriter { height: 1fr; }
    CardWriter > CardBars { margin-bottom: 1; }
    CardWriter > Activity { height: auto; }
    CardWriter > Activity > VerticalScroll { max-height: 40; }
    """

    @dataclass
    class Finished(Message):
        """`results` has a row for each card of a write. `error` is what stopped all of them."""

        ok: bool
        declined: bool = False
        results: list[CardResult] = field(default_factory=list)
        error: DeckError | None = None

    def __init__(self) -> None:
        super().__init__()
        self._bars = CardBars()
        self._activity = Activity()
        # Kept from card to card, so that a stack needs one password.
        self._elevator = Elevator(lambda: lent_terminal(self._deck))
        self._members: dict[Source, str] = {}
        self._cancel: CancelFlag | None = None

    def compose(self) -> ComposeResult:
        yield self._bars
        yield self._activity

    def on_mount(self) -> None:
        self._deck = self.app

    def on_unmount(self) -> None:
        self._elevator.close()

    def write(
        self,
        source: Source,
        drives: Sequence[Drive],
        policy: Policy | None = None,
        *,
        exact: bool = False,
        stream: bool = False,
        batch: "ReadyBatch | None" = None,
    ) -> None:
        async def confirm() -> None:
            then = f"The image ({source.name}) is then written and read back."
            text = f"{erase_warning(drives)}\n\n{then}"
            if batch:
                text += f"\n\n{batch.describe([drive.name for drive in drives])}"
            heading = f"Erase {plural(len(drives), 'card')}?"
            if await Dialogs(self.app).agrees(heading, text, "Erase", danger=True):
                guard = "A card is being written. If you stop now, it will not boot."
                self._begin(drives, guard, run)
            else:
                self.post_message(self.Finished(False, declined=True))

        async def run() -> list[CardResult]:
            job = partial(flash, source, drives, policy=policy, exact=exact, stream=stream)
            return await self._write(source, partial(self._as_ready, batch, job) if batch else job)

        self._reset(())
        start(self, confirm(), group="confirm")

    def save(self, source: Source, files: Sequence[Path], batch: "ReadyBatch") -> None:
        """Writes each ready card as an image file."""

        def job(*, elevator: Elevator, **options: Any) -> Flashed:
            return write_files(source, files, **options)

        run = partial(self._write, source, partial(self._as_ready, batch, job))
        self._begin((), "An image file is being written.", run)

    async def _write(self, source: Source, job: Callable[..., Flashed]) -> list[CardResult]:
        return (await self._with_member(source, job)).cards

    def _as_ready(
        self, batch: "ReadyBatch", job: Callable[..., Flashed], **options: Any
    ) -> Flashed:
        with batch.filling(self._emit, options["cancel"]) as fill:
            flashed = job(ready=fill, **options)
        labels = batch.remember([not card.error for card in flashed.cards], self._emit)
        for card, label in zip(flashed.cards, labels, strict=True):
            if label:
                place = Path(card.device).name
                words = dict.fromkeys(label.row())  # The hostname is often the name again.
                self._emit(Step(f"Label for {place}", "done", " · ".join(words)))
        return flashed

    def verify(self, source: Source, drives: Sequence[Drive], *, exact: bool = False) -> None:
        async def run() -> list[CardResult]:
            job = partial(verify_each, source, drives, exact=exact)
            return await self._with_member(source, job)

        self._begin(drives, "A card is being compared.", run)

    def back_up(self, drive: Drive, target: Path, *, exact: bool, overwrite: bool) -> None:
        async def run() -> list[CardResult]:
            await self._in_thread(partial(backup, drive, target, exact=exact, overwrite=overwrite))
            return [CardResult(drive.path, 0, 0, None)]

        self._begin([drive], "A card is being backed up.", run)

    def stop(self) -> None:
        """Stops the write. `Finished` follows once the cards have been let go."""
        if self._cancel:
            self._cancel.set()

    def _reset(self, drives: Sequence[Drive]) -> None:
        self._activity.clear()
        self._bars.follow(drives)

    def _begin(
        self, drives: Sequence[Drive], guard: str, run: Callable[[], Awaitable[list[CardResult]]]
    ) -> None:
        async def follow() -> None:
            stopped = None
            try:
                results = await run()
            except Exception as error:
                stopped = as_deck_error(error)
                results = [CardResult(drive.path, 0, 0, stopped) for drive in drives]
                self._bars.abandon()
                self._activity.fail(stopped)
            for card in results:
                if card.error and not stopped:
                    self._bars.fail(card.device, card.error)
                elif card.not_ejected:
                    # The wizard moves on at once, and takes the card's own line with it.
                    title = f"{card.device} is not ejected"
                    self.notify(EJECT_BY_HAND, title=title, severity="warning", timeout=30)
            self._bars.repaint()
            ok = not stopped and not any(card.error for card in results)
            self.post_message(self.Finished(ok, results=results, error=stopped))

        self._reset(drives)
        start(self, follow(), guard=guard)

    async def _with_member(self, source: Source, job: Callable[..., Result]) -> Result:
        try:
            return await self._in_thread(partial(job, member=self._members.get(source, "")))
        except SeveralImages as several:
            index = await Dialogs(self.app).choose("Which image?", several.members)
            if index is None:
                raise Cancelled("No image was chosen.", "The card is unchanged.") from None
            self._members[source] = several.members[index]
        return await self._with_member(source, job)

    async def _in_thread(self, job: Callable[..., Result]) -> Result:
        def work(cancel: CancelFlag) -> Result:
            self._cancel = cancel
            return job(elevator=self._elevator, emit=self._emit, cancel=cancel)

        return await stoppable(work)

    def _emit(self, event: Event) -> None:
        if not self._bars.take(event):
            self._activity.emit(event)
