"""Runs the verbs that open cards, with a bar and then a verdict for each card."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from textual.app import App, ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message

from assets.core.asking import Asker, Confirmation
from assets.core.errors import Cancelled, DeckError
from assets.core.events import Emit, Event, Progress, Step
from assets.files.error_log import as_deck_error
from dpudeck.backup import BackupRequest, backup
from dpudeck.cards import Device, one_password
from dpudeck.flash import FlashRequest, FlashResult, flash
from dpudeck.verb import Result
from dpudeck.verify import VerifyRequest, VerifyResult, verify
from flasher.flash import EJECT_BY_HAND, CardResult, failure_of
from flasher.host.drives import Drive
from flasher.source.naming import Source
from tui.screens.dialogs import Declined, Dialogs, ErrorDialog
from tui.text.legend import MARKS
from tui.text.meter import ProgressMeter, bar
from tui.widgets.activity import STYLES, Activity, hanging
from tui.widgets.plain import Plain, literal
from tui.work import start

# With more cards than this, each gets one line.
ROOMY = 4


@dataclass
class _Row:
    name: str
    step: Step
    meter: ProgressMeter | None = None


class CardBars(Plain):
    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, _Row] = {}

    def on_mount(self) -> None:
        self.set_interval(0.2, self.repaint)

    def follow(self, drives: Sequence[Drive]) -> None:
        self._rows = {d.path: _Row(d.name, Step(d.path, "running", "Waiting.")) for d in drives}
        self.repaint()

    def take(self, event: Event) -> bool:
        """Returns whether the event was about one of the cards. For any thread."""
        if isinstance(event, Step) and (row := self._rows.get(event.name)):
            row.step = event
        elif isinstance(event, Progress) and (row := self._rows.get(event.subject)):
            if row.meter and row.meter.latest.task == event.task:
                row.meter.update(event, time.monotonic())
            else:
                row.meter = ProgressMeter(event, time.monotonic())
        else:
            return False
        return True

    def abandon(self) -> None:
        """Ends every card's bar, after the work as a whole has failed."""
        for path, row in self._rows.items():
            if row.step.state in ("running", "warning"):
                row.step = Step(path, "failed", "Not finished.")

    def repaint(self) -> None:
        gap = "\n\n" if len(self._rows) <= ROOMY else "\n"
        self.update(Content(gap).join(map(self._draw, self._rows.values())))

    def _draw(self, row: _Row) -> Content:
        step, meter, width = row.step, row.meter, self.content_size.width
        mark = literal(MARKS[step.state], f"bold {STYLES[step.state]}")
        name = literal(f"{row.name:{max(len(r.name) for r in self._rows.values())}}  ", "bold")
        if step.state != "running" or not meter:
            fix = literal(f"\n{step.fix}" if step.fix else "", STYLES[step.state])
            detail = step.detail.removeprefix(f"{step.name} ")
            return hanging(mark, name + literal(detail) + fix, width)
        caption, roomy = meter.caption(time.monotonic()), len(self._rows) <= ROOMY
        head = Content.assemble(mark, " ", name, f"{meter.latest.task:12} ")
        tail = f" {int((meter.fraction or 0) * 100):3}%"
        if not roomy:
            tail += f"  {caption.partition(' · ')[2].rpartition(' · ')[2]:15}"
        length = min(60, max(width - head.cell_length - len(tail), 5))
        filled, empty = bar(meter.fraction or 0, length)
        line = Content.assemble(head, (filled, "$primary"), (empty, "$foreground 30%"), tail)
        return line + literal(f"\n  {caption}", "$text-muted") if roomy else line


class _Questions(Dialogs):
    """Calls `agreed` at each yes."""

    def __init__(self, app: App[object], agreed: Callable[[], None]) -> None:
        super().__init__(app)
        self._agreed = agreed

    async def confirm(self, confirmation: Confirmation) -> None:
        await super().confirm(confirmation)
        self._agreed()

    async def choose(self, question: str, options: Sequence[str]) -> int:
        if (index := await super().choose(question, options)) is None:
            raise Cancelled("No image was chosen.", "The card is unchanged.")
        return index


