"""The visitor's menu: the stand's name, its demos, and what is playing."""

import asyncio
import contextlib
from functools import partial
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.asking import NOBODY
from assets.core.errors import DeckError
from assets.core.events import Event
from assets.system import clock
from demos.show.file import accent_colour
from demos.show.tile import UNTITLED, ShowSnapshot
from dpudeck.show import ChooseDemoRequest, WatchShowPictureRequest, choose_demo, watch_show_picture
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Ask
from tui.widgets.picture import PictureView
from tui.widgets.visitor_menu import Menu, VisitorMenu, draw
from tui.work import as_work, start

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
    """Stands over the staff view. With no `code` yet, it asks for one."""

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
    DEFAULT_CSS = """
    VisitorScreen ToastRack { visibility: hidden; opacity: 0; }
    VisitorScreen { layers: menu picture; }
    VisitorScreen PictureView { layer: picture; width: 0; height: 0; }
    """

    def __init__(self, path: Path, snapshot: ShowSnapshot, code: str) -> None:
        super().__init__()
        self.title = snapshot.plan.heading(UNTITLED)
        self.locked = bool(code)
        self._path, self._snapshot, self.code = path, snapshot, code
        self._menu = VisitorMenu()
        self._picture = PictureView()
        self._selected = 0
        self._link_until = 0.0

    def compose(self) -> ComposeResult:
        yield self._menu
        yield self._picture

    def on_mount(self) -> None:
        self._repaint()
        if not self.code:
            start(self, self._choose_code())

    def follow(self, event: Event) -> None:
        if isinstance(event, ShowSnapshot):
            self._snapshot = event
            self._selected = min(self._selected, len(event.stages) - 1)
            self._repaint()

    def _repaint(self) -> None:
        if self._snapshot.stages:
            menu = Menu(self._snapshot, self._selected, link_open=clock.now() < self._link_until)
            self._menu.use_accent(accent_colour(self._snapshot.plan))
            self._menu.show(partial(draw, menu))
            self._place_picture()

    def on_resize(self) -> None:
        self.call_after_refresh(self._repaint)

    def _place_picture(self) -> None:
        place, styles = self._menu.canvas.picture, self._picture.styles
        styles.offset, styles.width, styles.height = place.offset, place.width, place.height
        if place and self.is_active:
            request = WatchShowPictureRequest(file=self._path, board=self._selected + 1)
            # Until its demo plays, a board shows its desktop.
            is_playing = self._snapshot.stages[self._selected].phase == "playing"
            self._picture.follow(watch_show_picture, request, is_covered=not is_playing)
        else:
            self._picture.rest()

    async def action_choose(self, index: int) -> None:
        self._link_until = 0
        request = ChooseDemoRequest(
            file=self._path, board=self._selected + 1, demo=index + 1, visitor=True
        )
        # A visitor's choice waits for no board, so it needs no worker. Errors are for staff.
        with contextlib.suppress(DeckError):
            await choose_demo(request, self.follow, NOBODY)

    async def action_step(self, step: int) -> None:
        if stages := self._snapshot.stages:
            stage = stages[self._selected]
            await self.action_choose(((stage.place or 0) + step) % len(stage.demos))

    def action_board(self, step: int) -> None:
        self._selected = (self._selected + step) % len(self._snapshot.plan.boards)
        self._link_until = 0
        self._repaint()

    def action_link(self) -> None:
        now = clock.now()
        self._link_until = 0 if now < self._link_until else now + LINK_PATIENCE
        self._repaint()

    async def _choose_code(self) -> None:
        question = NEW_CODE
        while code := await self.dialogs.show(Ask("Lock", question, secret=True)):
            if code == await self.dialogs.show(Ask("Lock", "The same again", secret=True)):
                self.code, self.locked = code, True
                return
            question = f"The two codes differ. {NEW_CODE}"

    @as_work()
    async def action_staff(self) -> None:
        code: str | None = ""
        question = "The code"
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CODE_PATIENCE):
                while code not in (self.code, None):
                    code = await self.dialogs.show(CodeQuestion(question))
                    question = "That is not the code."
        if code == self.code and self.is_active:
            self.app.pop_screen()
