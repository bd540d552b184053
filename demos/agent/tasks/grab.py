"""Keeps a capture going, and answers each of the laptop's requests with the newest frame.

A request is a line that holds the wanted `Quality`. An empty line only renews the lease. An answer
is `picture=KIND,LENGTH`, a line end, and that many bytes. The kinds are frame, waiting, measuring,
idle, no-x and no-method.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import select
import signal
import subprocess
import sys
import time

from .capture import METHODS, NO_X, Capture, Quality, relay

DISPLAY = ":0.0"
ANSWER_HEADING = re.compile(rb"picture=([a-z-]{1,12}),(\d{1,7})\n")
# Seconds with no request, after which the laptop counts as gone.
LEASE = 15
# GStreamer's first run lists its plug-ins, and OpenCV loads slowly.
FIRST_FRAME, NEXT_FRAME = 30.0, 5.0
# Each method gets two tries, since a change of mode may end one.
TRIES = [method for method in METHODS.values() for _ in range(2)]
RETRY_AFTER = {"waiting": 0.3, "no-x": 2.0, "no-method": 10.0}
# Seconds between two looks at the screen's size: just after the agent has acted, and otherwise.
SOON, SELDOM = 1.5, 15.0
ENDED = re.compile('"state":"(idle|finished|failed)"')


def agent_detail(ram: str) -> str:
    """Returns that report of a living agent's. It tells of another laptop's benchmark too."""
    with contextlib.suppress(OSError), open(f"{ram}/detail") as detail:
        if time.time() - os.path.getmtime(f"{ram}/status") < LEASE:
            return detail.read()
    return ""


def screen_size() -> bytes:
    """Plain xrandr would probe the monitor."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run(["xrandr", "--current"], capture_output=True, timeout=2).stdout
        return said.partition(b"\n")[0]
    return b""


class Grabber:
    def __init__(self, ram: str, may_see_screen: bool) -> None:
        self.capture: Capture | None = None
        # The answer for as long as there is no frame.
        self.state = "waiting", ""
        self._ram, self._may_see_screen = ram, may_see_screen
        # What each of the `TRIES` so far complained of.
        self._failures: list[str] = []
        self._size, self._detail = b"", ""
        self._is_served = False
        self._checked = self._retry = self._acted = 0.0

    def step(self, quality: Quality) -> None:
        now = time.monotonic()
        if (detail := agent_detail(self._ram)) != self._detail:
            self._detail, self._acted = detail, now
        has_socket = '"kind":"model"' in detail or (bool(detail) and not self._may_see_screen)
        is_served = has_socket and not ENDED.search(detail)
        if is_served != self._is_served:
            self.stop()
            self._is_served, self.state, self._retry = is_served, ("waiting", ""), 0
        capture = self.capture
        if '"measuring":true' in detail:
            self.stop()
            self.state = "measuring", ""
        elif is_served:
            self.state = "waiting", ""
            if not capture or capture.has_ended or capture.quality != quality:
                self.stop()
                self.capture = Capture(functools.partial(relay, self._ram), quality)
        elif not self._may_see_screen:
            self.state = "idle", ""
        elif not capture:
            if self.state[0] == "measuring":
                self.state = "waiting", ""
            if now > self._retry:
                self._size, self._checked = screen_size(), now
                self.capture = Capture(TRIES[len(self._failures)], quality)
        elif capture.has_ended or now - capture.heard > (
            NEXT_FRAME if capture.has_worked else FIRST_FRAME
        ):
            self._failed(capture, self.stop())
            self._retry = now + RETRY_AFTER[self.state[0]]
        elif capture.has_worked:
            self.state = "waiting", ""
            if capture.quality != quality or self._is_resized(now):
                self.stop()

    def _is_resized(self, now: float) -> bool:
        """The images' GStreamer reads the screen's size only as it starts."""
        if now - self._checked < (SOON if self._checked < self._acted + 2 * SOON else SELDOM):
            return False
        self._checked = now
        return screen_size() not in (self._size, b"")

    def _failed(self, capture: Capture, said: str) -> None:
        if capture.has_worked:
            self.state, self._failures = ("waiting", ""), []
        elif NO_X in said:
            self.state = "no-x", ""
        else:
            self._failures.append(said.partition("\n")[0][:200] or "it gave no frame")
            if len(self._failures) == len(TRIES):
                reasons = map("{}: {}".format, METHODS, self._failures[1::2])
                self.state, self._failures = ("no-method", "; ".join(reasons)), []

    def stop(self) -> str:
        capture, self.capture = self.capture, None
        return capture.stop() if capture else ""


def main(
    prefix: str, ram: str, may_see_screen: bool, quality: list[int], owed: int, folder: str = ""
) -> None:
    """Talks on its standard streams, or for a serial line through the files of `folder`."""
    os.environ["DISPLAY"] = DISPLAY
    os.nice(5)
    for number in (signal.SIGALRM, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    if folder:
        os.setsid()
    requests = os.open(f"{folder}/requests", os.O_RDWR) if folder else 0
    grabber, wanted = Grabber(prefix + ram, may_see_screen), Quality(*quality)
    frame, unread, answered = b"", b"", time.monotonic()
    signal.alarm(LEASE)
    try:
        while not folder or os.path.isdir(folder):
            grabber.step(wanted)
            capture = grabber.capture
            outputs = [capture.frames, capture.errors] if capture else []
            ready = select.select([requests, *outputs], [], [], 0.2)[0]
            frame = (capture.read(ready) or frame) if capture else b""
            if requests in ready:
                if not (data := os.read(requests, 4096)):
                    return
                signal.alarm(LEASE)
                *lines, unread = (unread + data).split(b"\n")
                for line in filter(None, lines):
                    owed, wanted = owed + 1, Quality(*map(int, line.split()))
            if owed and (frame or time.monotonic() - answered > 1):
                kind, text = grabber.state
                _answer("frame" if frame else kind, frame or text.encode(), folder)
                frame, owed, answered = b"", owed - 1, time.monotonic()
    finally:
        grabber.stop()


def _answer(kind: str, body: bytes, folder: str) -> None:
    with open(f"{folder}/draft" if folder else 1, "wb", closefd=bool(folder)) as file:
        file.write(b"picture=%s,%d\n%s" % (kind.encode(), len(body), body))
    if folder:
        os.replace(f"{folder}/draft", f"{folder}/answer")
