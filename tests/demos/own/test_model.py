"""Reading the user's own model, and running it in a demo."""

import contextlib
import os
import re
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assets.core.errors import DeckError, Refused
from assets.core.events import ignore
from demos.agent.tasks import xmodel
from demos.agent.tasks.xmodel import read_subgraphs
from demos.own.model import read_model
from demos.own.send import send
from demos.own.settings import ModelSettings
from demos.own.settle import assess
from demos.run.choice import Choice, with_own_model
from demos.sim import simulated_board, system
from demos.sim.system.xmodel import OneOperator, build_xmodel
from tests.demos.rig import command, connected
from tests.demos.run.models import (
    B2304,
    B4096,
    SPLIT,
    WHOLE,
    YOLO,
    grids,
    model_file,
    network_file,
    tangle,
)
from tests.support import need

LISTED = re.compile(r"(?m)^    (\S+) \[device=(\w+)(?:,fingerprint=(\w+))?")
TENSOR = re.compile(r'(?s)tensor_name: "(\w+)"(.*?)"fix_point"\s+value {\s+int32_value: (-?\d+)')


@pytest.mark.parametrize(
    "parts", [WHOLE, SPLIT, [OneOperator("CPU")], [OneOperator("DPU", 2**40)] * 12]
)
def test_xilinxs_own_tool_reads_the_same(tmp_path, parts):
    need("xir")
    file = model_file(tmp_path, parts, B4096)
    listing = subprocess.run(["xir", "subgraph", file], capture_output=True, text=True, check=True)
    theirs = [
        (name, device, int(fingerprint or "0", 16))
        for name, device, fingerprint in LISTED.findall(listing.stdout)
    ]
    ours = read_subgraphs(str(file))
    assert [each[:3] for each in ours] == theirs
    assert len(theirs) == len(parts) + 1
    dump = subprocess.run(["xir", "dump_txt", file], capture_output=True, text=True, check=True)
    workloads = re.findall(r'key: "workload"\s+value {\s+uint64_value: (\d+)', dump.stdout)
    assert [each.operations for each in ours] == list(map(int, workloads))


def test_xilinxs_own_tool_reads_the_same_tensors(tmp_path):
    need("xir")
    outputs = [((8, 12, 300), -3), ((4, 6, 300), 0), *grids(7, strides=[32])]
    file = network_file(tmp_path, outputs, fix_point=-1, last="head")
    dump = subprocess.run(["xir", "dump_txt", file], capture_output=True, text=True, check=True)
    theirs = {
        name: (tuple(map(int, re.findall(r"tensor_dim: (\d+)", rest))), int(fix_point))
        for name, rest, fix_point in TENSOR.findall(dump.stdout)
    }
    dpu = read_subgraphs(str(file))[1]
    assert {each.name: each[1:3] for each in (*dpu.inputs, *dpu.outputs)} == theirs
    assert theirs["head0"] == ((1, 8, 12, 300), -3)


def test_only_a_model_that_is_not_timed_whole_has_a_caveat(tmp_path):
    assert read_model(model_file(tmp_path, WHOLE)).caveat == ""
    split = read_model(model_file(tmp_path, SPLIT))
    assert (split.largest_part, split.total_operations) == ((4, 3 * 10**9), 4 * 10**9)
    assert "2 DPU subgraphs and CPU parts (relu, sigmoid)" in split.caveat
    assert "75.0% of the DPU's work" in split.caveat


@pytest.mark.slow
@settings(max_examples=150)
@given(st.data())
def test_damage_is_refused_or_harmless_but_never_a_crash(tmp_path, data):
    good = build_xmodel(B2304, "DPU", SPLIT)
    at = data.draw(st.integers(0, len(good) - 1))
    file = tmp_path / "m.xmodel"
    file.write_bytes(good[:at])
    with pytest.raises(Refused, match="damaged"):
        read_model(file)
    file.write_bytes(good[:at] + data.draw(st.binary(min_size=1, max_size=4)) + good[at + 1 :])
    with contextlib.suppress(Refused):
        assert read_model(file).operations


