"""A show lasts until someone ends it, and gives way to staff meanwhile."""

import asyncio
import signal
from functools import partial
from subprocess import PIPE

import pytest

from demos.board.board import open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.show.tile import stage
from demos.sim import system
from tests.demos.rig import command
from tests.demos.run.models import model_file
from tests.demos.show.booth import live, powered_off, programs, tile, turn
from tests.support import DPUDECK, until

pytestmark = pytest.mark.slow

FACES, POSE, ADAS = "test_video_facedetect", "pose_detection", "adas_detection"


async def status(sim):
    result = (await command(sim, "status")).result
    return result["running"], result["paused"], result["resume"]


async def boot(sim):
    await sim.power_on()
    await sim.settled()


async def started(sim, *words, after):
    """The installed command, once it has printed `after`."""
    words = (*map(str, words), "--board", sim.ssh, "--json")
    child = await asyncio.create_subprocess_exec(DPUDECK, *words, stdout=PIPE)
    while after not in (line := await child.stdout.readline()):
        assert line
    return child


async def test_single_runs_and_the_night_keep_a_show_and_only_a_stop_ends_it(booth):
    sim = await booth.board()
    booth.path.write_text(f'[[boards]]\naddress = "{sim.ssh}"\ndemos = ["facedetect"]\n')
    await booth.leave_playing()
    playing = "facedetect", [], True

    assert (await command(sim, "run", POSE, "--seconds", 1)).status == 0
    assert await status(sim) == playing
    child = await started(sim, "run", POSE, after=b'"rate"')
    child.send_signal(signal.SIGINT)
    await child.communicate()
    assert await status(sim) == playing
    await command(sim, "run", POSE, "--detach")
    assert await status(sim) == (POSE, ["facedetect"], True)
    assert (await command(sim, "stop")).result["stopped"] == POSE
    assert await status(sim) == playing
    # A laptop that went away between stopping its demo and giving the board back.
    async with open_board(sim.ssh) as board:
        await (runner := Runner(board)).start(Choice(POSE))
        await runner.stop_own()
    await command(sim, "stop")
    assert await status(sim) == playing

    assert (await booth.command("--stop", "--poweroff")).status == 0
    await powered_off(sim)
    await boot(sim)
    await until(lambda: programs(sim) == [FACES])

    await command(sim, "run", POSE, "--detach")
    assert (await booth.command("--stop")).status == 0
    assert await status(sim) == (None, [], False)
    await booth.leave_playing()
    assert [(await command(sim, "stop")).result["show_ended"] for _ in range(2)] == [True, False]


async def test_a_visitors_choice_waits_for_a_benchmark(booth):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect", ADAS))
    async with booth.laptop() as show:
        keeper = show.keepers[0]
        bench = await started(sim, "bench", "facedetect", "-s", 10, after=b"Measuring")
        board = await tile(show, lambda board: "Staff are using" in " ".join(board.notes))
        keeper.choose(1)
        assert stage(1, keeper.role, board, keeper.tile).phase == "away"
        await bench.communicate()
        assert bench.returncode == 0
        await tile(show, lambda board: live(board) and board.demo == ADAS)
    assert programs(sim) == [FACES, "test_performance_facedetect", ADAS]


async def test_a_killed_benchmark_leaves_no_model_and_the_show_is_kept(booth, tmp_path):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"))
    await booth.leave_playing()
    bench = await started(sim, "bench", model_file(tmp_path), "-s", 600, after=b"Measuring")
    bench.kill()
    await bench.communicate()
    card = sim.root / "home/root/.dpudeck"
    assert list(card.rglob("*.xmodel"))
    await sim.power_cut()
    await boot(sim)
    await until(lambda: programs(sim) == [FACES])
    assert not list(card.rglob("*.xmodel"))


async def test_a_hot_board_calls_a_person_when_doctor_says_no_go(booth):
    sim = await booth.board("zcu104")
    booth.write((sim.ssh, "facedetect"))
    async with booth.laptop() as show:
        await sim.inject("overheating")
        alarm = (await tile(show, lambda board: board.needs_person)).needs_person
        checks = {step["name"]: step for step in (await command(sim, "doctor")).events("step")}
    assert checks["Temperature"]["state"] == "failed"
    assert "too hot (95 °C or more)" in alarm and "too hot" in checks["Temperature"]["detail"]


async def test_a_camera_that_is_not_there_is_never_replaced_by_another(booth):
    sim = await booth.board()
    run = await command(sim, "run", "facedetect", "--source", "camera:3", "--seconds", 1)
    assert (run.status, run.result["error"]["kind"]) == (1, "no-camera")
    booth.write((sim.ssh, turn("facedetect", source="camera:3")))
    async with booth.laptop() as show:
        assert "a clip plays instead" in " ".join(show.boards()[0].notes)
    assert (sim.root / system.runs(sim.root)[-1]["arguments"][1]).is_file()


async def test_the_banner_follows_a_lock_down_from_elsewhere_and_a_spare_is_locked_too(booth):
    old, spare = await booth.board(), await booth.board()
    booth.write((old.ssh, "facedetect"))
    async with booth.laptop() as show:
        assert "Visitors can get into Left" in show.warning()
        assert (await command(old, "lockdown", "--yes")).status == 0
        await until(lambda: not show.warning())
    check = partial(command, spare, "lockdown", "--check", env={"DPUDECK_PASSWORD": old.password})
    assert (await check()).result["open"]
    await old.power_cut()
    assert (await booth.command("--swap", f"Left={spare.ssh}")).status == 0
    assert (await check()).result["open"] == []


async def test_a_card_that_refuses_the_playlist_fails_the_command_and_hides_no_rate(booth):
    sim = await booth.board()
    await command(sim, "setup")
    (sim.root / "home/root/.dpudeck/playlist.new").symlink_to("/dev/full")
    booth.write((sim.ssh, "facedetect"))
    await booth.leave_playing()
    run = await booth.command("--seconds", 1)
    assert run.status == 1 and "cannot resume" in run.result["error"]["message"]
    assert await status(sim) == ("facedetect", [], False)
