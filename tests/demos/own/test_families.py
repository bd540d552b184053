"""Decoding, on tensors that are made from known boxes. `tests/networks` has real networks."""

from pathlib import Path

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demos.inference.families import FAMILIES
from demos.inference.heads import Head, Prediction, Thing, best_boxes
from demos.inference.prepare import Preparer
from demos.inference.setup import ModelSetup
from demos.own.settings import STOCK_ANCHORS
from tests.demos.own.tensors import encode, overlap, quantized
from tests.support import dpudeck

SIZE = 416, 320
ANCHORS = numpy.reshape(STOCK_ANCHORS["yolov5"], (3, 6)).tolist()
# Each has a grid, a class and corners. The last two overlap, and are of two classes.
BOXES = [(0, 1, (21, 250, 37, 271)), (1, 0, (300, 30, 371, 83)), (2, 2, (40, 20, 330, 290))]
BOXES.append((2, 1, (70, 45, 200, 150)))


def setup_for(family, **changes):
    usual = {"labels": [], "colours": "rgb", "mean": [0] * 3, "deviation": [255] * 3}
    usual |= {"resize": FAMILIES[family].resize, "anchors": ANCHORS, "threshold": 0.25}
    return ModelSetup(family, **usual | changes, overlap=0.45, whole_graph=False, scored=[])


def sigmoid(values):
    return 1 / (1 + numpy.exp(-values))


def as_floats(grid):
    return [Head(grid.astype(numpy.float32), 1, False)]


def with_sigmoid_from(channel):
    def heads(grid):
        scored = numpy.dstack([grid[..., :channel], sigmoid(grid[..., channel:])])
        return [Head(scored.astype(numpy.float32), 1, True)]

    return heads


@pytest.mark.parametrize(
    ("family", "heads"),
    [
        *(
            (name, lambda grid: [quantized(grid)])
            for name in ("yolov3", "yolov5", "yolox", "yolov8")
        ),
        ("yolov8", lambda grid: [quantized(grid[..., :64]), quantized(grid[..., 64:], 2)]),
        (
            "yolov8",
            lambda grid: [quantized(sigmoid(grid[..., 64:]), 7, True), quantized(grid[..., :64])],
        ),
        ("yolov3", as_floats),
        ("yolov5", with_sigmoid_from(0)),
        ("yolox", with_sigmoid_from(4)),
    ],
)
def test_a_detector_finds_the_boxes_that_its_tensors_were_made_from(family, heads):
    made = [head for grid in encode(family, SIZE, 3, BOXES, ANCHORS) for head in heads(grid)]
    assert FAMILIES[family].classes([head.data.shape for head in made], SIZE) == 3
    things = FAMILIES[family].decode(made, SIZE, setup_for(family)).things
    assert len(things) == len(BOXES)
    for _, number, box in BOXES:
        assert max(overlap(it.box, box) for it in things if it.number == number) > 0.9
    assert all(0.95 < thing.score < 0.99 for thing in things)
    empty = [head for grid in encode(family, SIZE, 3, []) for head in heads(grid)]
    assert FAMILIES[family].decode(empty, SIZE, setup_for(family)).things == []


@given(st.integers(-3, 8), st.floats(0.001, 0.999), st.booleans())
def test_comparing_integers_passes_what_comparing_scores_would(fix_point, threshold, is_scored):
    head = Head(numpy.arange(-128, 128).astype(numpy.int8), 2.0**-fix_point, is_scored)
    passed, scores = head.reaches(head.data, threshold), head.score(head.data)
    assert (scores[passed] > threshold - 1e-6).all()
    # The lowest integer stands for everything below it too.
    assert (scores[1:][~passed[1:]] < threshold + 1e-6).all()


def test_only_a_weaker_box_of_the_same_class_is_dropped():
    rows = [(0, 0, 10, 10, 0, 0.5), (1, 0, 11, 10, 0, 0.9), (0, 0, 10, 10, 1, 0.4)]
    rows += [(6, 0, 16, 10, 0, 0.3), (50, 50, 60, 60, 0, 0.2)]
    things = best_boxes([numpy.array(rows)], 0.25, 0.45).things
    assert [thing.score for thing in things] == [0.9, 0.4, 0.3]


@pytest.mark.parametrize(
    ("values", "is_scored", "best"),
    [
        ([0, 2, 1], False, (1, 0.665)),
        ([0.125, 0, 0.875], True, (2, 0.875)),
        ([1], False, (0, 0.731)),
    ],
)
def test_a_classifier_gets_a_softmax_only_once(values, is_scored, best):
    head = quantized(numpy.array(values), is_scored=is_scored)
    first = FAMILIES["classifier"].decode([head], SIZE, setup_for("classifier")).things[0]
    assert first[:2] == pytest.approx(best, abs=0.001)


@pytest.mark.parametrize("resize", ["letterbox", "corner", "stretch"])
@pytest.mark.parametrize("shape", [(200, 900), (700, 300)])
def test_what_is_found_in_the_input_goes_back_to_its_place_in_the_picture(resize, shape):
    picture = numpy.zeros((*shape, 3), numpy.uint8)
    picture[40:160, 100:280] = 0, 0, 255
    preparer = Preparer(setup_for("yolov8", resize=resize), [*SIZE[::-1], 3], 6)
    pixels, place = preparer.prepare(picture)
    is_red = (pixels[..., 0] > 40) & (pixels[..., 2] == 0)
    rows, columns = numpy.nonzero(is_red)
    box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    (thing,) = preparer.restore(Prediction([Thing(0, 1, box)]), place, picture).things
    assert overlap(thing.box, (100, 40, 280, 160)) > 0.95
    logits = numpy.dstack([~is_red, is_red, is_red & False])[::2, ::2]
    found = FAMILIES["segmentation"].decode([quantized(logits)], SIZE, setup_for("segmentation"))
    shares = {it.number: it.score for it in preparer.restore(found, place, picture).things}
    assert shares[1] == pytest.approx(120 * 180 / numpy.prod(shape), rel=0.08)


def test_pixels_are_rounded_and_clipped_in_the_models_own_colour_order():
    picture = numpy.full((4, 4, 3), (255, 3, 100), numpy.uint8)
    setup = setup_for("classifier", mean=[0, 0, 50], deviation=[255, 255, 100])
    assert Preparer(setup, [2, 2, 3], 7).prepare(picture)[0][0, 0].tolist() == [50, 2, 127]
    assert Preparer(setup, [2, 2, 3], None).prepare(picture)[0][0, 0, 2] == pytest.approx(2.05)
    raw = setup_for("yolox", colours="bgr", deviation=[1] * 3)
    padded = Preparer(raw, [2, 4, 3], -1).prepare(picture)[0]
    assert padded[0, [0, 3]].tolist() == [[127, 2, 50], [57, 57, 57]]


def test_the_help_and_the_guide_name_every_family():
    guide = (Path(__file__).parents[3] / "docs/guides/own-model.md").read_text("utf-8")
    said = dpudeck("run", "--help").out
    assert [it for it in FAMILIES if it not in said or f"| `{it}` |" not in guide] == []
