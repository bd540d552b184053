"""Keeps the monitor lit, and in the wanted mode. A replug puts it back to its preferred one."""

from __future__ import annotations

import re
import threading
import time
from typing import Any

from .commands import NOT_FOUND, call
from .machine import Machine

# The image's own hot-plug hook sets a mode too, so look again when it has finished.
SETTLING = 3.0
# That hook switches DPMS on again, and so does a new X server. Either can pass unseen.
WAKE_EVERY = 60.0


def wake() -> bool:
    """Lights a dark screen and keeps it lit. On AMD's images X blanks it after ten idle minutes."""
    # `dpms force on` would stop xset on a server without DPMS, and `-dpms` wakes the monitor too.
    return call("xset", "s", "off", "s", "reset", "-dpms", timeout=20)[0] == 0


def set_mode(mode: str) -> dict[str, Any]:
    """The report's `state` is set, or why not: no-xrandr, no-x, no-monitor, no-mode or refused."""
    status, text = call("xrandr", timeout=20)
    if status:
        return {"state": "no-xrandr" if status == NOT_FOUND else "no-x", "text": text[-200:]}
    output = re.search(r"^(\S+) connected.*((?:\n[ \t].*)*)", text, re.MULTILINE)
    if not output:
        return {"state": "no-monitor"}
    offered = dict(re.findall(r"\n\s+(\d+x\d+\S*)(.*)", output.group(2)))
    report = {"state": "set", "mode": mode, "output": output.group(1)}
    if mode not in offered:
        return {**report, "state": "no-mode", "offered": list(offered)}
    if "*" not in offered[mode]:
        status, text = call("xrandr", "--output", output.group(1), "--mode", mode, timeout=20)
        # For an output that it does not know, xrandr only warns.
        if status or "not found" in text:
            return {**report, "state": "refused", "text": text[-200:]}
    return report


class Display:
    """Works on a thread of its own, since probing a monitor would delay a demo's start."""

    def __init__(self, machine: Machine) -> None:
        self.report: dict[str, Any] = {}
        # Only the main thread writes it, so that an earlier wish never replaces a later one.
        self.mode = ""
        self._machine = machine
        self._asked = threading.Event()
        self._lock = threading.Lock()
        # Ubuntu's desktop is the owner's.
        if not machine.is_kria_on_ubuntu:
            threading.Thread(target=self._watch, daemon=True).start()

    def apply(self) -> None:
        with self._lock:
            report = set_mode(self.mode)
            if not wake() and report["state"] == "set":
                report["state"] = "no-xset"
            self.report = report

    def want(self, mode: str) -> None:
        self.mode = mode
        self._asked.set()

    def _watch(self) -> None:
        monitor = self._machine.monitor()
        due: list[float] = []
        woken = time.monotonic()
        while True:
            if asked := self._asked.wait(1):
                self._asked.clear()
            before, monitor, now = monitor, self._machine.monitor(), time.monotonic()
            if monitor != before:
                due = [now, now + SETTLING]
            if self.mode and (asked or (due and due[0] <= now)):
                self.apply()
                due = [then for then in due if then > now]
                # X may be late, or have met a break in the cable that was too short to see here.
                state = self.report["state"]
                if state == "no-x" or (state == "no-monitor" and monitor):
                    due = [now + 5 * SETTLING]
            elif self.mode and now - woken > WAKE_EVERY:
                wake()
                woken = now
