"""YOLOv3 to v7. Each cell has, for each of three anchors: x, y, width, height, object, classes."""

from __future__ import annotations

from typing import Sequence

import numpy

from ..heads import Head, Prediction, Shape, Size, best_boxes, joined_channels, scored_boxes
from ..setup import ModelSetup

A_CELL = 3


def classes(shapes: Sequence[Shape], size: Size) -> int:
    each, rest = divmod(joined_channels(shapes, size), A_CELL)
    return 0 if rest else max(0, each - 5)


def decode_v3(heads: Sequence[Head], size: Size, setup: ModelSetup) -> Prediction:
    return _decode(heads, size, setup, is_v5=False)


def decode_v5(heads: Sequence[Head], size: Size, setup: ModelSetup) -> Prediction:
    return _decode(heads, size, setup, is_v5=True)


def _decode(heads: Sequence[Head], size: Size, setup: ModelSetup, is_v5: bool) -> Prediction:
    boxes = []
    for head, anchors in zip(heads, setup.anchors):
        rows = head.data.reshape(-1, head.data.shape[2] // A_CELL)
        numbers = numpy.flatnonzero(head.reaches(rows[:, 4], setup.threshold))
        raw, scores = rows[numbers], head.score(rows[numbers])
        if is_v5:
            shift, growth = 2 * scores[:, :2] - 0.5, (2 * scores[:, 2:4]) ** 2
        else:
            shift, growth = scores[:, :2], numpy.exp(head.real(raw[:, 2:4]).clip(max=10))
        centres = (shift + head.cells(numbers // A_CELL)) * head.strides(size)
        sizes = growth * numpy.reshape(anchors, (A_CELL, 2))[numbers % A_CELL]
        boxes.append(scored_boxes(centres, sizes, scores[:, 4:5] * scores[:, 5:]))
    return best_boxes(boxes, setup.threshold, setup.overlap)
