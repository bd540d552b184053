"""Keeping the monitor in its mode."""

from types import SimpleNamespace

from demos.agent import display
from tests.support import until


async def test_a_monitor_that_x_missed_once_is_looked_for_again(monkeypatch):
    answers = ["DP-1 disconnected\n", "DP-1 connected\n   640x480  60.00*\n"]
    monkeypatch.setattr(display, "call", lambda *_, timeout: (0, answers.pop(0)))
    monkeypatch.setattr(display, "SETTLING", 0)
    screen = display.Display(SimpleNamespace(monitor=lambda: True))
    screen.want("640x480")
    await until(lambda: screen.report.get("state") == "set", 20)
    assert not answers
