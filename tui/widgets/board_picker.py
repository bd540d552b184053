"""Choosing a board and connecting to it."""

import asyncio
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from assets.catalog.advice import NO_PORT
from assets.catalog.boards import BoardModel
from assets.core.errors import DeckError
from assets.core.events import Event, Line, Step
from assets.system import by_system
from demos.link.address import parse_address
from demos.link.console_login import ConsoleLine
from demos.link.discovery import Candidate, candidates, simulated_candidates
from tui.screens.dialogs import Dialog, Dialogs
from tui.session import Session
from tui.widgets.activity import Activity
from tui.widgets.form import Field
from tui.widgets.plain import literal, named_rows
from tui.work import start

if TYPE_CHECKING:
    from demos.board.board import Board

NOTHING = "No serial port yet. Plug in the board's USB cable."
AFTER_REFUSAL = "Try again", "Log in as another account"
# A board that was switched on a moment ago may not have printed anything yet.
JUST_POWERED = 25.0


class BoardPicker(Vertical):
    """With `eager`, the console of the only bridge of that model is tried as soon as it shows.

    Without `asking`, the choices stay hidden until it turns out that they are needed.
    """

    DEFAULT_CSS = """
    BoardPicker > OptionList { height: auto; max-height: 9; }
    BoardPicker > Field { margin-bottom: 1; }
    BoardPicker.-trying > OptionList, BoardPicker.-trying > Field { display: none; }
    BoardPicker Field > .label { width: 10; }
    """

    class Connected(Message):
        pass

    class Asking(Message):
        pass

    def __init__(
        self,
        session: Session,
        model: BoardModel | None = None,
        *,
        eager: bool = False,
        asking: bool = True,
    ) -> None:
        super().__init__(classes="" if asking else "-trying")
        self.activity = Activity()
        self._session, self._model, self._eager = session, model, eager
        self._found: list[Candidate] | None = None
        self._list = OptionList()

    def compose(self) -> ComposeResult:
        yield self._list
        port = by_system(linux="/dev/ttyUSB1", windows="COM4", macos="/dev/cu.usbserial-1")
        yield Field("Address", Input(placeholder=f"or type one: ssh://HOST, {port}"))
        yield self.activity

    def on_mount(self) -> None:
        start(self, self._keep_listing(), group="list", on_error=self._failed)

    def focus_list(self) -> None:
        self._list.focus()

    def _ask(self) -> None:
        if self.has_class("-trying"):
            self.remove_class("-trying")
            self.focus_list()
            self.post_message(self.Asking())

    def _failed(self, error: DeckError) -> None:
        self.activity.fail(error)
        self._ask()

    @property
    def highlighted(self) -> Candidate | None:
        index = self._list.highlighted
        return self._found[index] if self._found and index is not None else None

    async def _keep_listing(self) -> None:
        while True:
            found = await asyncio.to_thread(self._candidates)
            if found != self._found:
                self._draw(found)
            likely = [candidate.address for candidate in found if candidate.likely]
            if self._eager and sum(c.likely and c.console for c in found) == 1:
                self.connect(*likely)
            elif self._eager and not self._session.simulated:
                self._ask()
            await asyncio.sleep(1)

    def _candidates(self) -> list[Candidate]:
        if self._session.simulated:
            return simulated_candidates()
        return candidates(self._model, self._found or ())

    def _draw(self, found: list[Candidate]) -> None:
        before, self._found = self.highlighted, found
        self._list.set_options(named_rows([(each.address, each.about) for each in found]))
        if not (self._session.simulated or any(c.likely for c in found)):
            text = NO_PORT if any(c.kind == "serial" for c in found) else f"{NOTHING} {NO_PORT}"
            self._list.add_option(Option(literal(text), disabled=True))
        if found:
            self._list.highlighted = found.index(before) if before in found else 0

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if chosen := self.highlighted:
            self.connect(chosen.address)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.value.strip():
            self.connect(event.value.strip())

    def connect(self, *addresses: str) -> None:
        patience, self._eager = JUST_POWERED if self._eager else 8, False
        self.activity.clear()
        start(self, self._connect(addresses, patience), on_error=self._failed)

    async def _connect(self, addresses: tuple[str, ...], patience: float) -> None:
        """Tries each port in turn, for as long as the one before is silent."""
        self.activity.emit(Step("Connection", "running", "logging in"))
        for address in addresses:
            try:
                board = await self._log_in(address, patience)
                break
            except DeckError as error:
                if error.kind != "link-hung" or address == addresses[-1]:
                    raise
        self.activity.emit(Step("Connection", "done", f"logged in to {board.name}"))
        self.post_message(self.Connected())

    async def _log_in(self, address: str, patience: float) -> "Board":
        dialogs = Dialogs(self.app)
        try:
            return await self._session.connect(address, dialogs, self._tell, patience, self._model)
        except DeckError as error:
            if error.kind != "login-refused" or not (where := parse_address(address)):
                raise
            # Whoever types the password once more must not find it taken for an account's name.
            if (choice := await dialogs.choose(error.message, AFTER_REFUSAL)) is None:
                raise
            if choice == 1:
                if not (user := (await dialogs.text("Account", "Its name") or "").strip()):
                    raise
                address = str(where._replace(user=user))
        return await self._log_in(address, patience)

    def _tell(self, event: Event) -> None:
        self.activity.emit(Line(event.text) if isinstance(event, ConsoleLine) else event)


class ConnectDialog(Dialog[bool]):
    """With an `address` it asks only if that board cannot be reached."""

    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = "ConnectDialog BoardPicker { height: 17; }"

    def __init__(self, session: Session, address: str = "") -> None:
        super().__init__("Connect", f"Connecting to {address}" if address else "Which board?")
        self._session, self._address = session, address

    def controls(self) -> ComposeResult:
        yield BoardPicker(self._session, asking=not self._address)

    def on_mount(self) -> None:
        if self._address:
            self.query_one(BoardPicker).connect(self._address)

    def on_board_picker_connected(self) -> None:
        self.dismiss(True)
