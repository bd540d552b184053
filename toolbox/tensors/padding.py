"""Memory order, fastest first: one block of lanes along z, x, y, the next block, the next frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assets.core.errors import Refused
from toolbox.tensors.layout import Layout

Array = NDArray[Any]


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
