"""What the launcher refuses, when it gives up, and where a writer's tracebacks go."""

import os
import socket
import subprocess
import sys

import pytest

from assets.core.events import CancelFlag
from assets.files.error_log import log_path
from flasher.host import privilege
from flasher.host.drives import file_drive
from flasher.host.safety import Policy
from flasher.writer import messages as m
from tests.flasher.kit import file_card, plain_image, saved, untouched, write

SERVE = """
import socket, sys
from flasher.writer.launcher import serve
serve(socket.socket(fileno=0), float(sys.argv[1]))
"""


@pytest.fixture
def launched(monkeypatch):
    """Gives an elevator whose launcher is running already, as after a password, and the process."""
    monkeypatch.setattr(privilege, "needs_root", lambda drive: True)
    elevator, processes = privilege.Elevator(), []

    def launch(idle_seconds=60):
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-c", SERVE, str(idle_seconds)]
            processes.append(subprocess.Popen(command, stdin=theirs))
        monkeypatch.setattr(elevator, "_authenticate", lambda cancel: ours)
        return elevator, processes[0]

    yield launch
    elevator.close()
    assert not any(process.wait(30) for process in processes)


def test_an_ordinary_file_is_never_written_with_borrowed_privileges(launched, tmp_path):
    card, image = file_card(tmp_path / "card"), saved(tmp_path / "x.img", plain_image())
    error = write(image, card, elevator=launched()[0]).error
    assert (error.kind, error.status, untouched(card)) == ("not-a-device", 3, True)


def test_the_launcher_and_its_writer_end_when_the_app_falls_silent(launched):
    elevator, launcher = launched(idle_seconds=0.2)
    writer = elevator.start([None], CancelFlag())
    with writer.stdin, writer.stdout:
        assert writer.stdout.read() == b""
        assert launcher.wait(30) == 0
    writer.wait(30)


@pytest.mark.slow
def test_a_writer_that_waits_for_a_download_is_kept(launched, monkeypatch, tmp_path):
    monkeypatch.setattr(privilege, "IDLE_SECONDS", 0.5)
    elevator, launcher = launched(idle_seconds=1.5)
    writer = elevator.start([None], CancelFlag())
    drives = {0: file_drive(file_card(tmp_path / "card"))}
    with writer.stdin, writer.stdout:
        for _ in range(2):
            m.send(writer.stdin, m.Open(drives, Policy(), reading=True))
            assert isinstance(next(m.receive(writer.stdout, m.Reply)), m.Failed)
            with pytest.raises(subprocess.TimeoutExpired):
                launcher.wait(1.6)
    writer.wait(30)


@pytest.mark.parametrize("elevated", [False, True])
def test_a_writers_traceback_reaches_the_log(launched, elevated):
    elevator = launched()[0] if elevated else privilege.Elevator()
    writer = elevator.start([None] if elevated else [], CancelFlag())
    with writer.stdin, writer.stdout:
        m.send(writer.stdin, m.Drop(7))
        writer.wait(30)
    assert "KeyError: 7" in log_path().read_text()


def test_the_launcher_serves_only_the_user_who_asked_for_root():
    name = f"dpudeck-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{name}")
        listener.listen()
        command = [sys.executable, "-I", privilege._WRITER, name]
        asker = {"SUDO_UID": str(os.getuid() + 1)}
        done = subprocess.run(command, env=asker, capture_output=True, text=True)
    assert (done.returncode, "does not belong" in done.stderr) == (1, True)
