"""A picture of the board's monitor: taken, saved as a PNG, or shrunk for a terminal."""

import asyncio
import base64
import gzip
import re
import struct
import time
import zlib
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from assets.catalog.advice import use_ssh
from assets.core.errors import DeckError, Misuse, Refused
from assets.files.store import write_whole
from demos.board.board import Board

Colour = tuple[int, int, int]


class Picture(NamedTuple):
    width: int
    # Top down, three bytes a pixel.
    rows: list[bytes]

    @property
    def height(self) -> int:
        return len(self.rows)

    def png(self) -> bytes:
        header = struct.pack(">IIBBBBB", self.width, self.height, 8, 2, 0, 0, 0)
        pixels = zlib.compress(b"".join(b"\0" + row for row in self.rows))
        chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in chunks
        )

    def cells(self, columns: int, lines: int) -> list[list[tuple[Colour, Colour]]]:
        """Returns the upper and lower colour of each cell, within that size and in proportion."""
        step = max(self.width / max(1, columns), self.height / max(2, 2 * lines), 1)
        across, down = int(self.width / step), int(self.height / step / 2)
        return [
            [(self._mean(x, 2 * y, step), self._mean(x, 2 * y + 1, step)) for x in range(across)]
            for y in range(down)
        ]

    def _mean(self, x: int, y: int, step: float) -> Colour:
        """Returns a block's mean colour, as sampling would lose the demos' thin boxes."""
        left, right = 3 * int(x * step), 3 * int((x + 1) * step)
        block = b"".join(row[left:right] for row in self.rows[int(y * step) : int((y + 1) * step)])
        red, green, blue = (3 * sum(block[n::3]) // len(block) for n in range(3))
        return red, green, blue


PIPELINE = (
    "ximagesrc num-buffers=1 use-damage=false show-pointer=false ! videoconvert"
    " ! video/x-raw,format=RGB ! filesink location=frame"
)
MARK = "--frame--"


def picture_path(given: Path | None = None) -> Path:
    if given and given.suffix.lower() != ".png":
        raise Misuse("unknown-format", f"{given} is not a PNG's name.", "End the name in .png.")
    return given or Path(time.strftime("monitor-%Y%m%d-%H%M%S.png")).absolute()


async def look(board: Board, path: Path) -> Picture:
    """Saves the picture as `path`, too."""
    if board.link.serial:
        raise Refused(
            "needs-ssh",
            "A picture would hold up the serial console for minutes.",
            f"{use_ssh(board.name)} Then look again, at the address that it prints.",
        )
    # The frame goes to RAM, not to the card.
    folder = quote(board.facts.path("/run/dpudeck-look.XXXXXX"))
    command = (
        f'(d=$(mktemp -d {folder}) && cd "$d" || exit; trap \'rm -r "$d"\' EXIT; '
        f"DISPLAY=:0.0 gst-launch-1.0 -v {PIPELINE} && echo {MARK} && gzip -1 <frame | base64) 2>&1"
    )
    answer = await board.link.run(command, timeout=90)
    picture = await asyncio.to_thread(read_frame, answer.status, answer.output)
    await asyncio.to_thread(lambda: write_whole(path, picture.png()))
    return picture


def read_frame(status: int, output: str) -> Picture:
    log, _, packed = output.partition(MARK)
    if status == 127 or "no element" in log:
        raise DeckError(
            "no-screenshot-tool",
            "This image cannot take a picture: it lacks gst-launch-1.0, ximagesrc or videoconvert.",
            "Add GStreamer's tools and its base and good plug-ins to the image.",
        )
    if "Could not open X display" in log:
        raise DeckError(
            "no-display",
            "The board's X server is not running, so there is nothing to see.",
            "Connect a monitor, then run 'dpudeck setup', which says how to restart it.",
        )
    size = re.search(r"width=\(int\)([1-9]\d{0,4}), height=\(int\)([1-9]\d{0,4})", log)
    try:
        frame = gzip.decompress(base64.b64decode(packed))
    except (ValueError, OSError, EOFError, zlib.error):
        frame = b""
    if size:
        width, height = int(size[1]), int(size[2])
        # GStreamer pads each row to a multiple of four bytes.
        stride = (3 * width + 3) // 4 * 4
        if len(frame) == stride * height:
            return Picture(width, [frame[n : n + 3 * width] for n in range(0, len(frame), stride)])
    raise DeckError(
        "no-picture",
        f"GStreamer gave no usable picture: {log.strip()[-300:]}",
        "Check the display with 'dpudeck doctor', and try again.",
    )
