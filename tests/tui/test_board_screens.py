"""The demo menu, Boards and Doctor, on a simulated board."""

import asyncio
import contextlib
import zipfile

import pytest

from assets.files.paths import config_dir
from demos.link.discovery import candidates
from demos.link.login import password_file
from demos.link.saved import SavedBoard, book
from demos.show import recent
from demos.sim import simulated_board, system
from tests.demos.board.test_amd_boards import FRESH_CARD, downloads  # noqa: F401
from tests.demos.show.booth import programs
from tests.pilot import screen_text, see
from tests.support import until
from tui.app import DeckApp
from tui.destinations import DESTINATIONS
from tui.screens.boards import BoardsScreen
from tui.screens.help import commands
from tui.session import Session


@contextlib.asynccontextmanager
async def on_board(place, monkeypatch, faults=(), link="ssh", model="u96v2"):
    """The screen, connected by typing the address where it asks."""
    async with simulated_board(model, faults) as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        app = DeckApp(first=DESTINATIONS[place].build())
        async with app.run_test(size=(80, 24)) as pilot:
            await see(app, "Which board?")
            await answer(app, pilot, getattr(sim, link), "tab")
            await until(lambda: app.session.board and not app.screen.is_modal)
            yield app, pilot, sim


async def answer(app, pilot, text, *keys):
    await pilot.press(*keys)
    await until(lambda: app.focused and app.focused.__class__.__name__ == "Input")
    app.focused.value = text
    await pilot.press("enter")


@pytest.mark.slow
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
        app.screen.set_focus(app.screen.query_one("#threads"))
        await answer(app, pilot, "1_")
        await see(app, "'1_' is not a whole number")
        app.screen.query_one("#threads").value = "3"
        app.screen.set_focus(app.screen.query_one("#mode"))
        await answer(app, pilot, "huge")
        await see(app, "'huge' is not a display mode")
        await answer(app, pilot, "800x600")
        await see(app, "the demo's own figure")
        assert "3" in system.runs(sim.root)[-1]["arguments"]
        await sim.inject("crash")
        await see(app, "segmentation fault")


@pytest.mark.slow
async def test_it_opens_on_a_saved_board_whose_demo_outlasts_its_clip(monkeypatch):
    async with simulated_board() as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        system.tune(sim.root, clip=0.3)
        with book().edit() as known:
            known.boards, known.last = [SavedBoard("left", sim.ssh)], "/no/such/port"
        assert "last" not in [candidate.kind for candidate in candidates()]
        app = DeckApp()
        async with app.run_test(size=(80, 24)) as pilot:
            await see(app, "Your boards")
            await pilot.press("enter")
            await see(app, "Enter starts a demo")
            await until(lambda: app.screen._inventory)
            await pilot.press("enter")
            await until(lambda: len(programs(sim)) >= 2)
            await app.run_action("go('boards')")
            await see(app, "Forget")
            titles = [command.title for command in commands(app)]
            assert len(titles) == len(set(titles))


@pytest.mark.slow
async def test_a_demo_stops_after_its_time(monkeypatch):
    async with on_board("demos", monkeypatch) as (app, pilot, sim):
        await answer(app, pilot, "facedetect:densebox_320", "slash")
        await until(lambda: app.screen._list.has_focus and app.screen._inventory)
        await pilot.press("o")
        await see(app, "Stop after")
        app.screen.set_focus(app.screen.query_one("#limit"))
        await answer(app, pilot, "3 s")
        await see(app, "· running")
        await see(app, "Enter starts a demo")
        assert not any("facedetect" in line for line in (await sim.processes()).values())


@pytest.mark.slow
async def test_a_heavy_demo_asks_first_on_old_firmware(monkeypatch):
    async with on_board("demos", monkeypatch, ["old-pmic"]) as (app, pilot, sim):
        await until(lambda: app.screen._list.has_focus and app.screen._list.option_count)
        await pilot.press("enter")
        await see(app, "It may reset the board")
        await pilot.press("enter")
        await see(app, "Enter starts a demo")
        assert system.runs(sim.root) == []


