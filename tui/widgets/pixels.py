"""Figures drawn in half blocks, as large as the room allows."""

import functools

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
_SIZES = [*((_LARGE, scale) for scale in (5, 4, 3, 2, 1)), (_SMALL, 1)]
_BLOCKS = {"00": " ", "10": "▀", "01": "▄", "11": "█"}
_BARS = " ▁▂▃▄▅▆▇█"


@functools.cache
def _glyph(character: str, size: int) -> list[str]:
    font, scale = _SIZES[size]
    rows = ["".join(bit * scale for bit in f"{row}0") for row in font[character].split()]
    rows = [row for row in rows for _ in range(scale)]
    rows[:0] = ["0" * len(rows[0])] * (len(rows) % 2)
    return [
        "".join(_BLOCKS[above + below] for above, below in zip(top, bottom, strict=True))
        for top, bottom in zip(rows[::2], rows[1::2], strict=True)
    ]


def _draw(figure: str, size: int) -> list[str]:
    gap = _SIZES[size][1]
    return ["".join(row)[:-gap] for row in zip(*(_glyph(c, size) for c in figure), strict=True)]


def big_figure(figure: str, width: int, height: int) -> list[str]:
    """Rows of equal length, or none if the smallest font is too large."""
    # Sized for a common figure, so that the digits keep their size as the rate moves.
    widest = max(figure, "88.8", key=len)
    for size in range(len(_SIZES)):
        sample = _draw(widest, size)
        if len(sample) <= height and len(sample[0]) <= width:
            return _draw(figure, size)
    return []


def sparkline(values: tuple[float, ...], width: int, height: int) -> list[str]:
    """Newest at the right, and from zero, so that small jitter looks small."""
    values = values[-width:]
    scale = (8 * height - 2) / (max(values, default=0) or 1)
    levels = [max(1, round(value * scale)) for value in values]
    return [
        "".join(_BARS[min(8, max(0, level - 8 * row))] for level in levels).rjust(width)
        for row in reversed(range(height))
    ]
