"""Drawing in cells: a grid for a whole screen, and large figures and words in half blocks."""

import functools
import itertools
from collections.abc import Callable, Iterable

from rich.cells import cell_len, split_graphemes
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from assets.core.text import plain
from tui.text.blocks import half_blocks

# A row's text, and the name of its ink.
Row = tuple[str, str]
BLANK: Row = ("", "text")
# By ink and ground.
Palette = dict[tuple[str, str], Style]


@functools.lru_cache(1024)
def wrap(text: str, width: int, most: int) -> tuple[str, ...]:
    """Breaks the text into at most `most` lines, and marks a cut with an ellipsis."""
    if most < 1 or width < 2 or not text.strip():
        return ()
    content = Content(" ".join(plain(text).split()))
    lines = [line.plain.rstrip() for line in content.wrap(width)]
    if len(lines) > most:
        rest = Content(" ".join(lines[most - 1 :]))
        lines[most - 1 :] = [rest.truncate(width, ellipsis=True).plain]
    return tuple(lines)


def paragraph(text: str, width: int, most: int, ink: str) -> list[Row]:
    return [(line, ink) for line in wrap(text, width, most)]


def padded(rows: list[Row], height: int, filler: Row = BLANK) -> list[Row]:
    """Returns exactly `height` rows."""
    return [*rows, *[filler] * height][:height]


