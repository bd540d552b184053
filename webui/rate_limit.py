"""A limit on how often something may happen."""

from collections import deque

from assets.system import clock


class RateLimit:
    def __init__(self, most: int, seconds: float) -> None:
        self._times = deque[float](maxlen=most)
        self._seconds = seconds

    def take(self) -> bool:
        """Returns whether one more is allowed now. Only those that are allowed count."""
        now = clock.now()
        if len(self._times) == self._times.maxlen and now - self._times[0] < self._seconds:
            return False
        self._times.append(now)
        return True
