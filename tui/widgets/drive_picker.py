"""The live list of drives. It never chooses one by itself."""

from dataclasses import dataclass
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.reactive import var
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from assets.core.errors import Cancelled, DeckError
from assets.core.running import stoppable
from assets.core.text import size
from flasher.host import drives as system
from flasher.host.drives import Drive
from flasher.host.safety import OVERRULABLE, Policy, Unfit, admitting, doubts_about, refusal
from tui.screens.dialogs import Dialogs
from tui.session import Session
from tui.text.legend import MARKS
from tui.widgets.plain import Plain, literal
from tui.work import start


class DrivePicker(Vertical):
    """With `several`, Enter and Space tick drives, and the screen acts on `marked`."""

    BINDINGS = [Binding("space", "tick", "Tick", tooltip="Tick or untick the card")]
    DEFAULT_CSS = """
    DrivePicker { height: 1fr; }
    DrivePicker > OptionList { height: auto; max-height: 1fr; }
    DrivePicker > Plain { dock: top; height: auto; min-height: 2; }
    """

    need = var(0, init=False)
    policy: var[Policy] = var(lambda: Policy().keeping(), init=False)

    @dataclass
    class Chosen(Message):
        """`policy` is the picker's, with any doubt that the user has just overruled lifted."""

        drives: list[Drive]
        policy: Policy

    @dataclass
    class Listed(Message):
        drives: list[Drive]

    def __init__(self, session: Session, *, several: bool = False, source: str = "SOURCE") -> None:
        """`source` is the image, as advice that names a command should spell it."""
        super().__init__()
        self._source = source
        self._session = session
        self._several = several
        # By identity, so that a mark never passes to another card that takes the same name.
        self._drives: dict[str, Drive] = {}
        self._ticked: set[str] = set()
        self._list = OptionList()
        self._hint = Plain("Looking for cards…", classes="muted")

    def compose(self) -> ComposeResult:
        self._list.border_title = "Drives"
        yield self._list
        yield self._hint

    def focus(self, scroll_visible: bool = True) -> "DrivePicker":
        self._list.focus(scroll_visible)
        return self

    def on_show(self) -> None:
        start(self, self._watch(), group="watch", on_error=self._cannot_list)

    def on_hide(self) -> None:
        # Reading labels would compete with the writer for the card.
        self.workers.cancel_group(self, "watch")

    @property
    def marked(self) -> list[Drive]:
        """The ticked drives, or else the one that the user has moved to."""
        ticked = [drive for key, drive in self._drives.items() if key in self._ticked]
        return ticked or ([self._current] if self._current else [])

    @property
    def _current(self) -> Drive | None:
        option = self._list.highlighted_option
        return self._drives.get(option.id or "") if option else None

    def unmark(self) -> None:
        self._ticked.clear()
        self._list.highlighted = None
        self._draw()

    async def admit(self, drives: list[Drive]) -> Policy:
        """Returns the policy to write them under.

        Asks about a doubtful drive, and raises for the unfit.
        """
        if not (doubts := doubts_about(drives, self.policy, self.need)):
            return self.policy
        text = "\n".join(unfit.message for unfit in doubts)
        text += "\n\nGo on only if you know what is on it."
        if not await Dialogs(self.app).agrees("Is it a card?", text, "Use it", danger=True):
            raise Cancelled
        return admitting(self.policy)

    def watch_need(self) -> None:
        self._draw()

    watch_policy = watch_need

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._several or action != "tick"

    def action_tick(self) -> None:
        self._list.action_select()

    def on_drive_picker_listed(self, event: Listed) -> None:
        self._drives = {drive.identity: drive for drive in event.drives}
        self._ticked &= set(self._drives)
        self._draw()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        event.stop()
        self._advise()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if not (drive := self._drives.get(event.option_id or "")):
            return
        if not self._several:
            start(self, self._choose(drive))
        elif not refusal(drive, self.policy, reading=True):
            self._ticked ^= {drive.identity}
            self._draw()

    async def _choose(self, drive: Drive) -> None:
        self.post_message(self.Chosen([drive], await self.admit([drive])))

    async def _watch(self) -> None:
        card_file = await self._session.card_file()

        def look() -> list[Drive]:
            if card_file:
                return [system.file_drive(card_file)]
            # A desktop has dozens of loop devices for its own packages.
            return [d for d in system.list_drives() if not (d.kind == "loop" and d.use)]

        def changed(drives: list[Drive]) -> None:
            self.post_message(self.Listed(drives))

        await stoppable(partial(system.watch_drives, look, changed))

    def _cannot_list(self, error: DeckError) -> None:
        self._list.display = False
        self._hint.update(f"{error.message} {error.fix}")

    def _refusal(self, drive: Drive) -> Unfit | None:
        return refusal(drive, self.policy, self.need)

    def _draw(self) -> None:
        current = self._current
        drives = sorted(self._drives.values(), key=lambda drive: bool(self._refusal(drive)))
        self._list.set_options(Option(self._row(drive), drive.identity) for drive in drives)
        self._list.highlighted = drives.index(current) if current else None
        self._advise()

    def _row(self, drive: Drive) -> Content:
        unfit = self._refusal(drive)
        tick = ("[x] " if drive.identity in self._ticked else "[ ] ") if self._several else ""
        about = literal(" · ".join(drive.labels) or ("" if unfit else "No labels"))
        if unfit:
            mark = MARKS["warning" if unfit.kind in OVERRULABLE else "failed"]
            about = literal(f"{mark} It {unfit.reason}  ", "italic") + about
        path = "" if drive.kind == "file" else f"  {drive.path}"
        title = literal(f"{tick}{drive.model}  {size(drive.size)}", "" if unfit else "bold")
        row = Content.assemble(title, literal(path), "\n", " " * len(tick), about)
        return row.stylize("dim") if unfit and unfit.kind not in OVERRULABLE else row

    def _advise(self) -> None:
        if not self._list.display:
            return  # The hint says why there is no list.
        if self._current and (unfit := self._refusal(self._current)):
            hint = "If it is your card, you can still use it."
            hint = hint if unfit.kind in OVERRULABLE else unfit.fix
        elif all(map(self._refusal, self._drives.values())):
            hint = system.wsl_advice(self._drives.values(), self._source)
            hint = hint or "Put a card in. It appears here by itself."
        elif self._several:
            hint = "Move with ↓ and ↑. Space ticks several cards."
        else:
            hint = "Move to your card with ↓ and press Enter. You are asked before it is erased."
        self._hint.update(hint)
