"""What a model is taken for, what is asked, and the files beside it."""

import json
import re

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assets.core.asking import NOBODY
from assets.core.errors import DeckError, Refused
from assets.core.events import ignore
from demos.inference.families import classifier
from demos.own.fit import misfit
from demos.own.guess import Unsettled
from demos.own.labels import read_labels
from demos.own.model import read_model
from demos.own.prototxt import check_prototxt
from demos.own.settings import read_settings
from demos.own.settle import assess
from demos.run.choice import Choice, with_own_model
from dpudeck.inspect_model import InspectRequest, inspect
from tests.demos.own.tensors import quantized
from tests.demos.rig import Person
from tests.demos.run.models import SPLIT, YOLO, grids, model_file, network_file
from tests.support import dpudeck

FLAT = [((10,), 2)]


def settled(folder, outputs, *more, labels=0, settings="", **options):
    file = network_file(folder, outputs, *more, **options)
    (folder / "names.txt").write_text("".join(f"name{n}\n" for n in range(labels)))
    (folder / "net.dpudeck.toml").write_text(settings)
    names = folder / "names.txt" if labels else None
    found = assess(read_model(file), read_settings(file, names, None, None))
    if found.obstacle:
        raise found.obstacle
    return found.setup


@pytest.mark.parametrize(
    ("outputs", "fix_point", "labels", "family", "mean"),
    [
        (grids(85), -1, 80, "yolox", 0),
        (grids(85), 6, 21, "yolov8", 0),
        (grids(80, 64), 6, 0, "yolov8", 0),
        (grids(18), -1, 13, "yolox", 0),
        (FLAT, 5, 10, "classifier", 123.675),
        ([((1, 1, 10), 2)], 0, 0, "classifier", 104),
        ([((32, 48, 19), 2)], 5, 19, "segmentation", 123.675),
        ([((64, 96, 1), 2)], 5, 1, "segmentation", 123.675),
    ],
)
def test_what_the_evidence_settles(tmp_path, outputs, fix_point, labels, family, mean):
    setup = settled(tmp_path, outputs, fix_point=fix_point, labels=labels)
    assert (setup.family, setup.mean[0]) == (family, mean)
    assert setup.labels[-1] == (
        f"name{labels - 1}" if labels else "class 79" if "yolo" in family else "class 9"
    )


@pytest.mark.parametrize(
    ("outputs", "fix_point", "labels", "choices"),
    [
        (grids(255), 6, 80, ["yolov3", "yolov5"]),
        (grids(85), 6, 0, ["yolox", "yolov8"]),
        (grids(18), 6, 0, ["yolov3", "yolov5", "yolox"]),
        (grids(85), 6, 80, ["unit", "signed", "imagenet"]),
        (FLAT, 6, 0, ["unit", "signed", "imagenet"]),
        (FLAT, -1, 0, ["raw", "raw-rgb", "caffe"]),
        (grids(3, 64), -1, 0, ["raw", "raw-rgb", "caffe"]),
    ],
)
def test_what_it_leaves_open_is_never_guessed(tmp_path, outputs, fix_point, labels, choices):
    with pytest.raises(Unsettled) as question:
        settled(tmp_path, outputs, fix_point=fix_point, labels=labels)
    assert list(question.value.choices) == choices
    assert all(f"--{question.value.key} {name} " in question.value.fix for name in choices)


@pytest.mark.parametrize(
    ("outputs", "options", "said"),
    [
        ([((8400, 84), 2)], {}, "of no family"),
        (grids(64, 64), {}, "of no family"),
        ([((64, 96, 1), 0)], {"last": "argmax"}, "of no family"),
        (FLAT, {"shape": (100,)}, "does not take one picture"),
        (grids(3, 64), {"labels": 4}, "If the first, 'name0', is a title"),
        (grids(85), {"labels": 3}, "80 classes as yolox or 21 classes as yolov8"),
        (grids(85), {"settings": 'family = "yolov5"'}, "not those of yolov5"),
        (grids(85), {"settings": 'family = "yolo11"'}, "line 1.*yolov8 for YOLOv8 or 11"),
        (
            FLAT,
            {"settings": 'scaling = "raw"'},
            "fix point 6, which cannot hold pixels of 0 to 255",
        ),
        (FLAT, {"settings": "mean = [0.485, 0.456, 0.406]\ndeviation = [0.229]"}, "cannot hold"),
        (FLAT, {"settings": "deviation = [255, 255]"}, "3 channels"),
        (FLAT, {"settings": "treshold = 0.3"}, "Did you mean 'threshold'"),
        (FLAT, {"settings": "deviation = [255]"}, "which order the colours"),
        (FLAT, {"settings": "threshold = 30"}, "line 1"),
        (grids(18), {"settings": 'family = "yolov5"\nanchors = [1, 2]'}, "needs 9 anchors"),
        (grids(18), {"settings": f'family = "yolov5"\nanchors = {[1.25] * 18}'}, "in cells"),
        (grids(18, strides=(8, 16)), {"settings": 'family = "yolov5"'}, "needs 6 anchors"),
    ],
)
def test_what_would_draw_nonsense_is_refused(tmp_path, outputs, options, said):
    with pytest.raises(Refused) as error:
        settled(tmp_path, outputs, **options)
    assert re.search(said, f"{error.value.message} {error.value.fix}")


