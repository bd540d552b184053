"""Writes one image with another program, on Windows and macOS."""

from collections.abc import Callable

from textual.app import ComposeResult

from tui.screens.base import DeckScreen
from tui.screens.sources import NamedImage
from tui.widgets.other_writer import OtherWriterPanel
from tui.widgets.plain import Plain


class OtherWriterScreen(DeckScreen):
    TITLE = "Write a card"
    HELP = "dpudeck checks the image and opens the other program. You choose the card there."

    def __init__(self, image: NamedImage, written: Callable[[], None] | None = None) -> None:
        """`written` is called if the user says that the card is."""
        super().__init__()
        self._written = written
        self._image = image

    def body(self) -> ComposeResult:
        yield Plain(f"Write {self._image.source.name} with another program", classes="question")
        yield OtherWriterPanel(self._image)

    def on_other_writer_panel_written(self) -> None:
        if self._written:
            self._written()
        self.action_back()
