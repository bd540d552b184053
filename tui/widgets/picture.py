"""A board's screen, as far as a terminal can show it."""

import contextlib
import functools
import itertools
from pathlib import Path

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.strip import Strip
from textual.widget import Widget

from assets.core.asking import NOBODY
from assets.core.errors import DeckError
from assets.core.events import Event
from demos.board.picture import WORDS, Picture
from dpudeck.verb import Asked, Request, Result, Verb
from tui.screens.dialogs import Dialog
from tui.text.blocks import Colour, picture_cells
from tui.widgets.canvas import wrap
from tui.work import start

# Each cell has colours of its own, so a larger picture would make keys late.
MOST_COLUMNS, MOST_LINES = 80, 30
SHADES = " ░▒▓█"


@functools.lru_cache(4096)
def _colour(colour: Colour) -> Color:
    return Color.from_rgb(*colour)


def _in_colour(row: list[tuple[Colour, Colour]]) -> list[Segment]:
    return [
        Segment("▀" * len(list(run)), Style.from_color(_colour(upper), _colour(lower)))
        for (upper, lower), run in itertools.groupby(row)
    ]


def _in_shades(row: list[tuple[Colour, Colour]], style: Style) -> list[Segment]:
    shades = (SHADES[sum(upper + lower) * len(SHADES) // (6 * 256)] for upper, lower in row)
    return [Segment("".join(shades), style)]


class PictureView(Widget):
    """With no frame it shows why. Visitors are never shown an error's own words."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "PictureView { color: $text-muted; background: $surface; }"

    def __init__(self, picture: Picture | None = None) -> None:
        super().__init__()
        self.picture = picture or Picture()
        self._instead = ""
        self._request: Request | None = None
        self._rows: list[list[Segment]] | None = None

    def follow(self, verb: Verb[Asked, Result], request: Asked) -> None:
        """Watches with this verb, unless it does so already."""
        if request != self._request:
            self.rest("")
            self._request = request
            start(self, self._watch(verb, request), on_error=self._failed)

    def rest(self, words: str) -> None:
        """Stops watching, so that the board stops grabbing."""
        if (self._request, self._instead) != (None, words):
            self._request, self._instead = None, words
            self.workers.cancel_node(self)
            self._take(Picture())

    async def _watch(self, verb: Verb[Asked, Result], request: Asked) -> None:
        await verb(request, self._take, NOBODY)

    def _failed(self, error: DeckError) -> None:
        self._take(Picture("stopped", error=error))

    def _take(self, event: Event) -> None:
        if isinstance(event, Picture):
            self.picture = event
            self.on_resize()

    def on_resize(self) -> None:
        self._rows = None
        self.refresh()

    def _draw(self) -> list[list[Segment]]:
        (width, height), style = self.size, self.rich_style
        if jpeg := self.picture.jpeg:
            with contextlib.suppress(DeckError):
                cells = picture_cells(jpeg, min(width, MOST_COLUMNS), min(height, MOST_LINES))
                if self.app.no_color:
                    return [_in_shades(row, style) for row in cells]
                return [_in_colour(row) for row in cells]
        words = self._instead or WORDS[self.picture.state] or "The picture is damaged."
        return [[Segment(line, style)] for line in wrap(words, width - 2, height)]

    def render_line(self, y: int) -> Strip:
        # Drawn only now, so that a frame which a newer one has overtaken costs nothing.
        rows = self._rows = self._draw() if self._rows is None else self._rows
        (width, height), style = self.size, self.rich_style
        y -= (height - len(rows)) // 2
        if not 0 <= y < len(rows):
            return Strip.blank(width, style)
        spare = width - Segment.get_line_length(rows[y])
        left, right = (Segment(" " * count, style) for count in (spare // 2, spare - spare // 2))
        return Strip([left, *rows[y], right], width)


class Glance(Dialog[None]):
    BINDINGS = [("enter", "dismiss")]
    DEFAULT_CSS = "Glance PictureView { height: 1fr; background: $background; }"

    def __init__(self, name: str, jpeg: bytes, path: Path) -> None:
        super().__init__(f"The screen of {name}", f"Saved {path}")
        self._jpeg = jpeg

    def controls(self) -> ComposeResult:
        yield PictureView(Picture("live", self._jpeg))

    def on_mount(self) -> None:
        box = self.query_one("#dialog").styles
        box.width, box.height, box.padding = "100%", "100%", (0, 1)
