"""The frame that every screen stands in: top bar, body, footer, and Esc for back."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Offset
from textual.reactive import reactive
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer

from assets.core.errors import Cancelled
from tui.session import Session
from tui.textual_fixes import being_removed
from tui.widgets.plain import literal
from tui.work import start, stop

if TYPE_CHECKING:
    from demos.board.board import Board
    from tui.app import DeckApp
    from tui.screens.dialogs import Dialogs


class TopBar(Widget):
    DEFAULT_CSS = "TopBar { dock: top; height: 1; padding: 0 1; background: $surface; }"
    simulated = reactive(False)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._session.views.add(self)

    def render(self) -> Content:
        board = self._session.board
        simulated = self.simulated or self._session.simulated or (board and board.facts.simulated)
        name = ""
        if board:
            model = board.facts.model.name if board.facts.model else board.facts.hostname
            name = f"{model} · {board.name.rpartition('/')[2]}"
        right = Content.assemble(
            literal(name, "$text-muted").truncate(40, ellipsis=True),
            " ",
            (" SIMULATED ", "bold reverse $warning") if simulated else "",
        )
        left = Content.assemble(
            ("dpudeck", "bold $text-primary"), literal(f"  {self.screen.title or ''}", "bold")
        )
        return left.truncate(self.size.width - right.cell_length, ellipsis=True, pad=True) + right


class DeckScreen(Screen[None]):
    """A subclass sets TITLE and HELP, and yields its widgets from `body`."""

    BINDINGS = [Binding("escape", "back", "Back", id="back", tooltip="Go back one step")]

    app: "DeckApp"
    # While set, the app cannot be quit and has no palette or help: the kiosk lock.
    locked = False

    @property
    def session(self) -> Session:
        return self.app.session

    @property
    def dialogs(self) -> "Dialogs":
        from tui.screens.dialogs import Dialogs

        return Dialogs(self.app)

    def compose(self) -> ComposeResult:
        # Textual sets these after the first layout, and then styles and lays out everything again.
        steps = self.app.HORIZONTAL_BREAKPOINTS, self.app.VERTICAL_BREAKPOINTS
        for room, points in zip(self.app.size, steps, strict=True):
            self.add_class(max(point for point in points or () if point[0] <= room)[1])
        yield TopBar(self.session)
        with Vertical(id="body"):
            yield from self.body()
        yield Footer(compact=True)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def set_focus(
        self, widget: Widget | None, scroll_visible: bool = True, from_app_focus: bool = False
    ) -> None:
        # Textual lets a widget take the focus while it is being removed, and then no key works.
        if widget is None or not being_removed(widget):
            super().set_focus(widget, scroll_visible, from_app_focus)

    def get_widget_and_offset_at(self, x: int, y: int) -> tuple[Widget | None, Offset | None]:
        # Textual crashes on a click at a widget that was removed since the last layout.
        widget, offset = super().get_widget_and_offset_at(x, y)
        return (widget, offset) if widget and widget.is_attached else (None, None)

    def mark_simulated(self, simulated: bool = True) -> None:
        """Shows the badge for something on this screen other than the session's board."""
        self.query_one(TopBar).simulated = simulated

    async def need_board(self) -> "Board":
        """Returns the session's board. With none, asks for one; backing out raises `Cancelled`."""
        from tui.widgets.board_picker import ConnectDialog

        if not self.session.board:
            await self.dialogs.show(ConnectDialog(self.session))
        if not self.session.board:
            raise Cancelled
        return self.session.board

    def action_back(self) -> None:
        start(self, self._leave(), group="leave")

    async def may_stop_work(self) -> bool:
        return await self.dialogs.may_stop(self, "Stop it?", "Stop")

    async def _leave(self) -> None:
        if not self.locked and await self.may_stop_work():
            await stop(self)
            self.app.leave_screen()
