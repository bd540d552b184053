"""The go/no-go checks, and the support bundle."""

from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.errors import DeckError
from demos.doctor.bundle import bundle_name, save_bundle
from demos.doctor.examine import examine, is_proved, no_go, verdict
from tui.screens.base import DeckScreen
from tui.widgets.activity import Activity
from tui.widgets.plain import Plain, literal
from tui.work import start


class DoctorScreen(DeckScreen):
    TITLE = "Doctor"
    HELP = """Checks everything that a demo needs, and tries the DPU and a clip. It changes nothing,
    and a running demo carries on. A support bundle holds these checks and the logs, with no
    password or key."""
    BINDINGS = [
        Binding("r", "check", "Check again", id="check", tooltip="Run the checks again"),
        Binding(
            "b",
            "bundle",
            "Support bundle",
            id="bundle",
            tooltip="Save a support bundle, with no secrets",
        ),
        Binding("up", "scroll(-1)", "Scroll up", show=False),
        Binding("down", "scroll(1)", "Scroll down", show=False),
    ]

    def body(self) -> ComposeResult:
        self._verdict, self._activity = Plain(classes="question"), Activity()
        yield self._verdict
        yield self._activity

    def on_mount(self) -> None:
        self.action_check()

    def action_scroll(self, rows: int) -> None:
        self._activity.query_one("VerticalScroll").scroll_relative(y=rows, animate=False)

    def action_check(self) -> None:
        start(self, self._check(), on_error=self._failed)

    async def _check(self) -> None:
        self._verdict.update("No board is connected. Press r to choose one.")
        board = await self.need_board()
        self._verdict.update(f"Checking {board.name}…")
        self._activity.clear()
        checks = await examine(board, self._activity.emit)
        style = "$text-success" if is_proved(checks) else "$text-warning"
        self._verdict.update(literal(verdict(checks), "$text-error" if no_go(checks) else style))

    def _failed(self, error: DeckError) -> None:
        self._verdict.update("The checks could not be finished.")
        self._activity.fail(error)

    def action_bundle(self) -> None:
        start(self, self._bundle(), group="bundle")

    async def _bundle(self) -> None:
        path = await self.dialogs.path("Support bundle", "Save it as", bundle_name())
        if path and await self.dialogs.may_write(path):
            board = self.session.board or DeckError("no-board", "No board was connected.", "")
            await save_bundle(path, board, self._activity.emit)
