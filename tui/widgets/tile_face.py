"""Lays one board out as rows of text, giving up detail as its tile shrinks."""

from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from assets.core.text import plain, plural
from demos.show.tile import BoardSnapshot, Caption, Tile, playing
from tui.widgets.canvas import BLANK, Row, padded, paragraph, wrap
from tui.widgets.pixels import big_figure, rate_figure, sparkline

STATES = {"lost": "link lost", "hung": "not answering", "off": "shut down"}


class Face(NamedTuple):
    """Everything that a tile shows."""

    board: BoardSnapshot
    title: str
    talk: str
    recent: tuple[float, ...]
    playlist: tuple[str, ...]
    playing: int | None

    @classmethod
    def of(cls, board: BoardSnapshot, tile: Tile) -> "Face":
        captions, index = tile.lineup.captions, playing(tile)
        caption = Caption(board.demo or "") if index is None else captions[index]
        recent = tile.status.recent if tile.status and not tile.off else ()
        titles = tuple(each.title for each in captions)
        return cls(board, caption.title, caption.talk, recent, titles, index)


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
    """Lays out a large tile.

    The figure gets its room first, then trouble, words, the sparkline and the playlist.
    """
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
