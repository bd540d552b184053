"""The visitor's menu: the stand's name, its demos, and what is playing."""

import asyncio
import contextlib
from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding

from assets.system import clock
from demos.show.controller import Show
from demos.show.file import accent_colour
from demos.show.visitor import stage
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Ask
from tui.widgets.visitor_menu import Menu, VisitorMenu
from tui.work import start

REPAINT = 0.5
# Seconds. A visitor may walk away from the question, or from the QR code, which hide the demos.
CODE_PATIENCE, LINK_PATIENCE = 15.0, 30.0
NEW_CODE = "Choose a code for staff. Visitors can switch demos, and do nothing else."


class CodeQuestion(Ask):
    """A tap beside it closes it, for a visitor who has no keyboard."""

    def __init__(self, text: str) -> None:
        super().__init__("Staff", text, secret=True)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if not self.query_one("#dialog").region.contains(event.screen_x, event.screen_y):
            self.dismiss()


class VisitorScreen(DeckScreen):
    """Stands over the staff view. With no `code` yet, it asks for one and hands it to `on_code`."""

    HELP = "What visitors see. With no code chosen, u or Esc leads to the staff view."
    BINDINGS = [
        *(Binding(str(n + 1), f"choose({n})", show=False) for n in range(9)),
        Binding("down", "step(1)", show=False),
        Binding("up", "step(-1)", show=False),
        Binding("right,tab", "board(1)", show=False),
        Binding("left,shift+tab", "board(-1)", show=False),
        Binding("q,Q", "link", show=False),
        Binding("u,U", "staff", show=False),
    ]
    # Messages are for staff.
    DEFAULT_CSS = "VisitorScreen ToastRack { visibility: hidden; opacity: 0; }"

    def __init__(self, show: Show, code: str, on_code: Callable[[str], object]) -> None:
        super().__init__()
        self.title = " ".join(show.plan.title.split()) or "Live AI demos"
        self.locked = bool(code)
        self._show, self._code, self._on_code = show, code, on_code
        self._menu = VisitorMenu(accent_colour(show.plan))
        self._selected = 0
        self._link_until = 0.0

    def compose(self) -> ComposeResult:
        yield self._menu

    def on_mount(self) -> None:
        self._repaint()
        self.set_interval(REPAINT, self._repaint)
        if not self._code:
            start(self, self._choose_code())

    def _repaint(self) -> None:
        plan, boards = self._show.plan, self._show.boards()
        pairs = enumerate(zip(self._show.keepers, boards, strict=True), 1)
        menu = Menu(
            title=self.title or "",
            subtitle=plan.subtitle,
            link=plan.link.strip(),
            stages=[stage(n, keeper.role, board, keeper.tile) for n, (keeper, board) in pairs],
            selected=self._selected,
            simulated=any(board.simulated for board in boards),
            needs_staff=any(board.needs_person for board in boards),
            link_open=clock.now() < self._link_until,
        )
        self._menu.show(menu)

    def on_visitor_menu_pressed(self, event: VisitorMenu.Pressed) -> None:
        match event.target:
            case "board", index:
                self.action_board(index - self._selected)
            case "demo", index:
                self.action_choose(index)
            case "link", _:
                self.action_link()
            case "staff", _:
                self.action_staff()

    def action_choose(self, index: int) -> None:
        self._show.keepers[self._selected].choose(index)
        self._link_until = 0
        self._repaint()

    def action_step(self, step: int) -> None:
        tile = self._show.keepers[self._selected].tile
        current = tile.status.index if tile.status else 0
        current = current if tile.chosen is None else tile.chosen
        self.action_choose((current + step) % len(tile.lineup.captions))

    def action_board(self, step: int) -> None:
        self._selected = (self._selected + step) % len(self._show.keepers)
        self._link_until = 0
        self._repaint()

    def action_link(self) -> None:
        now = clock.now()
        self._link_until = 0 if now < self._link_until else now + LINK_PATIENCE
        self._repaint()

    def action_staff(self) -> None:
        start(self, self._unlock())

    async def _choose_code(self) -> None:
        question = NEW_CODE
        while code := await self.dialogs.show(Ask("Lock", question, secret=True)):
            if code == await self.dialogs.show(Ask("Lock", "The same again", secret=True)):
                self._code, self.locked = code, True
                self._on_code(code)
                return
            question = f"The two codes differ. {NEW_CODE}"

    async def _unlock(self) -> None:
        code: str | None = ""
        question = "The code"
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CODE_PATIENCE):
                while code not in (self._code, None):
                    code = await self.dialogs.show(CodeQuestion(question))
                    question = "That is not the code."
        if code == self._code and self.is_active:
            self.app.pop_screen()
