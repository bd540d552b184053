"""Demos and boards that fail, as the user is told of it."""

import asyncio
import contextlib

import pytest

from assets.core.errors import DeckError
from assets.core.events import Note, Step
from demos.agent.protocol import RAM
from demos.link import ssh
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.sim import system
from tests.demos.rig import connected, demo_processes, watch_until, working
from tests.support import until

pytestmark = pytest.mark.slow

FACES, ADAS = Choice("facedetect"), Choice("adas_detection")


async def test_each_failure_of_a_demo_gets_its_cause(monkeypatch):
    cases = [
        ("crash", FACES, "segmentation fault"),
        ("strange-fatal", FACES, "F"),
        ("wrong-fingerprint", FACES, "a different DPU"),
        ("bad-video", ADAS, "video"),
        ("false-fps", Choice("resnet50_mt_py"), "Python"),
        ("dpu-timeout", ADAS, "imeout"),
    ]
    async with connected(monkeypatch) as (sim, board):
        await board.setup()
        for fault, choice, words in cases:
            await sim.inject(fault)
            await Runner(board).start(choice)
            status = await watch_until(board, lambda now: not now.running)
            assert (status.state, status.results, status.rate) == ("failed", {}, None), fault
            assert words in status.fault.message + status.fault.line
            assert status.fault.fix
            assert await demo_processes(sim) == []
            await sim.clear(fault)


async def test_a_pause_is_no_hang_and_switching_leaves_one_demo(monkeypatch):
    async with connected(monkeypatch, faults=["no-counter"]) as (sim, board):
        system.tune(sim.root, startup=3)
        for choice in (ADAS, Choice("resnet50"), FACES):
            await Runner(board).start(choice)
            status = await watch_until(board, lambda now: now.state == "running" or now.fault)
            assert (status.running, status.fault) == (choice.demo, None)
            assert all(choice.demo in line for line in await demo_processes(sim))


async def test_old_firmware_is_warned_of_and_then_blamed(monkeypatch):
    events = []
    async with connected(monkeypatch, "serial", ["old-pmic"]) as (_, board):
        await Runner(board).start(ADAS, events.append)
        seen = []
        status = await watch_until(board, lambda now: now.fault, seen)
    assert any(isinstance(event, Note) and "may reset" in event.text for event in events)
    assert "rebooting" in {each.link for each in seen}
    assert (status.fault.kind, status.demo) == ("pmic-reset", "adas_detection")


@pytest.mark.parametrize(
    ("link", "fault"), [("serial", "unplug"), ("ssh", "ssh-drop"), ("ssh", "ssh-stall")]
)
async def test_a_lost_link_comes_back_to_the_same_run(link, fault, monkeypatch):
    monkeypatch.setattr(ssh, "MISSED_KEEPALIVES", 1)
    async with connected(monkeypatch, link) as (sim, board):
        await Runner(board).start(FACES)
        await watch_until(board, working)
        await sim.inject(fault)
        seen = []
        status = await watch_until(board, lambda now: now.notes and working(now), seen)
        assert "ran on" in status.notes[-1]
        assert all(each.stale for each in seen if each.link != "up")
        assert len(system.runs(sim.root)) == 1


@pytest.mark.parametrize("link", ["serial", "ssh"])
async def test_the_per_boot_steps_are_repeated_after_a_reboot(link, monkeypatch):
    async with connected(monkeypatch, link, model="uz3eg") as (sim, board):
        await board.setup(mode="800x600")
        await sim.inject("slow-countdown")
        await sim.inject("late-sshd")
        await sim.inject("reboot")
        await watch_until(board, lambda now: "The board rebooted." in now.notes)
        mode = sim.root / "run/standins/mode"
        await watch_until(board, lambda _: mode.exists() and "800x600" in mode.read_text())
        assert (sim.root / "run/standins/devmem").exists()


async def test_mending_that_was_cut_short_is_taken_up_again(monkeypatch):
    async with connected(monkeypatch, "serial", model="uz3eg") as (sim, board):
        await board.setup(mode="800x600")
        await board.reboot()
        mending = asyncio.create_task(Runner(board).status(mend=True))
        await until((sim.root / RAM.lstrip("/") / "pid").exists)
        mending.cancel()
        mode = sim.root / "run/standins/mode"
        await watch_until(board, lambda _: mode.exists() and "800x600" in mode.read_text())


async def test_set_up_warns_and_carries_on_where_it_can(monkeypatch):
    events = []
    faults = ["resize-fails", "few-modes", "busybox-dmesg"]
    async with connected(monkeypatch, faults=faults) as (sim, board):
        await board.setup(events.append)
        printk = sim.root / "proc/sys/kernel/printk"
        assert printk.read_text().startswith("1")
        await board.setup(kernel_messages=True)
        assert printk.read_text().startswith("7")
        await sim.inject("no-dpu-driver")
        with pytest.raises(DeckError, match="DPU"):
            await board.setup(again=True)
    warned = {e.name: e.fix for e in events if isinstance(e, Step) and e.state == "warning"}
    assert set(warned) == {"Resize and QoS", "Display"}
    assert "1280x720" in warned["Display"]


async def test_a_silent_board_that_starts_to_boot_no_longer_counts_as_hung(monkeypatch):
    async with connected(monkeypatch, link="serial") as (sim, board):
        await board.setup()
        await sim.inject("slow-countdown")
        await sim.power_cut()
        states = []
        async with asyncio.timeout(120), contextlib.aclosing(watch(Runner(board))) as statuses:
            async for status in statuses:
                if states[-1:] != [status.link]:
                    states.append(status.link)
                if status.link == "up":
                    break
                await sim.power_on()
        assert states == ["hung", "rebooting", "up"]
