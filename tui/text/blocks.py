"""Pictures and QR codes in half blocks, two pixels to a cell."""

import functools

Colour = tuple[int, int, int]

_BLOCKS = {"00": " ", "10": "▀", "01": "▄", "11": "█"}
# The light margin that a QR code needs, in modules. Two are enough for a phone.
QUIET_ZONE = 2


def half_blocks(rows: list[str]) -> list[str]:
    """Draws rows of 0 and 1, two to a line."""
    if len(rows) % 2:
        rows = ["0" * len(rows[0]), *rows]
    return [
        "".join(_BLOCKS[above + below] for above, below in zip(top, bottom, strict=True))
        for top, bottom in zip(rows[::2], rows[1::2], strict=True)
    ]


@functools.cache
def qr_code(link: str) -> list[str]:
    """Returns its rows, in which the dark modules are drawn. There are none for an empty link."""
    import segno

    if not link:
        return []
    modules = segno.make_qr(link, error="L").matrix_iter(border=QUIET_ZONE)
    return half_blocks(["".join("1" if dark else "0" for dark in row) for row in modules])


def picture_cells(jpeg: bytes, columns: int, lines: int) -> list[list[tuple[Colour, Colour]]]:
    """Returns the upper and lower colour of each cell, within that size and in proportion."""
    from demos.board.picture_file import decode

    image = decode(jpeg, (columns, 2 * lines))
    # Rounded, so that a JPEG's noise does not give every cell a style of its own.
    levels = iter(image.point(lambda level: round(level / 8.5) * 8.5).tobytes())
    pixels = list(zip(levels, levels, levels, strict=True))
    rows = [pixels[at : at + image.width] for at in range(0, len(pixels), image.width)]
    return [list(zip(*pair, strict=True)) for pair in zip(rows[::2], rows[1::2], strict=False)]
