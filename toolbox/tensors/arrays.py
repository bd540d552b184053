"""Pads or unpads a tensor, from file to file: .npy, text, or raw binary.

Memory order, fastest first: one block of lanes along z, x, y, the next block, the next frame.
"""

import io
import re
from array import array
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assets.core.errors import Cancelled, Misuse, Refused
from assets.core.events import CancelFlag
from assets.core.text import open_text, size
from assets.files.store import unreadable, write_whole
from toolbox.tensors.layout import MOST_VALUES, RAW, Layout

Array = NDArray[Any]

TEXT = (".csv", ".txt", ".tsv")
LARGEST = 8 * MOST_VALUES + 4096
LARGEST_TEXT = 100_000_000
# A spreadsheet's #N/A stands for a value, and is no comment.
_COMMENT = re.compile(r"%|```|#(?![A-Z])")
_CELL = re.compile(r'"[^"]*"|[^\s,;"]+')
_DECIMAL_COMMA = re.compile(r'(?:^|[;\t ]|")-?\d+,\d+(?:[eE][+-]?\d+)?(?:[;\t"])|[;\t]-?\d+,\d+$')
# MATLAB's display puts a common factor above a column. Skipped as a title, it would be lost.
_SCALE = re.compile(r"\d[\d.]*e[+-]\d+ +\*")
COMMA_FIX = "Save the numbers with a decimal point and no thousands separator."


def read_values(
    path: Path, kind: str | None, expected: int, cancel: CancelFlag
) -> tuple[Array, bool]:
    """Returns the values, and whether they came with a shape of their own."""
    try:
        if path.exists() and not path.is_file():
            raise Misuse("no-such-file", f"{path} is not a file.", "Save the values in a file.")
        with path.open("rb") as file:
            is_npy = file.read(6) == np.lib.format.MAGIC_PREFIX
        suffix = path.suffix.lower()
        if is_npy or suffix == ".npy":
            return _cast(_read_npy(path), kind, path), True
        if suffix in RAW or (kind and suffix not in TEXT):
            return _read_raw(path, kind, expected), False
        _check_size(path, LARGEST_TEXT)
        return _cast(_read_column(path, expected, cancel), kind, path), False
    except OSError as error:
        raise unreadable(path, error) from error


def _check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        message = f"{path} is over the limit of {size(limit)} for its format."
        raise Refused("too-large", message, "Convert fewer frames at a time.")


def _read_npy(path: Path) -> Array:
    _check_size(path, LARGEST)
    try:
        # Mapped, so that a damaged header cannot ask for all the memory.
        values = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception as error:  # NumPy lets its header parser's own errors through.
        message = f"{path} is not a whole .npy file of numbers: {error}"
        raise Refused("bad-npy", message, "Save it again with numpy.save.") from error
    if values.dtype.kind not in "iuf":
        message = f"{path} holds {values.dtype}, not real numbers."
        raise Refused("bad-npy", message, "Save it again as integers or floats.")
    return np.array(values)


def _read_raw(path: Path, kind: str | None, expected: int) -> Array:
    if not kind:
        message = f"{path} is raw binary, which does not say what type its values are."
        raise Misuse("type-needed", message, "State it, such as --type float32 or --type int8.")
    _check_size(path, LARGEST)
    dtype, length = np.dtype(kind).newbyteorder("<"), path.stat().st_size
    if length % dtype.itemsize:
        needed = f"{expected * dtype.itemsize} bytes: {expected} values of {kind}"
        message = f"{path} has {length} bytes. Expected {needed}."
        raise Refused("wrong-length", message, "Check the type, and that the file is whole.")
    return np.fromfile(path, dtype)


