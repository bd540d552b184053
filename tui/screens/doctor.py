"""The go/no-go checks, and the support bundle."""

from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.errors import DeckError
from demos.doctor.examine import verdict
from dpudeck.doctor import BundleRequest, DoctorRequest, bundle, bundle_name, doctor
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
        request = DoctorRequest(boards=(board.name,))
        if found := (await doctor(request, self._activity.emit, self.dialogs)).rows[0].found:
            style = "$text-success" if found.proved else "$text-warning"
            self._verdict.update(literal(verdict(found.checks), style))

    def _failed(self, error: DeckError) -> None:
        if error.kind == "no-go":
            self._verdict.update(literal(error.message, "$text-error"))
        else:
            self._verdict.update("The checks could not be finished.")
            self._activity.fail(error)

    def action_bundle(self) -> None:
        start(self, self._bundle(), group="bundle")

    async def _bundle(self) -> None:
        if path := await self.dialogs.path("Support bundle", "Save it as", bundle_name()):
            name = self.session.board.name if self.session.board else None
            request = BundleRequest(board=name, output=path, no_board=name is None)
            await bundle(request, self._activity.emit, self.dialogs)
