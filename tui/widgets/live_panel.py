"""The running demo: its picture, its rate in large digits, vital signs, and any trouble."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from assets.core.errors import DeckError
from assets.core.text import duration, plural
from demos.run.status import Status, stage_words
from demos.run.watch import LINK_TROUBLE
from tui.widgets.canvas import big_figure, rate_figure, sparkline
from tui.widgets.picture import PictureView
from tui.widgets.plain import Plain, literal


class RateView(Widget):
    DEFAULT_CSS = "RateView { height: 6; text-wrap: nowrap; }"

    status = reactive(Status())

    @property
    def figure(self) -> str:
        return rate_figure(self.status.rate.value if self.status.rate else None)

    def render(self) -> Content:
        status, rate = self.status, self.status.rate
        stale = not rate or rate.stale or status.stale
        if rate:
            unit = literal("FPS  " if rate.unit == "fps" else "DPU jobs/s  ", "bold")
            origin = "the demo's own figure" if rate.source == "demo" else rate.source
            mark = "STALE · " if stale else ""
            label = unit + literal(mark + origin, "$text-muted")
        else:
            hint = "waiting for the first frames" if status.running else "Enter starts a demo"
            label = literal(hint, "$text-muted")
        width, height = self.size
        digits = big_figure(self.figure, width, height - 2) or [self.figure]
        ink = "$foreground 30%" if stale else "$text-primary"
        rows = [literal(row, ink) for row in digits]
        history = status.recent if rate else ()
        spark = sparkline(history, max(1, width), min(3, height - len(digits) - 1))
        ink = "$primary 20%" if stale else "$primary 55%"
        return Content("\n").join([*rows, label, *(literal(row, ink) for row in spark)])


class LivePanel(Vertical):
    DEFAULT_CSS = """
    LivePanel { height: auto; }
    LivePanel > Horizontal { height: auto; }
    LivePanel PictureView { width: 27; height: 10; margin-right: 2; }
    LivePanel #figures { height: auto; }
    LivePanel #vitals { height: 4; text-wrap: nowrap; text-overflow: ellipsis; }
    LivePanel #trouble { max-height: 6; }
    """

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.rate, self.picture = RateView(), PictureView()
        self._vitals = Plain(id="vitals")
        self._trouble = Plain(id="trouble")

    def compose(self) -> ComposeResult:
        yield Horizontal(self.picture, Vertical(self.rate, self._vitals, id="figures"))
        yield self._trouble

    def show(self, status: Status, doing: str = "") -> None:
        """`doing` is what the app is busy with, which the board cannot report yet."""
        title = f"{status.demo} · {status.state}" if status.demo else "No demo is running"
        self.border_title = literal(title, "bold $foreground")
        self.border_subtitle = literal(doing or status.source)
        self.rate.status = status
        self._vitals.update(_vitals(status), layout=False)
        self._vitals.set_class(status.stale, "muted")
        trouble = _trouble(status, self.picture.picture.error)
        self._trouble.update(trouble)
        self._trouble.display = bool(trouble)


def _vitals(status: Status) -> Content:
    rows = {
        "Temperature": "--" if status.temperature is None else f"{status.temperature:.0f} °C",
        "Power": "--" if status.power is None else f"{status.power:.1f} W, {status.power_label}",
    }
    if status.running:
        rows["Running for"] = duration(status.elapsed)
        restarts = {"Restarted": plural(status.restarts, "time")}
        rows |= {"Found": status.found} if status.found else restarts
    elif status.exit_status is not None:
        rows["Exit status"] = str(status.exit_status)
    else:
        for name, value in status.results.items():
            rows[name] = f"{value / 1000:.2f} ms" if name.endswith("MEAN") else f"{value:g}"
    return Content("\n").join(
        literal(f"{name:13}", "$text-muted") + value for name, value in rows.items()
    )


def _trouble(status: Status, no_picture: DeckError | None) -> Content:
    lines = [literal(f"! {note}", "$text-warning") for note in status.notes]
    if status.stages:
        lines.insert(0, literal(stage_words(status), "$text-muted"))
    if no_picture and status.link == "up":
        lines.append(literal(f"! {no_picture.message} {no_picture.fix}", "$text-warning"))
    if status.fault:
        lines[:0] = [literal(f"✗ {status.fault.message}", "$text-error"), literal(status.fault.fix)]
    if urgent := status.alarm or LINK_TROUBLE.get(status.link):
        lines.insert(0, literal(f"! {urgent}", "bold $text-warning"))
    return Content("\n").join(lines)
