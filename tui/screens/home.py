"""The menus: home, with the saved boards, and the Toolbox."""

import contextlib

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from assets.core.errors import DeckError
from demos.link.discovery import Candidate, saved_candidates
from tui.destinations import DESTINATIONS, TOOLBOX
from tui.screens.base import DeckScreen
from tui.widgets.plain import Plain, literal
from tui.work import start


def saved_boards() -> list[Candidate]:
    """A file that cannot be read is reported by the screens that need it."""
    with contextlib.suppress(DeckError):
        return saved_candidates()
    return []


class MenuScreen(DeckScreen):
    """Opens the destination whose row is chosen."""

    DEFAULT_CSS = """
    MenuScreen.-short OptionList { height: 1fr; }
    MenuScreen OptionList { height: auto; max-height: 1fr; max-width: 90; }
    """

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_id in DESTINATIONS:
            self.app.action_go(event.option_id)


class ToolboxScreen(MenuScreen):
    TITLE = "Toolbox"
    HELP = "Tools for those who compile models or build platforms. No demo needs them."

    def body(self) -> ComposeResult:
        yield Plain("Which tool do you need?", classes="question")
        yield OptionList(*_groups()[TOOLBOX], classes="one-line")


class HomeScreen(MenuScreen):
    TITLE = "Home"
    HELP = """Everything that dpudeck does starts here. New to these boards? Choose First boot.
    Choosing a saved board connects to it, and opens its demos."""
    BINDINGS = [
        Binding("escape", "back", "Back", show=False),
        Binding("c", "app.go('overview')", "Check all boards", tooltip="The morning check"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._menu = OptionList(classes="one-line")
        self._boards: list[Candidate] | None = None

    def body(self) -> ComposeResult:
        yield Plain("What would you like to do?", classes="question")
        self._fill()
        yield self._menu

    def on_screen_resume(self) -> None:
        self._fill()

    def _fill(self) -> None:
        if (boards := saved_boards()) == self._boards:
            return
        self._boards = boards
        saved = [_row(board.address, board.about, f"board:{board.address}") for board in boards]
        self._menu.clear_options()
        for heading, rows in {"Your boards": saved, **_groups()}.items():
            if rows and heading != TOOLBOX:
                self._menu.add_options([Option(literal(heading, "bold $text-primary"), None, True)])
                self._menu.add_options(rows)
        self._menu.highlighted = 1

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if (chosen := event.option_id or "").startswith("board:"):
            start(self, self._open_board(chosen.removeprefix("board:")))

    async def _open_board(self, name: str) -> None:
        from tui.widgets.board_picker import ConnectDialog

        connected = self.session.board and self.session.board.name == name
        if connected or await self.dialogs.show(ConnectDialog(self.session, name)):
            self.app.action_go("demos")

    def action_back(self) -> None:
        """There is nowhere further back."""


def _groups() -> dict[str, list[Option]]:
    groups: dict[str, list[Option]] = {}
    for name, place in DESTINATIONS.items():
        groups.setdefault(place.group, []).append(_row(place.title, place.summary, name))
    return groups


def _row(title: str, summary: str, name: str) -> Option:
    heading = literal(f"  {title}", "bold").truncate(17, ellipsis=True, pad=True)
    return Option(heading + literal(f" {summary}"), id=name)
