"""Raw heads made from known boxes, by the formulas that each family is trained to."""

import math

import numpy

from demos.inference.heads import Head

FIX_POINT, OFF, ON = 4, -8, 4


def overlap(one, other):
    wide, tall = (max(0, min(one[n + 2], other[n + 2]) - max(one[n], other[n])) for n in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return wide * tall / (areas - wide * tall)


def logit(share):
    return math.log(share / (1 - share))


def _bins(distance):
    """Shares the weight between the two nearest bins."""
    bins, low = numpy.full(16, -8.0), int(distance)
    bins[low : low + 2] = numpy.log(numpy.clip([low + 1 - distance, distance - low], 1e-6, 1)) + 6
    return bins


def encode(family, size, classes, boxes, anchors=()):
    """Returns real values for each grid. A box is its grid's number, its class and its corners."""
    channels = {"yolox": 5 + classes, "yolov8": 64 + classes}.get(family, 3 * (5 + classes))
    strides = 8, 16, 32
    grids = [numpy.full((size[1] // n, size[0] // n, channels), float(OFF)) for n in strides]
    for count, (grid, number, corners) in enumerate(boxes):
        left, top, right, bottom = numpy.divide(corners, strides[grid])
        centre, sides = numpy.array([left + right, top + bottom]) / 2, [right - left, bottom - top]
        column, row = centre.astype(int)
        cell, within = grids[grid][row, column], (centre - (column, row)).clip(0.01, 0.99)
        scores = [ON if n == number else OFF for n in range(classes)]
        if family == "yolov8":
            x, y = column + 0.5, row + 0.5
            distances = x - left, y - top, right - x, bottom - y
            cell[:] = [*numpy.concatenate(list(map(_bins, distances))), *scores]
        elif family == "yolox":
            cell[:] = [*within, *numpy.log(sides), ON, *scores]
        else:
            growth = numpy.multiply(sides, strides[grid]) / anchors[grid][count % 3 * 2 :][:2]
            box = [*map(logit, within), *numpy.log(growth)]
            if family == "yolov5":
                box = map(logit, [*(within + 0.5) / 2, *numpy.sqrt(growth) / 2])
            cell.reshape(3, -1)[count % 3] = [*box, ON, *scores]
    return grids


def quantized(real, fix_point=FIX_POINT, is_scored=False):
    data = numpy.round(real * 2.0**fix_point).clip(-128, 127).astype(numpy.int8)
    return Head(data, 2.0**-fix_point, is_scored)
