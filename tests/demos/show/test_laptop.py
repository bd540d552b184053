"""A show from the laptop's side: reconnecting, several boards, spares and the day's end."""

import asyncio
import csv
import json
from subprocess import PIPE

import pytest

from assets.core.asking import NOBODY
from assets.core.errors import DeckError
from assets.core.events import ignore
from assets.files.error_log import log_path
from demos.results.scan import Problem
from demos.run.status import Status
from demos.show import tile as tiles
from demos.show.board_keeper import BoardKeeper
from demos.show.booth import load_booth
from demos.show.controller import Show
from demos.show.tile import Tile, has_only_failed
from demos.sim import system
from dpudeck.show import ChooseDemoRequest, ManageShowRequest, choose_demo, manage_show
from tests.demos.show.booth import live, powered_off, programs, rows, tile, turn
from tests.support import DPUDECK, until


@pytest.mark.slow
@pytest.mark.parametrize(("link", "drop"), [("ssh", "ssh-drop"), ("serial", "unplug")])
async def test_reconnecting_finds_the_demo_and_its_history_and_restarts_nothing(booth, link, drop):
    sim = await booth.board()
    booth.write((getattr(sim, link), "facedetect", "pose_detection"))
    async with booth.laptop() as show:
        await until(lambda: len(show.keepers[0].tile.status.recent) >= 8)
        await sim.inject(drop)
        await tile(show, lambda board: live(board) and "ran on" in " ".join(board.notes))
    async with booth.laptop() as show:
        assert len(show.keepers[0].tile.status.recent) >= 8
    assert programs(sim) == ["test_video_facedetect"]


@pytest.mark.slow
async def test_a_dead_board_calls_a_person_and_stalls_no_other(booth, monkeypatch):
    monkeypatch.setattr(tiles, "ALARM_AFTER", 4)
    left, right = await booth.board("u96v2"), await booth.board()
    booth.write((left.ssh, "facedetect"), (right.ssh, "facedetect", "pose_detection"))
    async with booth.laptop() as show:
        await left.inject("power-cut")
        board = await tile(show, lambda board: board.needs_person)
        assert board.stale and "power button" in board.needs_person
        await show.keepers[1].jump(1)
        await tile(show, lambda board: live(board) and board.demo == "pose_detection", 1)
        await left.power_on()
        assert (
            await tile(show, lambda board: live(board) and not board.needs_person)
        ).restarts == 1


@pytest.mark.slow
async def test_headless_reports_each_board_and_fails_for_one_that_is_away(booth):
    left, right = await booth.board("uz3eg", "not-built"), await booth.board("uz3eg", "unpowered")
    booth.write((left.ssh, "adas_detection", "pose_detection"), (right.ssh, "facedetect"))
    await booth.command("--resume")
    await until(lambda: programs(left))
    run = await booth.command("--seconds", 8)
    playing, away = run.result["boards"]
    assert (run.status, run.result["error"]["kind"]) == (1, "needs-person")
    assert "Right" in run.result["error"]["message"]
    assert (playing["demo"], playing["simulated"]) == ("pose_detection", True)
    assert "adas_detection is left out" in playing["notes"][0]
    assert (away["rate"], away["stale"]) == (None, True)
    assert "event" not in playing


def test_a_board_that_has_only_failed_does_not_count_as_playing():
    failing = Status(state="waiting", fault=Problem("crashed", "It crashed.", ""))
    fresh, played = Tile(0), Tile(0)
    fresh.take_status(failing, 1)
    played.take_status(Status(state="running"), 1)
    played.take_status(failing, 2)
    assert has_only_failed(fresh)
    assert not has_only_failed(played)


@pytest.mark.slow
async def test_a_short_watch_lasts_until_the_board_has_its_playlist(booth):
    sim = await booth.board()
    booth.write((sim.serial, "facedetect"))
    # Sending the agent over the cable takes longer than this.
    run = await booth.command("--seconds", 3)
    (board,) = run.result["boards"]
    # On a busy computer even the login may take longer, which must then be a failure.
    assert (run.status, board["demo"]) in [(0, "facedetect"), (1, None)]


@pytest.mark.slow
async def test_headless_says_where_a_rate_comes_from(booth):
    booth.write(((await booth.board()).ssh, "adas_detection"))
    show = await asyncio.create_subprocess_exec(DPUDECK, "show", booth.path, stdout=PIPE)
    try:
        while b"FPS" not in (line := await show.stdout.readline()):
            assert line
    finally:
        show.terminate()
        await show.wait()
    assert b"FPS (DPU job counter" in line


@pytest.mark.slow
async def test_an_unexpected_error_on_a_board_is_kept_in_the_log(booth, monkeypatch):
    monkeypatch.setattr(BoardKeeper, "begin", lambda *_, wait: 1 / 0)
    booth.write(("sim:uz3eg", "facedetect"))
    show = Show(load_booth(booth.path))
    async with show.playing():
        error = await until(lambda: show.keepers[0].tile.error)
    assert str(log_path()) in error.fix
    assert "ZeroDivisionError" in log_path().read_text()


