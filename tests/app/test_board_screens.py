"""The demo menu, Boards and Doctor, on a simulated board."""

import contextlib
import zipfile

import pytest

from demos.link.saved import book
from demos.sim import simulated_board, system
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.places import PLACES
from tui.session import Session


@contextlib.asynccontextmanager
async def on_board(place, monkeypatch, faults=(), link="ssh"):
    """The screen, connected by typing the address where it asks."""
    async with simulated_board(faults=faults) as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        app = DeckApp(first=PLACES[place].build())
        async with app.run_test(size=(80, 24)) as pilot:
            await see(app, "Which board?")
            await answer(app, pilot, getattr(sim, link), "tab")
            await until(lambda: app.session.board)
            yield app, pilot, sim


async def answer(app, pilot, text, *keys):
    await pilot.press(*keys)
    await until(lambda: app.focused and app.focused.__class__.__name__ == "Input")
    app.focused.value = text
    await pilot.press("enter")


async def test_search_options_switch_and_a_fault(monkeypatch):
    async with on_board("demos", monkeypatch, ["not-built"]) as (app, pilot, sim):
        await see(app, "cannot run: adas_detection is not built")
        await answer(app, pilot, "pose_detection", "slash")
        await until(lambda: app.screen._list.has_focus)
        await pilot.press("enter")
        await see(app, "pose_detection · running")
        await answer(app, pilot, "yolov3", "slash")
        await until(lambda: app.screen._list.has_focus)
        await pilot.press("o")
        await see(app, "Monitor mode")
        app.screen.query_one("#threads").value = "3"
        app.screen.query_one("#mode").focus()
        await answer(app, pilot, "huge")
        await see(app, "'huge' is not a display mode")
        await answer(app, pilot, "800x600")
        await see(app, "the demo's own figure")
        assert "3" in system.runs(sim.root)[-1]["arguments"]
        await sim.inject("crash")
        await see(app, "segmentation fault")


async def test_a_heavy_demo_asks_first_on_old_firmware(monkeypatch):
    async with on_board("demos", monkeypatch, ["old-pmic"]) as (app, pilot, sim):
        await until(lambda: app.screen._list.has_focus and app.screen._list.option_count)
        await pilot.press("enter")
        await see(app, "It may reset the board")
        await pilot.press("enter")
        await see(app, "Enter starts a demo")
        assert system.runs(sim.root) == []


async def test_a_board_is_named_moved_to_ssh_and_forgotten(monkeypatch):
    async with on_board("boards", monkeypatch, link="serial") as (app, pilot, sim):
        await see(app, "More moves to it")
        await answer(app, pilot, "[b]Stand ü", "n")
        await see(app, "as '[b]Stand ü'")
        await pilot.press("m")
        await see(app, "Move from serial to SSH")
        await pilot.press("down", "down", "down", "enter")
        await see(app, "connected at ssh://")
        assert book().load().boards[0].address == sim.ssh.replace("root@", "")
        await until(lambda: app.screen.query_one("BoardPicker").highlighted.kind == "saved")
        await pilot.press("x")
        await see(app, "Forget it?")
        await pilot.press("y")
        await until(lambda: not book().load().boards)


async def test_the_doctor_checks_again_and_saves_a_bundle(monkeypatch, tmp_path):
    async with on_board("doctor", monkeypatch, ["no-monitor"]) as (app, pilot, sim):
        await see(app, "No-go: Monitor")
        await sim.inject("replug-monitor")
        await pilot.press("r")
        await see(app, "Go.")
        await answer(app, pilot, str(path := tmp_path / "it's [here].zip"), "b")
        await until(path.exists)
    assert "doctor.json" in zipfile.ZipFile(path).namelist()


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_every_place_opens_has_help_survives_a_resize_and_leads_back(size):
    app = DeckApp(Session(simulated=True))
    app.session.settings.introduced = True
    async with app.run_test(size=size) as pilot:
        for place in PLACES:
            await see(app, "What would you like to do?")
            await app.run_action(f"go({place!r})")
            await pilot.pause()
            if place in ("demos", "doctor"):
                await see(app, "Esc closes")
                await pilot.press("escape")
            await see(app, "f1 Help")
            assert "SIMULATED" in screen_text(app)
            await pilot.resize_terminal(30, 8)
            await pilot.resize_terminal(*size)
            await pilot.press("f1")
            await see(app, "Esc closes")
            await pilot.press("escape", "escape")
