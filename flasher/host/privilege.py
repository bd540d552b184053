"""Starts the writer, as root only if a drive needs that, and asks for a password only once."""

import contextlib
import io
import os
import secrets
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from assets.core.errors import Cancelled, Refused
from assets.core.events import CancelFlag
from assets.files.error_log import log_text
from flasher.host.drives import Drive

Terminal = Callable[[], AbstractContextManager[object]]

# Root's processes end when they have heard nothing from the app for this long.
IDLE_SECONDS = 600
_DISMISSED = 126
_PROMPT = "dpudeck needs root to open the card. Password for %p: "
_WRITER = str(Path(__file__).parents[1] / "writer" / "__main__.py")


class Child:
    """A running writer."""

    def __init__(self, process: "subprocess.Popen[bytes] | _RootProcess", errors: IO[str]) -> None:
        self.stdin, self.stdout = process.stdin, process.stdout
        self._process, self._errors = process, errors

    def wait(self, timeout: float) -> None:
        """Call it once. It logs the writer's tracebacks, so root never opens the user's log."""
        with self._errors:
            try:
                self._process.wait(timeout)
            finally:
                self._errors.seek(0)
                if tracebacks := self._errors.read():
                    log_text(f"In the card writer:\n{tracebacks}")


class Elevator:
    """`terminal` hands the terminal to sudo. Root is kept for further cards, until it is idle."""

    def __init__(self, terminal: Terminal = contextlib.nullcontext) -> None:
        self._terminal = terminal
        self._root: socket.socket | None = None

    def start(self, drives: Sequence[Drive], cancel: CancelFlag) -> Child:
        """Runs the writer with pipes for its input and output."""
        root = self._launcher(cancel) if any(map(needs_root, drives)) else None
        errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - Child closes it
        if root:
            return Child(_RootProcess(root, errors.fileno()), errors)
        process = subprocess.Popen(
            [sys.executable, "-P", "-B", _WRITER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd="/",
            start_new_session=True,
        )
        return Child(process, errors)

    def close(self) -> None:
        if self._root:
            self._root.close()
        self._root = None

    def _launcher(self, cancel: CancelFlag) -> socket.socket:
        # The launcher sends nothing, so its socket is readable only once it has ended.
        if not self._root or _readable(self._root, 0):
            self.close()
            self._root = self._authenticate(cancel)
        return self._root

    def _authenticate(self, cancel: CancelFlag) -> socket.socket:
        complaints = []
        # pkexec gets no terminal, so that with no desktop agent it fails and does not prompt.
        for tool, options, prompts in (
            ("pkexec", [], False),
            ("sudo", ["-n", "--"], False),
            ("sudo", ["-p", _PROMPT, "--"], True),
        ):
            if not (program := shutil.which(tool)):
                complaints.append(f"{tool} is not installed")
                continue
            with self._terminal() if prompts else contextlib.nullcontext():
                result = _attempt([program, *options], tool == "pkexec", cancel)
            if isinstance(result, socket.socket):
                return result
            status, said = result
            if tool == "pkexec" and status == _DISMISSED:
                raise Refused("no-permission", "The password dialog was dismissed.", "Try again.")
            if prompts or tool == "pkexec":
                complaints.append(said or f"{tool} failed")
        raise Refused(
            "no-permission",
            f"The card can be opened only as root ({'; '.join(dict.fromkeys(complaints))}).",
            "Run this in a terminal, and give the password of a user who may use sudo. Or get write"
            " access to the device.",
        )


_shared: list[Elevator] = []


@contextlib.contextmanager
def shared_elevator(terminal: Terminal) -> Iterator[Elevator]:
    """Yields the elevator of the outermost such block, whose end lets root go."""
    if _shared:
        yield _shared[0]
        return
    _shared.append(Elevator(terminal))
    try:
        yield _shared[0]
    finally:
        _shared.pop().close()


def needs_root(drive: Drive) -> bool:
    if drive.kind == "file" or os.geteuid() == 0 or not os.path.exists(drive.path):
        return False
    return bool(drive.mounts) or not os.access(drive.path, os.R_OK | os.W_OK)


def peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("iII", credentials)[1])


def _attempt(
    prefix: list[str], detach: bool, cancel: CancelFlag
) -> socket.socket | tuple[int, str]:
    """Returns a connection to the launcher, or else the tool's exit status and last words."""
    # The launcher connects to us, as a sudo that logs input passes on no socket.
    name = f"dpudeck-{secrets.token_hex(16)}"
    with (
        tempfile.TemporaryFile("w+", errors="replace") as said,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        listener.bind(f"\0{name}")
        listener.listen()
        # -I ignores the current folder and PYTHON variables. -B leaves no root-owned bytecode.
        tool = subprocess.Popen(
            [*prefix, sys.executable, "-I", "-B", _WRITER, name],
            stdin=subprocess.DEVNULL,
            stdout=said,
            stderr=said,
            cwd="/",
            start_new_session=detach,
        )
        status = _exit_status(tool, cancel)
        while not status and _readable(listener, 0):
            connection = listener.accept()[0]
            if peer_uid(connection) == 0:
                return connection
            connection.close()
        if status == -signal.SIGINT or cancel.is_set():
            raise Cancelled
        said.seek(0)
        output = said.read()
        if "Traceback" in output:
            log_text(f"In the card writer's launcher:\n{output}")
        return status, output.strip().rpartition("\n")[2].rstrip(".")


def _exit_status(tool: "subprocess.Popen[bytes]", cancel: CancelFlag) -> int:
    while not cancel.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            return tool.wait(0.1)
    with contextlib.suppress(PermissionError, subprocess.TimeoutExpired):
        tool.terminate()
        tool.wait(1)
    raise Cancelled


def _readable(connection: socket.socket, timeout: float) -> bool:
    return bool(select.select([connection], [], [], timeout)[0])


class _RootProcess:
    """Root's process cannot be signalled or awaited, so a socket stands for its life."""

    def __init__(self, launcher: socket.socket, errors: int) -> None:
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        self._life, its_life = socket.socketpair()
        self.stdin: IO[bytes] = io.FileIO(to_it, "w")
        self.stdout: IO[bytes] = io.FileIO(from_it, "r")
        self._finished = threading.Event()
        # If the launcher has just ended, the closed pipes tell of it.
        with its_life, contextlib.suppress(ConnectionError):
            socket.send_fds(launcher, [b"+"], [its_input, its_output, errors, its_life.fileno()])
        os.close(its_input)
        os.close(its_output)
        threading.Thread(target=self._keep_alive, args=[launcher], daemon=True).start()

    def wait(self, timeout: float) -> None:
        self._finished.set()
        with self._life:
            if not _readable(self._life, timeout):
                raise subprocess.TimeoutExpired("writer", timeout)

    def _keep_alive(self, launcher: socket.socket) -> None:
        # A writer gets no orders during a download, which may take hours, yet is not idle.
        with contextlib.suppress(OSError):
            while not self._finished.wait(IDLE_SECONDS / 10):
                self._life.send(b"+")
                launcher.send(b"+")