class CardWriter(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    CardWriter { height: 1fr; }
    CardWriter > CardBars { margin-bottom: 1; }
    CardWriter > Activity { height: auto; }
    CardWriter > Activity > VerticalScroll { max-height: 40; }
    """

    @dataclass
    class Finished(Message):
        """`results` has a row for each card. `error` is what stopped all of them.

        If `declined`, the work never began: the user said no, or a dialog says what was wrong.
        """

        ok: bool
        declined: bool = False
        results: list[CardResult] = field(default_factory=list)
        error: DeckError | None = None

    def __init__(self) -> None:
        super().__init__()
        self._bars = CardBars()
        self._activity = Activity()
        self._root = contextlib.ExitStack()
        self._running_verb: asyncio.Future[Result] | None = None
        # Which image of each archive was chosen, so that a stack of cards asks once.
        self.members: dict[str | Source | None, str] = {}

    def compose(self) -> ComposeResult:
        yield self._bars
        yield self._activity

    def on_mount(self) -> None:
        # Kept from card to card, so that a stack needs one password.
        self._root.enter_context(one_password(Dialogs(self.app)))

    def on_unmount(self) -> None:
        self._root.close()

    def write(self, request: FlashRequest) -> None:
        guard = "A card is being written. If you stop now, it will not boot."
        guard = "An image file is being written." if request.files else guard
        self._run(partial(flash, request), request.devices, guard, request.source)

    def verify(self, request: VerifyRequest) -> None:
        guard = "A card is being compared."
        self._run(partial(verify, request), request.devices, guard, request.source, begun=True)

    def back_up(self, request: BackupRequest) -> None:
        self._run(partial(backup, request), [request.device], "A card is being backed up.")

    def stop(self) -> None:
        """Stops the work. `Finished` follows once the cards have been let go."""
        if self._running_verb:
            self._running_verb.cancel()

    def _run(
        self,
        verb: Callable[[Emit, Asker], Awaitable[Result]],
        devices: Sequence[Device],
        guard: str,
        source: str | Source | None = None,
        *,
        begun: bool = False,
    ) -> None:
        drives = [device for device in devices if isinstance(device, Drive)]
        results: list[Result] = []

        def begin() -> None:
            worker.description = guard

        def emit(event: Event) -> None:
            begin()
            if isinstance(event, Result):
                results.append(event)
            elif not self._bars.take(event):
                self._activity.emit(event)

        async def follow() -> None:
            error: DeckError | None = None
            asker = _Questions(self.app, begin)
            self._running_verb = asyncio.ensure_future(verb(emit, asker))
            try:
                await self._running_verb
            except asyncio.CancelledError:
                error = Cancelled()
            except Exception as failure:
                error = as_deck_error(failure)
            if worker.is_cancelled:
                return
            if error and (isinstance(error, Declined) or not worker.description):
                self.post_message(self.Finished(False, declined=True))
                if not isinstance(error, Cancelled):
                    self.app.push_screen(ErrorDialog(error))
                return
            result = results[-1] if results else None
            if isinstance(result, FlashResult | VerifyResult):
                self.members[source], cards = result.member, result.cards
            else:
                cards = [CardResult(each.path, 0, 0, None if result else error) for each in drives]
            self._finish(cards, result, error)

        self._activity.clear()
        self._bars.follow(drives)
        worker = start(self, follow(), guard=guard)
        # Until a yes or an event shows that the work has begun, leaving cuts nothing short.
        worker.description = guard if begun else ""

    def _finish(
        self, cards: list[CardResult], result: Result | None, error: DeckError | None
    ) -> None:
        # The cards' own verdicts say it all, unless something failed after they had them.
        summary = failure_of(cards)
        if result and error and error.kind in ("interrupted", summary and summary.kind):
            error = None
        if error:
            self._bars.abandon()
            self._activity.fail(error)
        for card in cards:
            if card.error and not error:
                self._bars.take(Step(card.device, "failed", card.error.message, card.error.fix))
            elif card.not_ejected:
                # The wizard moves on at once, and takes the card's own line with it.
                title = f"{card.device} is not ejected"
                self.notify(EJECT_BY_HAND, title=title, severity="warning", timeout=30)
        labels = result.labels if isinstance(result, FlashResult) else []
        for card, label in zip(cards, labels, strict=False):
            if label:
                words = dict.fromkeys(label.row())  # The hostname is often the name again.
                name = f"Label for {Path(card.device).name}"
                self._activity.emit(Step(name, "done", " · ".join(words)))
        self._bars.repaint()
        self.post_message(self.Finished(not (error or summary), results=cards, error=error))
