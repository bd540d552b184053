"""One output, with a value for each class."""

from __future__ import annotations

from typing import Sequence

import numpy

from ..heads import Head, Prediction, Shape, Size, Thing
from ..setup import ModelSetup

MOST_GUESSES = 5


def classes(shapes: Sequence[Shape], size: Size) -> int:
    is_flat = len(shapes) == 1 and shapes[0] and set(shapes[0][:-1]) <= {1}
    return shapes[0][-1] if is_flat else 0


def decode(heads: Sequence[Head], size: Size, setup: ModelSetup) -> Prediction:
    head, raw = heads[0], heads[0].data.ravel()
    # The softmax of a single class would always be 1.
    if head.is_scored or setup.is_multi_label or len(raw) == 1:
        scores = head.score(raw)
    else:
        scores = numpy.exp(head.real(raw) - head.real(raw).max())
        scores /= scores.sum()
    best = numpy.argsort(-scores, kind="stable")[:MOST_GUESSES]
    return Prediction(
        [Thing(int(n), float(scores[n])) for n in best if scores[n] >= setup.threshold]
    )
