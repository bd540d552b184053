"""What a board does by itself."""

from itertools import pairwise

import pytest

from assets.files.paths import config_dir
from demos.sim import system
from tests.demos.rig import command
from tests.demos.show.booth import live, mode, programs, rows, tile, turn
from tests.support import until

pytestmark = pytest.mark.slow

IMPATIENT = """
[[samples]]
name = "facedetect"
models = ["densebox_640_360"]
pause = 3
"""


def card_files(sim):
    on_card = (path for path in sim.root.rglob("*") if path.is_file())
    ram = tuple(str(sim.root / name) for name in ("run", "tmp", "proc", "sys", "dev", "var/run"))
    return {path: path.stat().st_mtime_ns for path in on_card if not str(path).startswith(ram)}


async def test_the_playlist_rotates_with_the_laptop_gone_and_writes_only_the_journal(booth):
    sim = await booth.board()
    booth.write((sim.ssh, turn("facedetect", 3), turn("pose_detection", 1, mode="1280x720")))
    await booth.leave_playing()
    before, seen = card_files(sim), len(programs(sim))
    await until(lambda: mode(sim) == "1280x720")
    await until(lambda: len(programs(sim)) >= seen + 3)
    assert programs(sim)[:4] == ["test_video_facedetect", "pose_detection"] * 2
    assert not rows(sim, "fault")
    changed = [path.name for path, time in card_files(sim).items() if before.get(path) != time]
    assert [name for name in changed if not name.endswith(".pyc")] == ["journal"]


async def test_a_demo_keeps_its_own_mode_until_a_set_up_names_another(booth):
    sim = await booth.board()
    booth.write((sim.ssh, turn("facedetect", mode="1280x720")))
    await booth.leave_playing()
    await until(lambda: mode(sim) == "1280x720")
    await booth.leave_playing()
    assert mode(sim) == "1280x720"
    assert (await command(sim, "setup", "--mode", "800x600")).status == 0
    assert mode(sim) == "800x600"


async def test_a_clip_that_ends_plays_again_and_is_no_restart(booth):
    sim = await booth.board("uz3eg", "quick")
    booth.write((sim.ssh, "pose_detection", "facedetect"))
    async with booth.laptop() as show:
        await until(lambda: programs(sim).count("pose_detection") >= 3)
        assert (await tile(show, live)).restarts == 0
    assert set(programs(sim)) == {"pose_detection"}


async def test_a_crash_and_a_hang_are_mended_with_the_laptop_gone(booth):
    config_dir().mkdir(parents=True)
    (config_dir() / "demos.toml").write_text(IMPATIENT)
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"))
    await booth.leave_playing()
    for count, fault in enumerate(("crash", "hang"), 2):
        await sim.inject(fault)
        await until(lambda count=count: len(programs(sim)) >= count)
    assert rows(sim, "fault")[-1].details["text"] == "hung"
    assert sum("test_video" in line for line in (await sim.processes()).values()) == 1
    async with booth.laptop() as show:
        assert show.boards()[0].restarts == 2


async def test_a_demo_that_always_crashes_backs_off_and_calls_a_person_until_it_works(booth):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"))
    async with booth.laptop() as show:
        await sim.inject("crash-always")
        board = await tile(show, lambda board: board.needs_person)
        assert "keeps failing" in board.needs_person
        system.mend(sim.root, "crash-always")
        await tile(show, lambda board: live(board) and not board.needs_person)
    starts = [run["started"] for run in system.runs(sim.root)][1:5]
    waits = [after - before for before, after in pairwise(starts)]
    assert all(wait >= least for wait, least in zip(waits, (1, 2, 4), strict=True))


