"""Speed and time left, worked out from progress events. Both front ends draw it."""

from collections import deque

from assets.core.events import Progress
from assets.core.text import duration, size

WINDOW_SECONDS = 8


class ProgressMeter:
    def __init__(self, first: Progress, now: float) -> None:
        self.latest = first
        self._samples = deque([(now, first.done)])

    def update(self, progress: Progress, now: float) -> None:
        if progress.done < self.latest.done:
            self._samples.clear()
        self.latest = progress
        self._samples.append((now, progress.done))
        while len(self._samples) > 2 and now - self._samples[1][0] > WINDOW_SECONDS:
            self._samples.popleft()

    @property
    def updated(self) -> float:
        return self._samples[-1][0]

    @property
    def fraction(self) -> float | None:
        return min(1.0, self.latest.done / self.latest.total) if self.latest.total else None

    @property
    def finished(self) -> bool:
        return self.fraction == 1

    @property
    def label(self) -> str:
        return "  ".join(filter(None, (self.latest.subject, self.latest.task)))

    def caption(self, now: float) -> str:
        """Returns such as "12.0 MB of 80.0 MB · 15.0 MB/s · 5 s left".

        The speed decays in a stall.
        """
        done, total, unit = self.latest.done, self.latest.total, self.latest.unit
        show = {"bytes": size, "seconds": duration, "items": "{:.0f}".format}[unit]
        parts = [f"{show(done)} of {show(total)}" if total else show(done)]
        since, before = self._samples[0]
        if unit == "bytes" and not self.finished and now - since > 0.4 and done > before:
            speed = (done - before) / (now - since)
            parts.append(f"{size(speed)}/s")
            if total:
                parts.append(f"{duration((total - done) / speed)} left")
        return " · ".join(parts)


def bar(fraction: float, width: int) -> tuple[str, str]:
    """Returns the filled and the empty part, which differ in shape for NO_COLOR."""
    filled = int(fraction * width)
    return "━" * filled, "┄" * (width - filled)
