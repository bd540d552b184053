"""A board's screen, as far as a terminal can show it."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

from rich.cells import cell_len
from rich.color import Color, ColorSystem
from rich.console import COLOR_SYSTEMS
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from assets.core.asking import NOBODY
from assets.core.errors import DeckError
from assets.core.events import Event
from assets.system import clock
from demos.board.picture import WORDS, Picture
from dpudeck.verb import Asked, Request, Result, Verb
from tui.screens.dialogs import Dialog
from tui.text.blocks import Colour, picture_cells
from tui.widgets.canvas import wrap
from tui.work import start

# Each cell has colours of its own, which takes about 20 microseconds to draw.
MOST_COLUMNS, MOST_LINES = 80, 30
CELLS_AT_ONCE = 350
# Seconds after each such part, in which Textual shows it; and from one picture to the next.
PAUSE, PERIOD = 0.02, 0.19

_colour = functools.lru_cache(512)(Color.from_rgb)


def _in_colour(row: list[tuple[Colour, Colour]], depth: ColorSystem) -> list[Segment]:
    segments = []
    for (upper, lower), run in itertools.groupby(row):
        style = Style.from_color(_colour(*upper), _colour(*lower))
        # It then knows its codes. Textual would keep it in a cache that slows garbage collection.
        style.render(" ", color_system=depth)
        segments.append(Segment("▀" * len(list(run)), style))
    return segments


def _centred(row: list[Segment], width: int, style: Style) -> Strip:
    spare = width - cell_len("".join(segment.text for segment in row))
    left, right = (Segment(" " * count, style) for count in (spare // 2, spare - spare // 2))
    return Strip([left, *row, right], width)


class PictureView(Widget):
    """With no frame it shows why. Visitors are never shown an error's own words."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "PictureView { color: $text-muted; background: $surface; }"

    def __init__(self, picture: Picture | None = None) -> None:
        super().__init__()
        self.picture = picture or Picture()
        # Shown in the picture's place, unless it is None.
        self._instead: str | None = None
        self._request: Request | None = None
        self._lines: dict[int, Strip] = {}
        self._changed = asyncio.Event()

    def follow(self, verb: Verb[Asked, Result], request: Asked, is_covered: bool = False) -> None:
        """Watches with this verb, unless it does so already."""
        if request != self._request:
            self.rest()
            self._request = request
            start(self, self._watch(verb, request), group="watch", on_error=self._failed)
        if (instead := "" if is_covered else None) != self._instead:
            self._instead = instead
            self._changed.set()

    def rest(self, words: str = "") -> None:
        """Stops watching, so that the board stops grabbing."""
        if (self._request, self._instead) != (None, words):
            self._request, self._instead = None, words
            self.workers.cancel_group(self, "watch")
            self._take(Picture())

    async def _watch(self, verb: Verb[Asked, Result], request: Asked) -> None:
        await verb(request, self._take, NOBODY)

    def _failed(self, error: DeckError) -> None:
        self._take(Picture("stopped", error=error))

    def _take(self, event: Event) -> None:
        if isinstance(event, Picture):
            self.picture = event
            self._changed.set()

    def on_resize(self) -> None:
        self._changed.set()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._changed.set()

    def on_mount(self) -> None:
        start(self, self._paint(), group="paint")

    async def _paint(self) -> None:
        """Draws the newest picture a few lines at a time, so that no key waits for all of it."""
        while await self._changed.wait():
            self._changed.clear()
            began, (width, height), style = clock.now(), self.size, self.rich_style
            count, rows = self._rows()
            above, cells = (height - count) // 2, 0
            for y in range(height):
                row = next(rows) if 0 <= y - above < count else []
                self._lines[y] = _centred(row, width, style)
                self.refresh(Region(0, y, width, 1))
                if (cells := cells + len(row)) > CELLS_AT_ONCE:
                    cells = 0
                    await asyncio.sleep(PAUSE)
            await asyncio.sleep(began + PERIOD - clock.now())

    def _rows(self) -> tuple[int, Iterator[list[Segment]]]:
        """Returns how many there are, too."""
        (width, height), style = self.size, self.rich_style
        if self._instead is None and (jpeg := self.picture.jpeg):
            with contextlib.suppress(DeckError):
                cells = picture_cells(jpeg, min(width, MOST_COLUMNS), min(height, MOST_LINES))
                depth = COLOR_SYSTEMS[self.app.console.color_system or "truecolor"]
                return len(cells), (_in_colour(row, depth) for row in cells)
        why = WORDS[self.picture.state] or "The picture is damaged."
        lines = wrap(why if self._instead is None else self._instead, width - 2, height)
        return len(lines), ([Segment(line, style)] for line in lines)

    def render_line(self, y: int) -> Strip:
        return self._lines.get(y) or Strip.blank(self.size.width, self.rich_style)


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
