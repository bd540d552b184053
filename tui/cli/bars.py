"""Progress at the foot of stderr: live bars on a terminal, an occasional line in a log."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Iterator

from assets.core.events import Progress
from assets.core.text import plain
from tui.text.meter import ProgressMeter, bar

LOG_EVERY_SECONDS = 5


class Bars:
    """One bar for each unfinished task."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.coloured = self._live and not os.environ.get("NO_COLOR")
        self._meters: dict[tuple[str, str], ProgressMeter] = {}
        self._logged: dict[tuple[str, str], float] = {}
        self._waiting = ""
        self._drawn = 0

    def update(self, progress: Progress) -> None:
        key, now = (progress.subject, progress.task), time.monotonic()
        meter = self._meters.setdefault(key, ProgressMeter(progress, now))
        meter.update(progress, now)
        if meter.finished:
            del self._meters[key]
        if self._live:
            self._draw()
        elif now - self._logged.setdefault(key, now) > LOG_EVERY_SECONDS:
            self._logged[key] = now
            self._write(plain(f"  {meter.label}: {meter.caption(now)}\n"))

    def waiting_on(self, text: str) -> None:
        """Shows what is under way. Bars that have stopped moving go with the step they were in."""
        self._waiting = text
        now = time.monotonic()
        self._meters = {key: m for key, m in self._meters.items() if now - m.updated < 2}
        self._draw()

    def clear(self) -> None:
        self._meters.clear()
        self.waiting_on("")

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """Takes the bars away while something else is printed."""
        self._replace([])
        try:
            yield
        finally:
            self._draw()

    def _draw(self) -> None:
        now = time.monotonic()
        lines = [f"● {self._waiting}"] if self._waiting else []
        for meter in self._meters.values():
            lines.append(
                f"  {meter.label} {''.join(bar(meter.fraction or 0, 16))} {meter.caption(now)}"
            )
        self._replace(lines)

    def _replace(self, lines: list[str]) -> None:
        if not self._live or not (lines or self._drawn):
            return
        lines = lines[-(shutil.get_terminal_size().lines - 1 or 1) :]
        up = f"\x1b[{self._drawn}F" if self._drawn else ""
        body = "".join(plain(line).replace("\n", " ") + "\n" for line in lines)
        # Wrapping is off while they are drawn, so each bar is one row at any width.
        self._write(f"{up}\x1b[J\x1b[?7l{body}\x1b[?7h")
        self._drawn = len(lines)

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.write(text)
            sys.stderr.flush()
