"""The question that any screen asks when it needs a board and there is none."""

from textual.app import ComposeResult

from tui.screens.dialogs import Dialog
from tui.session import Session
from tui.widgets.board_picker import BoardPicker


class ConnectDialog(Dialog[None]):
    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = "ConnectDialog BoardPicker { height: 17; }"

    def __init__(self, session: Session) -> None:
        super().__init__("Connect", "Which board?")
        self._session = session

    def controls(self) -> ComposeResult:
        yield BoardPicker(self._session)

    def on_board_picker_connected(self) -> None:
        self.dismiss()
