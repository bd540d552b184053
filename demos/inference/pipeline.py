"""Reads, prepares, runs and decodes several frames at once, and gives them back in order.

OpenCV, numpy and VART all let go of Python's lock while they work.
"""

from __future__ import annotations

import os
import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Iterator, NamedTuple, Sequence

from .dpu import DpuNetwork
from .families import FAMILIES
from .heads import Prediction
from .prepare import Preparer
from .setup import ModelSetup
from .sources import Frame


class FrameResult(NamedTuple):
    frame: Frame
    found: Prediction
    # Of each stage. Time spent waiting for another stage is in none.
    seconds: dict[str, float]


class FramePipeline:
    def __init__(self, networks: Sequence[DpuNetwork], setup: ModelSetup) -> None:
        self._setup = setup
        self._preparer = Preparer(setup, networks[0].shape, networks[0].fix_point)
        self._idle: queue.SimpleQueue[DpuNetwork] = queue.SimpleQueue()
        for network in networks:
            self._idle.put(network)
        # One is being prepared, and one decoded, while each DPU core has its own.
        self._workers = len(networks) + 2

    def process(self, frame: Frame, reading: float = 0) -> FrameResult:
        if frame.picture is None:
            return FrameResult(frame, Prediction([]), {})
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
        return FrameResult(frame, found, {**seconds, "decoding": time.perf_counter() - ran})

    def run(
        self, frames: Iterator[Frame], stop: threading.Event, is_live: bool
    ) -> Iterator[FrameResult]:
        # Reading ahead evens the work out, but makes a camera's picture late.
        room = threading.Semaphore(self._workers * (1 if is_live else 2))
        under_way: queue.SimpleQueue[Future[FrameResult] | None] = queue.SimpleQueue()
        # Only one thread can read, so it goes before the workers. On Linux each has its own nice.
        pool = ThreadPoolExecutor(self._workers, initializer=os.nice, initargs=(10,))

        def read() -> None:
            try:
                while room.acquire() and not stop.is_set():
                    began = time.perf_counter()
                    if not (frame := next(frames, None)):
                        break
                    under_way.put(pool.submit(self.process, frame, time.perf_counter() - began))
            finally:
                under_way.put(None)

        reading = ThreadPoolExecutor(1).submit(read)
        try:
            for future in iter(under_way.get, None):
                assert future
                yield future.result()
                room.release()
            reading.result()
        finally:
            stop.set()
            room.release()
