"""One fine grid, with a channel for each class. A single channel tells one class from the rest."""

from __future__ import annotations

from typing import Sequence

import numpy

from ..heads import Head, Prediction, Shape, Size
from ..setup import ModelSetup

# A detector's only grid is coarser.
LARGEST_STRIDE = 8


def classes(shapes: Sequence[Shape], size: Size) -> int:
    if len(shapes) != 1 or len(shapes[0]) != 3:
        return 0
    height, width, channels = shapes[0]
    stride = size[0] / width
    is_whole_picture = abs(height * stride - size[1]) <= stride
    fits = is_whole_picture and 1 <= stride <= LARGEST_STRIDE and channels <= 256
    return max(2, channels) if fits else 0


def decode(heads: Sequence[Head], size: Size, setup: ModelSetup) -> Prediction:
    head = heads[0]
    if head.data.shape[2] == 1:
        return Prediction([], head.reaches(head.data[..., 0], setup.threshold).astype(numpy.uint8))
    return Prediction([], head.data.argmax(2).astype(numpy.uint8))
