"""YOLOv8 and 11. Each cell has 16 bins for each side of its box, then classes.

The two parts are one output, or one each.
"""

from __future__ import annotations

from typing import Sequence

import numpy

from ..heads import (
    Head,
    Prediction,
    Shape,
    Size,
    best_boxes,
    grid_channels,
    joined_channels,
    scored_boxes,
)
from ..setup import ModelSetup

BINS = 16
BOX = 4 * BINS


def classes(shapes: Sequence[Shape], size: Size) -> int:
    grids = grid_channels(shapes, size)
    if len(grids) < 3 or any(grid != grids[0] for grid in grids):
        return 0
    # With 64 classes, nothing tells a split head's two parts apart.
    if len(grids[0]) == 2 and grids[0].count(BOX) == 1:
        return sum(grids[0]) - BOX
    return max(0, joined_channels(shapes, size) - BOX)


def _parts(heads: Sequence[Head]) -> list[tuple[Head, Head]]:
    if heads[0].data.shape[:2] != heads[1].data.shape[:2]:
        return [
            (head._replace(data=head.data[..., :BOX]), head._replace(data=head.data[..., BOX:]))
            for head in heads
        ]
    boxes = [head for head in heads if head.data.shape[2] == BOX]
    return list(zip(boxes, (head for head in heads if head.data.shape[2] != BOX)))


def decode(heads: Sequence[Head], size: Size, setup: ModelSetup) -> Prediction:
    boxes = []
    for box, kinds in _parts(heads):
        strong = numpy.flatnonzero(kinds.reaches(kinds.data, setup.threshold))
        cells = box.cells(numpy.unique(strong // kinds.data.shape[2]))
        at = cells[:, 1], cells[:, 0]
        bins = box.real(box.data[at]).reshape(-1, 4, BINS)
        weights = numpy.exp(bins - bins.max(2, keepdims=True))
        sides = (weights * numpy.arange(BINS)).sum(2) / weights.sum(2)
        centres = (cells + 0.5 + (sides[:, 2:] - sides[:, :2]) / 2) * box.strides(size)
        sizes = (sides[:, 2:] + sides[:, :2]) * box.strides(size)
        boxes.append(scored_boxes(centres, sizes, kinds.score(kinds.data[at])))
    return best_boxes(boxes, setup.threshold, setup.overlap)
