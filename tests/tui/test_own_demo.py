"""The user's own model and script, from the demo menu."""

import pytest
from textual.widgets import Checkbox

from tests.demos.run.models import grids, network_file
from tests.pilot import see
from tests.support import until
from tests.tui.test_board_screens import on_board
from tests.tui.test_picture import colours

pytestmark = pytest.mark.slow


async def choose(app, pilot, path):
    await pilot.press("m")
    await see(app, "Which compiled model")
    app.screen.box.value = str(path)
    await pilot.press("enter")
    await see(app, f"Run {path.name}")


async def test_a_model_is_inspected_asked_about_and_watched_and_a_script_replaces_it(
    tmp_path, monkeypatch
):
    model, script = network_file(tmp_path, grids(21)), tmp_path / "infer.py"
    script.write_text("import sys; print('[b]got', sys.argv[1:]); sys.exit(4)")
    (tmp_path / "names.txt").write_text("cat\ndog\n")
    async with on_board("demos", monkeypatch) as (app, pilot, sim):
        await see(app, "Enter starts a demo")
        await until(lambda: app.screen._inventory)
        await choose(app, pilot, model)
        app.screen.query_one("#labels").value = str(tmp_path / "names.txt")
        app.screen.query_one(Checkbox).value = True
        await app.screen.run_action("inspect")
        await see(app, "the fingerprints are the same")
        await pilot.press("escape", "enter")
        await see(app, "Which is it?")
        await pilot.press("down", "enter")
        await see(app, "(slowest)")
        await until(lambda: len(colours(app)) > 20)
        (tmp_path / "names.txt").write_text("hat\nvest\n")
        await until(lambda: "hat" in app.screen._status.found or "vest" in app.screen._status.found)

        await choose(app, pilot, script)
        await pilot.press(*"'a b' c", "enter")
        await see(app, "[b]got ['a b', 'c']")
        await see(app, "infer.py ended with status 4")
        assert not [line for line in (await sim.processes()).values() if "runner.pyz" in line]
