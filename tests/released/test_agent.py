"""A board on which a released agent is playing a show.

`board/VERSION` holds what that release put on a card, with `{root}` for the prefix. 0.1.0 is commit
30b5471, and 0.2.0 is commit 49e1f87.
"""

import json
from pathlib import Path

import pytest

from demos.agent.protocol import InstallHook, Jump, Plan, request_line, to_wire, unseal
from demos.board import lockdown
from demos.board.agent_client import archive
from demos.run.choice import Choice
from demos.run.runner import Runner
from tests.demos.rig import command, connected, demo_processes, watch_until, working
from tests.demos.show.booth import programs, rows
from tests.support import until

FILES = Path(__file__).with_name("board")
SHOW = [Choice("facedetect", seconds=300), Choice("pose_detection", seconds=300)]
CARD = "home/root/.dpudeck"

each_release = pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])


def detail(sim):
    return unseal((sim.root / "run/dpudeck/detail").read_text())


def has(sim, **fields):
    return fields.items() <= detail(sim).items()


async def play_as_released(sim, board, release):
    """Leaves that release's agent at the show's second turn, with its own boot hook."""
    card = sim.root / CARD
    for file in (FILES / release).iterdir():
        data = file.read_bytes().replace(b"{root}", bytes(sim.root))
        await board.link.put(data, str(card / file.name))
    assert (await board.link.run(f"python3 {card}/agent.pyz {sim.root} resume")).status == 0
    requests = request_line("a", InstallHook()) + request_line("b", Jump(1))
    await board.link.run(f"cat >{sim.root}/run/dpudeck/requests", stdin=requests.encode())
    await until(lambda: has(sim, demo="pose_detection", state="running", resume=True))
    assert detail(sim)["build"] != archive().build


@pytest.mark.slow
@each_release
async def test_a_look_takes_the_show_over_with_nothing_lost(release, monkeypatch):
    async with connected(monkeypatch, model="uz3eg") as (sim, board):
        await lockdown.lock_down(board, "correct horse")
        await play_as_released(sim, board, release)
        names = (f"{CARD}/playlist", f"{CARD}/settings", "etc/init.d/dpudeck", "etc/shadow")
        stored = {name: (sim.root / name).read_bytes() for name in names}
        journal = (sim.root / CARD / "journal").read_text()
        started = programs(sim)

        status = (await command(sim, "status")).result
        assert (status["ok"], status["running"]) == (True, "pose_detection")
        assert status["playlist"] == ["facedetect", "pose_detection"]
        assert detail(sim)["build"] == archive().build
        assert (await watch_until(board, working)).demo == "pose_detection"
        assert {name: (sim.root / name).read_bytes() for name in names} == stored
        assert (sim.root / CARD / "journal").read_text().startswith(journal)
        assert await lockdown.is_locked(board) and not await lockdown.open_doors(board)

        await Runner(board).play(SHOW)
        assert (await watch_until(board, working)).demo == "pose_detection"
        assert programs(sim) == [*started, "pose_detection"]
        assert rows(sim, "plan") == rows(sim, "fault") == rows(sim, "reset") == []

        await board.reboot()
        await until(lambda: programs(sim) == ["pose_detection"])
        assert detail(sim)["build"] == archive().build


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "words"), [("0.1.0", "doctor"), ("0.2.0", "run adas_detection --seconds 1")]
)
async def test_the_show_outlasts_a_command_and_can_be_stopped(release, words, monkeypatch):
    async with connected(monkeypatch, model="uz3eg") as (sim, board):
        await play_as_released(sim, board, release)
        done = await command(sim, *words.split())
        assert done.status == 0, done.result
        await until(lambda: has(sim, keep=True, state="running"))

        await play_as_released(sim, board, release)
        assert await Runner(board).stop() == "pose_detection"
        assert (await demo_processes(sim), (sim.root / CARD / "playlist").exists()) == ([], False)


@each_release
def test_its_playlist_is_read_whole(release):
    stored = json.loads((FILES / release / "playlist").read_text())
    plan = Plan.parse(stored)
    for entry, fields in zip(plan.entries, stored["entries"], strict=True):
        assert {name: getattr(entry, name) for name in fields} == fields
        assert set(to_wire(entry)) <= set(fields)
