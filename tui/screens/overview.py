"""Every saved board in one table: the morning check, and what is done to all at once."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content

from assets.core.errors import DeckError
from assets.core.events import Event
from demos.board import fleet
from demos.doctor import overview
from tui.screens.base import DeckScreen
from tui.text.legend import MARKS
from tui.widgets.activity import STYLES, hanging
from tui.widgets.plain import Plain, literal
from tui.work import start


class OverviewScreen(DeckScreen):
    TITLE = "Morning check"
    HELP = """Runs the doctor's checks on every saved board at once. A show plays on meanwhile.
    To save a board, connect to it under Boards and press n."""
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS = [
        Binding("r", "check", "Check", id="check", tooltip="Check every board again"),
        Binding("s", "status", "Status", id="status", tooltip="Ask what each board is playing"),
        Binding("u", "setup", "Set up", id="setup", tooltip="Set every board up again"),
        Binding("x", "stop", "Stop all", id="stop", tooltip="Stop the demos on every board"),
    ]

    def body(self) -> ComposeResult:
        self._heading, self._table = Plain(classes="question"), Plain()
        self._rows: list[overview.BoardRow] = []
        yield self._heading
        yield VerticalScroll(self._table)

    def on_mount(self) -> None:
        self.action_check()

    def on_resize(self) -> None:
        self._draw()

    def action_check(self) -> None:
        start(self, self._fill(overview.doctor, "Checking"), on_error=self._failed)

    def action_status(self) -> None:
        start(self, self._fill(overview.status, "Asking"), on_error=self._failed)

    def action_setup(self) -> None:
        start(self, self._fill(overview.setup, "Setting up"), on_error=self._failed)

    def action_stop(self) -> None:
        async def stop() -> None:
            question = (
                "This stops what each saved board is playing. A show that is playing is ended."
            )
            if await self.dialogs.agrees("Stop all?", question, "Stop", danger=True):
                start(self, self._fill(overview.stop, "Stopping"), on_error=self._failed)

        start(self, stop(), group="question")

    async def _fill(self, action: overview.Action, doing: str) -> None:
        self._rows = [overview.BoardRow(name) for name in fleet.chosen_boards((), everything=True)]
        self._heading.update(f"{doing} every saved board…")
        if self.session.board and self.session.board.link.serial:
            # A serial port has one user at a time.
            await self.session.disconnect()
        await overview.fill(self._rows, action, self.dialogs, self._draw)
        self._heading.update(overview.tally(self._rows))

    def _failed(self, error: DeckError) -> None:
        self._heading.update(error.message)
        self._table.update(error.fix)

    def _draw(self, event: Event | None = None) -> None:
        if not self._rows:
            return
        self.mark_simulated(any(row.simulated for row in self._rows))
        names = max(Content(row.name).cell_length for row in self._rows) + 2
        models = max(len(row.model) for row in self._rows) + 2
        width, lines = self.size.width - 5, []
        for row in self._rows:
            style = STYLES[row.state]
            cells = Content.assemble(
                literal(row.name, "bold").truncate(names, pad=True),
                literal(row.model.ljust(models), "$text-muted"),
                literal(row.result, style),
            )
            lines.append(hanging(literal(MARKS[row.state], f"bold {style}"), cells, width))
            lines += [hanging(literal(" "), literal(text), width) for text in row.trouble]
        self._table.update(Content("\n").join(lines))
