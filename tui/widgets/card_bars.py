"""A bar, and then a verdict, for each card."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content

from assets.core.errors import DeckError
from assets.core.events import Event, Progress, Step
from flasher.host.drives import Drive
from tui.text.legend import MARKS
from tui.text.meter import ProgressMeter, bar
from tui.widgets.activity import STYLES, hanging
from tui.widgets.plain import Plain, literal

# With more cards than this, each gets one line.
ROOMY = 4


@dataclass
class _Row:
    name: str
    step: Step
    meter: ProgressMeter | None = None


class CardBars(Plain):
    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, _Row] = {}

    def on_mount(self) -> None:
        self.set_interval(0.2, self.repaint)

    def follow(self, drives: Sequence[Drive]) -> None:
        self._rows = {d.path: _Row(d.name, Step(d.path, "running", "Waiting.")) for d in drives}
        self.repaint()

    def take(self, event: Event) -> bool:
        """Returns whether the event was about one of the cards. For any thread."""
        if isinstance(event, Step) and (row := self._rows.get(event.name)):
            row.step = event
        elif isinstance(event, Progress) and (row := self._rows.get(event.subject)):
            if row.meter and row.meter.latest.task == event.task:
                row.meter.update(event, time.monotonic())
            else:
                row.meter = ProgressMeter(event, time.monotonic())
        else:
            return False
        return True

    def fail(self, path: str, error: DeckError) -> None:
        self.take(Step(path, "failed", error.message, error.fix))

    def abandon(self) -> None:
        """Ends every card's bar, after the work as a whole has failed."""
        for path, row in self._rows.items():
            if row.step.state in ("running", "warning"):
                row.step = Step(path, "failed", "Not finished.")

    def repaint(self) -> None:
        gap = "\n\n" if len(self._rows) <= ROOMY else "\n"
        self.update(Content(gap).join(map(self._draw, self._rows.values())))

    def _draw(self, row: _Row) -> Content:
        step, meter, width = row.step, row.meter, self.content_size.width
        mark = literal(MARKS[step.state], f"bold {STYLES[step.state]}")
        name = literal(f"{row.name:{max(len(r.name) for r in self._rows.values())}}  ", "bold")
        if step.state != "running" or not meter:
            fix = literal(f"\n{step.fix}" if step.fix else "", STYLES[step.state])
            detail = step.detail.removeprefix(f"{step.name} ")
            return hanging(mark, name + literal(detail) + fix, width)
        caption, roomy = meter.caption(time.monotonic()), len(self._rows) <= ROOMY
        head = Content.assemble(mark, " ", name, f"{meter.latest.task:12} ")
        tail = f" {int((meter.fraction or 0) * 100):3}%"
        if not roomy:
            tail += f"  {caption.partition(' · ')[2].rpartition(' · ')[2]:15}"
        length = min(60, max(width - head.cell_length - len(tail), 5))
        filled, empty = bar(meter.fraction or 0, length)
        line = Content.assemble(head, (filled, "$primary"), (empty, "$foreground 30%"), tail)
        return line + literal(f"\n  {caption}", "$text-muted") if roomy else line
