"""Progress at the foot of stderr: live bars on a terminal, an occasional line in a log."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from assets.core.events import Progress
from assets.core.text import plain
from tui.text.meter import ProgressMeter, bar

if TYPE_CHECKING:
    from rich.live import Live

LOG_EVERY_SECONDS = 5


class Bars:
    """One bar for each unfinished task."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.coloured = self._live and not os.environ.get("NO_COLOR")
        self._meters: dict[tuple[str, str], ProgressMeter] = {}
        self._logged: dict[tuple[str, str], float] = {}
        self._waiting = ""
        self._shown: Live | None = None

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
            with contextlib.suppress(OSError):
                print(plain(f"  {meter.label}: {meter.caption(now)}"), file=sys.stderr)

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
        if not self._live or not (lines or self._shown):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        shown = self._shown or Live(
            console=Console(file=sys.stderr, force_terminal=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._shown = shown if lines else None
        rows = "\n".join(plain(line).replace("\n", " ") for line in lines)
        # A closed terminal must not stop the work from winding up.
        with contextlib.suppress(OSError):
            shown.update(Text(rows, no_wrap=True, overflow="crop"), refresh=True)
            if lines:
                shown.start(refresh=True)
            else:
                shown.stop()
