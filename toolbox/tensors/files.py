"""Tensors and vectors in files: .npy, text, and raw binary."""

import io
from pathlib import Path

import numpy as np

from assets.core.errors import Cancelled, Misuse, Refused
from assets.core.events import CancelFlag
from assets.core.text import size
from assets.files.store import unreadable, write_whole
from toolbox.tensors.column import Array, read_column
from toolbox.tensors.layout import MOST_VALUES, RAW

TEXT = (".csv", ".txt", ".tsv")
LARGEST = 8 * MOST_VALUES + 4096
LARGEST_TEXT = 100_000_000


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
        return _cast(read_column(path, expected, cancel), kind, path), False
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
