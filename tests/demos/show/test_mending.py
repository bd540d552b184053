"""Finding what will not play, and mending a show while it runs."""

import asyncio
import json

import pytest

from assets.core.events import ignore
from assets.files.paths import config_dir
from demos.run.choice import remember_models
from demos.show.booth import load_booth
from demos.show.controller import Show
from tests.demos.rig import avi
from tests.demos.run.models import model_file, network_file
from tests.demos.show.booth import live, programs, rows, tile, turn
from tests.demos.show.folder import DEMOS, booth_folder, fingerprint
from tests.demos.show.test_screens import errand, wall
from tests.pilot import screen_text, see
from tests.support import dpudeck, until

pytestmark = pytest.mark.slow
ON_BOARD = '[[demos]]\nid = "absent"\nfolder = "~/absent"\ncommand = ["./go"]\n'
FOREIGN = '[[demos]]\nid = "foreign"\nfolder = "hats"\ncommand = ["./foreign"]\n'
NO_SCRIPT = '[[demos]]\nid = "lost"\nfolder = "count"\ncommand = ["python3", "-u", "gone.py"]\n'


async def test_the_doctor_names_each_demo_that_would_not_play(booth, tmp_path):
    sim = await booth.board("kv260", "no-camera", "no-model")
    booth_folder(tmp_path).unlink()
    (tmp_path / "demos.toml").write_text(DEMOS + ON_BOARD + FOREIGN + NO_SCRIPT)
    (tmp_path / "hats/foreign").write_bytes(b"\x7fELF" + bytes(60))
    model_file(tmp_path / "hats", fingerprint=fingerprint("kv260@2.5"), name="helmets.xmodel")
    network_file(tmp_path, name="other.xmodel")
    (tmp_path / "phone.mp4").write_bytes(b"\0clip")
    (tmp_path / "needy.py").write_text("import os\nimport needs")
    (tmp_path / "needs.py").write_text("import needy, no_such_module")
    (tmp_path / "own_path.py").write_text("import sys\nsys.path.append('lib')\nimport helper")
    remember_models({"elsewhere": "YOLOv3"})
    expected = {
        turn("own_path.py"): "done: its program is there",
        turn("lost"): "failed: has no gone.py",
        turn("yolov3:elsewhere"): "failed: no model 'elsewhere'",
        turn("models/net.xmodel", source="yard.webm"): "done: a frame of yard.webm was decoded",
        turn("count/count.py"): "done: its program is there",
        turn("yolov3"): "warning: there is no camera, so",
        turn("absent"): "failed: ~/absent is not on the board",
        turn("facedetect"): "failed: is not installed",
        turn("yolov3", source="phone.mp4"): "failed: no frame of phone.mp4",
        turn("yolov3", source="camera"): "failed: needs a camera",
        turn("other.xmodel"): "failed: does not fit",
        turn("hard_hats"): "failed: helmets.xmodel was compiled for Vitis-AI 2.5",
        turn("foreign"): "failed: no program for this board's processor",
        turn("needy.py"): "failed: no module no_such_module",
    }
    booth.write((sim.ssh, *expected), ("unsaved", "ppdemo"))
    run = await asyncio.to_thread(dpudeck, "doctor", "--show", booth.path, "--json")
    left, right = run.result["boards"]
    assert (run.status, left["error"]["kind"]) == (1, "no-go")
    assert (right["name"], right["error"]["kind"]) == ("Right", "unknown-board")
    for check, wanted in zip(left["checks"][-len(expected) :], expected.values(), strict=True):
        state, words = wanted.split(": ")
        assert check["state"] == state and words in check["detail"], check
    assert not [it for it in programs(sim) if it != "xdputil"]


