"""What one board's tile says: a pure fold over that board's reports, with time passed in."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.advice import after_power_cut
from assets.catalog.boards import BoardModel
from assets.core.errors import DeckError
from assets.core.events import Event
from demos.link.base import IF_SILENT
from demos.results.scan import Problem
from demos.run.status import STALE_AFTER, Status
from demos.show.timeline import State

# Leaves room, within the promised 30 s, for a screen that repaints late.
ALARM_AFTER = 25.0
# A reboot that was announced gets the time that a boot takes.
REBOOT_ALLOWANCE = 120.0
NO_PASSWORD = "A show asks for none. Set DPUDECK_PASSWORD, or run 'dpudeck lockdown' on it."
IN_USE = "Staff are using it for a demo or a benchmark, so its show waits."

Condition = Literal[
    "connecting", "starting", "running", "restarting", "rebooting", "lost", "hung", "stopped", "off"
]


class Joined(Struct, frozen=True):
    """Logged in. Set-up and uploads, which give no status, come next."""

    model: BoardModel | None
    simulated: bool


class Caption(Struct, frozen=True):
    title: str
    talk: str = ""
    # As the journal names it.
    demo: str = ""
    models: tuple[str, ...] = ()
    jobs_per_frame: int | None = None


class Lineup(Struct, frozen=True):
    """The demos that this board plays, and why it cannot play each of the others."""

    captions: tuple[Caption, ...] = ()
    skipped: tuple[str, ...] = ()
    # Some are left out only to spare the others a wait.
    waits_for_clips: bool = False
    # The board plays, but would stay idle after a power cut.
    cannot_resume: DeckError | None = None


class Chosen(Struct, frozen=True):
    """A visitor's choice that the board does not report yet, or None once that is over."""

    index: int | None


class ShutDown(Struct, frozen=True):
    """A person shut the board down, so its silence is no alarm."""


Report = Joined | Lineup | Chosen | Status | ShutDown | DeckError


class Tile(Struct, frozen=True):
    # When the board last gave a sign of life.
    heard: float
    model: BoardModel | None = None
    simulated: bool = False
    preparing: bool = False
    status: Status | None = None
    error: Problem | None = None
    # The error came from the board, so it has power.
    answers: bool = False
    off: bool = False
    # A demo has been seen running.
    has_played: bool = False
    lineup: Lineup = Lineup()
    chosen: int | None = None


class BoardSnapshot(Event, frozen=True):
    """One board at one moment."""

    EVENT = "board"

    name: str
    state: Condition
    demo: str | None
    rate: float | None
    unit: str | None
    source: str | None
    stale: bool
    temperature: float | None
    power: float | None
    restarts: int
    needs_person: str | None
    notes: tuple[str, ...]
    simulated: bool
    # What the watts are those of, which differs by model.
    power_label: str = ""


def fold(tile: Tile, report: Report, now: float) -> Tile:
    match report:
        case Joined(model, simulated):
            return replace(tile, model=model, simulated=simulated, preparing=True, off=False)
        case Status() if report.stale:
            return replace(tile, status=report, preparing=False, error=None)
        case Status():
            tile = replace(tile, has_played=tile.has_played or report.state == "running")
            return replace(tile, status=report, preparing=False, error=None, heard=now)
        case ShutDown():
            return replace(tile, off=True)
        case Lineup():
            return replace(tile, lineup=report)
        case Chosen(index):
            return replace(tile, chosen=index)
        case DeckError(kind="login-refused" | "password-change" | "needs-root"):
            problem = Problem(report.kind, report.message, NO_PASSWORD)
            return replace(tile, error=problem, preparing=False, answers=True)
        case DeckError():
            problem = Problem(report.kind, report.message, report.fix)
            return replace(tile, error=problem, preparing=False, answers=tile.preparing)


def summarise(name: str, tile: Tile, now: float) -> BoardSnapshot:
    status = tile.status or Status()
    rate = None if tile.off else status.rate
    alarm = _alarm(tile, now)
    # An alarm quotes the error already.
    problems = [status.fault] if alarm else [tile.error, status.fault]
    messages = [problem.message for problem in problems if problem]
    if status.used_by_staff:
        messages.append(IN_USE)
    if error := tile.lineup.cannot_resume:
        messages.append(f"{error.message} {error.fix}")
    notes = (*messages, *status.notes, *tile.lineup.skipped)
    return BoardSnapshot(
        name,
        _condition(tile, now),
        None if tile.off else status.demo,
        rate.value if rate else None,
        rate.unit if rate else None,
        rate.source if rate else None,
        not _live(tile, now) or bool(rate and rate.stale),
        status.temperature,
        status.power,
        status.restarts,
        alarm,
        () if tile.off else notes,
        tile.simulated,
        status.power_label,
    )


def has_only_failed(tile: Tile) -> bool:
    return not tile.has_played and bool(tile.error or (tile.status and tile.status.fault))


def playing(tile: Tile) -> int | None:
    """Returns the current demo's place in the lineup. A stand-in for demos set aside has none."""
    status = tile.status
    if not status or tile.off or len(status.playlist) != len(tile.lineup.captions):
        return None
    listed = status.playlist[status.index : status.index + 1] == (status.demo,)
    return status.index if listed else None


def logged_state(tile: Tile, now: float) -> State | None:
    """Returns how this moment counts in the day report, or None for a board that is silent."""
    status = tile.status
    if tile.off:
        return "stopped"
    if not status or not _live(tile, now):
        return None if status or _alarm(tile, now) else "unknown"
    if status.paused or (not status.playlist and not (status.state == "failed" and status.fault)):
        return "stopped"
    working = status.state == "running" and not (status.rate and status.rate.stale)
    changing_demo = status.state == "starting" and not status.fault
    return "playing" if (working or changing_demo) and not status.needs_person else "down"


def _live(tile: Tile, now: float) -> bool:
    if not tile.status or tile.status.stale or tile.error or tile.off:
        return False
    return now - tile.heard < STALE_AFTER


def _condition(tile: Tile, now: float) -> Condition:
    status = tile.status
    if tile.off:
        return "off"
    if tile.preparing:
        return "starting"
    if not status or tile.error:
        return "connecting"
    if status.link != "up":
        return status.link
    match status.state:
        case "running" | "starting" | "rebooting":
            return status.state
        case "waiting":
            return "restarting"
    return "stopped"


def _alarm(tile: Tile, now: float) -> str | None:
    status = tile.status or Status()
    if tile.off or (tile.preparing and not tile.error):
        return None
    if _live(tile, now):
        return status.alarm
    rebooting = not tile.error and "rebooting" in (status.link, status.state)
    if now - tile.heard < (REBOOT_ALLOWANCE if rebooting else ALARM_AFTER):
        return None
    if tile.error:
        advice = "" if tile.answers else after_power_cut(tile.model)
        return f"{tile.error.message} {tile.error.fix} {advice}".strip()
    return f"No answer. {IF_SILENT} {after_power_cut(tile.model)}".strip()
