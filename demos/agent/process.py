"""A demo's processes: started on a terminal of their own, and ended as a group."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import signal
import subprocess
import termios
import time

from .machine import read, replace

# Seconds after a stop. INT ends most demos at once, but test_video_* tidies up for up to 1.3 s.
ESCALATION = ((0.0, signal.SIGINT), (2.5, signal.SIGTERM), (3.0, signal.SIGKILL))
UNKILLABLE_AFTER = 15.0
LONGEST_LINE = 4000
# It names the agent's folder, and so marks each process that a demo has started.
RAM_VARIABLE = "DPUDECK_RAM"


def try_lock(path: str) -> int | None:
    """Returns a descriptor that holds the lock, or None if another process does."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: str) -> bool:
    lock = try_lock(path)
    if lock is not None:
        os.close(lock)
    return lock is None


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, number)


def _kill_marked(ram: str) -> None:
    """Kills those too that have left the demo's group, as a daemon does."""
    mark = os.fsencode(f"{RAM_VARIABLE}={ram}")
    for path in glob.glob("/proc/[0-9]*/environ"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if mark in file.read().split(b"\0"):
                os.kill(int(path.split("/")[2]), signal.SIGKILL)


def _anything_left(ram: str) -> bool:
    """Returns whether any process of a demo is left, each of which inherits this lock."""
    return is_locked(f"{ram}/demo.lock")


def end_leftovers(ram: str) -> None:
    """Ends the demo of an agent that was killed."""
    group = read(f"{ram}/demo.pid")
    _kill_marked(ram)
    for _ in range(100):
        if not (group.isdigit() and _anything_left(ram)):
            return
        _signal_group(int(group), signal.SIGKILL)
        time.sleep(0.02)


class Process:
    """A running demo. Its terminal keeps the output unbuffered, and hangs up if the agent dies."""

    def __init__(self, argv: list[str], folder: str, env: dict[str, str], ram: str) -> None:
        self._ram = ram
        self._partial = b""
        self._stopped: float | None = None
        self._signals = list(ESCALATION)
        self.readable = True
        self.terminal, inner = os.openpty()
        lock = try_lock(f"{ram}/demo.lock")
        held = [] if lock is None else [lock]
        try:
            self._child = subprocess.Popen(
                argv,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=inner,
                stderr=inner,
                pass_fds=held,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
            )
        except OSError:
            os.close(self.terminal)
            raise
        finally:
            for descriptor in (inner, *held):
                os.close(descriptor)
        os.set_blocking(self.terminal, False)
        replace(f"{ram}/demo.pid", str(self._child.pid))

    def lines(self) -> list[str]:
        """Returns the lines finished since the last call. At the end, the unfinished one too."""
        data = self._partial
        # Bounded, so that a flood of output cannot starve the rest of the agent.
        for _ in range(32):
            try:
                chunk = os.read(self.terminal, 65536)
            except BlockingIOError:
                break
            except OSError:
                chunk = b""
            if not chunk:
                self.readable = False
                data += b"\n"
                break
            data += chunk
        *whole, rest = data.replace(b"\r", b"\n").split(b"\n")
        self._partial = rest[:LONGEST_LINE]
        return [line[:LONGEST_LINE].decode(errors="replace") for line in whole if line.strip()]

    def stop(self, now: float) -> None:
        if self._stopped is None:
            self._stopped = now

    def terminate(self) -> None:
        """Sends TERM without waiting for its turn."""
        _signal_group(self._child.pid, signal.SIGTERM)

    @property
    def stopping(self) -> bool:
        return self._stopped is not None

    def status(self, now: float) -> int | None:
        """Returns the exit status, as a shell gives it, once every process is gone."""
        code = self._child.poll()
        if code is not None:
            self.stop(now)
            _signal_group(self._child.pid, signal.SIGKILL)
            _kill_marked(self._ram)
            if _anything_left(self._ram) and not self._overdue(now):
                return None
            return code if code >= 0 else 128 - code
        while self._stopped is not None and self._signals:
            if now - self._stopped < self._signals[0][0]:
                break
            _signal_group(self._child.pid, self._signals.pop(0)[1])
        return None

    def _overdue(self, now: float) -> bool:
        return self._stopped is not None and now - self._stopped > UNKILLABLE_AFTER

    def unkillable(self, now: float) -> bool:
        """Returns whether it is stuck inside a driver, so that only a reboot frees the DPU."""
        return self._overdue(now) and self._child.poll() is None

    def close(self) -> None:
        os.close(self.terminal)