async def test_dpu_timeouts_get_three_reboots_an_hour_and_then_a_person(booth):
    # Dropbear starts the agent with no sbin on its PATH.
    sim = await booth.board("zcu102@2.0")
    booth.write((sim.ssh, "facedetect"), resume=False)
    await booth.leave_playing()
    for boots in (2, 3, 4):
        await sim.inject("dpu-timeout")
        await until(lambda boots=boots: len(rows(sim, "boot")) == boots and programs(sim))
    assert not list(sim.root.glob("etc/*/*dpudeck*")), "resuming was not asked for"
    async with booth.laptop() as show:
        await sim.inject("dpu-timeout")
        board = await tile(show, lambda board: board.needs_person)
    assert "reboots have not cured it" in board.needs_person
    assert (await sim.counters()).boots == 4


async def test_a_board_resumes_after_a_power_cut_until_that_is_removed(booth):
    sim = await booth.board("u96v2")
    booth.write((sim.ssh, "facedetect", turn("pose_detection", mode="800x600")), resume=False)
    async with booth.laptop() as show:
        await show.keepers[0].jump(1)
        await tile(show, lambda board: live(board) and board.demo == "pose_detection")
    assert not list(sim.root.glob("etc/*/*dpudeck*"))
    assert "power button" in (await booth.command("--resume")).events("step")[-1]["detail"]

    await sim.power_cut()
    await sim.power_on()
    await until(lambda: rows(sim, "reset") and programs(sim) and mode(sim) == "800x600")
    assert programs(sim) == ["pose_detection"]

    assert (await booth.command("--no-resume")).result["ok"]
    assert not list(sim.root.glob("etc/*/*dpudeck*"))
    await sim.inject("reset")
    await sim.settled()
    assert not any("agent" in line for line in (await sim.processes()).values())


async def test_a_demo_that_keeps_resetting_the_board_gives_way_to_a_light_one(booth):
    sim = await booth.board("u96v2")
    booth.write((sim.ssh, "adas_detection"), resume=True)
    await booth.leave_playing()
    await sim.inject("old-pmic")
    await until(lambda: "test_video_facedetect" in programs(sim))
    assert (await sim.counters()).boots == 3
    async with booth.laptop() as show:
        board = show.boards()[0]
    assert board.demo.startswith("facedetect")
    assert "adas_detection is set aside" in " ".join(board.notes)
    assert "PMIC" in " ".join(board.notes)


async def test_the_watchdog_reboots_after_a_panic(booth):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"), resume=True, watchdog=True)
    await booth.leave_playing()
    await sim.inject("panic")
    await until(lambda: rows(sim, "reset") and programs(sim), 120)


async def test_the_camera_and_the_monitor_may_be_replugged(booth):
    sim = await booth.board()
    booth.write((sim.ssh, turn("facedetect", source="camera", mode="1280x720")))

    def source():
        return system.runs(sim.root)[-1]["arguments"][1]

    async with booth.laptop() as show:
        first = source()
        await sim.inject("no-camera")
        await tile(show, lambda board: live(board) and "clip plays" in " ".join(board.notes))
        assert (sim.root / source()).is_file()
        await sim.inject("replug-camera")
        await until(lambda: source().isdigit())
        assert source() != first

        await sim.inject("no-monitor")
        await tile(show, lambda board: "monitor" in (board.needs_person or ""))
        await sim.inject("replug-monitor")
        await tile(show, lambda board: live(board) and not board.needs_person)
        assert mode(sim) == "1280x720"


async def test_only_a_monitor_that_the_show_has_had_is_missed_even_after_a_reboot(booth):
    sim = await booth.board("uz3eg", "no-monitor")
    booth.write((sim.ssh, "facedetect"))

    def misses(board):
        return "monitor" in (board.needs_person or "")

    async with booth.laptop() as show:
        assert (show.boards()[0].needs_person, show.boards()[0].notes) == (None, ())
        await sim.inject("replug-monitor")
        await until((sim.root / "home/root/.dpudeck/monitor").exists)
        await sim.inject("no-monitor")
        await tile(show, misses)
        assert show.snapshot().stages[0].phase == "playing"
        await sim.inject("reboot")
        await tile(show, lambda board: not live(board))
        await tile(show, lambda board: live(board) and misses(board))
    assert (await booth.command("--stop")).status == 0
    async with booth.laptop() as show:
        assert not show.boards()[0].needs_person
