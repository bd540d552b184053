"""Habits of Xilinx's own programs, which the stand-ins share, as the user is told of them."""

import asyncio
import signal
import sys

import pytest

from assets.core.errors import Refused
from assets.core.events import Note
from demos.agent.machine import Machine
from demos.agent.protocol import Detail, Entry, Pulse, Reports, RunEnd
from demos.agent.run import Rules, Run
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.status import describe
from demos.sim import system
from tests.demos.rig import avi, connected, watch_until, working
from tests.support import until

ADAS = Choice("adas_detection")


async def ending(board, choice):
    await Runner(board).start(choice)
    return await watch_until(board, lambda now: not now.running)


@pytest.mark.slow
async def test_a_slowdown_shows_at_once_and_a_stop_leaves_time_to_tidy_up(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        system.tune(sim.root, rate=200, pace=1)
        await Runner(board).start(Choice("facedetect", source="pose.mp4"))
        fast = await watch_until(board, lambda now: working(now) and now.elapsed > 3)
        system.tune(sim.root, rate=1.5)
        # The demo's own average would need minutes to follow, and its frame ids now go in twos.
        truth = pytest.approx(1.5, rel=0.1)
        async with asyncio.timeout(30):
            slow = await watch_until(board, lambda now: now.rate.value == truth)
        assert (fast.rate.source, slow.rate.source) == ("demo", "demo")
        assert fast.rate.value > 100
        await Runner(board).stop()
        # A stand-in that is ended by a signal never logs this.
        pid = system.runs(sim.root)[-1]["pid"]
        assert f"client exits pid({pid})" in (sim.root / "run/standins/dmesg").read_text()


@pytest.mark.slow
async def test_q_is_no_crash_but_a_crash_still_is(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        for event, state in (("press-q", "finished"), ("crash", "failed")):
            await Runner(board).start(ADAS)
            await watch_until(board, working)
            await sim.inject(event)
            status = await watch_until(board, lambda now: not now.running)
            assert status.state == state
        assert "segmentation fault" in status.fault.message


@pytest.mark.slow
async def test_bad_clips_models_and_files_are_named(monkeypatch, tmp_path):
    def clip(name, *header):
        (tmp_path / name).write_bytes(avi(*header))
        return str(tmp_path / name)

    async with connected(monkeypatch) as (sim, board):
        (sim.root / "home/root/aboard.avi").write_bytes(avi(320, 240))
        for source in (clip("small.avi", 320, 240), "~/aboard.avi"):
            with pytest.raises(Refused, match=r"512x256 clip\. \w+\.avi is 320x240"):
                await Runner(board).start(Choice("segmentation", source=source))
        assert system.runs(sim.root) == []
        assert not list(sim.root.glob("home/root/.dpudeck/clips/*"))
        for size, warnings in (((512, 256), 0), ((1280, 720), 1), ((256, 512), 1)):
            events = []
            choice = Choice("segmentation", source=clip("other.avi", *size))
            await Runner(board).start(choice, events.append)
            assert sum(isinstance(e, Note) and "smear" in e.text for e in events) == warnings

        blank = clip("blank.avi", 512, 256, 0)
        for demo in ("adas_detection", "segmentation", "facedetect"):
            fault = (await ending(board, Choice(demo, source=blank))).fault
            assert fault.kind == "no-frames"
            assert "clip" in fault.fix

        await sim.inject("crash")
        fault = (await ending(board, Choice("facedetect"))).fault
        assert (fault.kind, fault.line) == ("crashed", "")

        listed_before = Runner(board)
        await listed_before.inventory()
        for model in ("yolov3_adas_pruned_0_9", "densebox_640_360"):
            next(sim.root.glob(f"**/{model}.xmodel")).write_bytes(b"")
        await listed_before.start(ADAS)
        assert (await watch_until(board, lambda now: not now.running)).fault.kind == "empty-xmodel"
        # The Library would say only that it cannot find the model.
        with pytest.raises(Refused, match="densebox_640_360 is an empty file"):
            await Runner(board).start(Choice("facedetect:densebox_640_360"))

        next(sim.root.glob("home/**/words.txt")).unlink()
        assert (await ending(board, Choice("resnet50"))).fault.kind == "no-words"


async def test_a_python_sample_is_not_given_the_time_that_others_get_to_tidy_up(tmp_path):
    """Its workers outlive INT. The clock stands still, so only its own words can end it."""
    script = (
        # A test run in the background hands SIGINT down ignored. The agent never does.
        "import signal, threading, time; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "worker = threading.Thread(target=time.sleep, args=(100,));"
        "worker.start(); print('working'); time.sleep(100)"
    )
    machine, lines = Machine(str(tmp_path)), []
    machine.ram, machine.uptime = str(tmp_path), lambda: 1.0
    entry = Entry("python", str(tmp_path), [sys.executable, "-c", script])
    run = Run(machine, entry, "", Rules([], []), lines.append, {})

    def step():
        run.read(1.0)
        if lines:
            run.stop(1.0)
        ends.append(run.outcome(1.0))
        return ends[-1]

    ends = []
    await until(step)
    assert (ends[-1].cause, ends[-1].status) == ("stopped", 128 + signal.SIGTERM)


@pytest.mark.parametrize(
    ("demo", "line", "unit"),
    [
        ("facedetect_benchmark", "FPS=40", "fps"),
        ("xdputil:split", "FPS= 40 number_of_frames= 400 time= 10 seconds.", "jobs/s"),
    ],
)
def test_what_xdputil_calls_fps_is_jobs_a_second(demo, line, unit):
    detail = Detail("", "", [], "finished", False, [], 0, True, (), "", demo=demo)
    reports = Reports(Pulse(1, None, (None, None), 0), detail, {}, RunEnd(demo, "done", 0, (line,)))
    rate = describe(reports, False, None).rate
    assert (rate.value, rate.unit) == (40, unit)
