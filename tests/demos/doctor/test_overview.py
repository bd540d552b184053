"""Several boards at once, from the command line and in the app."""

import asyncio
import socket

import pytest

from assets.core.asking import NOBODY
from assets.core.events import ignore
from demos.board.board import open_board
from demos.link.saved import SavedBoard, book
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.sim import simulated_board
from tests.pilot import see
from tests.support import dpudeck
from tui.app import DeckApp
from tui.screens.doctor import OverviewScreen


async def command(*words):
    return await asyncio.to_thread(dpudeck, *words)


@pytest.mark.slow
async def test_a_board_that_is_away_does_not_hold_up_the_others(monkeypatch):
    async with simulated_board("uz7ev") as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        async with open_board(sim.ssh) as board:
            await board.connection.save("[b]left")
            await Runner(board).start(Choice("facedetect"), ignore)
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            with book().edit() as known:
                known.boards.append(
                    SavedBoard("away", f"ssh://127.0.0.1:{closed.getsockname()[1]}")
                )

            status = await command("status", "--all", "--json")
            left, away = status.result["boards"]
            assert (left["name"], left["ok"], left["running"]) == ("[b]left", True, "facedetect")
            assert (status.status, away["ok"], away["error"]["kind"]) == (1, False, "link-lost")

            app = DeckApp(first=OverviewScreen())
            async with app.run_test(size=(80, 24)):
                await see(app, "1 of 2 boards failed")
                await see(app, "[b]left  UltraZed-EV  Go (SIMULATED).")

            stop = await command("stop", "--board", "away", "--board", "[B]LEFT")
        header, first, second, advice = stop.out.splitlines()
        assert header.split() == ["BOARD", "MODEL", "RESULT"]
        assert ("Not reached" in first, "Stopped facedetect" in second) == (True, True)
        assert advice.startswith("away: Cannot reach")


def test_a_command_for_one_board_refuses_a_second():
    run = dpudeck("look", "--board", "first", "--board", "second", "--json")
    assert run.status == 2 and "takes one --board" in run.result["error"]["message"]


@pytest.mark.slow
def test_forgetting_a_board_tells_of_the_shows_that_name_it(tmp_path):
    with book().edit() as known:
        known.boards.append(SavedBoard("left", "ssh://board.invalid"))
    show = tmp_path / "booth.toml"
    show.write_text('[[boards]]\naddress = "Left"\ndemos = ["facedetect"]\n')
    assert dpudeck("show", show, "--check").status == 0
    run = dpudeck("boards", "--forget", "left", "--json")
    assert (run.status, str(show) in run.events("note")[0]["text"]) == (0, True)
    assert "--board ssh://board.invalid --save left" in run.events("note")[0]["text"]


@pytest.mark.slow
async def test_the_morning_check_is_right_after_the_apps_connection_has_died(monkeypatch):
    async with simulated_board("uz7ev") as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        app = DeckApp()
        async with app.run_test(size=(80, 24)) as pilot:
            await see(app, "Which board do you have?")
            board = await app.session.connect(sim.ssh, NOBODY, ignore)
            await board.connection.save("left")
            await sim.power_cut()
            await app.run_action("go('overview')")
            await see(app, "left    Not reached.")
            await sim.power_on()
            await sim.settled()
            await pilot.press("r")
            await see(app, "left  UltraZed-EV  Go (SIMULATED).")
            assert app.session.board is board and await board.shell.test("true")