@pytest.mark.slow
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


@pytest.mark.slow
async def test_forgetting_a_board_that_a_show_needs_asks_once(tmp_path):
    with book().edit() as known:
        known.boards = [SavedBoard("left", str(tmp_path / "unplugged"))]
    show = tmp_path / "booth.toml"
    show.write_text('[[boards]]\naddress = "left"\ndemos = ["segmentation"]\n')
    recent.remember(show)
    app = DeckApp(first=BoardsScreen())
    async with app.run_test(size=(80, 24)) as pilot:
        await until(lambda: [each for each in app.screen.query("BoardPicker") if each.highlighted])
        await pilot.press("x")
        await see(app, "Forget it?")
        assert "will not start" in app.screen.text
        await pilot.press("y")
        await see(app, "Forgot")
        assert not book().load().boards


async def more(app, pilot, label):
    await pilot.press("m")
    await see(app, "What shall the board do?")
    app.screen.query_one("OptionList").highlighted = [*BoardsScreen.MORE.values()].index(label)
    await pilot.press("enter")


@pytest.mark.slow
async def test_one_board_is_looked_at_locked_down_and_opened_again(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPUDECK_NEW_PASSWORD", "a long secret")
    async with on_board("boards", monkeypatch) as (app, pilot, _):
        await see(app, "not set up yet")
        await more(app, pilot, "Take a picture of its screen, or record it")
        await see(app, "Save it as")
        await pilot.press("enter")
        await see(app, "The screen of")
        assert len(list(tmp_path.glob("monitor-*.png"))) == 1
        await pilot.press("escape")
        await more(app, pilot, "Lock down")
        await see(app, "Lock it down?")
        await pilot.press("y")
        await see(app, "locked down")
        await more(app, pilot, "List what is open to visitors")
        await see(app, "Open to visitors  nothing")
        await more(app, pilot, "Undo the lock-down")
        await see(app, "undone")
        await more(app, pilot, "List what is open to visitors")
        await see(app, "telnet")


@pytest.mark.slow
async def test_set_up_again_installs_the_clips_on_an_amd_board(downloads, monkeypatch):  # noqa: F811
    async with on_board("boards", monkeypatch, FRESH_CARD, model="kv260") as (app, pilot, sim):
        await see(app, "not set up yet")
        await more(app, pilot, "Set up again")
        await see(app, "Clips and pictures  installed")
        assert list(sim.root.glob("home/root/Vitis-AI/examples/vai_runtime/*/video/adas.webm"))


@pytest.mark.slow
async def test_one_board_gets_a_file_runs_a_command_reboots_and_shuts_down(monkeypatch, tmp_path):
    (tmp_path / "note").write_text("[b]hello\n")
    with book().edit() as known:
        known.boards = [SavedBoard("other", str(tmp_path / "unplugged"))]
    async with on_board("boards", monkeypatch, model="uz7ev") as (app, pilot, sim):
        await see(app, "not set up yet")
        await more(app, pilot, "Copy a file or a folder to the board")
        await answer(app, pilot, str(tmp_path / "note"))
        await see(app, "Where?")
        await pilot.press("enter")
        await see(app, "Every saved board too")
        await pilot.press("down", "enter")
        await see(app, "That worked on 1 of 2 boards")
        await more(app, pilot, "Run a command")
        await answer(app, pilot, "cat note; exit 3")
        await see(app, "Seconds to allow it")
        await pilot.press("enter")
        await see(app, "ended with status 3")
        await see(app, "[b]hello")
        await more(app, pilot, "Reboot")
        await see(app, "Reboot?")
        await pilot.press("y")
        await see(app, "rebooted")
        await more(app, pilot, "Ask what is running")
        await see(app, "No demo is running.")
        await more(app, pilot, "Shut down")
        await see(app, "Shut down?")
        await pilot.press("y")
        await until(lambda: not app.session.board)
        async with asyncio.timeout(60):
            while await sim.state() != "off":
                await pilot.pause(0.05)


@pytest.mark.slow
async def test_a_name_is_not_taken_from_another_board_unasked(monkeypatch):
    with book().edit() as known:
        known.boards = [SavedBoard("Left", "ssh://127.0.0.1:1")]
    async with on_board("boards", monkeypatch) as (app, pilot, sim):
        await see(app, "not set up yet")
        await answer(app, pilot, "Left", "n")
        await see(app, "Another board is saved as 'Left'")
        assert book().load().boards[0].address == "ssh://127.0.0.1:1"
        await pilot.press("y")
        await see(app, "Saved  as 'Left'")
        assert book().load().boards[0].address == sim.ssh
        await pilot.press("p")
        await see(app, "Shut down?")
        await pilot.press("y")
        await see(app, "Left  shutting down")
        async with asyncio.timeout(60):
            while await sim.state() != "off":
                await pilot.pause(0.05)


@pytest.mark.slow
async def test_wifi_locks_the_board_down_with_the_first_answer(monkeypatch):
    async with on_board("boards", monkeypatch) as (app, pilot, sim):
        await see(app, "not set up yet")
        app.screen.action_do("wifi")
        await see(app, "network's name")
        await answer(app, pilot, "Hall 4")
        await see(app, "Anyone on Hall 4")
        await pilot.press("enter")
        await see(app, "Password for Hall 4")
        await answer(app, pilot, "correct horse")
        await see(app, "takes the board's access point down")
        await pilot.press("y")
        await see(app, "joined Hall 4")
        assert system.password_matches(sim.root, password_file().load().password)


@pytest.mark.slow
async def test_wifi_asks_nothing_of_a_board_with_no_radio(monkeypatch):
    async with on_board("boards", monkeypatch, model="uz7ev") as (app, _, _):
        await see(app, "not set up yet")
        app.screen.action_do("wifi")
        await see(app, "has no Wi-Fi script")


@pytest.mark.slow
async def test_the_doctor_checks_again_and_saves_a_bundle(monkeypatch, tmp_path):
    async with on_board("doctor", monkeypatch, ["no-monitor", "no-ximagesrc"]) as (app, pilot, sim):
        await see(app, "No-go: Monitor")
        await sim.clear("no-ximagesrc")
        await pilot.press("r")
        await see(app, "Go.")
        await answer(app, pilot, str(path := tmp_path / "it's [here].zip"), "b")
        await until(path.exists)
    assert "doctor.json" in zipfile.ZipFile(path).namelist()


@pytest.mark.parametrize(("name", "place"), [("boards", "cards"), ("demos", "demos")])
async def test_a_mistake_in_a_catalogue_is_told_and_the_app_carries_on(name, place):
    config_dir().mkdir(parents=True)
    (own := config_dir() / f"{name}.toml").write_text("formt = 1\n")
    app = DeckApp()
    async with app.run_test(size=(80, 24)) as pilot:
        if name == "demos":
            await see(app, "Which board do you have?")
            await app.run_action(f"go({place!r})")
        await see(app, "That did not work")
        assert app.screen.error.message.startswith(str(own))
        await pilot.press("escape")
        own.write_text("format = 1\n")
        await app.run_action(f"go({place!r})")
        await until(
            lambda: any(screen.title == DESTINATIONS[place].title for screen in app.screen_stack)
        )
    assert app.crash is None


@pytest.mark.slow
async def test_a_mistake_saved_while_a_demo_runs_changes_nothing(monkeypatch):
    async with on_board("demos", monkeypatch) as (app, pilot, _):
        await until(lambda: app.screen._list.has_focus and app.screen._inventory)
        (config_dir() / "demos.toml").write_text("[[demos")
        await pilot.press("down", "enter")
        await see(app, "pose_detection · running")
        await app.run_action("go('show')")
        await see(app, "That did not work")


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_every_place_opens_has_help_survives_a_resize_and_leads_back(size):
    app = DeckApp(Session(simulated=True))
    app.session.settings.introduced = True
    async with app.run_test(size=size) as pilot:
        for place in DESTINATIONS:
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
