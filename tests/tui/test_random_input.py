"""Seeded bursts of random keys and clicks, thrown at every screen.

RANDOM_INPUT_SEEDS=100 runs more of them. Do that after a change to the screens, since most
crashes need a timing that few seeds meet.
"""

import asyncio
import contextlib
import functools
import itertools
import os
import random
import sys
import tempfile

import pytest
from textual import events
from textual.app import SuspendNotSupported
from textual.keys import _character_to_key

from assets.core.asking import NOBODY
from assets.core.events import ignore
from assets.files import error_log
from demos.show.file import Role, ShowFile
from demos.show.saving import save_show
from dpudeck.show import ManageShowRequest
from flasher.host import drives
from tests.pilot import see
from tests.support import until
from tui.app import DeckApp
from tui.destinations import DESTINATIONS
from tui.screens.home import HomeScreen
from tui.screens.ready import ReadyCardsScreen
from tui.screens.show.editor import ShowEditorScreen
from tui.screens.show.view import ShowScreen
from tui.session import Session

NAMED = "enter enter tab shift+tab up down down left right escape backspace delete end pagedown f1"
KEYS = [*NAMED.split(), "ctrl+o", "ctrl+p", "ctrl+s", *"/=[ 1239fmy"]
BURSTS = 5
CHANGES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.scandir", "shutil.rmtree")


class Fence:
    """Random input must start no program, reach no other host, and change no file of ours."""

    folder = None

    def __call__(self, event, arguments):
        if self.folder and not self._allows(event, arguments):
            raise PermissionError(13, f"the test forbids {event}")

    def _allows(self, event, arguments):
        if event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.startfile"):
            return False
        if event == "socket.getaddrinfo":
            return arguments[0] == "127.0.0.1"
        if event == "socket.connect":
            return arguments[1][0] == "127.0.0.1"
        if event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            paths = arguments[:2] if event == "os.rename" else arguments[:1]
            named = (os.fsdecode(path) for path in paths if not isinstance(path, int))
            return all(os.path.abspath(path).startswith(self.folder) for path in named)
        return True


@functools.cache
def fence():
    """Returns the only one, since an audit hook cannot be taken out again."""
    sys.addaudithook(hook := Fence())
    return hook


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return str(tmp_path)


def press(app, key):
    character = key if len(key) == 1 else None
    app.post_message(events.Key(_character_to_key(key) if character else key, character))


def throw(app, chance):
    """Sends input as a terminal does, without waiting for the app to take it in."""
    own = [key for key in app.screen.active_bindings if key not in ("ctrl+q", "ctrl+c")]
    for _ in range(chance.randint(1, 8)):
        if chance.random() < 0.75:
            press(app, chance.choice(own if own and chance.random() < 0.3 else KEYS))
            continue
        x, y = chance.randrange(80), chance.randrange(24)
        for kind in (events.MouseDown, events.MouseUp):
            app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))


@pytest.fixture
def screens(tmp_path):
    """What builds each screen, by name."""
    role = Role(address=str(tmp_path / "unplugged"), demos=("facedetect", "resnet50"))
    plan, path = ShowFile(link="https://example.com", boards=(role,)), tmp_path / "show.toml"
    original = save_show(path, plan)
    return {
        "home": HomeScreen,
        **{name: place.build for name, place in DESTINATIONS.items()},
        "editor": lambda: ShowEditorScreen(plan, path, original),
        "ready cards": lambda: ReadyCardsScreen("", path),
        "staff": lambda: ShowScreen(plan, ManageShowRequest(path)),
        "visitors": lambda: ShowScreen(plan, ManageShowRequest(path), kiosk=True),
    }


@contextlib.asynccontextmanager
async def fenced_app(folder, monkeypatch):
    monkeypatch.setattr(drives, "list_drives", list)
    unexpected = []
    monkeypatch.setattr(error_log, "log_error", unexpected.append)
    app = DeckApp(Session(simulated=True), HomeScreen())
    monkeypatch.setattr(app, "action_quit", lambda: None)
    async with app.run_test(size=(80, 24)) as pilot:
        await app.session.kit()
        await app.session.connect("sim:u96v2", NOBODY, ignore)
        # The screens get the one board back, whatever the last did with it.
        monkeypatch.setattr(app.session, "disconnect", lambda: asyncio.sleep(0))
        fence().folder = folder
        try:
            yield app, pilot
        finally:
            # Or the app's clean-up would fail, and hide why the test did.
            fence().folder = None
    for error in unexpected:
        if not isinstance(error, OSError | SuspendNotSupported):
            raise error


@pytest.mark.slow
async def test_a_screen_may_be_closed_while_it_is_being_built(own_folder, screens, monkeypatch):
    async with fenced_app(own_folder, monkeypatch) as (app, _):
        # The wizard mounts a step as it opens, and the editor has Textual's own compound widgets.
        for name in ("wizard", "editor"):
            for turns in itertools.count():
                app.push_screen(screen := screens[name]())
                for _ in range(turns):
                    await asyncio.sleep(0)
                built = screen.is_mounted
                while screen in app.screen_stack:
                    await app.pop_screen()
                assert app._exception is None, (name, turns)
                assert not screen.is_attached
                if built:
                    break


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_INPUT_SEEDS", 1))))
async def test_no_screen_crashes(seed, own_folder, screens, monkeypatch):
    async with fenced_app(own_folder, monkeypatch) as (app, pilot):
        board = app.session.board
        await app.push_screen(screens["bench"]())
        press(app, "m")
        await see(app, "ticked")
        # The first letter refills the list, and the second empties it before it is drawn.
        await pilot.press("/")
        press(app, "f")
        press(app, "=")
        await see(app, " 0 shown")
        for name, build in screens.items():
            chance = random.Random(f"{name} {seed}")
            while len(app.screen_stack) > 2:
                await app.pop_screen()
            app.session.board = board
            await app.push_screen(build())
            for _ in range(BURSTS):
                throw(app, chance)
                await asyncio.sleep(chance.choice([0, 0.02, 0.1]))
            await until(lambda: not app.message_queue_size or app._exception)
            assert app._exception is None, name
            await pilot.pause()