@pytest.mark.slow
async def test_verbs_act_on_the_show_that_is_playing_under_any_name_of_its_file(booth):
    # A second connection to sim:MODEL would reach a new board, which has played nothing.
    booth.write(("sim:uz3eg", "facedetect", "pose_detection"))
    (alias := booth.path.with_name("alias.toml")).symlink_to(booth.path)

    async def choose(board, demo):
        await choose_demo(ChooseDemoRequest(alias, board, demo), ignore, NOBODY)

    with pytest.raises(DeckError, match="not playing here"):
        await choose(1, 1)
    async with booth.laptop() as show:
        for board, demo in (0, 1), (2, 1), (1, 0), (1, 3):
            with pytest.raises(DeckError, match=r"has (1 board|2 demos)"):
                await choose(board, demo)
        await choose(1, 2)
        await tile(show, lambda board: live(board) and board.demo == "pose_detection")
        watched = await manage_show(ManageShowRequest(alias, seconds=0), ignore, NOBODY)
        assert watched.boards[0].demo == "pose_detection" and show.is_playing
        await manage_show(ManageShowRequest(alias, stop=True), ignore, NOBODY)
        await tile(show, lambda board: board.state == "stopped")


@pytest.mark.slow
async def test_a_spare_takes_over_only_if_it_answers(booth):
    old, spare = await booth.board(), await booth.board("uz3eg", "unpowered")
    booth.write((old.ssh, "pose_detection"))
    booth.path.write_text(f"# Ours\n{booth.path.read_text()}")
    await old.power_cut()
    assert (await booth.command("--swap", f"left={spare.ssh}")).status == 1
    assert (await booth.command("--swap", "left=typo")).result["error"]["kind"] == "bad-show"
    assert load_booth(booth.path).plan.boards[0].address == old.ssh
    await spare.power_on()
    await spare.settled()
    assert (await booth.command("--swap", f"left={spare.ssh}")).status == 0
    await until(lambda: programs(spare) == ["pose_detection"])
    assert load_booth(booth.path).plan.boards[0].address == spare.ssh
    assert booth.path.read_text().startswith("# Ours")
    # No laptop had met the old board, and it was swapped out all the same.
    await booth.command("--export", report := booth.path.with_name("day.json"))
    rows = json.loads(report.read_text())["rows"]
    assert [(row["address"], row["swapped_out"]) for row in rows] == [
        (old.ssh, True),
        (spare.ssh, False),
    ]


@pytest.mark.slow
async def test_a_spare_on_a_cable_starts_at_once_and_gets_the_clips_that_can_be_sent(booth):
    spare, folder = await booth.board(), booth.path.parent
    (folder / "huge.mp4").write_bytes(bytes(6_000_000))
    (folder / "small.mp4").write_bytes(bytes(30_000))
    demos = turn("facedetect", source="huge.mp4"), turn("adas_detection", source="small.mp4")
    booth.write((str(folder / "unplugged"), *demos, "pose_detection"))
    run = await booth.command("--swap", f"Left={spare.serial}")
    assert run.status == 0 and "huge.mp4" in run.events("note")[0]["text"]
    await until(lambda: programs(spare) == ["pose_detection"])
    async with booth.laptop() as show:
        board = await tile(show, lambda b: live(b) and len(b.notes) == 1)
        assert show.snapshot().faces[0].playlist == ("Driver assistance", "Body pose")
    assert "huge.mp4" in board.notes[0]


@pytest.mark.slow
async def test_the_days_end_exports_and_shuts_down_though_one_board_is_dead(booth, tmp_path):
    left, right = await booth.board(), await booth.board()
    system.tune(left.root, rate=40)
    booth.write((left.ssh, "facedetect"), (right.ssh, "facedetect"))
    async with booth.laptop() as show:
        await left.inject("crash")
        await tile(show, lambda board: live(board) and board.restarts)
    await right.power_cut()
    summary, history = tmp_path / "day.csv", tmp_path / "day.json"
    run = await booth.command("--export", summary, "--journal", history, "--stop", "--poweroff")
    assert run.status == 1 and "not on Right" in run.result["error"]["message"]
    assert (run.result["path"], run.result["journal"]) == (str(summary), str(history))
    row, dead = csv.DictReader(summary.read_text().splitlines())
    assert [row[key] for key in ("board", "simulated", "demo", "unit", "restarts", "boots")] == [
        *("Left", "True", "facedetect", "fps", "1", "1")
    ]
    assert float(row["mean_rate"]) == pytest.approx(40, rel=0.5)
    assert int(row["uptime_s"]) >= int(row["running_s"]) > 0
    assert (dead["board"], dead["demo"]) == ("Right", "") and float(dead["availability"]) < 1
    kinds = [row["kind"] for row in json.loads(history.read_text())["rows"]]
    assert [kind for kind in kinds if kind != "total"] == ["boot", "plan", "start", "fault"]
    await powered_off(left)


@pytest.mark.slow
async def test_the_report_takes_from_the_journal_what_no_laptop_watched(booth, tmp_path):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"))
    await booth.command("--resume")
    await booth.command("--export", report := tmp_path / "day.json")
    (row,) = json.loads(report.read_text())["rows"]
    assert (row["availability"], row["unknown_s"]) == (1, 0)


@pytest.mark.slow
async def test_a_board_that_was_shut_down_is_picked_up_in_the_morning(booth):
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"))
    async with booth.laptop() as show:
        await show.end(ignore, poweroff=True)
        await powered_off(sim)
        assert show.boards()[0].state == "off"
        await sim.power_on()
        assert (await tile(show, live)).restarts == 0
    assert not rows(sim, "reset")
