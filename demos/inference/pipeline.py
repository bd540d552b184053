"""Reads, prepares, runs and decodes several frames at once, and gives them back in order.

OpenCV, numpy and VART all let go of Python's lock while they work.
"""

from __future__ import annotations

import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Iterator, NamedTuple, Sequence

from .dpu import Network
from .families import FAMILIES
from .heads import Found
from .prepare import Preparer
from .setup import ModelSetup
from .sources import Frame


class Judged(NamedTuple):
    frame: Frame
    found: Found
    # Of each stage. Time spent waiting for another stage is in none.
    seconds: dict[str, float]


class Pipeline:
    def __init__(self, networks: Sequence[Network], setup: ModelSetup) -> None:
        self._setup = setup
        self._preparer = Preparer(setup, networks[0].shape, networks[0].fix_point)
        self._idle: queue.SimpleQueue[Network] = queue.SimpleQueue()
        for network in networks:
            self._idle.put(network)
        # One is being prepared, and one decoded, while each DPU core has its own.
        self._workers = len(networks) + 2

    def judge(self, frame: Frame, reading: float = 0) -> Judged:
        if frame.picture is None:
            return Judged(frame, Found([]), {})
        began = time.perf_counter()
        pixels, place = self._preparer.prepare(frame.picture)
        preparing = time.perf_counter() - began
        network = self._idle.get()
        try:
            began = time.perf_counter()
            heads = network.run(pixels)
            ran = time.perf_counter()
        finally:
            self._idle.put(network)
        found = FAMILIES[self._setup.family].decode(heads, self._preparer.size, self._setup)
        found = self._preparer.restore(found, place, frame.picture)
        seconds = {"reading": reading, "preparing": preparing, "DPU": ran - began}
        return Judged(frame, found, {**seconds, "decoding": time.perf_counter() - ran})

    def run(self, frames: Iterator[Frame], stop: threading.Event) -> Iterator[Judged]:
        # More frames under way would only make a camera's picture late.
        room = threading.Semaphore(self._workers + 1)
        under_way: queue.SimpleQueue[Future[Judged] | None] = queue.SimpleQueue()
        pool = ThreadPoolExecutor(self._workers)

        def read() -> None:
            try:
                while room.acquire() and not stop.is_set():
                    began = time.perf_counter()
                    if not (frame := next(frames, None)):
                        break
                    under_way.put(pool.submit(self.judge, frame, time.perf_counter() - began))
            finally:
                under_way.put(None)

        reading = ThreadPoolExecutor(1).submit(read)
        try:
            for judging in iter(under_way.get, None):
                assert judging
                yield judging.result()
                room.release()
            reading.result()
        finally:
            stop.set()
            room.release()
