"""A demo's rate, from counts taken four times a second."""

from __future__ import annotations

from collections import deque

# Long enough that a quarter-second tick errs by under a tenth, and short enough that the rate
# has followed any change within 5 s.
WINDOW = 3.0
# Below this, the moment at which a sample was taken matters more than the count.
SHORTEST_WINDOW = 1.0
# One job more or less in `WINDOW` is 3% at 10 a second, so a steady rate is taken over longer.
STEADY_WINDOW = 10.0
# Below this rate, a change of one job in `WINDOW` is too large to pass for steady.
SLOWEST_STEADY = 8.0


class RateMeter:
    """Makes a rate from a rising count of frames or DPU jobs.

    The window runs from one rise of the count to another, so loading a model does not drag the
    rate down, and a slow demo is not rounded to whole frames.
    """

    def __init__(self) -> None:
        self._last: int | None = None
        self._total = 0
        self._rises: deque[tuple[float, int]] = deque()

    def add(self, now: float, count: int) -> bool:
        """Returns whether the count has risen since the last sample."""
        last, self._last = self._last, count
        # The job counter starts again from zero when the xclbin is reloaded.
        if last is None or count <= last:
            return False
        self._total += count - last
        self._rises.append((now, self._total))
        while len(self._rises) > 2 and now - self._rises[1][0] >= STEADY_WINDOW:
            self._rises.popleft()
        return True

    def rate(self) -> float | None:
        recent, steady = self._rate_over(WINDOW), self._rate_over(STEADY_WINDOW)
        if recent and steady and recent >= SLOWEST_STEADY and abs(steady - recent) <= 1 / WINDOW:
            return steady
        return recent

    def _rate_over(self, seconds: float) -> float | None:
        if not self._rises:
            return None
        now, after = self._rises[-1]
        old_enough = (rise for rise in reversed(self._rises) if now - rise[0] >= seconds)
        then, before = next(old_enough, self._rises[0])
        return (after - before) / (now - then) if now - then >= SHORTEST_WINDOW else None
