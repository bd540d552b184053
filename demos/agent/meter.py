"""A rate from a rising count of DPU jobs."""

from __future__ import annotations

from collections import deque

WINDOW_JOBS = 100
LONGEST_WINDOW = 10.0
# Below this, the moment at which a sample was taken matters more than the count.
SHORTEST_WINDOW = 1.0
# Jobs are counted in bursts, so at a high rate the window grows on to this, past its 100 jobs.
STEADY_WINDOW = 2.0


class Meter:
    """The window opens at the first job, so that loading a model does not drag the rate down."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._total = 0
        self._samples: deque[tuple[float, int]] = deque()

    def add(self, now: float, count: int) -> bool:
        """Returns whether any job was done since the last sample."""
        # The counter starts again from zero when the xclbin is reloaded.
        done = 0 if self._last is None else max(0, count - self._last)
        self._last = count
        self._total += done
        if self._total:
            self._samples.append((now, self._total))
        while len(self._samples) > 2 and self._can_drop_oldest(now):
            self._samples.popleft()
        return done > 0

    def _can_drop_oldest(self, now: float) -> bool:
        then, total = self._samples[1]
        full = self._total - total >= WINDOW_JOBS and now - then >= STEADY_WINDOW
        return full or now - self._samples[0][0] > LONGEST_WINDOW

    def rate(self) -> float | None:
        if not self._samples:
            return None
        (then, before), (now, after) = self._samples[0], self._samples[-1]
        if now - then < SHORTEST_WINDOW or after == before:
            return None
        return (after - before) / (now - then)
