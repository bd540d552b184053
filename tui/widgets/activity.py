"""The app's view of the shared events: steps, bars, notes and a log."""

import time
from collections import deque
from collections.abc import Iterable

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content

from assets.core.errors import DeckError
from assets.core.events import Event, Line, Note, Progress, Step
from assets.core.text import plain
from tui.text.legend import MARKS, explain_terms
from tui.text.meter import ProgressMeter, bar
from tui.textual_fixes import FixedLog
from tui.widgets.plain import Plain, literal

STYLES = {
    "running": "$text-primary",
    "done": "$text-success",
    "warning": "$text-warning",
    "failed": "$text-error",
    "skipped": "$text-muted",
}
MOST_ROWS = 400


def hanging(mark: Content, text: Content, width: int) -> Content:
    """Wraps `text` to `width`, with `mark` in the margin of its first line."""
    lines = [part for line in text.split("\n") for part in line.wrap(max(width - 2, 10))]
    return mark + " " + Content("\n  ").join(line.rstrip() for line in lines)


class LiveLog(FixedLog):
    """Follows the end until the reader scrolls back. `Log` stops following when it is resized."""

    def __init__(self, max_lines: int) -> None:
        super().__init__(max_lines=max_lines, auto_scroll=False)
        self._following = True

    def add(self, lines: Iterable[str]) -> None:
        if texts := [plain(line) for line in lines]:
            self.write_lines(texts)
            self.on_resize()

    def on_resize(self) -> None:
        if self._following:
            self.scroll_end(animate=False, x_axis=False)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = self.is_vertical_scroll_end or (self._following and new_value > old_value)


class Activity(Vertical):
    """Give `emit` to the work, on any thread. The log appears with the first `Line`."""

    DEFAULT_CSS = """
    Activity { height: 1fr; }
    Activity > VerticalScroll { height: auto; max-height: 100%; }
    Activity.-logging > VerticalScroll { max-height: 60%; }
    Activity > Log { display: none; height: 1fr; overflow: auto auto; }
    Activity.-logging > Log { display: block; }
    """

    def __init__(self, *, takes_focus: bool = False) -> None:
        super().__init__()
        self._events: deque[Event] = deque()
        self._lines: deque[Line] = deque(maxlen=500)
        self._rows: dict[object, Step | Note | ProgressMeter] = {}
        # The one that moved last, finished or not.
        self.meter: ProgressMeter | None = None
        self._text = Plain()
        self._scroll = VerticalScroll(self._text, can_focus=takes_focus)
        self._output = LiveLog(2000)

    def compose(self) -> ComposeResult:
        yield self._scroll
        yield self._output

    def on_mount(self) -> None:
        self.set_interval(0.2, self._repaint)

    def emit(self, event: Event) -> None:
        if isinstance(event, Line):
            self._lines.append(event)
        else:
            self._events.append(event)

    def fail(self, error: DeckError) -> None:
        """Shows an error in place: pass it to `start` as `on_error`."""
        self._fold()
        for key, row in list(self._rows.items()):
            if isinstance(row, ProgressMeter) or (isinstance(row, Step) and row.state == "running"):
                del self._rows[key]
        self.emit(Step(error.message, "failed", fix=error.fix))

    def clear(self) -> None:
        self._events.clear()
        self._lines.clear()
        self._rows.clear()
        self.meter = None
        self._output.clear()
        self.remove_class("-logging")

    def _fold(self) -> None:
        now = time.monotonic()
        while self._events:
            event = self._events.popleft()
            if isinstance(event, Step):
                self._rows[event.name] = event
            elif isinstance(event, Note):
                self._rows[event] = event
            elif isinstance(event, Progress):
                key = (event.subject, event.task)
                meter = self._rows.setdefault(key, ProgressMeter(event, now))
                assert isinstance(meter, ProgressMeter)
                meter.update(event, now)
                self.meter = meter
                if meter.finished:
                    del self._rows[key]
        while len(self._rows) > MOST_ROWS:
            del self._rows[next(iter(self._rows))]

    def _repaint(self) -> None:
        following = self._scroll.is_vertical_scroll_end and bool(self._events)
        self._fold()
        rows = [self._draw(row) for row in self._rows.values()]
        if terms := explain_terms(" ".join(row.plain for row in rows)):
            rows.append(literal("\n" + "\n".join(terms), "$text-muted"))
        self._text.update(Content("\n").join(rows))
        if following:
            self._scroll.scroll_end(animate=False)
        if lines := [self._lines.popleft() for _ in range(len(self._lines))]:
            self.add_class("-logging")
            self._output.add(line.text for line in lines)

    def _draw(self, row: Step | Note | ProgressMeter) -> Content:
        width = self.content_size.width - 1
        if isinstance(row, ProgressMeter):
            filled, empty = bar(row.fraction or 0, min(60, max(width - 2, 10)))
            return Content.assemble(
                literal(f"  {row.label}  "),
                literal(row.caption(time.monotonic()), "$text-muted"),
                (f"\n  {filled}", "$primary"),
                (empty, "$foreground 30%"),
            )
        if isinstance(row, Note):
            warning = row.level == "warning"
            style = STYLES["warning" if warning else "skipped"]
            return hanging(literal("!" if warning else "·", style), literal(row.text, style), width)
        text = Content.assemble(
            literal(row.name),
            literal(f"  {row.detail}" if row.detail else "", "$text-muted"),
            literal(f"\n{row.fix}" if row.fix else "", STYLES[row.state]),
        )
        return hanging(literal(MARKS[row.state], f"bold {STYLES[row.state]}"), text, width)