class Canvas:
    """Each cell has a character, an ink and a ground. Widgets would cost too much."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.characters = [[" "] * size.width for _ in range(size.height)]
        self.inks = [["text"] * size.width for _ in range(size.height)]
        self.grounds = [["page"] * size.width for _ in range(size.height)]
        # The screen's action for a press at each place.
        self.targets: dict[Region, str] = {}
        # Left free for a widget that shows the board's screen.
        self.picture = Region()

    def fill(self, area: Region, ground: str) -> None:
        area = area.intersection(self.size.region)
        for y in area.line_range:
            self.grounds[y][area.x : area.right] = [ground] * area.width

    def panel(self, area: Region, ground: str) -> Region:
        """Fills all but half a row at the top and at the bottom. Returns the rows between."""
        self.write(area.x, area.y, "▄" * area.width, ground)
        self.write(area.x, area.bottom - 1, "▀" * area.width, ground)
        inside = area.shrink((1, 0, 1, 0))
        self.fill(inside, ground)
        return inside

    def write(self, x: int, y: int, text: str, ink: str) -> None:
        if cell_len(text) == len(text):
            cells = list(text)
        else:
            # A wide character takes two cells, of which the second stays empty.
            spans = split_graphemes(text)[0]
            cells = [cell for a, b, wide in spans for cell in [text[a:b], ""][:wide]]
        if x >= 0 and 0 <= y < self.size.height:
            cells = cells[: max(0, self.size.width - x)]
            self.characters[y][x : x + len(cells)] = cells
            self.inks[y][x : x + len(cells)] = [ink] * len(cells)

    def lines(self, area: Region, rows: Iterable[Row], *, centred: bool = False) -> None:
        """Writes rows of text and ink, in the middle of the area's height."""
        rows = list(rows)[: area.height]
        for y, (text, ink) in enumerate(rows, area.y + (area.height - len(rows)) // 2):
            indent = (area.width - cell_len(text)) // 2 if centred else 0
            self.write(area.x + indent, y, text, ink)

    def row(self, y: int) -> tuple[list[str], list[str], list[str]]:
        return self.characters[y], self.inks[y], self.grounds[y]


class Drawing(Widget):
    """Shows a canvas, and repaints only the rows that change. A subclass has the `palette`."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Drawing { height: 1fr; }"

    def __init__(self) -> None:
        super().__init__()
        self.canvas = Canvas(Size())
        self._draw: Callable[[Canvas], None] | None = None
        self._palette: Palette = {}

    def palette(self) -> Palette:
        raise NotImplementedError

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette = {}
        self.refresh()

    def show(self, draw: Callable[[Canvas], None]) -> None:
        self._draw = draw
        self._redraw()

    def _redraw(self) -> None:
        if not (self._draw and self.size):
            return
        before, self.canvas = self.canvas, Canvas(self.size)
        self._draw(self.canvas)
        for y in range(self.size.height):
            if before.size != self.size or before.row(y) != self.canvas.row(y):
                self.refresh(Region(0, y, self.size.width, 1))

    on_resize = _redraw

    def render_line(self, y: int) -> Strip:
        if y >= self.canvas.size.height:
            return Strip.blank(self.size.width, self.rich_style)
        styles = self._palette = self._palette or self.palette()
        runs = itertools.groupby(zip(*self.canvas.row(y), strict=True), lambda cell: cell[1:])
        line = Strip(Segment("".join(cell[0] for cell in run), styles[key]) for key, run in runs)
        # Until a resize is heard of, the canvas is too narrow. NO_COLOR needs a style on each cell.
        return line.adjust_cell_length(self.size.width, self.rich_style)

    async def on_mouse_down(self, event: events.MouseDown) -> None:
        """A finger may slide before it lifts, so the press counts and not the click."""
        for place, action in self.canvas.targets.items():
            if place.contains(event.x, event.y):
                await self.run_action(f"screen.{action}")
                return


# Each glyph is its rows, top down, with a 1 for a lit pixel.
_SMALL = {
    "0": "111 101 101 101 111",
    "1": "010 110 010 010 111",
    "2": "111 001 111 100 111",
    "3": "111 001 011 001 111",
    "4": "101 101 111 001 001",
    "5": "111 100 111 001 111",
    "6": "111 100 111 101 111",
    "7": "111 001 001 001 001",
    "8": "111 101 111 101 111",
    "9": "111 101 111 001 111",
    "-": "000 000 111 000 000",
    ".": "0 0 0 0 1",
    "!": "1 1 1 0 1",
    "A": "0110 1001 1111 1001 1001",
    "B": "1110 1001 1110 1001 1110",
    "C": "0111 1000 1000 1000 0111",
    "D": "1110 1001 1001 1001 1110",
    "E": "1111 1000 1110 1000 1111",
    "F": "1111 1000 1110 1000 1000",
    "G": "0111 1000 1011 1001 0111",
    "H": "1001 1001 1111 1001 1001",
    "I": "111 010 010 010 111",
    "J": "0001 0001 0001 1001 0110",
    "K": "1001 1010 1100 1010 1001",
    "L": "1000 1000 1000 1000 1111",
    "M": "10001 11011 10101 10001 10001",
    "N": "10001 11001 10101 10011 10001",
    "O": "0110 1001 1001 1001 0110",
    "P": "1110 1001 1110 1000 1000",
    "Q": "0110 1001 1001 1011 0111",
    "R": "1110 1001 1110 1010 1001",
    "S": "0111 1000 0110 0001 1110",
    "T": "11111 00100 00100 00100 00100",
    "U": "1001 1001 1001 1001 0110",
    "V": "10001 10001 10001 01010 00100",
    "W": "10001 10001 10101 11011 10001",
    "X": "10001 01010 00100 01010 10001",
    "Y": "10001 01010 00100 00100 00100",
    "Z": "1111 0001 0110 1000 1111",
    " ": "00 00 00 00 00",
    ":": "0 1 0 1 0",
    "'": "1 1 0 0 0",
    ",": "00 00 00 01 10",
}
_LARGE = {
    "0": "011110 110011 110011 110011 110011 110011 110011 011110",
    "1": "001100 011100 111100 001100 001100 001100 001100 111111",
    "2": "011110 110011 000011 000110 001100 011000 110000 111111",
    "3": "011110 110011 000011 001110 000011 000011 110011 011110",
    "4": "000111 001111 011011 110011 110011 111111 000011 000011",
    "5": "111111 110000 110000 111110 000011 000011 110011 011110",
    "6": "011110 110011 110000 111110 110011 110011 110011 011110",
    "7": "111111 000011 000011 000110 000110 001100 001100 001100",
    "8": "011110 110011 110011 011110 110011 110011 110011 011110",
    "9": "011110 110011 110011 110011 011111 000011 110011 011110",
    "-": "000000 000000 000000 000000 111111 000000 000000 000000",
    ".": "00 00 00 00 00 00 11 11",
    "!": "11 11 11 11 11 00 11 11",
}
# Largest first.
_FIGURE_SIZES = [*(("large", scale) for scale in (5, 4, 3, 2, 1)), ("small", 1)]
_FONTS = {"small": _SMALL, "large": _LARGE}
_BARS = " ▁▂▃▄▅▆▇█"


@functools.cache
def _glyph(character: str, font: str, scale: int) -> list[str]:
    rows = ["".join(bit * scale for bit in f"{row}0") for row in _FONTS[font][character].split()]
    return half_blocks([row for row in rows for _ in range(scale)])


def _draw(text: str, font: str, scale: int) -> list[str]:
    glyphs = (_glyph(character, font, scale) for character in text)
    return ["".join(row)[:-scale] for row in zip(*glyphs, strict=True)]


def rate_figure(rate: float | None) -> str:
    if rate is None:
        return "--"
    return f"{rate:.0f}" if rate >= 99.95 else f"{rate:.1f}"


def big_figure(figure: str, width: int, height: int) -> list[str]:
    """Returns rows of equal length, or none if the smallest font is too large."""
    # Sized for a common figure, so that the digits keep their size as the rate moves.
    widest = max(figure, "88.8", key=len)
    for size in _FIGURE_SIZES:
        sample = _draw(widest, *size)
        if len(sample) <= height and len(sample[0]) <= width:
            return _draw(figure, *size)
    return []


def big_words(text: str, width: int, height: int) -> list[str]:
    """Draws a line of capitals, as large as fits. Returns no rows if it cannot."""
    text = text.upper()
    if text.strip() and set(text) <= _SMALL.keys():
        for scale in (2, 1):
            rows = _draw(text, "small", scale)
            if len(rows) <= height and len(rows[0]) <= width:
                return rows
    return []


def sparkline(values: tuple[float, ...], width: int, height: int) -> list[str]:
    """Grows to the right, and counts from zero, so that small jitter looks small."""
    values = values[-width:]
    scale = (8 * height - 2) / (max(values, default=0) or 1)
    levels = [max(1, round(value * scale)) for value in values]
    return [
        "".join(_BARS[min(8, max(0, level - 8 * row))] for level in levels).ljust(width)
        for row in reversed(range(height))
    ]
