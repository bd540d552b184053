"""Removes the models of a benchmark whose laptop went away without doing so."""

from __future__ import annotations

import contextlib
import os
import shutil

from .machine import Machine
from .plans import LAPTOP_PATIENCE
from .protocol import BENCH_MODELS


class BenchModels:
    def __init__(self, machine: Machine) -> None:
        self._folder = machine.prefix + BENCH_MODELS
        self._size = 0
        self._last_used = machine.uptime()

    def tick(self, now: float, measuring: bool) -> None:
        """A folder that is growing is in use too: a model is being sent."""
        size = 0
        for folder, _, names in os.walk(self._folder):
            with contextlib.suppress(OSError):
                size += sum(os.path.getsize(f"{folder}/{name}") for name in names)
        if measuring or not size or size != self._size:
            self._size, self._last_used = size, now
        elif now - self._last_used > LAPTOP_PATIENCE:
            self.remove()

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
