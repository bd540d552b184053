"""The user's own model and script, from the installed command, on a simulated board."""

import asyncio
import errno
import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace
from PIL import Image

from assets.core.asking import NOBODY
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Line, Note, ignore
from demos.own.saved import claim_folder
from demos.run.own_run import Saved
from demos.run.status import Status
from demos.sim import simulated_board, system
from dpudeck.run import RunRequest, run
from tests.demos.rig import Person, command, connected
from tests.demos.run.models import B4096, SPLIT, grids, model_file, network_file
from tests.support import dpudeck, until

pytestmark = pytest.mark.slow
BADGE = 242, 184, 75


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def is_marked(path):
    picture = Image.open(path).convert("RGB")
    corner = picture.getpixel((picture.width - 3, picture.height - 3))
    return corner == pytest.approx(BADGE, abs=25)


async def test_a_model_runs_on_pictures_and_on_a_clip_and_its_results_come_back(tmp_path):
    network_file(tmp_path)
    (tmp_path / "names.txt").write_text("cat\n=dog\nvélo\n")
    (pictures := tmp_path / "in").mkdir()
    for name, size in (("a b.PNG", (300, 200)), ("é.jpg", (200, 320))):
        Image.new("RGB", size, "grey").save(pictures / name)
    (pictures / "broken.jpg").write_text("no picture")
    (pictures / "phone.heic").touch()
    (tmp_path / "clip.avi").write_text("frames")
    words = "run", "net.xmodel", "--labels", "names.txt", "--save", "out", "--source"
    async with simulated_board() as sim:
        first = await command(sim, *words, "in", cwd=tmp_path)
        assert (first.result["ok"], first.result["frames"]) == (True, 2), first.out
        assert list(first.result["stages"]) == ["reading", "preparing", "DPU", "decoding", "saving"]
        assert (
            "made up" in first.out and "1 file could not be read, such as broken.jpg" in first.out
        )
        assert "Left out 1 other item of in, such as phone.heic" in first.out
        good, broken, other = results(out := tmp_path / "out")
        assert (good["source"], good["width"], good["simulated"]) == ("a b.PNG", 300, True)
        assert {it["label"] for it in good["found"]} <= {"cat", "=dog", "vélo"} and good["found"]
        assert (broken["error"], other["picture"]) == ("not a picture", "é.jpg")
        assert is_marked(out / good["picture"])

        assert (await command(sim, *words, "clip.avi", cwd=tmp_path)).status == 3
        assert len(results(out)) == 3
        (out / "mine.jpg").write_text("not a result")
        system.tune(sim.root, clip=0.2)
        second = await command(sim, *words, "clip.avi", "--yes", cwd=tmp_path)
        assert second.result["ok"] and "Sending" not in second.out, second.out
        frames = [f"frame-{n:06}.jpg" for n in range(1, 7)]
        assert sorted(os.listdir(out)) == [*frames, "mine.jpg", "results.jsonl"]
        assert not list(sim.root.glob("run/dpudeck/saved-*"))


async def test_only_what_reached_the_disk_is_called_saved(tmp_path, monkeypatch):
    def fill_up(path, data):
        write(path, data[:10] if path.name == "frame-000003.jpg" else data)
        if path.name == "frame-000003.jpg":
            raise OSError(errno.ENOSPC, "No space left on device")

    write, events, out = Path.write_bytes, [], tmp_path / "out"
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    async with connected(monkeypatch, shared=True) as (_, board):
        request = RunRequest(str(network_file(tmp_path)), board.name, save=out)
        with claim_folder(out), pytest.raises(Refused, match="Another dpudeck is saving"):
            await run(request, events.append, NOBODY)
        with pytest.raises(DeckError, match="No space left"):
            await run(request, events.append, NOBODY)
    assert [it.frames for it in events if isinstance(it, Saved)] == [len(results(out))] == [2]
    assert sorted(os.listdir(out)) == ["frame-000001.jpg", "frame-000002.jpg", "results.jsonl"]


