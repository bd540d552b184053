"""Shows the newest frame on the monitor and to laptops. Each has a thread, and slows no frame."""

from __future__ import annotations

import contextlib
import re
import subprocess
import threading
import time

import cv2

from .draw import annotate
from .heads import Array
from .pipeline import FrameResult
from .window import SOCKET, in_background, listen

WINDOW = "dpudeck"
MONITOR_RATE = 30
LOOK_FOR_MONITOR_EVERY = 10.0
QUIT_KEYS = (ord("q"), 27)


def _screen_size() -> tuple[int, int] | None:
    """Returns None with no monitor or no X, where opening a window would end this program."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run(["xrandr", "--current"], capture_output=True, timeout=20).stdout
        if size := re.search(rb"current (\d+) x (\d+)[\s\S]* connected", said):
            return int(size[1]), int(size[2])
    return None


class Viewers:
    def __init__(self, labels: list[str], stop: threading.Event) -> None:
        self._labels, self._stop = labels, stop
        self._newest: FrameResult | None = None

    def show(self, result: FrameResult) -> None:
        is_first, self._newest = self._newest is None, result
        if is_first:
            in_background(listen, SOCKET, self._draw)
            in_background(self._draw_on_monitor)

    def _draw(self, width: int) -> Array:
        assert self._newest
        return annotate(self._newest, self._labels, width)

    def _draw_on_monitor(self) -> None:
        while not (screen := _screen_size()):
            time.sleep(LOOK_FOR_MONITOR_EVERY)
        try:
            cv2.namedWindow(WINDOW, cv2.WINDOW_NORMAL)
        except cv2.error:
            print("This OpenCV cannot open a window, so the monitor shows nothing.")
            return
        cv2.resizeWindow(WINDOW, *screen)
        cv2.setWindowProperty(WINDOW, cv2.WND_PROP_FULLSCREEN, cv2.WINDOW_FULLSCREEN)
        shown = None
        while (newest := self._newest) and newest.frame.picture is not None:
            due = time.monotonic() + 1 / MONITOR_RATE
            if newest is not shown:
                tall, wide = newest.frame.picture.shape[:2]
                width = max(1, min(screen[0], screen[1] * wide // tall))
                cv2.imshow(WINDOW, annotate(newest, self._labels, width))
                shown = newest
            if cv2.waitKey(max(1, round(1000 * (due - time.monotonic())))) in QUIT_KEYS:
                self._stop.set()
