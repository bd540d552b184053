"""Runs the model on its source, and tells the agent how that goes."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from typing import Iterable

import cv2

from .catalogue import catalogue_setup
from .dpu import DpuNetwork
from .draw import describe
from .pipeline import FramePipeline, FrameResult
from .setup import SETUP_FILE, ModelSetup
from .sources import CAMERA, frames
from .spool import Spool
from .viewers import Viewers

REPORT_EVERY = 0.5


class Reporter:
    """Prints the lines that the agent reads: frames so far, the stages' mean times, and a find."""

    def __init__(self, labels: list[str]) -> None:
        self._labels = labels
        self._frames = 0
        self._seconds: dict[str, list[float]] = defaultdict(lambda: [0, 0])
        self._last: FrameResult | None = None
        self._due = 0.0

    def add(self, result: FrameResult) -> None:
        self._frames, self._last = self._frames + 1, result
        for stage, seconds in result.seconds.items():
            self._seconds[stage][0] += seconds
            self._seconds[stage][1] += 1
        if time.monotonic() > self._due:
            self.report()

    def report(self) -> None:
        if self._last:
            found = describe(self._last.found, self._labels)[:80]
            stages = {name: round(1000 * s / n, 1) for name, (s, n) in self._seconds.items()}
            print("dpudeck-model", json.dumps([self._frames, stages, found]))
            self._due = time.monotonic() + REPORT_EVERY


def play(
    results: Iterable[FrameResult], labels: list[str], viewers: Viewers, spool: Spool | None
) -> None:
    reporter = Reporter(labels)
    for result in results:
        frame = result.frame
        if frame.name:
            found = "not a picture" if frame.picture is None else describe(result.found, labels)
            print(f"{frame.name}: {found}")
        if spool and frame.is_repeat:
            spool.flush()
        elif spool:
            began = time.perf_counter()
            spool.add(result)
            result.seconds["saving"] = time.perf_counter() - began
        if frame.picture is not None:
            viewers.show(result)
            reporter.add(result)
    reporter.report()


def run(words: list[str]) -> None:
    parser = argparse.ArgumentParser()
    for name in ("xmodel", "source"):
        parser.add_argument(name)
    parser.add_argument("threads", type=int)
    parser.add_argument("--repeat", action="store_true")
    parser.add_argument("--spool", nargs=2, metavar=("FOLDER", "BYTES"))
    parser.add_argument("--network", type=json.loads)
    asked = parser.parse_args(words)
    if asked.network:
        setup = catalogue_setup(asked.xmodel, asked.network)
    else:
        with open(SETUP_FILE, encoding="utf-8") as file:
            setup = ModelSetup(**json.load(file))
    # Frames are the work that is shared out. OpenCV's own threads would only contend for the cores.
    cv2.setNumThreads(1)
    networks = [DpuNetwork(asked.xmodel, setup) for _ in range(asked.threads)]
    # A socket's path may be only 107 bytes long.
    os.chdir(os.environ["DPUDECK_RAM"])
    stop = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stop.set())
    spool = asked.spool and Spool(asked.spool[0], int(asked.spool[1]), setup.labels, stop)
    source, is_live = frames(asked.source, asked.repeat), bool(CAMERA.fullmatch(asked.source))
    results = FramePipeline(networks, setup).run(source, stop, is_live)
    try:
        play(results, setup.labels, Viewers(setup.labels, stop), spool)
    finally:
        if spool:
            spool.flush()


def main() -> None:
    """Ends without Python's own tidying, in which a window on another thread may crash."""
    sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)  # type: ignore[union-attr]
    status = 1
    try:
        run(sys.argv[1:])
        status = 0
    except KeyboardInterrupt:
        pass
    except SystemExit as ending:
        print(ending.code)
    except Exception:
        sys.excepthook(*sys.exc_info())
    os._exit(status)
