"""Keeping the monitor lit and in its mode."""

import sys
from types import SimpleNamespace

import pytest

from assets.catalog.boards import board_model
from demos.agent import display
from demos.agent.commands import call
from demos.sim import system
from tests.demos.sim.probes import stays_lit
from tests.support import until


@pytest.fixture
def screen(monkeypatch):
    watcher = display.Display(SimpleNamespace(monitor=lambda: True, is_kria_on_ubuntu=False))
    yield watcher
    # Its thread lives on, and must leave this computer's own X alone.
    watcher.want("")


@pytest.fixture
def root(tmp_path, monkeypatch):
    system.build(tmp_path, board_model("zcu102"))
    system.boot(tmp_path)
    (tmp_path / "usr/bin/python3").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", f"{tmp_path}/usr/bin")
    return tmp_path


@pytest.mark.slow
async def test_a_monitor_that_x_missed_once_is_looked_for_again(screen, monkeypatch):
    answers = ["DP-1 disconnected\n", "DP-1 connected\n   640x480  60.00*\n"]
    monkeypatch.setattr(
        display, "call", lambda tool, *_, timeout: (0, answers.pop(0) if tool == "xrandr" else "")
    )
    monkeypatch.setattr(display, "SETTLING", 0)
    screen.want("640x480")
    await until(lambda: screen.report.get("state") == "set", 20)
    assert not answers


@pytest.mark.slow
async def test_a_mode_that_is_wanted_just_as_the_wait_runs_out_is_set(root, screen):
    def runs_out(_timeout):
        del screen._asked.wait
        screen.want("800x600")
        return False

    screen._asked.wait = runs_out
    await until(lambda: screen.report.get("mode") == "800x600", 20)


@pytest.mark.parametrize(
    ("mode", "state"), [("640x480", "set"), ("1920x1080", "set"), ("123x45", "no-mode")]
)
def test_a_dark_screen_is_lit_whatever_becomes_of_the_mode(root, screen, mode, state):
    call("xset", "s", "activate", "dpms", "force", "off", timeout=20)
    screen.mode = mode
    screen.apply()
    assert (screen.report["state"], stays_lit(root)) == (state, True)


@pytest.mark.slow
async def test_blanking_that_comes_back_unseen_is_switched_off_again(root, screen, monkeypatch):
    monkeypatch.setattr(display, "WAKE_EVERY", 0)
    screen.mode = "640x480"
    screen.apply()
    # What the image's hot-plug hook runs.
    call("xset", "dpms", "force", "on", timeout=20)
    await until(lambda: stays_lit(root), 20)
