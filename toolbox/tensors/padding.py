"""Adds a tensor's padding, or strips it.

Memory order, fastest first: one block of lanes along z, x, y, the next block, the next frame.
"""

from pathlib import Path

import numpy as np

from assets.core.errors import Refused
from toolbox.tensors.files import COMMA_FIX, Array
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
