"""The go/no-go checks: of one board, with the support bundle, and of every saved board at once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len, set_cell_size
from textual.app import ComposeResult
from textual.binding import Binding

from assets.core.errors import DeckError
from assets.core.events import Event, Step
from assets.core.text import plural
from demos.doctor.examine import verdict
from demos.link.saved import book
from dpudeck.doctor import BundleRequest, DoctorRequest, bundle, bundle_name, doctor
from dpudeck.each_board import BoardRow, BoardsResult
from dpudeck.setup import SetupRequest, setup
from dpudeck.status import StatusRequest, StopRequest, status, stop
from dpudeck.verb import Asked, Verb
from tui.screens.base import DeckScreen
from tui.widgets.activity import Activity
from tui.widgets.plain import Plain, literal
from tui.work import as_work, start


class DoctorScreen(DeckScreen):
    TITLE = "Doctor"
    HELP = """Checks everything that a demo needs, and tries the DPU and a clip. A running demo
    carries on, unless another version of dpudeck started it. A support bundle holds these checks
    and the logs, with no password or key."""
    BINDINGS = [
        Binding("r", "check", "Check again", id="check", tooltip="Run the checks again"),
        Binding(
            "b",
            "bundle",
            "Support bundle",
            id="bundle",
            tooltip="Save a support bundle, with no secrets",
        ),
    ]

    def body(self) -> ComposeResult:
        self._verdict, self._activity = Plain(classes="question"), Activity(takes_focus=True)
        yield self._verdict
        yield self._activity

    def on_mount(self) -> None:
        self.action_check()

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

    @as_work("bundle")
    async def action_bundle(self) -> None:
        if path := await self.dialogs.path("Support bundle", "Save it as", bundle_name()):
            name = self.session.board.name if self.session.board else None
            request = BundleRequest(board=name, output=path, no_board=name is None)
            await bundle(request, self._activity.emit, self.dialogs)


class OverviewScreen(DeckScreen):
    TITLE = "Morning check"
    HELP = """Runs the doctor's checks on every saved board at once. A show plays on meanwhile.
    To save a board, connect to it under Boards and press n."""
    BINDINGS = [
        Binding("r", "check", "Check", id="check", tooltip="Check every board again"),
        Binding("s", "status", "Status", id="status", tooltip="Ask what each board is playing"),
        Binding("u", "setup", "Set up", id="setup", tooltip="Set every board up again"),
        Binding("x", "stop", "Stop all", id="stop", tooltip="Stop the demos on every board"),
    ]

    def __init__(self, show: Path | None = None) -> None:
        """With a `show`, it checks that this plays on its boards."""
        super().__init__()
        self._show_file = show
        self.title = f"Doctor: {show.name}" if show else self.TITLE

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (self._show_file and action in ("status", "setup", "stop"))

    def body(self) -> ComposeResult:
        self._heading, self._table = Plain(classes="question"), Activity(takes_focus=True)
        yield self._heading
        yield self._table

    def on_mount(self) -> None:
        self.action_check()

    def action_check(self) -> None:
        show = self._show_file
        self._fill("Checking", doctor, DoctorRequest(all_boards=not show, show=show))

    def action_status(self) -> None:
        self._fill("Asking", status, StatusRequest(all_boards=True))

    def action_setup(self) -> None:
        self._fill("Setting up", setup, SetupRequest(all_boards=True))

    @as_work("question")
    async def action_stop(self) -> None:
        text = "This stops what each saved board is playing. A show that is playing is ended."
        if await self.dialogs.agrees("Stop all?", text, "Stop", danger=True):
            self._fill("Stopping", stop, StopRequest(all_boards=True))

    def _fill(self, doing: str, verb: Verb[Asked, BoardsResult[Any]], request: Asked) -> None:
        async def work() -> None:
            self._rows: list[BoardRow[object]] = []
            self._table.clear()
            self._heading.update(f"{doing} every {'' if self._show_file else 'saved '}board…")
            if book().load().boards and self.session.board and self.session.board.link.serial:
                # A serial port has one user at a time, and may now lead to another saved board.
                await self.session.disconnect()
            self._show(await verb(request, self._show, self.dialogs))

        start(self, work(), on_error=self._failed)

    def _show(self, event: Event) -> None:
        if not isinstance(event, BoardsResult):
            return
        self._rows = rows = event.rows
        self.mark_simulated(any(row.simulated for row in rows))
        names = max(cell_len(row.name) for row in rows)
        models = max(len(row.model) for row in rows)
        for row in rows:
            name, detail = set_cell_size(row.name, names), f"{row.model:{models}}  {row.result}"
            self._table.emit(Step(name, row.state, detail, "\n".join(row.trouble)))
        if event.finished:
            self._heading.update(_tally(rows))

    def _failed(self, error: DeckError) -> None:
        if not any(row.error for row in self._rows):
            self._heading.update("That did not finish.")
            self._table.fail(error)


def _tally(rows: Sequence[BoardRow[object]]) -> str:
    boards = plural(len(rows), "board")
    if failed := sum(row.state == "failed" for row in rows):
        return f"{failed} of {boards} failed."
    if warned := sum(row.state == "warning" for row in rows):
        return f"Done on {boards}, with warnings on {warned}."
    return f"Done on {boards}."
