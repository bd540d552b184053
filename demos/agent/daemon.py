"""Starts the agent: takes over from any other, detaches, and outlives its own crashes."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import time
import traceback

from .commands import add_sbin_to_path, leave_login
from .machine import Machine, read, remove, replace
from .process import is_locked, try_lock
from .protocol import unseal
from .run import Rules
from .service import Service


def _wait_for_turn(ram: str) -> int:
    """Returns a lock that lets one agent start at a time."""
    for _ in range(1200):
        lock = try_lock(f"{ram}/start.lock")
        if lock is not None:
            return lock
        time.sleep(0.05)
    sys.exit("another agent is still starting")


def _may_stay(ram: str, build: str, flags: list[str]) -> bool:
    """Returns whether an agent is running that the flags ask to leave in place."""
    if not is_locked(f"{ram}/lock"):
        return False
    detail = unseal(read(f"{ram}/detail"))
    is_own = isinstance(detail, dict) and detail.get("build") == build
    return "keep-any" in flags or ("keep-own" in flags and is_own)


def _take_over(ram: str) -> int:
    """Returns the lock. An agent told to end stops its demo and leaves its playlist behind."""
    for attempt in range(400):
        lock = try_lock(f"{ram}/lock")
        if lock is not None:
            return lock
        pid = read(f"{ram}/pid")
        if pid.isdigit() and attempt % 20 == 0:
            with contextlib.suppress(OSError):
                os.killpg(int(pid), signal.SIGTERM if attempt < 60 else signal.SIGKILL)
        time.sleep(0.05)
    sys.exit("another agent will not end")


def _detach(ram: str) -> None:
    """The command that started the agent returns once there is a report to read."""
    if os.fork():
        for _ in range(1500):
            if os.path.exists(f"{ram}/status"):
                os._exit(0)
            time.sleep(0.02)
        sys.exit(read(f"{ram}/crash") or "the agent made no report")
    leave_login()
    os.chdir("/")
    # A demo inherits an ignored signal, but not a handler.
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)


def _serve(machine: Machine, rules: Rules, build: str, at_boot: bool) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        Service(machine, rules, build).serve(at_boot)
    except Exception:
        replace(f"{machine.ram}/crash", traceback.format_exc())
        os._exit(1)
    os._exit(0)


def _supervise(machine: Machine, rules: Rules, build: str, at_boot: bool) -> None:
    """Restarts the service whenever it ends.

    The out-of-memory killer, or a fault of ours, must not end a show.
    """
    ending: list[int] = []

    def end(number: int, frame: object) -> None:
        ending.append(number)
        with contextlib.suppress(OSError):
            os.kill(child, number)

    while not ending:
        child = os.fork()
        if not child:
            _serve(machine, rules, build, at_boot)
        signal.signal(signal.SIGTERM, end)
        if os.waitpid(child, 0)[1] == 0 or not os.path.isdir(machine.ram):
            return
        at_boot = False
        time.sleep(0.5)


def main(build: str, fatal: list[str], reboot: list[str]) -> None:
    """Runs the agent. The arguments are the board's path prefix, then flags.

    `resume` is given at boot. A running agent is replaced, except with `keep-any`, or with
    `keep-own` if it is of this build.
    """
    prefix, *flags = sys.argv[1:]
    add_sbin_to_path(prefix)
    machine = Machine(prefix)
    for folder in (machine.ram, machine.card):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    rules = Rules([re.compile(rule) for rule in fatal], [re.compile(rule) for rule in reboot])
    turn = _wait_for_turn(machine.ram)
    if _may_stay(machine.ram, build, flags):
        return
    _take_over(machine.ram)
    for name in ("pid", "status", "detail", "requests", "crash"):
        remove(f"{machine.ram}/{name}")
    os.mkfifo(f"{machine.ram}/requests", 0o600)
    _detach(machine.ram)
    # The parent holds it on, until the first report.
    os.close(turn)
    replace(f"{machine.ram}/pid", f"{os.getpid()}\n")
    _supervise(machine, rules, build, at_boot="resume" in flags)
    for name in ("pid", "status"):
        remove(f"{machine.ram}/{name}")
