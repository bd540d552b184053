"""Every board's tile, which gives up detail as it shrinks.

One widget draws them all: a tree of widgets for each costs too much.
"""

import math
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from assets.core.text import plain, plural
from demos.show.tile import BoardSnapshot, Face
from tui.widgets.canvas import (
    BLANK,
    Row,
    big_figure,
    padded,
    paragraph,
    rate_figure,
    sparkline,
    wrap,
)

STATES = {"lost": "link lost", "hung": "not answering", "off": "shut down"}


def fit(text: str, width: int) -> str:
    text = plain(text).replace("\n", " ").replace("\t", " ")
    if cell_len(text) > width > 0:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)


def heading(face: Face, width: int, selected: bool) -> str:
    board = face.board
    name = f"{'▸' if selected else ' '}{board.name}"
    state = f" {_state(board)} "
    if board.needs_person or cell_len(name) + len(state) > width:
        return name
    return name + state.rjust(width - cell_len(name))


def body(face: Face, width: int, height: int) -> list[Row]:
    if face.board.needs_person:
        return _alarm(face.board.needs_person, width, height)
    return _small(face, width, height) if height < 7 else _large(face, width, height)


def _alarm(reason: str, width: int, height: int) -> list[Row]:
    call = [line.center(width) for line in wrap("NEEDS A PERSON", width, 2)]
    why = [line.center(width) for line in wrap(reason, min(width, 50), height - len(call))]
    lines = [*call, "", *why] if height > len(call) + len(why) else [*call, *why]
    if mark := big_figure("!", width, min(12, height - len(call) - len(why) - 4)):
        lines = [*(row.center(width) for row in mark), "", *lines]
    above = [""] * ((height - len(lines)) // 2)
    return [(line, "alarm") for line in [*above, *lines]]


def _small(face: Face, width: int, height: int) -> list[Row]:
    board = face.board
    reading = f"{rate_figure(board.rate)} {_unit(board)}".strip()
    if board.stale:
        reading = f"STALE {reading}" if board.rate is not None else _state(board)
    room = width - len(reading) - 1
    spark = f" {sparkline(face.recent, room, 1)[0]}" if room > 2 else ""
    rows = [(reading + spark, _ink(board, "figure")), (face.title, "text"), _vitals(board, width)]
    return (
        rows + _notes(board, width, height - 3) + paragraph(face.talk, width, height - 3, "muted")
    )


def _large(face: Face, width: int, height: int) -> list[Row]:
    """The figure gets its room first, then trouble, words, the sparkline and the playlist."""
    board = face.board
    digits = big_figure(rate_figure(board.rate), width, max(3, (height - 3) // 2))
    figure = [(row, _ink(board, "figure")) for row in digits or [rate_figure(board.rate)]]
    room = height - len(figure) - 3
    notes = _notes(board, width, max(1, room // 2))
    room -= len(notes)
    # A fixed share, so that the figures of neighbouring tiles line up.
    share = min(2 if width > 45 else 4, room - 1 if room > 1 else room)
    talk = padded(paragraph(face.talk, width, share, "muted"), share)
    room -= share
    gap = [BLANK] if room >= 8 else []
    room -= 3 * len(gap)
    tall = min(6, max(room // 3, min(room, 1)))
    playlist = _playlist(face) if room - tall > len(face.playlist) else []
    spark = [(row, _ink(board, "spark")) for row in sparkline(face.recent, width, tall)]
    return [
        *gap,
        (face.title, "title"),
        *talk,
        *gap,
        *figure,
        _origin(board, width),
        *spark,
        *gap,
        _vitals(board, width),
        *notes,
        *playlist,
    ]


def _ink(board: BoardSnapshot, style: str) -> str:
    return "stale" if board.stale else style


def _state(board: BoardSnapshot) -> str:
    return STATES.get(board.state, board.state)


def _unit(board: BoardSnapshot) -> str:
    return {"fps": "FPS", "jobs/s": "jobs/s"}.get(board.unit or "", "")


def _origin(board: BoardSnapshot, width: int) -> Row:
    if board.rate is None:
        return ("waiting for the first frame" if board.state == "starting" else "", "muted")
    if board.stale:
        return f"STALE {_unit(board)}", "warning"
    origin = "the demo's own" if board.source == "demo" else board.source
    full = f"{_unit(board)} · {origin}"
    return full if len(full) <= width else _unit(board), "muted"


def _vitals(board: BoardSnapshot, width: int) -> Row:
    heat = "--" if board.temperature is None else f"{board.temperature:.0f}"
    power = "--" if board.power is None else f"{board.power:.1f}"
    forms = (
        f"{heat} °C   {power} W {board.power_label}   {plural(board.restarts, 'restart')}",
        f"{heat} °C   {power} W   {plural(board.restarts, 'restart')}",
        f"{heat}°C {power}W {plural(board.restarts, 'restart')}",
        f"{heat}° {power}W ↻{board.restarts}",
    )
    return next((form for form in forms if len(form) <= width), forms[-1]), _ink(board, "text")


def _notes(board: BoardSnapshot, width: int, most: int) -> list[Row]:
    return paragraph(" ".join(f"! {note}" for note in board.notes), width, most, "warning")


def _playlist(face: Face) -> list[Row]:
    if len(face.playlist) < 2:
        return []
    rows = [BLANK]
    for index, title in enumerate(face.playlist):
        mark, ink = ("▶", "text") if index == face.playing else (" ", "muted")
        rows.append((f"{index + 1} {mark} {title}", ink))
    return rows


STYLES = "text title muted figure spark stale warning alarm head selected loud flash"
# The proportions at which a tile's contents sit best.
SHAPE = (28, 9)
# The narrowest tile, with its gap, that holds large digits.
NARROWEST = 26


def grid(count: int, width: int, height: int) -> tuple[int, int]:
    """Returns one row for a few boards, as on the stand. More get the largest tiles."""
    if count <= 3 and width >= count * NARROWEST:
        return count, 1

    def size(columns: int) -> list[float]:
        rows = math.ceil(count / columns)
        return sorted((width // columns / SHAPE[0], height // rows / SHAPE[1]))

    columns = max(range(1, count + 1), key=size)
    return columns, math.ceil(count / columns)


class Wall(Widget):
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {f"wall--{name}" for name in STYLES.split()}
    DEFAULT_CSS = """
    Wall { height: 1fr; }
    Wall > .wall--text { color: $foreground; background: $surface; }
    Wall > .wall--title { color: $foreground; background: $surface; text-style: bold; }
    Wall > .wall--muted { color: $text-muted; background: $surface; }
    Wall > .wall--figure { color: $text-primary; background: $surface; text-style: bold; }
    Wall > .wall--spark { color: $primary 55%; background: $surface; }
    Wall > .wall--stale { color: $foreground 35%; background: $surface; text-style: dim; }
    Wall > .wall--warning { color: $text-warning; background: $surface; }
    Wall > .wall--head { color: $secondary; text-style: bold reverse; }
    Wall > .wall--selected { color: $primary; text-style: bold reverse; }
    Wall > .wall--alarm, Wall > .wall--loud { color: $error; text-style: bold reverse; }
    Wall > .wall--flash { color: $foreground; text-style: bold reverse; }
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self.selected = 0
        self._count = count
        self._columns = 1
        self._places: list[Region] = []
        self._faces: Sequence[Face] = ()
        self._flash = False
        self._inks: dict[str, Style] = {}
        self._gap = Segment(" ")
        self._drawn: dict[int, tuple[object, list[list[Segment]]]] = {}

    def show(self, faces: Sequence[Face], flash: bool) -> None:
        """Draws the tiles. `flash` alternates, to make the tiles that need a person blink."""
        self._faces, self._flash = faces, flash
        self._redraw()

    def _select(self, index: int) -> None:
        self.selected = index
        self._redraw()

    def move(self, across: int, down: int) -> None:
        self._select(min(max(self.selected + across + down * self._columns, 0), self._count - 1))

    def on_resize(self) -> None:
        width, height = self.size
        self._columns, rows = grid(self._count, width + 1, height)
        wide = (width + 1) // self._columns
        gap = 1 if height // rows > 5 else 0
        tall = max(1, (height + gap) // rows)
        self._places = [
            Region(n % self._columns * wide, n // self._columns * tall, wide - 1, tall - gap)
            for n in range(self._count)
        ]
        self._redraw_all()

    def on_click(self, event: events.Click) -> None:
        for index, place in enumerate(self._places):
            if place.contains(event.x, event.y):
                self._select(index)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.call_later(self._redraw_all)

    def render_line(self, y: int) -> Strip:
        segments = []
        for index, place in enumerate(self._places):
            if index in self._drawn and place.y <= y < place.bottom:
                segments += self._drawn[index][1][y - place.y]
        return Strip(segments).adjust_cell_length(self.size.width, self._gap.style)

    def _redraw_all(self) -> None:
        self._drawn.clear()
        # Looked up once, since each lookup walks the widget tree.
        self._inks = {
            name: self.get_component_rich_style(f"wall--{name}") for name in STYLES.split()
        }
        self._gap = Segment(" ", self.rich_style)
        self._redraw()
        self.refresh()

    def _redraw(self) -> None:
        for index, (face, place) in enumerate(zip(self._faces, self._places, strict=False)):
            selected = index == self.selected and self._count > 1
            head = "selected" if index == self.selected else "head"
            if face.board.needs_person:
                head = "flash" if self._flash else "loud"
            if self._drawn.get(index, (None,))[0] != (face, head):
                self._drawn[index] = (face, head), self._draw(face, place, head, selected)
                self.refresh(place)

    def _draw(self, face: Face, place: Region, head: str, selected: bool) -> list[list[Segment]]:
        margin = " " * (2 if place.width > 40 else 1 if place.width > 17 else 0)
        width, height = max(1, place.width - 2 * len(margin)), place.height - 1
        filler = ("", "alarm") if face.board.needs_person else BLANK
        rows = padded(body(face, width, height), height, filler)
        lines = [
            (fit(heading(face, place.width, selected), place.width), head),
            *((f"{margin}{fit(text, width)}{margin}", style) for text, style in rows),
        ]
        return [[Segment(text, self._inks[style]), self._gap] for text, style in lines]
