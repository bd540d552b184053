"""The laptop and the agent, when a request fails or two commands meet."""

import asyncio
import os
import signal
import zipfile
from dataclasses import dataclass
from unittest import mock

import psutil
import pytest

from assets.core.errors import DeckError
from assets.core.events import Line, Progress, ignore
from assets.files.paths import config_dir
from demos.agent.protocol import Jump, seal
from demos.board import agent_client
from demos.board.board import open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.watch import ended, run_demo, under_way
from demos.sim import simulated_board
from tests.demos.rig import command, connected, watch_until, working
from tests.demos.show.booth import programs, rows
from tests.support import until

BAD_ENV = """
[[demos]]
id = "mine"
title = "Mine"
folder = "~"
command = ["sleep", "9"]
env = {"A=B" = "1"}
"""


@dataclass
class Later:
    ACTION = "later"


@pytest.mark.slow
async def test_two_set_ups_take_turns_and_nothing_that_fails_disturbs_the_show(
    monkeypatch, tmp_path
):
    config_dir().mkdir(parents=True)
    (config_dir() / "demos.toml").write_text(BAD_ENV)
    async with connected(monkeypatch) as (sim, board), open_board(sim.ssh) as other:
        await asyncio.gather(board.setup(again=True), other.setup(again=True))
        await Runner(board).play([Choice("facedetect")])
        await watch_until(board, working)

        refused = (await command(sim, "run", "mine")).result["error"]
        assert (refused["kind"], "'A=B'" in refused["message"]) == ("bad-demo", True)
        for request, kind in ((Later(), "unknown-request"), (Jump("x"), "request-failed")):
            with pytest.raises(DeckError) as failure:
                await board.agent.ask(request)
            assert failure.value.kind == kind

        def interrupt(event):
            if isinstance(event, Progress):
                uploading.cancel()

        (clip := tmp_path / "clip.mp4").write_bytes(b"frames")
        choice = Choice("adas_detection", source=str(clip))
        uploading = asyncio.create_task(run_demo(Runner(other), choice, interrupt))
        await asyncio.wait([uploading])
        assert uploading.cancelled()

        assert (await Runner(board).status()).running == "facedetect"
        assert (programs(sim), len(rows(sim, "boot"))) == (["test_video_facedetect"], 1)


@pytest.mark.slow
async def test_a_log_holds_its_own_run_and_a_broken_agent_is_told_of_and_replaced(monkeypatch):
    async with connected(monkeypatch, faults=["strange-fatal"]) as (sim, board):
        logs = []
        for end in (ended, under_way):
            async with open_board(sim.ssh) as fresh:
                events = []
                runner = Runner(fresh)
                await run_demo(runner, Choice("facedetect"), events.append, until=end)
                logs.append({event.text for event in events if isinstance(event, Line)})
                await runner.stop()
        assert ["Check failed" in " ".join(log) for log in logs] == [True, False]

        ram = sim.root / "run/dpudeck"
        supervisor = int((ram / "pid").read_text())
        await Runner(board).start(Choice("facedetect"))
        os.kill(supervisor, signal.SIGKILL)
        await until(lambda: not psutil.pid_exists(supervisor))
        assert await Runner(board).stop() == "facedetect"

        os.killpg(supervisor, signal.SIGSTOP)
        with (
            mock.patch.object(agent_client, "RESEND_AFTER", 0.1),
            pytest.raises(DeckError, match="did not answer 'jump'"),
        ):
            await board.agent.ask(Jump(0), timeout=0.1)
        monkeypatch.setattr(agent_client, "FIRST_REPORT_TIMEOUT", 0)
        for status in ("garbage", seal([1]), seal({"format": 1, "sums": {}}), None):
            if status:
                (ram / "status").write_text(status)
            else:
                (ram / "status").unlink()
            with pytest.raises(agent_client.AgentUnreadable):
                await Runner(board).stop()
        await board.setup()
        assert (await Runner(board).status()).state == "idle"


