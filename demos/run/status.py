"""What a board is doing and whether it is too hot, as every front end sees it."""

from typing import Literal

from msgspec.structs import astuple

from assets.catalog.boards import BoardModel
from assets.core.events import Event
from demos.agent.protocol import State
from demos.results.scan import Problem

# Seconds. Boards report twice a second.
STALE_AFTER = 3.0
# Commercial-grade parts are rated to 85 C at the die, and the other grades to 100 C.
WARM, HOT = 80, 95
# A board that turns itself off is too hot this many degrees before that.
SHUTDOWN_MARGIN = 5
COOL_IT = "Check the heat sink and fan, and give the board air."

LinkState = Literal["up", "lost", "rebooting", "hung"]
Unit = Literal["fps", "jobs/s"]


class Rate(Event, frozen=True):
    """Jobs a second are called fps only where one job is one frame."""

    EVENT = "rate"

    value: float
    unit: Unit
    source: Literal["demo", "DPU job counter", "final result"]
    stale: bool = False
    simulated: bool = False


def rate_words(value: float, unit: str, source: str, stale: bool, simulated: bool = False) -> str:
    origin = "the demo's own figure" if source == "demo" else source
    marks = [origin]
    if stale:
        marks.append("stale")
    if simulated:
        marks.append("SIMULATED")
    return f"{value:.1f} {'FPS' if unit == 'fps' else unit} ({', '.join(marks)})"


class Status(Event, frozen=True):
    """Emitted twice a second while a board is followed. It is no line of `--json`."""

    EVENT = "board_status"

    link: LinkState = "up"
    state: State = "idle"
    # The current demo or the last one; `running` is None once it has ended for good.
    demo: str | None = None
    running: str | None = None
    # Names the plan on the board, so that two runs of one demo can be told apart.
    plan: str = ""
    index: int = 0
    playlist: tuple[str, ...] = ()
    elapsed: float = 0
    source: str = ""
    rate: Rate | None = None
    # The whole snapshot is old: the link is down, or the agent has gone quiet.
    stale: bool = False
    recent: tuple[float, ...] = ()
    results: dict[str, float] = {}
    temperature: float | None = None
    power: float | None = None
    # What the board's sensor measures, such as "FPGA core" or "12 V input".
    power_label: str = ""
    restarts: int = 0
    uptime: float = 0
    simulated: bool = False
    fault: Problem | None = None
    needs_person: str | None = None
    notes: tuple[str, ...] = ()
    # A person must see to it too, but the board may well be playing.
    overheated: str | None = None
    # The playlist of a show that waits for a single run or a benchmark to end.
    paused: tuple[str, ...] = ()
    # Changes when a password is set, or a network service opens or closes.
    access: str = ""
    log: tuple[str, ...] = ()
    # Lines that have passed through `log`, so that a reader can tell which are new.
    logged: int = 0

    @property
    def alarm(self) -> str | None:
        return " ".join(filter(None, (self.overheated, self.needs_person))) or None

    @property
    def used_by_staff(self) -> bool:
        """Whether a single run or a benchmark has the board."""
        return bool(self.paused or (self.running and not self.playlist))


def status_words(status: Status) -> str:
    parts = [f"{status.demo} {status.state}"]
    if rate := status.rate:
        parts = [str(status.demo), rate_words(*astuple(rate))]
    if status.temperature is not None:
        parts.append(f"{status.temperature:.0f} °C")
    if status.power is not None:
        label = f" ({status.power_label})" if status.power_label else ""
        parts.append(f"{status.power:.1f} W{label}")
    return "  ".join(parts)


def judge_heat(
    celsius: float | None, model: BoardModel | None
) -> tuple[Literal["done", "warning", "failed"], str]:
    """Returns the verdict, and for a board that is not cool, words that hold no reading."""
    shutdown = model.shutdown_celsius if model else None
    hot = min(HOT, shutdown - SHUTDOWN_MARGIN) if shutdown else HOT
    limit = f"; it turns itself off at {shutdown} °C" if shutdown else ""
    if celsius is None or celsius < WARM:
        return "done", ""
    if celsius < hot:
        return "warning", f"warm ({WARM} °C or more{limit})"
    return "failed", f"too hot ({hot} °C or more{limit})"
