"""YOLOX. Each cell has x, y, width, height, object and classes."""

from __future__ import annotations

from typing import Sequence

import numpy

from ..heads import Head, Prediction, Shape, Size, best_boxes, joined_channels, scored_boxes
from ..setup import ModelSetup


def classes(shapes: Sequence[Shape], size: Size) -> int:
    return max(0, joined_channels(shapes, size) - 5) if len(shapes) >= 3 else 0


def decode(heads: Sequence[Head], size: Size, setup: ModelSetup) -> Prediction:
    boxes = []
    for head in heads:
        rows = head.data.reshape(-1, head.data.shape[2])
        numbers = numpy.flatnonzero(head.reaches(rows[:, 4], setup.threshold))
        box, scores = head.real(rows[numbers, :4]), head.score(rows[numbers, 4:])
        centres = (box[:, :2] + head.cells(numbers)) * head.strides(size)
        sizes = numpy.exp(box[:, 2:].clip(max=10)) * head.strides(size)
        boxes.append(scored_boxes(centres, sizes, scores[:, :1] * scores[:, 1:]))
    return best_boxes(boxes, setup.threshold, setup.overlap)