def test_a_laptop_with_another_zlib_has_the_same_build(monkeypatch):
    """Windows Python has zlib-ng from 3.14 on. Taking over a booth must restart no agent."""
    ours, theirs = agent_client.AgentArchive("[], []"), agent_client.AgentArchive("[], []")
    data, compressor = ours.data, zipfile._get_compressor
    monkeypatch.setattr(zipfile, "_get_compressor", lambda kind, _: compressor(kind, 1))
    assert theirs.data != data and theirs.build == ours.build


@pytest.mark.slow
async def test_a_user_who_is_not_root_cannot_shut_the_board_down(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        board.link.no_root = DeckError("needs-root", "sudo refused.", "")
        with pytest.raises(DeckError, match="sudo refused"):
            await board.poweroff()
        assert await sim.state() == "up"


def as_another_build(board):
    """Makes that connection a laptop's that has another version of dpudeck."""
    theirs = agent_client.AgentArchive("[], []")
    theirs.version, theirs.build = "later", "later-rules"
    board.agent._version = theirs.version
    return mock.patch.object(agent_client, "archive", lambda: theirs)


@pytest.mark.slow
async def test_two_builds_do_not_keep_replacing_each_others_agent(monkeypatch):
    monkeypatch.setattr(agent_client, "MOST_TAKEOVERS", 1)
    async with connected(monkeypatch) as (sim, board):
        pid = sim.root / "run/dpudeck/pid"

        async def other_laptop_sets_up():
            async with open_board(sim.ssh) as other:
                with as_another_build(other):
                    await other.setup()
                await watch_until(other, working)
            return pid.read_text()

        await Runner(board).play([Choice("facedetect")])
        theirs = await other_laptop_sets_up()
        for attempt in (watch_until(board, working), Runner(board).stop(), Runner(board).jump(0)):
            with pytest.raises(agent_client.OtherAgent):
                await attempt
        assert (pid.read_text(), bool(await board.history())) == (theirs, True)

        await board.get_ready(ignore)
        assert pid.read_text() != theirs

        theirs = await other_laptop_sets_up()
        async with open_board(sim.ssh) as anew:
            with pytest.raises(agent_client.OtherAgent):
                await Runner(anew).status()
        assert pid.read_text() == theirs
        await board.setup()
        assert (await watch_until(board, working)).demo == "facedetect"
        assert rows(sim, "fault") == rows(sim, "reset") == []


@pytest.mark.slow
async def test_a_missing_agent_is_not_started_over_one_that_has_come_meanwhile(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        with as_another_build(board):
            await board.agent.start()
        theirs = (pid := sim.root / "run/dpudeck/pid").read_text()
        await agent_client.deploy(board.shell, keep="any")
        assert pid.read_text() == theirs


@pytest.mark.slow
async def test_a_laptop_with_other_known_faults_watches_a_run_and_does_not_end_it(monkeypatch):
    async with connected(monkeypatch) as (sim, board):
        await run_demo(Runner(board), Choice("facedetect"), ignore, under_way)
        before = (pid := sim.root / "run/dpudeck/pid").read_text()
        own = '[[faults]]\nkind = "mine"\ncause = "A."\nfix = "B."\ntext = ["unheard of"]\n'
        config_dir().mkdir(parents=True, exist_ok=True)
        (config_dir() / "faults.toml").write_text(own)
        assert (await command(sim, "status")).result["running"] == "facedetect"
        assert pid.read_text() == before
        await board.get_ready(ignore)
        assert pid.read_text() != before


@pytest.mark.slow
async def test_a_name_that_has_gone_to_another_board_does_not_reach_the_shared_one(monkeypatch):
    async with simulated_board() as first, simulated_board("uz7ev") as second:
        monkeypatch.setenv("DPUDECK_PASSWORD", first.password)
        async with open_board(first.ssh, shared=True) as shared:
            await shared.connection.save("left")
            async with open_board("left") as board:
                assert board is shared
            monkeypatch.setenv("DPUDECK_PASSWORD", second.password)
            async with open_board(second.ssh) as board:
                await board.connection.save("left", replace_other=True)
            async with open_board("left") as board:
                assert board.facts.model.id == "uz7ev"
