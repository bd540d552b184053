"""Numbers in a text file: a column, one row, or a table."""

import re
from array import array
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assets.core.errors import Cancelled, Refused
from assets.core.events import CancelFlag
from assets.core.text import open_text

Array = NDArray[Any]

# A spreadsheet's #N/A stands for a value, and is no comment.
_COMMENT = re.compile(r"%|```|#(?![A-Z])")
_CELL = re.compile(r'"[^"]*"|[^\s,;"]+')
_DECIMAL_COMMA = re.compile(r'(?:^|[;\t ]|")-?\d+,\d+(?:[eE][+-]?\d+)?(?:[;\t"])|[;\t]-?\d+,\d+$')
# MATLAB's display puts a common factor above a column. Skipped as a title, it would be lost.
_SCALE = re.compile(r"\d[\d.]*e[+-]\d+ +\*")
COMMA_FIX = "Save the numbers with a decimal point and no thousands separator."


def read_column(path: Path, expected: int, cancel: CancelFlag) -> Array:
    """Returns the file's rows and columns, as integers if every value is whole.

    Blank lines, comments, a title, and the header and index that pandas writes are skipped.
    """
    values, width, whole = array("d"), 0, True
    title: tuple[int, str] | None = None
    has_header = False
    with open_text(path.open("rb")) as file:
        for number, line in enumerate(file, 1):
            if cancel.is_set():
                raise Cancelled
            if "\0" in line:
                raise Refused(
                    "not-text",
                    f"{path} is neither text nor a .npy file.",
                    "For raw binary, state its type (--type float32) and do not name it .txt or "
                    ".csv. Save text as UTF-8.",
                )
            line = line.strip(" \xa0\n\x1a").replace("\u2212", "-")
            cells = [] if _COMMENT.match(line) else _CELL.findall(line.strip("[]"))
            cells = [cell for cell in (cell.strip('" ') for cell in cells) if cell]
            if "," in line and _DECIMAL_COMMA.search(line):
                raise _bad_line(path, number, line, "has a comma inside a number", COMMA_FIX)
            try:
                row = [float(cell) for cell in cells]
            except ValueError:
                if _SCALE.fullmatch(line):
                    fix = "Save the values with MATLAB's writematrix, which keeps every digit."
                    raise _bad_line(path, number, line, "is a scale factor", fix) from None
                if not values:
                    title = number, line
                    continue
                fix = "Correct or remove that line."
                raise _bad_line(path, number, line, "is not all numbers", fix) from None
            second_row = 0 < width == len(values) and len(row) == width + 1
            if second_row and row[0] == 0 and _counts_up(np.array(values), 0):
                # pandas numbers the columns in a header that has no cell above the index.
                values, width, has_header = array("d"), 0, True
            width = width or len(row)
            if row and len(row) != width:
                problem = f"has {len(row)} values where the lines above have {width}"
                raise _bad_line(path, number, line, problem, f"Correct that line. {COMMA_FIX}")
            whole = whole and all(len(c) < 16 and c.lstrip("+-").isdigit() for c in cells)
            values.extend(row)
    if title and len(values) in (0, expected - width):
        problem = f"was taken for a title, which leaves {len(values)} of {expected} values"
        raise _bad_line(path, *title, problem, "If it is data, make it hold only numbers.")
    table = np.array(values).reshape(-1, width or 1)
    has_index = width > 1 and (_counts_up(table[:, 0], 0) or _counts_up(table[:, 0], 1))
    if has_index and (has_header or (len(table) > 1 and table.size != expected)):
        table = table[:, 1:]
    return table.astype(np.int64) if whole else table


def _counts_up(values: Array, first: int) -> bool:
    return np.array_equal(values, np.arange(first, first + len(values)))


def _bad_line(path: Path, number: int, line: str, problem: str, fix: str) -> Refused:
    return Refused("bad-number", f"{path}, line {number} {problem}: {line[:60]}", fix)
