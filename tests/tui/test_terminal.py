"""The installed app on a real terminal, ended in the ways that people end it."""

import os
import select
import signal
import time

import psutil
import pytest

from tests.support import DPUDECK, until
from tests.terminal import Terminal


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.slow
def test_ctrl_c_quits_from_a_dialog(scratch):
    terminal = Terminal(DPUDECK, "--sim")
    try:
        terminal.expect("Which board do you have?")
        terminal.type("\x1bOP")
        terminal.expect("Esc closes")
        terminal.type("\x03")
        assert terminal.wait() == 0
    finally:
        terminal.close()
    assert not list(scratch.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("keeps_drawing", [True, False])
def test_it_ends_once_its_terminal_is_gone_though_no_hangup_reaches_it(scratch, keeps_drawing):
    terminal = Terminal("sh", "-c", 'trap "" HUP; exec "$0" --sim', DPUDECK)
    try:
        terminal.expect("Which board do you have?")
        terminal.type("\r" if keeps_drawing else "\x1bOP")
        terminal.expect("Simulated card" if keeps_drawing else "Esc closes")
        while not keeps_drawing and select.select([terminal.line], [], [], 0.5)[0]:
            terminal.drain()
        os.close(terminal.line)
        assert terminal.process.wait(60) == 130
    finally:
        terminal.process.kill()
    assert not list(scratch.glob("*/XDG_*"))


def test_it_ends_though_a_closed_window_sends_sigcont_after_its_hangup(scratch):
    terminal = Terminal(DPUDECK, "--sim")
    try:
        terminal.expect("Which board do you have?")
        terminal.process.send_signal(signal.SIGHUP)
        deadline = time.monotonic() + 30
        while terminal.process.poll() is None and time.monotonic() < deadline:
            terminal.drain()
            terminal.process.send_signal(signal.SIGCONT)
        assert terminal.process.poll() == 130
    finally:
        terminal.process.kill()


async def test_it_takes_the_screen_again_after_it_was_stopped_and_continued(scratch):
    terminal = Terminal(DPUDECK, "--sim")
    try:
        terminal.expect("Which board do you have?")
        terminal.process.send_signal(signal.SIGTSTP)
        await until(
            lambda: terminal.drain() or psutil.Process(terminal.process.pid).status() == "stopped"
        )
        terminal.process.send_signal(signal.SIGCONT)
        # Keys count only once it has drawn itself again.
        await until(lambda: terminal.drain() or terminal.raw.count(b"\x1b[?1049h") == 2)
        await until(lambda: terminal.drain() or b"Which board" in terminal.raw.split(b"?1049h")[2])
        terminal.type("\r")
        terminal.expect("Simulated card")
    finally:
        terminal.close()
