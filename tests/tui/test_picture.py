"""The picture in the demo menu and the visitor's menu, and the key that opens a browser."""

import io

import aiohttp
import pytest
from PIL import Image
from textual.screen import Screen
from textual.widgets import Checkbox

from demos.board.picture import Picture
from tests.demos.board.test_amd_boards import FRESH_CARD, downloads  # noqa: F401
from tests.demos.picture.watching import grabbing
from tests.demos.show.conftest import booth  # noqa: F401
from tests.demos.show.test_screens import wall
from tests.pilot import screen_text, see
from tests.support import until
from tests.tui.test_board_screens import on_board
from tui.app import DeckApp
from tui.text.blocks import qr_code
from tui.widgets.picture import PictureView
from tui.widgets.visitor_menu import VisitorMenu
from tui.work import guarded
from webui import addresses

pytestmark = pytest.mark.slow

GSTREAMER = ["gst-launch"]


def colours(app):
    rows = app.screen._compositor.render_strips()
    return {part.style.bgcolor.triplet for row in rows for part in row if "▀" in part.text}


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The file into which the user's browser writes each link that it is started with."""
    (program := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" >>{tmp_path}/opened\n')
    program.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(program))
    (tmp_path / "opened").touch()
    return tmp_path / "opened"


async def fetch(link):
    async with aiohttp.ClientSession() as web, web.get(link) as answer:
        return str(answer.url), await answer.text()


async def test_a_newcomer_with_no_monitor_camera_or_clips_ends_on_a_picture(
    downloads,  # noqa: F811
    monkeypatch,
    opened,
):
    faults = [*FRESH_CARD, "no-camera", "no-monitor"]
    async with on_board("demos", monkeypatch, faults, model="zcu102") as (app, pilot, sim):
        await see(app, "Press i to download and install them.")
        lines = [str(option.prompt) for option in app.screen._list.options if option.id]
        assert [line for line in lines if "cannot run" not in line] == []
        assert "no camera, and the sample clips" in next(it for it in lines if "Face det" in it)
        await pilot.press("i")
        await see(app, "The clips are installed.")
        await pilot.press("escape")
        await see(app, "A pruned YOLOv3")
        await grabbing(sim, 0, GSTREAMER)
        await pilot.press("enter")
        await see(app, "DPU job counter")
        await until(lambda: len(colours(app)) > 20)
        assert "monitor" not in screen_text(app)

        await pilot.press("w")
        link, page = await fetch((await until(opened.read_text)).strip())
        assert "board.js" in page
        await see(app, link)
        # The dialog covers the picture, and no page is open.
        await grabbing(sim, 0, GSTREAMER)
        await pilot.press("escape")
        await until(lambda: len(colours(app)) > 20)
        await sim.inject("no-x")
        await see(app, "X server is not running")
        await pilot.press("escape")
        await grabbing(sim, 0)
        with pytest.raises(aiohttp.ClientConnectionError):
            await fetch(link)


async def test_a_show_has_a_picture_where_there_is_room_and_a_code_for_a_tablet(
    booth,  # noqa: F811
    monkeypatch,
    opened,
):
    # Tests listen on loopback alone.
    monkeypatch.setattr(addresses, "network_addresses", lambda: {"127.0.0.2": "wlan0"})
    monkeypatch.setattr(addresses.Listener, "is_local", property(lambda it: it.host[-1] == "1"))
    sim = await booth.board()
    booth.write((sim.ssh, "facedetect"))
    app = wall(booth)
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "FPS")
        await pilot.press("w")
        assert "visitor.js" in (await fetch((await until(opened.read_text)).strip()))[1]
        await see(app, "Open to a tablet")
        await pilot.press("down", "down", "enter")
        await see(app, "127.0.0.2  (wlan0)")
        await pilot.press("enter")
        await see(app, "not encrypted")
        link = next(word for word in screen_text(app).split() if "//127.0.0.2" in word)
        assert "visitor.js" in (await fetch(link))[1]
        assert all(row in screen_text(app) for row in qr_code(link))

        await pilot.press("escape", "k")
        await see(app, "Choose a code")
        await pilot.press("escape")
        await see(app, "frames per second")
        await grabbing(sim, 0, GSTREAMER)
        await pilot.resize_terminal(120, 36)
        await until(lambda: len(colours(app)) > 20)
        await see(app, "frames per second")
        await pilot.resize_terminal(80, 24)
        await grabbing(sim, 0, GSTREAMER)


async def test_with_no_colour_the_picture_is_in_greys(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    Image.new("RGB", (64, 32), "red").save(file := io.BytesIO(), "JPEG")
    app = DeckApp(first=Screen())
    async with app.run_test(size=(16, 4)):
        await app.screen.mount(PictureView(Picture("live", file.getvalue())))
        ((red, green, blue),) = await until(lambda: colours(app))
        assert 0 < red == green == blue < 128


async def test_a_look_at_other_options_leaves_a_watched_script_running(monkeypatch, tmp_path):
    (script := tmp_path / "wait.py").write_text("import time; print('waiting'); time.sleep(600)")
    async with on_board("demos", monkeypatch) as (app, pilot, _):
        await until(lambda: app.screen._inventory)
        await pilot.press("m")
        await see(app, "Which compiled model")
        app.screen.box.value = str(script)
        await pilot.press("enter")
        await see(app, "Run wait.py")
        app.screen.query_one(Checkbox).value = True
        await pilot.press("enter")
        await see(app, "watching its files")
        await pilot.press("down", "o")
        await see(app, "Stop after")
        assert guarded(app)


async def test_with_no_colour_a_drawing_survives_a_wider_window(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app, menu = DeckApp(first=Screen()), VisitorMenu()
    async with app.run_test(size=(80, 24)) as pilot:
        await app.screen.mount(menu)
        menu.show(lambda canvas: canvas.write(0, 0, f"{canvas.size.width} wide", "text"))
        await see(app, "80 wide")
        await pilot.resize_terminal(160, 48)
        await see(app, "160 wide")