@pytest.mark.parametrize(
    ("last", "tail", "whole_graph", "scored"),
    [
        ("conv", "fix2float", False, []),
        ("conv", "softmax", False, []),
        ("hard-sigmoid-fix", "fix2float", False, [[10]]),
        ("conv", "hard-sigmoid-fix", True, [[10]]),
        ("conv", "my-own", True, []),
    ],
)
def test_the_cpu_works_only_where_it_must(tmp_path, last, tail, whole_graph, scored):
    setup = settled(tmp_path, FLAT, fix_point=5, last=last, tail=tail)
    assert (setup.whole_graph, setup.scored) == (whole_graph, scored)


def test_labels_do_not_overrule_tensors_that_are_named_yolox(tmp_path):
    file = network_file(tmp_path, grids(85), fix_point=-1)
    file.write_bytes(file.read_bytes().replace(b"picture", b"YOLOX_1"))
    (names := tmp_path / "names.txt").write_text("a\n" * 21)
    assert assess(read_model(file), read_settings(file, None, None, None)).setup.family == "yolox"
    found = assess(read_model(file), read_settings(file, names, None, None))
    assert found.obstacle.kind == "bad-labels"


def test_a_closing_sigmoid_that_the_runner_does_itself_is_no_softmax(tmp_path):
    setup = settled(tmp_path, [((3,), 2)], fix_point=5, tail="sigmoid")
    head = quantized(numpy.array([-2, -5, -5]))
    assert classifier.decode([head], (1, 1), setup).things == [
        (0, pytest.approx(0.119, 0.01), None)
    ]


@pytest.mark.parametrize(
    ("outputs", "options", "said"),
    [
        (grids(21), {"family": "yolov5"}, "stock anchors of yolov5"),
        ([((16, 24, 17), 2)], {"scaling": "unit"}, "by its shape alone"),
    ],
)
async def test_what_is_only_assumed_is_said(tmp_path, outputs, options, said):
    file, events = str(network_file(tmp_path, outputs)), []
    await inspect(InspectRequest(file, **options), events.append, NOBODY)
    assert said in "".join(getattr(event, "text", "") for event in events)


async def test_written_settings_fix_no_default(tmp_path):
    file = network_file(tmp_path, grids(21), fix_point=-1)
    await inspect(InspectRequest(str(file), None, "yolov5", "raw-rgb", write=True), ignore, NOBODY)
    found = assess(read_model(file), read_settings(file, None, "yolov3", "caffe"))
    assert found.setup.colours == "bgr" and "stock anchors of yolov3" in found.warnings[0]
    path = file.with_suffix(".dpudeck.toml")
    path.write_text(re.sub(r"# (?!labels)(\w+ = )", r"\1", path.read_text()))
    assert not assess(read_model(file), read_settings(file, None, None, None)).warnings


async def test_a_model_that_needs_more_is_still_inspected_and_gets_its_file(tmp_path):
    file = network_file(tmp_path, grids(21, strides=(4, 8, 16, 32)))
    asked = InspectRequest(str(file), family="yolov5", board="u96v2", write=True)
    found = await inspect(asked, ignore, NOBODY)
    assert found.fits and found.path.exists() and "needs 12 anchors" in found.fix


def test_anchors_are_taken_flat_or_in_rows_and_in_either_order(tmp_path):
    fine, coarse = [10, 14, 23, 27, 37, 58], [81, 82, 135, 169, 344, 319]
    for anchors in ([*fine, *coarse], [coarse, fine], '"YOLOv3-Tiny"'):
        settings = f'\ufeff# Mine\r\n\r\nfamily = "YOLOv3"\r\nanchors = {anchors}\r\n'
        setup = settled(tmp_path, grids(18, strides=(32, 16)), settings=settings)
        assert setup.anchors == [fine, coarse]


async def test_an_answer_that_is_written_down_is_not_asked_for_again(tmp_path):
    file = network_file(tmp_path, grids(21))
    (names := tmp_path / "data" / 'my "é".yaml').parent.mkdir()
    names.write_text("names: [cat, dog]")
    person = Person(1)
    first = await inspect(InspectRequest(str(file), names, write=True), ignore, person)
    assert (first.family, first.classes, len(person.asked)) == ("yolov5", 2, 1)
    again = await inspect(InspectRequest(str(file)), ignore, NOBODY)
    assert (again.family, again.summary) == ("yolov5", first.summary)
    assert assess(read_model(file), read_settings(file, None, None, None)).setup.labels[1] == "dog"
    with pytest.raises(DeckError, match="already exists"):
        await inspect(InspectRequest(str(file), write=True), ignore, NOBODY)