@pytest.mark.slow
@settings(max_examples=150)
@given(st.data())
def test_a_damaged_detector_is_refused_or_settled(tmp_path, data):
    damaged = bytearray((file := network_file(tmp_path)).read_bytes())
    for at in data.draw(st.lists(st.integers(0, len(damaged) - 1), min_size=1, max_size=3)):
        damaged[at] = data.draw(st.integers(0, 255))
    file.write_bytes(damaged)
    with contextlib.suppress(Refused):
        found = assess(read_model(file), ModelSettings())
        assert bool(found.setup) != bool(found.obstacle)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contents", "length", "said"),
    [
        (b"", 0, "it is empty"),
        (b"", 2**31 - 1, "makes no sense at byte 0"),
        (b"", 2**33, "at most"),
        (b"<!doctype html>", 15, "not an xmodel"),
        (b"\x08\x00" * 600_001, 1_200_002, "far more parts"),
        (build_xmodel(0, "", [OneOperator("CPU")]), None, "it is not compiled"),
    ],
    ids=range(6),
)
def test_what_is_no_compiled_model_is_refused(tmp_path, contents, length, said):
    file = tmp_path / "m.xmodel"
    file.write_bytes(contents)
    os.truncate(file, len(contents) if length is None else length)
    with pytest.raises(Refused, match=said):
        read_model(file)


@pytest.mark.parametrize(
    ("operators", "subgraphs"),
    [
        ([(n, "fix", [max(0, n - 1)]) for n in range(150)], [[n] for n in range(150)]),
        ([(0, "data", []), (1, "conv", [0] * 150)], [[1] * 150]),
        ([(n, "conv", [0]) for n in range(150)], [[0] * 150]),
    ],
    ids=["a chain of moves", "many sources", "many users"],
)
def test_a_small_file_cannot_take_the_square_of_its_size(
    tmp_path, monkeypatch, operators, subgraphs
):
    monkeypatch.setattr(xmodel, "MOST_STEPS", 10_000)
    (file := tmp_path / "m.xmodel").write_bytes(tangle(operators, subgraphs))
    with pytest.raises(Refused, match="far more parts"):
        read_model(file)


def test_a_model_that_claims_a_billion_classes_gets_no_labels(tmp_path):
    found = assess(read_model(network_file(tmp_path, [((10**9,), 2)])), ModelSettings())
    assert found.obstacle.kind == "unknown-family"


def test_a_folder_is_taken_as_people_leave_it(tmp_path):
    model_file(tmp_path, name="My Net (v2).XMODEL")
    for name in ("._My Net (v2).XMODEL", "net_org.xmodel"):
        (tmp_path / name).write_text("not this one")
    with pytest.raises(DeckError, match="needs a prototxt"):
        with_own_model(Choice(f"yolov3:{tmp_path}"))
    (tmp_path / "settings.prototxt").write_text(YOLO, "utf-8-sig", newline="\r\n")
    choice = with_own_model(Choice(f"yolov3:{tmp_path}"))
    assert (choice.demo, choice.own.prototxt) == ("yolov3:My_Net__v2_", YOLO)
    with pytest.raises(DeckError, match="the prototxt says YOLOv3") as wrong:
        with_own_model(Choice(f"facedetect:{tmp_path}"))
    assert "'yolov3:" in wrong.value.fix
    model_file(tmp_path, name="other.xmodel")
    with pytest.raises(DeckError, match="several models"):
        read_model(tmp_path)


@pytest.mark.slow
async def test_it_plays_the_users_clip_and_one_that_will_not_decode_gets_its_command(tmp_path):
    (folder := tmp_path / "my_model").mkdir()
    model_file(folder).with_suffix(".prototxt").write_text(YOLO)
    (clip := tmp_path / "my clip.mp4").write_text("frames")
    words = "run", "yolov3:./my_model", "--source", clip.name, "--detach"
    async with simulated_board() as sim:
        run = await command(sim, *words, cwd=tmp_path)
        assert run.result["running"] == "yolov3:mine", run.out
        model, source, *_ = system.runs(sim.root)[-1]["arguments"]
        assert (model, (sim.root / source).read_text()) == ("mine", "frames")
        await sim.inject("bad-video")
        fix = (await command(sim, *words, cwd=tmp_path)).result["error"]["fix"]
    convert = shlex.split(fix[fix.index("ffmpeg") :])
    assert (convert[1:3], convert[-1]) == (["-i", "my clip.mp4"], "my clip-converted.webm")


@pytest.mark.slow
async def test_a_model_that_was_built_again_is_not_stored_as_the_one_that_was_read(
    tmp_path, monkeypatch
):
    model = read_model(model_file(tmp_path))
    model_file(tmp_path, SPLIT)
    async with connected(monkeypatch) as (sim, board):
        with pytest.raises(DeckError, match="changed while it was being sent"):
            await send(model.upload, board.shell, ignore)
        assert not list(sim.root.glob("home/root/.dpudeck/**/*.xmodel"))
