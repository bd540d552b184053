"""The benchmark screen, by keyboard."""

import json
import os

import pytest

from demos.bench.records import by_run, history
from demos.board.board import open_board
from demos.link.saved import SavedBoard, book
from demos.run.runner import Runner
from tests.demos.bench.figures import EV, keep
from tests.demos.run.models import SPLIT, model_file
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.screens.bench import BenchScreen
from tui.session import Session

pytestmark = pytest.mark.slow


async def test_history_comparison_and_export(tmp_path):
    keep({"board": "[b]left"}, {**EV, "simulated": True})
    file = tmp_path / "out.json"
    file.write_text("older")
    app = DeckApp(first=BenchScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "SIMULATED Run 2")
        await see(app, "None is published for this board")
        await pilot.press("h")
        await see(app, "Tick several")
        await pilot.press("down", "enter")
        await see(app, "Within 5%")
        assert "SIMULATED" not in screen_text(app)
        await pilot.press("b")
        await see(app, "#1 [b]left")
        await see(app, "175%")
        await pilot.press("e")
        await see(app, "Save as")
        os.mkfifo(pipe := file.with_stem("pipe"))
        app.screen.query_one("Input").value = str(pipe)
        await pilot.press("enter")
        await see(app, "Choose another name.")
        await pilot.press("escape", "e")
        await see(app, "Save as")
        app.screen.query_one("Input").value = str(file)
        await pilot.press("enter")
        await see(app, "Replace it?")
        await pilot.press("y")
        await until(lambda: file.read_text() != "older")
    assert [row["simulated"] for row in json.loads(file.read_text())["rows"]] == [False, True]


async def test_measuring_and_stopping(tmp_path):
    with book().edit() as known:
        known.boards = [SavedBoard("away", str(tmp_path / "unplugged"))]
    session = Session()
    app = DeckApp(session, BenchScreen())
    opening = open_board("sim:u96v2", shared=True)
    async with opening as session.board, app.run_test(size=(80, 24)) as pilot:
        await see(app, "no figures to show")
        await pilot.press("m")
        await see(app, "4 ticked")
        await pilot.press("space", "slash")
        await until(lambda: app.focused.id == "search")
        await pilot.press(*"320_320", "enter")
        await see(app, "3 ticked, 1 shown")
        await pilot.press("tab", "tab", "1", "enter")
        await see(app, "Cannot measure for 1 s")
        await pilot.press("0", "enter")
        await see(app, "Measuring")
        await see(app, "232.27")
        await see(app, "2/3 resnet50_mt_py")
        await pilot.press("s")
        await see(app, "Why: facedetect_benchmark:densebox_320_320")
        assert (await Runner(session.board).status()).running is None
        await pilot.press("f")
        await see(app, "Which compiled model?")
        app.screen.query_one("Input").value = str(model_file(tmp_path, SPLIT))
        await pilot.press("enter")
        await see(app, "2 DPU subgraphs")
        app.screen.query_one("Checkbox").value = True
        await pilot.press("tab", "1", "enter")
        await see(app, "That worked on 1 of 2 boards")
        assert app.screen.error.fix.startswith("away: ")
        await pilot.press("escape")
        await see(app, "Why: xdputil:mine")
        await see(app, "jobs/s simulated")
    assert [(each.model, each.simulated) for each in by_run(history())[1]] == [
        ("densebox_320_320", True)
    ]