async def test_its_picture_needs_no_x_and_cpu_parts_go_through_graph_runner(tmp_path):
    network_file(tmp_path, [((10,), 2)], fix_point=5, tail="my-own")
    async with simulated_board() as sim:
        assert (await command(sim, "run", "net.xmodel", "--detach", cwd=tmp_path)).result["running"]
        (sim.root / "tmp/.X11-unix/X0").rename(sim.root / "X0")
        assert (await command(sim, "look", "-o", "now.png", cwd=tmp_path)).result["ok"]
        assert is_marked(tmp_path / "now.png")
        (sim.root / "X0").rename(sim.root / "tmp/.X11-unix/X0")
        (sim.root / "usr/lib/python3/vitis_ai_library.py").unlink()
        failed = await command(sim, "run", "net.xmodel", cwd=tmp_path)
        assert failed.result["error"]["kind"] == "no-graph-runner", failed.out


SCRIPT = """
import subprocess, sys, time, numpy, vart, xir
from helper import STATUS
print("words", sys.argv[1:], "usage : python3")
for n in range(5000):
    print("line", n)
daemon = [sys.executable, "-c", "import time; time.sleep(999) # left behind"]
subprocess.Popen(daemon, start_new_session=True)
graph = xir.Graph.deserialize("net.xmodel")
runner = vart.Runner.create_runner(graph.get_root_subgraph().toposort_child_subgraph()[1], "run")
ends = runner.get_input_tensors(), runner.get_output_tensors()
buffers = [[numpy.zeros(tensor.dims, "int8") for tensor in end] for end in ends]
while STATUS is None:
    runner.wait(runner.execute_async(*buffers))
sys.exit(STATUS)
"""


async def test_a_script_shows_its_output_its_rate_and_its_status_and_always_ends(tmp_path):
    (app := tmp_path / "my app").mkdir()
    network_file(app)
    (app / "infer.py").write_text(SCRIPT)
    own = ["a b", "$(id)", "--json", "{threads}"]

    async def run_with(status, *options):
        (app / "helper.py").write_text(f"STATUS = {status}")
        words = "run", "my app/infer.py", *options, "--board", sim.ssh, "--json", "--", *own
        env = {"DPUDECK_PASSWORD": sim.password}
        done = await asyncio.to_thread(dpudeck, *words, env=env, cwd=tmp_path)
        assert not [line for line in (await sim.processes()).values() if "left behind" in line]
        return done, [json.loads(line) for line in done.out.splitlines()]

    async with simulated_board() as sim:
        done, events = await run_with(0)
        assert (done.status, done.result["exit_status"]) == (0, 0), done.out
        lines = [event["text"] for event in events if event["event"] == "line"]
        assert lines == [f"words {own} usage : python3", *(f"line {n}" for n in range(5000))]
        done, _ = await run_with(7)
        assert (done.status, done.result["exit_status"]) == (1, 7)
        assert "Sending helper.py, " in done.out
        done, events = await run_with(None, "--seconds", "4")
        assert done.status == 0 and "exit_status" not in done.result
        rates = {(it["unit"], it["source"]) for it in events if it["event"] == "rate"}
        assert rates == {("jobs/s", "DPU job counter")}


