"""The installed command and the real runner, on networks that others have trained."""

import asyncio
import json
import os
from pathlib import Path

import numpy
import pytest
from PIL import Image

from tests.demos.link.real_screen import real_screen
from tests.demos.link.real_server import PASSWORD
from tests.demos.own.tensors import overlap
from tests.networks.rig import board_with_opencv, pack, prepared
from tests.support import dpudeck, until

pytestmark = pytest.mark.slow
CASES = sorted(Path(os.environ.get("DPUDECK_NETWORKS", "none"), "cases").glob("*/case.json"))


def deck(address, *words, cwd):
    words = *words, "--board", address, "--json"
    return asyncio.to_thread(dpudeck, *words, env={"DPUDECK_PASSWORD": PASSWORD}, cwd=cwd)


def compiled(case, folder):
    """Leaves what a user would have, and returns the case with the flags that it needs."""
    about, flags = json.loads((case / "case.json").read_text()), []
    (folder / "net.xmodel").write_bytes(pack(about, (case / "model.onnx").read_bytes()))
    if "labels" in about:
        (folder / "names.txt").write_text("\n".join(about["labels"]))
        flags += ["--labels", "names.txt"]
    return about, flags


def test_the_cases_are_there():
    assert {"yolox", "resnet"} <= {path.name for path in (prepared() / "cases").iterdir()}


@pytest.mark.parametrize("case", [path.parent for path in CASES], ids=lambda path: path.name)
async def test_it_finds_what_the_network_itself_finds(case, tmp_path):
    about, flags = compiled(case, tmp_path)
    words = "run", "net.xmodel", *flags, "--source", str(case / "pictures"), "--save", "out"
    async with board_with_opencv() as (address, _):
        run = await deck(address, *words, cwd=tmp_path)
    assert run.result["ok"] and f"as {about['family']} " in run.out, run.out
    lines = list(map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines()))
    assert [line["source"] for line in lines] == sorted(os.listdir(case / "pictures"))
    for line in lines:
        size = Image.open(case / "pictures" / line["source"]).size
        assert size[0] != size[1]
        assert Image.open(tmp_path / "out" / line["picture"]).size == size
        expected = about["expected"][line["source"]]
        if about["family"] == "classifier":
            assert line["found"][0]["class"] == expected[0]["class"]
            continue
        assert len(line["found"]) == len(expected) > 0, line
        for theirs in expected:
            ours = [it["box"] for it in line["found"] if it["class"] == theirs["class"]]
            best = max(overlap(box, theirs["box"]) for box in ours)
            print(f"{case.name} {line['source']}: IoU {best:.3f}")
            assert best >= 0.9


def has_boxes(path):
    """Returns whether the picture has the first class's green, which the source has not."""
    pixels = numpy.asarray(Image.open(path).convert("RGB")).astype(int)
    return (abs(pixels - (76, 255, 105)).max(2) < 40).sum() > 500


@pytest.mark.parametrize("has_x", [True, False])
async def test_the_boxes_reach_the_laptop_and_any_monitor(has_x, tmp_path):
    case = prepared() / "cases/yolox"
    flags = compiled(case, tmp_path)[1]
    words = "run", "net.xmodel", *flags, "--source", str(case / "pictures/wide.png"), "-s", "60"
    with real_screen() as screen:
        async with board_with_opencv(screen.display if has_x else "") as (address, root):
            if has_x:
                screen.attach(root)
            else:
                (root / "tmp/.X11-unix/X0").unlink()
                # Or set-up would wait for X to start.
                (root / "proc/uptime").write_text("999.00 999.00\n")
            run = await deck(address, *words, "--detach", cwd=tmp_path)
            assert run.result["running"] == "net.xmodel", run.out
            assert (await deck(address, "look", "-o", "laptop.png", cwd=tmp_path)).result["ok"]
            assert has_boxes(tmp_path / "laptop.png")

            def is_on_monitor():
                grab = "ximagesrc num-buffers=1 ! videoconvert ! pngenc ! filesink"
                screen.run("gst-launch-1.0", "-q", *grab.split(), f"location={tmp_path}/x.png")
                return has_boxes(tmp_path / "x.png")

            if has_x:
                await until(is_on_monitor)
            assert (await deck(address, "stop", cwd=tmp_path)).result["ok"]
