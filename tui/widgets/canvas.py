"""A grid of cells to draw a whole screen on, where a widget for each part would cost too much."""

import functools
import itertools
from collections.abc import Iterable, Mapping

from rich.cells import cell_len, split_graphemes
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip

from assets.core.text import plain

# A row's text, and the name of its ink.
Row = tuple[str, str]
BLANK: Row = ("", "text")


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
    """Each cell has a character, and the names of its ink and its ground."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.characters = [[" "] * size.width for _ in range(size.height)]
        self.inks = [["text"] * size.width for _ in range(size.height)]
        self.grounds = [["page"] * size.width for _ in range(size.height)]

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

    def strip(self, y: int, styles: Mapping[tuple[str, str], Style]) -> Strip:
        """Returns one line of the picture. `styles` are by ink and ground."""
        runs = itertools.groupby(zip(*self.row(y), strict=True), lambda cell: cell[1:])
        return Strip(Segment("".join(cell[0] for cell in run), styles[key]) for key, run in runs)
