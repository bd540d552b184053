"""The staff view: every board of a running show on one screen."""

import asyncio
import contextlib
import math
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.errors import DeckError
from assets.core.text import plain
from assets.system import clock
from demos.board import screenshot
from demos.show import recent
from demos.show.controller import Show
from demos.show.file import ShowFile
from tui.screens.base import DeckScreen, TopBar
from tui.screens.screenshot import Glance
from tui.screens.show.actions import Actions
from tui.screens.show.visitor import VisitorScreen
from tui.widgets.plain import Plain
from tui.widgets.wall import Face, Wall
from tui.work import start

REPAINT = 0.5
BELL_EVERY = 30.0


class ShowScreen(DeckScreen):
    TITLE = "Show"
    HELP = """Each tile is a board. Arrows or a click choose one, and a number switches it to that
    demo of its playlist. Leaving or quitting lets go of the boards, which play on. The visitor's
    menu is locked with a code. There, u or the dot in the corner leads back here."""
    BINDINGS = [
        Binding("1", "jump(0)", "Demo", key_display="1-9", tooltip="Switch the board's demo"),
        *(Binding(str(n + 1), f"jump({n})", show=False) for n in range(1, 9)),
        Binding("right", "move(1, 0)", "Board", key_display="←→", tooltip="Choose a board"),
        Binding("left", "move(-1, 0)", show=False),
        Binding("up", "move(0, -1)", show=False),
        Binding("down", "move(0, 1)", show=False),
        Binding("k", "lock", "Visitors", id="lock", tooltip="Open the visitor's menu, locked"),
        Binding("l", "look", "Look", id="look", tooltip="Take a picture of the board's monitor"),
        Binding(
            "m", "menu", "More", id="more", tooltip="Swap a spare, export, lock down, shut down"
        ),
    ]
    DEFAULT_CSS = "ShowScreen #exposed { max-height: 2; }"

    def __init__(self, plan: ShowFile, path: Path, *, kiosk: bool = False) -> None:
        super().__init__()
        self.show = Show(plan, path)
        self.title = self.show.title
        self._kiosk = kiosk
        self._code = ""
        self._wall = Wall(len(plan.boards))
        self._exposed = Plain(id="exposed", classes="warning")
        self._flash = False
        self._calling: set[str] = set()
        self._rang = -math.inf
        self._held = contextlib.AsyncExitStack()

    def body(self) -> ComposeResult:
        yield self._wall
        yield self._exposed

    def on_mount(self) -> None:
        self._repaint()
        self.set_interval(REPAINT, self._repaint)
        start(self, self._play(), group="play")
        if self._kiosk:
            self.action_lock()

    async def on_unmount(self) -> None:
        await self._held.aclose()

    async def _play(self) -> None:
        # The show may need the serial port that the app's own board is on.
        await self.session.disconnect()
        await self._held.enter_async_context(self.show.playing())
        await asyncio.to_thread(recent.remember, self.show.path)

    def _repaint(self) -> None:
        boards, keepers = self.show.boards(), self.show.keepers
        self._ring({board.name for board in boards if board.needs_person})
        if not self.is_current:
            return
        self._flash = not self._flash
        faces = [Face.of(board, keeper.tile) for board, keeper in zip(boards, keepers, strict=True)]
        self._wall.show(faces, self._flash)
        simulated = any(board.simulated for board in boards)
        if simulated != self.query_one(TopBar).simulated:
            self.mark_simulated(simulated)
        warning = self.show.warning()
        self._exposed.update(f"! {warning} Press m to lock down." if warning else "")
        self._exposed.display = bool(warning)

    def on_screen_resume(self) -> None:
        self._repaint()

    def _ring(self, calling: set[str]) -> None:
        now = clock.now()
        if calling - self._calling or (calling and now - self._rang > BELL_EVERY):
            self._rang = now
            self.app.bell()
        self._calling = calling

    def action_move(self, across: int, down: int) -> None:
        self._wall.move(across, down)

    def action_jump(self, index: int) -> None:
        place = self._wall.selected
        work = self.show.keepers[place].jump(index)
        start(self, work, group=f"jump-{place}", on_error=self._mention)

    def _mention(self, error: DeckError) -> None:
        """Shows the error in passing, as a dialog would hide the wall until someone closed it."""
        self.app.clear_notifications()
        self.notify(plain(f"{error.message} {error.fix}"), severity="warning", markup=False)

    def action_look(self) -> None:
        async def glance() -> None:
            keeper, path = self.show.keepers[self._wall.selected], screenshot.picture_path()
            picture = await screenshot.look(keeper.connected(), path)
            if self.is_active:
                await self.dialogs.show(Glance(keeper.role.label, picture, path))

        self.notify("Taking a picture…", timeout=2)
        start(self, glance(), group="look")

    def action_menu(self) -> None:
        start(self, Actions(self.show, self.dialogs).menu(self._wall.selected))

    def action_lock(self) -> None:
        def keep(code: str) -> None:
            self._code = code

        # Their errors would open over the visitor's menu.
        self.workers.cancel_group(self, "look")
        self.app.clear_notifications()
        self.app.push_screen(VisitorScreen(self.show, self._code, keep))
