"""Adds a tensor's padding, or strips it.

Memory order, fastest first: one block of lanes along z, x, y, the next block, the next frame.
"""

from pathlib import Path

import numpy as np
from msgspec import Struct

from assets.core.errors import Refused
from assets.core.events import CancelFlag
from toolbox.tensors.column import COMMA_FIX, Array
from toolbox.tensors.files import check_output, read_values, write_values
from toolbox.tensors.layout import Layout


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


class Converted(Struct):
    path: str
    shape: tuple[int, ...]
    values: int
    type: str
    notes: list[str]

    @property
    def summary(self) -> str:
        shape = f" as {'x'.join(map(str, self.shape))}" if len(self.shape) > 1 else ""
        return f"Wrote {self.values} {self.type} values{shape} to {self.path}."


def convert(
    source: Path,
    target: Path,
    layout: Layout,
    *,
    padding: bool,
    kind: str | None = None,
    column_major: bool = False,
    cancel: CancelFlag,
) -> Converted:
    """Adds the padding, or strips it. `column_major` is the order of a tensor given flat."""
    check_output(source, target)
    values, shaped = read_values(source, kind, layout.values(not padding), cancel)
    notes = [layout.caveat] if layout.caveat else []
    flat = sum(side > 1 for side in values.shape) <= 1
    if not flat and not (padding and (shaped or values.shape[1] == layout.z)):
        raise _not_a_column(source, values, shaped, layout if padding else None)
    _check_length(source, values.size, layout, padded=not padding)
    if padding and flat and column_major:
        values = values.reshape(layout.frames, layout.z, layout.y, layout.x).transpose(0, 3, 2, 1)
    elif padding and flat and sum(side > 1 for side in (layout.x, layout.y, layout.z)) > 1:
        notes.append("Read with z fastest, then y, then x. MATLAB's A(:) needs --column-major.")
    elif shaped and not flat:
        values = _frames_first(source, values, layout)
    result = pad(values, layout) if padding else unpad(values, layout)
    write_values(target, result, cancel)
    return Converted(str(target), result.shape, result.size, result.dtype.name, notes)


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
