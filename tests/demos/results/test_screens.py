import os

import numpy as np
import pytest
from textual.events import Paste

from tests.demos.results.logs import TIDL, fatal
from tests.pilot import screen_text, see
from tui.app import DeckApp
from tui.screens.explain import ExplainScreen
from tui.screens.toolbox.tensors import TensorsScreen


@pytest.mark.slow
async def test_a_pasted_log_then_its_clock_then_a_published_figure():
    app = DeckApp(first=ExplainScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "paste the log itself")
        app.post_message(Paste(TIDL))
        await see(app, "does not state its clock")
        await pilot.press("tab", *"535", "enter")
        await see(app, "299.00")
        await pilot.press("tab", "tab", *"52.22", "enter")
        await see(app, "Give it with its unit")
        assert "299.00" not in screen_text(app)
        await pilot.press(*"ms", "enter")
        await see(app, "5.73x")


async def test_a_log_by_its_path_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    (tmp_path / "a b.log").write_text(fatal("[bold]odd[/]"))
    app = DeckApp(first=ExplainScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("x", "enter")
        await see(app, "Check the file's name")
        app.screen.query_one("#log").value = "pipe"
        await pilot.press("enter")
        await see(app, "Save the log in a file")
        app.screen.query_one("#log").value = ""
        app.post_message(Paste("'a b.log' "))
        await see(app, "'a b.log'")
        await pilot.press("enter")
        await see(app, "[bold]odd[/]")


@pytest.mark.slow
async def test_unpad_by_keyboard_asks_before_replacing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "v").write_text("1\n0\n2\n0\n")
    (tmp_path / "t.npy").write_text("mine")
    app = DeckApp(first=TensorsScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("f5")
        await see(app, "A file name is missing")
        await pilot.press("v", "tab", *"2x1x1", "tab", "4", *["tab"] * 4, *"t.npy")
        await see(app, "2 values, 4 in memory")
        await pilot.press("f5")
        await see(app, "already exists")
        assert (tmp_path / "t.npy").read_text() == "mine"
        await pilot.press("y")
        await see(app, "Wrote 2 int64 values")
    assert np.load(tmp_path / "t.npy").tolist() == [[[1]], [[2]]]