def _read_column(path: Path, expected: int, cancel: CancelFlag) -> Array:
    """Returns a text file's column, row or table, as integers if every value is whole.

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


def _cast(values: Array, kind: str | None, path: Path) -> Array:
    """Converts to `kind`. Floats may round, but any other change of value is refused."""
    if not kind:
        return values
    with np.errstate(all="ignore"):
        cast = values.astype(kind)
    changed = np.isinf(cast) != np.isinf(values) if cast.dtype.kind == "f" else cast != values
    if changed.any():
        message = f"{path} holds {values[changed][0]}, which does not fit {kind}."
        raise Refused("wrong-type", message, "State a wider type, or none.")
    return cast


def write_values(path: Path, values: Array, cancel: CancelFlag) -> None:
    """Writes by the suffix. In a CSV file a vector is a column, and a tensor has one for each z."""
    buffer = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(buffer, values)
    elif path.suffix.lower() in RAW:
        buffer.write(values.astype(values.dtype.newbyteorder("<")).tobytes())
    else:
        table = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
        for block in np.array_split(table, min(len(table), 1 + table.size // 100_000)):
            if cancel.is_set():
                raise Cancelled
            # As text, NumPy gives the fewest digits that read back as the same value.
            buffer.write("".join(",".join(row) + "\n" for row in block.astype(str)).encode())
    write_whole(path, buffer.getvalue())


def pad(tensor: Array, layout: Layout) -> Array:
    sides = layout.frames, layout.x, layout.y
    whole = np.zeros((*sides, layout.padded_z), tensor.dtype)
    whole[..., : layout.z] = tensor.reshape(*sides, layout.z)
    return whole.reshape(*sides, -1, layout.lanes).transpose(0, 3, 2, 1, 4).ravel()


def unpad(vector: Array, layout: Layout) -> Array:
    blocks = vector.reshape(layout.frames, -1, layout.y, layout.x, layout.lanes)
    whole = blocks.transpose(0, 3, 2, 1, 4).reshape(layout.frames, layout.x, layout.y, -1)
    if lost := np.count_nonzero(whole[..., layout.z :]):
        raise Refused(
            "padding-not-zero",
            f"The padding should be all zeros, and is not at {lost} of its places. Dropping it "
            f"would lose data. {layout.caveat}".strip(),
            "Check the shape, the threads and the type. If they are right, this processor leaves "
            "other slots empty: use MATLAB's getUnpaddedOutputData.",
        )
    return np.ascontiguousarray(whole[..., : layout.z]).reshape(layout.shape)


def check_vector(source: Path, values: Array, shaped: bool, layout: Layout) -> None:
    """Refuses what cannot be the padded vector. `shaped` is whether the file stated a shape."""
    if not _is_flat(values.shape):
        raise _not_a_column(source, values, shaped, None)
    _check_length(source, values.size, layout, padded=True)


def as_tensor(
    source: Path, values: Array, shaped: bool, layout: Layout, column_major: bool
) -> tuple[Array, list[str]]:
    """Returns a file's values in the order that `pad` takes, and notes on what was assumed."""
    flat = _is_flat(values.shape)
    if not (flat or shaped or values.shape[1] == layout.z):
        raise _not_a_column(source, values, shaped, layout)
    _check_length(source, values.size, layout, padded=False)
    if flat and column_major:
        backwards = values.reshape(layout.frames, layout.z, layout.y, layout.x)
        return backwards.transpose(0, 3, 2, 1), []
    if flat and not _is_flat((layout.x, layout.y, layout.z)):
        return values, ["Read with z fastest, then y, then x. MATLAB's A(:) needs --column-major."]
    return (_frames_first(source, values, layout) if shaped and not flat else values), []


def _is_flat(sides: tuple[int, ...]) -> bool:
    return sum(side > 1 for side in sides) <= 1


def _not_a_column(source: Path, values: Array, shaped: bool, tensor: Layout | None) -> Refused:
    table = f", or a table with {tensor.z} columns, one for each z" if tensor else ""
    return Refused(
        "wrong-shape",
        f"{source} is {'x'.join(map(str, values.shape))}. Expected one column or one row{table}.",
        "Save it as a flat vector." if shaped else f"Keep only the values. {COMMA_FIX}",
    )


def _check_length(source: Path, found: int, layout: Layout, padded: bool) -> None:
    expected = layout.values(padded)
    if found == expected:
        return
    frames, spare = divmod(found, expected // layout.frames)
    if found == layout.values(not padded):
        state, command = ("an unpadded", "pad") if padded else ("a padded", "unpad")
        fix = f"That is the length of {state} tensor. Did you mean '{command}'?"
    elif frames and not spare:
        fix = f"That length fits --frames {frames}. For raw binary, check the type as well."
    elif found == expected + 1:
        fix = "If the first line is a header, such as the 0 that pandas writes, remove it."
    else:
        fix = "Check the shape, the threads, the frames and, for raw binary, the type."
    message = f"{source} holds {found} values. Expected {expected}: {layout.describe(padded)}."
    raise Refused("wrong-length", message, fix)


def _frames_first(source: Path, values: Array, layout: Layout) -> Array:
    """Moves MATLAB's last axis of frames to the front. Sides of 1 may have been dropped."""

    def is_shaped(*sides: int) -> bool:
        return values.squeeze().shape == tuple(side for side in sides if side > 1)

    if is_shaped(*layout.shape):
        return values
    if is_shaped(layout.x, layout.y, layout.z, layout.frames):
        return values.reshape(-1, layout.frames).T
    raise Refused(
        "wrong-shape",
        f"{source} is {'x'.join(map(str, values.shape))}, not {layout.describe(padded=False)}.",
        "Correct the shape, or transpose the array so that its channels come last.",
    )