@pytest.mark.slow
def test_inspect_needs_no_board(tmp_path):
    network_file(tmp_path, grids(255), fingerprint=0x101000016010407)
    result = dpudeck("inspect", "net.xmodel", "--board", "kv260", "--json", cwd=tmp_path).result
    assert result["inputs"] == [{"name": "picture", "shape": [1, 64, 96, 3], "fix_point": 6}]
    assert (result["ok"], result["family"], result["fits"]) == (True, None, False)
    assert json.loads(result["misfit"]["arch_json"]) == {"fingerprint": "0x101000056010407"}
    split = dpudeck("inspect", model_file(tmp_path, SPLIT).name, cwd=tmp_path).out
    assert "2 DPU subgraphs. On the CPU: relu, sigmoid." in split and "Fits" not in split
    network_file(tmp_path, fingerprint=0)
    assert (
        "could not tell" in dpudeck("inspect", "net.xmodel", "--board", "kr260", cwd=tmp_path).out
    )


@pytest.mark.parametrize(
    ("board", "words"),
    [
        (0x101000056010407, ["compiled for Vitis-AI 2.5; this board has 3.0"]),
        (0x101000016010405, ["compiled for a B4096; this board has a B2304"]),
        (0x101000006010407, ["compiled for a DPU that differs in its LeakyReLU"]),
        (0x1000020F6014407, ["compiled for Vitis-AI 2.5; this board has 2.0"]),
        (0x603000B56011861, ["compiled for another kind of DPU than this board's"]),
    ],
)
def test_a_misfit_names_the_part_that_differs(tmp_path, board, words):
    model = read_model(network_file(tmp_path, fingerprint=0x101000016010407))
    assert list(misfit(model, board).differences) == words
    assert misfit(model, model.fingerprint) is None


NAMES = ["no", "traffic light", "20 km/h", "Café"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "no\n traffic light \n\n20 km/h\nCafé\n\n"),
        ("a.names", "# My classes\nno\ntraffic light\n20 km/h\nCafé"),
        ("a.txt", "1: traffic light\n0: no\n2: 20 km/h\n3: Café\n"),
        ("a.YAML", "path: x\nnames:\n  0: no\n  1: traffic light\n  3: Café\n  2: 20 km/h\n"),
        ("a.txt", "nc: 4\nnames: [no, 'traffic light', 20 km/h, Café]\n"),
        ("a.json", '["no", "traffic light", "20 km/h", "Café"]'),
    ],
)
def test_labels_are_read_as_people_have_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert read_labels(tmp_path / name) == NAMES


def test_numbers_that_are_part_of_the_names_stay(tmp_path):
    (tmp_path / "a.txt").write_text("1 euro\n2 euro")
    assert read_labels(tmp_path / "a.txt") == ["1 euro", "2 euro"]


@given(st.text("01 :-[]{}#&*\nnames", max_size=30), st.sampled_from(["a.txt", "a.yaml"]))
def test_labels_are_names_or_a_refusal(tmp_path, text, name):
    (tmp_path / name).write_text(text)
    try:
        labels = read_labels(tmp_path / name)
    except Refused as error:
        assert error.kind == "bad-labels"
    else:
        assert labels and all(isinstance(label, str) and "\n" not in label for label in labels)


VALUES = st.sampled_from(
    ["1", "-0.5e-3", "1.f", "0x1F", "true", '"a } #"', "'b' \"c\"", "[1, 2]", "[]"]
)
FIELDS = st.recursive(
    VALUES.map("key : {}".format),
    lambda inner: st.lists(inner).map(lambda all: "part {{ # note\n{}\n}}".format("; ".join(all))),
    max_leaves=8,
)


@given(FIELDS, st.data())
def test_a_prototxt_is_taken_whole_and_refused_if_it_is_cut_short(fields, data):
    text = f"model: {{\n{fields}\n}}"
    check_prototxt("a.prototxt", text)
    with pytest.raises(Refused):
        check_prototxt("a.prototxt", text[: data.draw(st.integers(0, len(text) - 1))])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# nothing yet\n", "is empty"),
        ('name: "net"\nlayer { type: "Input" }', "not the Library's"),
        (YOLO.replace(": YOLOv3", "= YOLOv3"), "line 3: it has '=' where ':' or '{' belongs"),
        (YOLO.replace('"mine"', "“mine”"), "line 2"),
        (f"My model\n{YOLO}", "line 1"),
        (f"{YOLO}}}", "line 5"),
    ],
)
def test_a_bad_prototxt_is_refused_with_its_line(tmp_path, text, said):
    model_file(tmp_path).with_suffix(".prototxt").write_text(text)
    with pytest.raises(Refused, match=said):
        with_own_model(Choice(f"yolov3:{tmp_path}"))
