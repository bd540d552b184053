"""A model's raw outputs, and what a family finds in them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence, Tuple

import numpy

if TYPE_CHECKING:
    Array = numpy.typing.NDArray[Any]
else:
    # numpy 1.19 has no module `typing`.
    Array = numpy.ndarray

# Without the batch: height, width and channels, or for a classifier channels alone.
Shape = Tuple[int, ...]
# Of the input: width and height.
Size = Tuple[int, int]

MOST_CANDIDATES, MOST_BOXES = 3000, 300


class Head(NamedTuple):
    """One output for one frame. Its integers times `scale` are the real values."""

    data: Array
    scale: float
    is_scored: bool

    def real(self, raw: Array) -> Array:
        return raw.astype(numpy.float32) * numpy.float32(self.scale)

    def score(self, raw: Array) -> Array:
        # The sigmoid, in a form that cannot overflow.
        return self.real(raw) if self.is_scored else (1 + numpy.tanh(self.real(raw) / 2)) / 2

    def reaches(self, raw: Array, score: float) -> Array:
        """Compares the integers themselves, so that only a few cells need decoding."""
        lowest = (score if self.is_scored else math.log(score / (1 - score))) / self.scale
        if raw.dtype.kind == "f":
            return raw >= lowest
        return raw > max(-128, min(math.ceil(lowest) - 1, 127))

    def cells(self, numbers: Array) -> Array:
        """Returns the column and the row of each."""
        return numpy.stack(divmod(numbers, self.data.shape[1])[::-1], 1)

    def strides(self, size: Size) -> Array:
        return numpy.array([size[0] / self.data.shape[1], size[1] / self.data.shape[0]])


class Thing(NamedTuple):
    number: int  # of its class
    score: float  # for a segmentation, its share of the picture
    box: list[float] | None = None  # left, top, right and bottom


class Prediction(NamedTuple):
    things: list[Thing]
    # The class of each cell.
    mask: Array | None = None


def grid_channels(shapes: Sequence[Shape], size: Size) -> list[list[int]]:
    """Returns the channels of each grid's outputs. Empty unless these are a detector's grids."""
    grids: dict[Shape, list[int]] = {}
    for shape in shapes:
        if len(shape) != 3 or not _has_one_stride(shape, size):
            return []
        grids.setdefault(shape[:2], []).append(shape[2])
    return [sorted(channels) for channels in grids.values()] if 2 <= len(grids) <= 5 else []


def joined_channels(shapes: Sequence[Shape], size: Size) -> int:
    """Returns the channels of a detector with one output a grid, or else zero."""
    grids = grid_channels(shapes, size)
    return grids[0][0] if grids and all(grid == grids[0][:1] for grid in grids) else 0


def _has_one_stride(shape: Shape, size: Size) -> bool:
    strides = (2**power for power in range(2, 8))
    return any(shape[:2] == (math.ceil(size[1] / n), math.ceil(size[0] / n)) for n in strides)


def scored_boxes(centres: Array, sizes: Array, scores: Array) -> Array:
    """Returns rows of a box, its best class and that one's score. `scores` has every class's."""
    corners = centres - sizes / 2, centres + sizes / 2
    return numpy.column_stack([*corners, scores.argmax(1), scores.max(1)])


def best_boxes(of_each_grid: Sequence[Array], threshold: float, overlap: float) -> Prediction:
    """Drops weak boxes, and those that overlap a better one of their class."""
    rows = numpy.concatenate(of_each_grid)
    rows = rows[rows[:, 5] >= threshold]
    rows = rows[numpy.argsort(-rows[:, 5], kind="stable")[:MOST_CANDIDATES]]
    left, top, right, bottom, numbers = numpy.ascontiguousarray(rows.T[:5])
    areas, is_dropped = (right - left) * (bottom - top), numpy.zeros(len(rows), bool)
    things: list[Thing] = []
    for n, (*box, number, score) in enumerate(rows.tolist()):
        if not is_dropped[n] and len(things) < MOST_BOXES:
            things.append(Thing(int(number), score, box))
            wide = numpy.minimum(right, box[2]) - numpy.maximum(left, box[0])
            tall = numpy.minimum(bottom, box[3]) - numpy.maximum(top, box[1])
            shared = numpy.maximum(wide, 0) * tall
            is_dropped |= (numbers == number) & (shared > overlap * (areas + areas[n] - shared))
    return Prediction(things)
