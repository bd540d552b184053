"""`run` and `follow`, as a front end calls them."""

import asyncio
import json

import pytest

from assets.core.asking import NOBODY
from assets.core.events import ignore
from demos.run import runner
from demos.run.status import Status
from dpudeck.demos import DemosRequest, demos
from dpudeck.run import FollowRequest, RunRequest, follow, run
from dpudeck.verb import to_plain
from tests.demos.rig import command, connected, demo_processes, working
from tests.pilot import see
from tests.support import until
from tui.app import DeckApp
from tui.screens.demo_menu import DemoMenuScreen
from tui.session import Session

pytestmark = pytest.mark.slow


async def test_a_start_needs_no_second_probe_and_following_stops_nothing(monkeypatch):
    async with connected(monkeypatch, shared=True) as (sim, board):
        await demos(DemosRequest(board=board.name), ignore, NOBODY)
        monkeypatch.delattr(runner, "probe")
        await run(RunRequest("facedetect", board.name, until="started"), ignore, NOBODY)
        events = []
        following = asyncio.create_task(follow(FollowRequest(board.name), events.append, NOBODY))
        await until(lambda: any(isinstance(each, Status) and working(each) for each in events))
        following.cancel()
        await asyncio.wait([following])
        assert json.loads(json.dumps(to_plain(events[-1])))["rate"]["unit"] == "fps"
        assert await demo_processes(sim)

        done = await command(sim, "run", "facedetect", "--seconds", 2)
    kinds = {json.loads(line)["event"] for line in done.out.splitlines()}
    assert kinds - {"step", "note"} == {"rate", "result"}
    assert set(done.result) == {"event", "ok", "demo", "simulated", "running", "results"}


async def test_the_menu_starts_a_demo_and_stops_it(monkeypatch):
    session = Session()
    async with connected(monkeypatch, shared=True) as (sim, session.board):
        app = DeckApp(session, DemoMenuScreen())
        async with app.run_test(size=(80, 24)) as pilot:
            await until(lambda: app.screen._inventory)
            await pilot.press("enter")
            await see(app, "· running")
            await pilot.press("s")
            await see(app, "Enter starts a demo")
            assert not await demo_processes(sim)
