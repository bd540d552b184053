"""A rate in large digits, with its unit, where it comes from, and a sparkline."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Digits, Sparkline

from tui.widgets.plain import Plain, literal


class RateView(Vertical):
    DEFAULT_CSS = """
    RateView { height: auto; }
    RateView Horizontal { height: 3; }
    RateView Digits { width: auto; color: $text-primary; text-style: bold; }
    RateView Plain { width: 1fr; height: 3; padding-left: 1; content-align: left bottom; }
    RateView Sparkline { height: 2; }
    RateView Sparkline > .sparkline--max-color { color: $primary; }
    RateView Sparkline > .sparkline--min-color { color: $primary 40%; }
    RateView.-stale Digits { color: $text-disabled; text-style: none; }
    RateView.-stale Sparkline { opacity: 30%; }
    """

    def __init__(self) -> None:
        super().__init__(classes="-stale")
        self.digits = Digits("--")
        self._label = Plain()
        self._spark = Sparkline()

    def compose(self) -> ComposeResult:
        yield Horizontal(self.digits, self._label)
        yield self._spark

    def show(
        self, value: float | None, unit: str, source: str, history: Sequence[float], stale: bool
    ) -> None:
        figure = "--" if value is None else f"{value:.0f}" if value >= 999.95 else f"{value:.1f}"
        if figure != self.digits.value:
            self.digits.update(figure)
        self.set_class(stale or value is None, "-stale")
        origin = literal(f"\n{'STALE · ' if stale else ''}{source}", "$text-muted")
        self._label.update(literal(unit, "bold") + origin, layout=False)
        # One sample a column, and a zero for scale, so that small jitter looks small.
        width = max(self._spark.size.width, 2)
        self._spark.data = [0, *[*[0] * width, *history][1 - width :]]
        self._spark.visible = bool(history)
