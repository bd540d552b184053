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
    from demos.board.picture_file import decode, in_few_colours

    # Each colour costs a terminal's libraries far more than each further cell that has it.
    image = in_few_colours(decode(jpeg, (columns, 2 * lines)))
    levels = iter(image.getpalette() or ())
    palette = list(zip(levels, levels, levels, strict=True))
    pixels = [palette[index] for index in image.tobytes()]
    rows = [pixels[at : at + image.width] for at in range(0, len(pixels), image.width)]
    return [list(zip(*pair, strict=True)) for pair in zip(rows[::2], rows[1::2], strict=False)]
