"""The catalogue and the benchmarks, on the simulated board."""

import asyncio
import csv
import signal

import pytest

from assets.catalog.demos import all_demos
from assets.core.errors import DeckError
from assets.core.events import ignore
from assets.files.paths import state_dir
from demos.bench import plan
from demos.bench.measure import Recorder, measure
from demos.bench.records import by_run, history
from demos.board.board import open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.sim import simulated_board
from tests.support import DPUDECK, dpudeck

pytestmark = pytest.mark.slow

FACES = Choice("facedetect_benchmark:densebox_320_320", threads=1, seconds=10)


@pytest.fixture
async def sim(request, monkeypatch):
    async with simulated_board(faults=getattr(request, "param", ())) as simulated:
        monkeypatch.setenv("DPUDECK_PASSWORD", simulated.password)
        yield simulated


async def command(*words):
    return await asyncio.to_thread(dpudeck, *words)


async def programs(sim, name):
    return [line for line in (await sim.processes()).values() if name in line]


async def measured(board, *trials):
    await measure(Runner(board), trials, ignore, recorder := Recorder())
    return recorder.measurements


async def at_work(board):
    while (status := await Runner(board).status()).state == "starting":
        await asyncio.sleep(0.05)
    return status


async def test_every_entry_starts_and_stops(sim):
    async with open_board(sim.ssh) as board:
        runner = Runner(board)
        inventory = await runner.inventory()
        offered = plan.offered(inventory)
        assert [plan.benchmark_for(choice.demo) for choice in offered] == offered
        for demo in filter(inventory.offers, all_demos().values()):
            reason = inventory.why_not(Choice(demo.id))
            assert reason in (None, demo.unavailable), demo.id
            if reason:
                continue
            await runner.start(Choice(demo.id))
            status = await at_work(board)
            assert (status.running, status.state, status.fault) == (demo.id, "running", None)
            program = next(word for word in demo.command if word.startswith("./"))[1:]
            assert await programs(sim, program), demo.id
            await runner.stop()
            assert not await programs(sim, program), demo.id


async def test_the_probe_suits_a_serial_line(sim):
    async with open_board(sim.serial) as board:
        before = await sim.counters()
        inventory = await Runner(board).inventory()
        after = await sim.counters()
    assert inventory.why_not(Choice("adas_detection")) is None
    carried = after.to_board + after.from_board - before.to_board - before.from_board
    assert 0 < carried < 2 * 11520


@pytest.mark.parametrize("sim", [["not-built", "webm-clips", "renamed-ppdemo"]], indirect=True)
async def test_the_command_says_what_can_run(sim):
    result = (await command("demos", "--board", sim.ssh, "--json")).result
    reasons = {demo["id"]: demo["reason"] for demo in result["demos"]}
    assert reasons["adas_detection"] == "adas_detection is not built"
    assert reasons["ppdemo"] is reasons["pose_detection"] is None
    assert result["simulated"]
    assert {clip.rpartition(".")[2] for clip in result["clips"]} == {"webm"}


async def test_a_benchmark_of_a_set_number_of_frames_ends_with_its_figure():
    run = await command("bench", "resnet50_mt_py", "--board", "sim:u96v2", "--json")
    assert run.result["measurements"][0]["fps"] == 30.19


@pytest.mark.parametrize("sim", [["quick", "false-fps"]], indirect=True)
async def test_bench_keeps_going_after_a_false_figure(sim, tmp_path):
    file = tmp_path / "out.csv"
    names = "inception_v1_mt_py", "facedetect"
    run = await command("bench", *names, "-t", "1,2", "-s", 20, "--board", sim.ssh, "-o", file)
    assert (run.status, "2 of 4 benchmarks failed" in run.err) == (1, True)
    assert run.out.startswith("SIMULATED Run 1")
    assert "114.19 FPS published" in run.out
    rows = list(csv.DictReader(file.read_text().splitlines()))
    assert {row["simulated"] for row in rows} == {"True"}
    assert 0 < float(rows[-1]["peak_share"]) < 1
    has = [(bool(row["reason"]), bool(row["fps"]), bool(row["dpu_mean"])) for row in rows]
    assert has == [(True, False, False)] * 2 + [(False, True, True), (False, True, False)]


@pytest.mark.parametrize("sim", [["quick", "old-pmic"]], indirect=True)
async def test_a_reset_fails_one_benchmark_and_the_next_runs(sim):
    async with open_board(sim.ssh) as board:
        heavy, light = await measured(board, Choice("resnet50_mt_py:resnet50"), FACES)
    assert (heavy.fps, "PMIC" in heavy.reason + heavy.fix) == (None, True)
    assert light.fps
    assert by_run(history()) == {1: [heavy, light]}


@pytest.mark.parametrize("sim", [["quick"]], indirect=True)
async def test_figures_survive_a_damaged_history(sim):
    state_dir().mkdir(parents=True, exist_ok=True)
    (state_dir() / "benchmarks.json").write_text("{")
    run = await command("bench", "reid", "-s", 10, "--board", sim.ssh, "--json")
    assert run.result["measurements"][0]["fps"] > 0
    assert any("Not kept" in note["text"] for note in run.events("note"))
    assert (state_dir() / "benchmarks.json").read_text() == "{"


async def test_the_figure_of_another_run_of_the_same_benchmark_is_never_taken(sim):
    async with open_board(sim.ssh) as board:
        await board.setup()
        measuring = asyncio.ensure_future(measured(board, Choice(FACES.demo, seconds=600)))
        while (await Runner(board).status()).state != "running":
            await asyncio.sleep(0.05)
        await Runner(board).start(FACES)
        with pytest.raises(DeckError, match="stopped on the board"):
            await measuring
    assert by_run(history()) == {}


async def test_ctrl_c_stops_the_program_on_the_board(sim):
    words = "bench", "facedetect", "-s", "600", "--board", sim.ssh, "--json"
    child = await asyncio.create_subprocess_exec(DPUDECK, *words, stdout=asyncio.subprocess.PIPE)
    async for line in child.stdout:
        if b'"Measuring"' in line:
            break
    assert await programs(sim, "test_performance")
    child.send_signal(signal.SIGINT)
    await child.communicate()
    assert child.returncode == 130
    assert not await programs(sim, "test_performance")
