"""A board's monitor, as far as a terminal can show it."""

from pathlib import Path

from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from demos.board.screenshot import Picture
from tui.screens.dialogs import Dialog


class Preview(Widget):
    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self._picture = picture

    def render(self) -> Text:
        if self.app.no_color:
            return Text("A preview needs colour. Open the saved file instead.")
        rows = (
            Text.assemble(
                *(
                    ("▀", Style.from_color(Color.from_rgb(*upper), Color.from_rgb(*lower)))
                    for upper, lower in row
                )
            )
            for row in self._picture.cells(*self.size)
        )
        return Text("\n", justify="center", no_wrap=True).join(rows)


class Glance(Dialog[None]):
    BINDINGS = [("enter", "dismiss")]
    DEFAULT_CSS = """
    Glance Preview { height: 1fr; }
    """

    def __init__(self, name: str, picture: Picture, path: Path) -> None:
        super().__init__(f"The monitor of {name}", f"Saved {path}")
        self._picture = picture

    def controls(self) -> ComposeResult:
        yield Preview(self._picture)

    def on_mount(self) -> None:
        box = self.query_one("#dialog").styles
        box.width, box.height, box.padding = "100%", "100%", (0, 1)
