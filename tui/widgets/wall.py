"""Every board's tile, which gives up detail as it shrinks.

One widget draws them all: a tree of widgets for each costs too much.
"""

import functools
import math
from collections.abc import Sequence

from rich.cells import cell_len
from textual.content import Content
from textual.geometry import Region, Size

from assets.core.text import plain, plural
from demos.show.file import MOST_BOARDS
from demos.show.tile import STATE_WORDS, BoardSnapshot, Face
from tui.widgets.canvas import (
    BLANK,
    Canvas,
    Drawing,
    Palette,
    Row,
    big_figure,
    padded,
    paragraph,
    rate_figure,
    sparkline,
    wrap,
)


def fit(text: str, width: int) -> str:
    text = plain(text).replace("\n", " ").replace("\t", " ")
    return Content(text).truncate(width, ellipsis=True, pad=True).plain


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
    reason = reason.replace("'dpudeck doctor'", "the doctor (press Enter)")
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
    # A figure that is stale may fade, but not the word that says why there is none.
    ink = "muted" if board.rate is None else _ink(board, "figure")
    rows = [(reading + spark, ink), (face.title, "text"), _vitals(board, width)]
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
    return STATE_WORDS.get(board.state, board.state)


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


def number_keys(face: Face, width: int) -> str:
    """Returns the chosen board's demos by their keys, cut to fit two lines."""
    titles = face.playlist[:9]
    a_line = len(titles) if len(titles) <= 3 else math.ceil(len(titles) / 2)
    keys = [
        fit(f"{n + 1} {'▶ ' if n == face.playing else ''}{title}", width // a_line - 2).rstrip()
        for n, title in enumerate(titles)
    ]
    if cell_len(line := "  ".join(keys)) <= width:
        return line
    return "\n".join(("  ".join(keys[:a_line]), "  ".join(keys[a_line:])))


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


def grid(count: int, size: Size) -> tuple[int, int]:
    """Returns one row for a few boards, as on the stand. More get the largest tiles."""
    # The last column needs no gap.
    width, height = size.width + 1, size.height
    if count <= 3 and width >= count * NARROWEST:
        return count, 1

    def scale(columns: int) -> list[float]:
        rows = math.ceil(count / columns)
        return sorted((width // columns / SHAPE[0], height // rows / SHAPE[1]))

    columns = max(range(1, count + 1), key=scale)
    return columns, math.ceil(count / columns)


def draw(faces: Sequence[Face], selected: int, flash: bool, canvas: Canvas) -> None:
    """`flash` alternates, to make the tiles that need a person blink."""
    columns, rows = grid(len(faces), canvas.size)
    wide = (canvas.size.width + 1) // columns
    gap = 1 if canvas.size.height // rows > 5 else 0
    tall = max(1, (canvas.size.height + gap) // rows)
    for index, face in enumerate(faces):
        place = Region(index % columns * wide, index // columns * tall, wide - 1, tall - gap)
        ink = "selected" if index == selected else "head"
        if face.board.needs_person:
            ink = "flash" if flash else "loud"
        head = heading(face, place.width, index == selected and len(faces) > 1)
        canvas.fill(place, "tile")
        canvas.lines(place, [(fit(head, place.width), ink), *_under_heading(face, place.size)])
        canvas.targets[place] = f"select({index})"


@functools.lru_cache(MOST_BOARDS)
def _under_heading(face: Face, tile: Size) -> list[Row]:
    margin = " " * (2 if tile.width > 40 else 1 if tile.width > 17 else 0)
    width, height = max(1, tile.width - 2 * len(margin)), tile.height - 1
    filler = ("", "alarm") if face.board.needs_person else BLANK
    rows = padded(body(face, width, height), height, filler)
    return [(f"{margin}{fit(text, width)}{margin}", ink) for text, ink in rows]


class Wall(Drawing):
    COMPONENT_CLASSES = {f"wall--{name}" for name in STYLES.split()}
    DEFAULT_CSS = """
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

    def palette(self) -> Palette:
        inks = {ink: self.get_component_rich_style(f"wall--{ink}") for ink in STYLES.split()}
        gaps = {(ink, "page"): self.rich_style for ink in inks}
        return gaps | {(ink, "tile"): style for ink, style in inks.items()}