async def test_a_saved_change_restarts_only_what_changed_and_a_bad_one_nothing(booth, tmp_path):
    left, right = await booth.board(), await booth.board()
    (script := tmp_path / "go.py").write_text("import time\ntime.sleep(99)")
    booth.write((left.ssh, "facedetect"), (right.ssh, "facedetect"))

    def starts(sim):
        return [row.demo for row in rows(sim, "start")]

    async with booth.laptop() as show:
        smile, clip = turn("facedetect", title="Smile"), turn("yolov3", source="a.avi")
        (tmp_path / "a.avi").write_bytes(avi(640, 480))
        booth.write((left.ssh, "resnet50", smile), (right.ssh, "go.py", clip), title="New")
        await until(lambda: show.snapshot().faces[0].title == "Smile")
        await until(lambda: starts(right) == ["facedetect", "go.py"])
        assert programs(left) == ["test_video_facedetect"] and show.plan.title == "New"
        script.write_text("import time\ntime.sleep(98)")
        await until(lambda: len(rows(right, "plan")) == 3)

        good = booth.path.read_text()
        booth.path.write_text(good.replace("go.py", "later.py"))
        await until(lambda: "no script" in show.snapshot().mistake)
        assert show.snapshot().faces[1].playlist == ("Go", "YOLOv3")
        script.rename(tmp_path / "later.py")
        await until(lambda: starts(right)[-1] == "later.py" and not show.snapshot().mistake)

        (tmp_path / "a.avi").unlink()
        await until(lambda: "a.avi is gone" in show.snapshot().mistake)

        booth.path.unlink()
        booth.write((left.ssh, "resnet50", smile))
        await until(lambda: len(show.boards()) == 1)
        assert programs(left) == ["test_video_facedetect"] and len(rows(left, "plan")) == 2
        # A slide show's rate says nothing of the board.
        await show.keeper(1).jump(0)
        await tile(show, lambda board: board.demo == "resnet50" and live(board))
        assert show.snapshot().stages[0].fps is None


async def test_staff_have_the_doctor_the_log_and_a_reboot_at_a_tile(booth):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect", "pose_detection"))
    app = wall(booth)
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "1 ▶ Face detection  2 Body pose")
        await see(app, "FPS")
        await sim.inject("strange-fatal")
        await see(app, "1 restart")
        await errand(pilot, "Read the log")
        await see(app, "Check failed")
        await pilot.press("escape", "enter")
        await see(app, "Run the doctor on Left")
        await pilot.press("enter")
        await see(app, "Go (SIMULATED)")
        await pilot.press("escape")
        await errand(pilot, "Swap a spare")
        await see(app, "takes over from Left")
        await pilot.pause()
        assert "a simulated" not in screen_text(app)
        await pilot.press("escape")
        await errand(pilot, "Reboot Left")
        await see(app, "Its demo stops")
        await pilot.press("y")
        await see(app, "Done.")
        assert (await sim.counters()).boots == 2
        await until(lambda: programs(sim) == ["test_video_facedetect"])


async def test_a_board_with_nothing_to_play_can_still_be_rebooted(booth):
    sim = await booth.board("uz3eg", "no-model")
    booth.write((sim.ssh, "facedetect"))
    show = Show(load_booth(booth.path))
    async with show.playing():
        await tile(show, lambda board: "not installed" in " ".join(board.notes))
        await show.reboot("Left", ignore)
    assert (await sim.counters()).boots == 2


async def test_a_rehearsal_plays_the_file_as_it_is_and_leaves_no_trace(booth, tmp_path):
    show = booth_folder(tmp_path)
    show.write_text(show.read_text().partition('[[boards]]\nname = "Right"')[0])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    report = config_dir().parent.parent / "day.json"
    run = await booth.command("--rehearse", "--seconds", "2", "--export", report)
    assert run.status == 0, run.out
    assert [(it["name"], it["demo"], it["notes"]) for it in run.result["boards"]] == [
        ("Left", "net.xmodel", []),
        ("Middle", "hard_hats", []),
    ]
    assert {row["model"] for row in json.loads(report.read_text())["rows"]} == {"KV260", "ZCU104"}
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    assert not (config_dir() / "boards.json").exists()