async def test_watching_starts_each_good_change_and_outlasts_a_bad_one(tmp_path, monkeypatch):
    file, events, person = network_file(tmp_path, grids(18)), [], Person(1)

    def count(words):
        return sum(words in event.text for event in events if isinstance(event, Note))

    def plans():
        return {it.plan for it in events if isinstance(it, Status) and it.state == "running"}

    async with connected(monkeypatch, shared=True) as (sim, board):
        request = RunRequest(str(file), board.name, watch=True)
        watching = asyncio.create_task(run(request, events.append, person))
        await until(lambda: len(plans()) == 1)
        file.write_bytes(file.read_bytes()[:100])
        await until(lambda: count("is damaged"))
        network_file(tmp_path, grids(18), fingerprint=B4096)
        await until(lambda: count("does not fit"))
        network_file(tmp_path, grids(18, fix_point=2))
        await until(lambda: len(plans()) == 2)
        (tmp_path / "net.dpudeck.toml").write_text("threshold = 0.5")
        await until(lambda: len(plans()) == 3)
        assert (len(person.asked), count("Sending net.xmodel"), count("Sending setup.json,")) == (
            1,
            1,
            1,
        )
        network_file(tmp_path, grids(18), fingerprint=B4096)
        await until(lambda: count("does not fit") == 2)
        watching.cancel()
        await asyncio.wait([watching])
        with pytest.raises(Refused, match="does not fit"):
            await run(replace(request, seconds=1, family="yolov5"), ignore, NOBODY)
        assert not [line for line in (await sim.processes()).values() if "runner.pyz" in line]
        assert len(list(sim.root.glob("home/root/.dpudeck/**/*.xmodel"))) == 1


async def test_a_script_that_failed_runs_again_once_it_is_saved(tmp_path, monkeypatch):
    (script := tmp_path / "infer.py").write_text("print('first')\n1 / 0")
    events = []
    async with connected(monkeypatch, shared=True) as (_, board):
        request = RunRequest(str(script), board.name, watch=True)
        watching = asyncio.create_task(run(request, events.append, NOBODY))
        await until(lambda: Note("Waiting for a change.") in events)
        assert Line("first") in events and Line("ZeroDivisionError: division by zero") in events
        script.write_text("print('second')")
        await until(lambda: Line("second") in events)
        watching.cancel()
        await asyncio.wait([watching])


@pytest.mark.parametrize(
    ("demo", "options", "said"),
    [
        ("facedetect", {"watch": True}, "no files here to watch"),
        ("facedetect", {"family": "yolox"}, "for a model that is run by itself"),
        ("net.xmodel", {"words": ("clip.mp4",)}, "one word too many"),
        ("net.xmodel", {"watch": True, "until": "working"}, "--detach"),
        ("net.xmodel", {"source": "in", "save": "in"}, "replace the originals"),
        ("absent.py", {}, "There is no script"),
        ("in/infer.py", {"source": "camera"}, "would not be told"),
    ],
)
async def test_a_wrong_request_reaches_no_board(tmp_path, monkeypatch, demo, options, said):
    monkeypatch.chdir(tmp_path)
    network_file(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/infer.py").touch()
    options = {name: tmp_path / it if name == "save" else it for name, it in options.items()}
    with pytest.raises(Misuse, match=said):
        await run(RunRequest(demo, "not saved", **options), ignore, NOBODY)


async def test_a_gate_fails_below_its_rate_and_the_history_tells_builds_apart(tmp_path):
    async with simulated_board() as sim:
        system.tune(sim.root, rate=50)
        words = "bench", "net.xmodel", "-s", "1", "--min-fps"
        network_file(tmp_path, tail="softmax")
        assert (await command(sim, *words, "49.5", cwd=tmp_path)).status == 0
        network_file(tmp_path, grids(18))
        slow = await command(sim, *words, "50.5", cwd=tmp_path)
        assert (slow.status, slow.result["error"]["kind"]) == (1, "below-min-fps")
        model_file(tmp_path, SPLIT, name="net.xmodel")
        assert (await command(sim, *words, "1", cwd=tmp_path)).result["error"][
            "kind"
        ] == "not-whole"
    builds = {
        each["build"] for each in dpudeck("bench", "--history", "--json").result["measurements"]
    }
    for listing in (dpudeck("bench", "--history").out, dpudeck("bench", "--compare", "1,2").out):
        assert len(builds) == 2 and all(build in listing for build in builds)
