"""What staff and visitors are shown of each board, from its reports and with time passed in."""

from typing import Literal

from msgspec import Struct

from assets.catalog.advice import after_power_cut
from assets.catalog.boards import BoardModel
from assets.catalog.demos import all_demos
from assets.core.errors import DeckError
from assets.core.events import Event
from assets.report.brand import Brand
from demos.link.base import IF_SILENT, LinkDown
from demos.results.scan import Problem
from demos.run.choice import Choice
from demos.run.status import MONITOR_GONE, STALE_AFTER, Status
from demos.show.file import Role, ShowFile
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
STATE_WORDS = {"lost": "link lost", "hung": "not answering", "off": "shut down"}
UNTITLED = "Live AI demos"


class Caption(Struct, frozen=True):
    title: str
    talk: str = ""
    # As the journal names it.
    demo: str = ""
    jobs_per_frame: int | None = None
    # Whether visitors see its rate.
    figure: bool = True


class Lineup(Struct, frozen=True):
    """The demos that this board plays, and why it cannot play each of the others."""

    captions: tuple[Caption, ...] = ()
    skipped: tuple[str, ...] = ()
    # Some are left out only to spare the others a wait.
    waits_for_clips: bool = False
    # The board plays, but would stay idle after a power cut.
    cannot_resume: DeckError | None = None
    # Why the board still has the playlist from before the show was changed.
    not_changed: str = ""


class Tile(Struct):
    # When the board last gave a sign of life.
    heard: float
    model: BoardModel | None = None
    simulated: bool = False
    # Logged in, and at set-up and uploads, which give no status.
    preparing: bool = False
    status: Status | None = None
    error: Problem | None = None
    # The error may be for want of power.
    may_lack_power: bool = False
    # A person shut the board down, so its silence is no alarm.
    off: bool = False
    # A person is rebooting it.
    rebooting: bool = False
    # A demo has been seen running.
    has_played: bool = False
    lineup: Lineup = Lineup()
    # A visitor's choice that the board does not report yet.
    chosen: int | None = None

    def take_status(self, status: Status, now: float) -> None:
        self.status, self.preparing, self.error = status, False, None
        if not status.stale:
            self.heard = now
            self.has_played |= status.state == "running"

    def take_error(self, error: DeckError) -> None:
        needs_password = error.kind in ("login-refused", "password-change", "needs-root")
        fix = NO_PASSWORD if needs_password else error.fix
        self.error = Problem(error.kind, error.message, fix)
        has_answered = needs_password or (self.preparing and not isinstance(error, LinkDown))
        self.may_lack_power = not (has_answered or error.kind == "unknown-board")
        self.preparing = False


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
    if reason := tile.lineup.not_changed:
        messages.append(f"It plays its earlier playlist. {reason}")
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
    if tile.rebooting:
        return "rebooting"
    if not status or tile.error:
        return "connecting"
    if status.link != "up":
        return status.link
    if status.state in ("running", "starting", "rebooting"):
        return status.state
    return "restarting" if status.state == "waiting" else "stopped"


def _alarm(tile: Tile, now: float) -> str | None:
    status = tile.status or Status()
    if tile.off or (tile.preparing and not tile.error):
        return None
    if _live(tile, now):
        return None if tile.rebooting else status.alarm
    rebooting = tile.rebooting or (not tile.error and "rebooting" in (status.link, status.state))
    if now - tile.heard < (REBOOT_ALLOWANCE if rebooting else ALARM_AFTER):
        return None
    if tile.error:
        advice = after_power_cut(tile.model) if tile.may_lack_power else ""
        return f"{tile.error.message} {tile.error.fix} {advice}".strip()
    return f"No answer. {IF_SILENT} {after_power_cut(tile.model)}".strip()


Phase = Literal["playing", "starting", "idle", "away"]


class Face(Struct, frozen=True):
    """What staff see of a board, on its tile."""

    board: BoardSnapshot
    title: str
    talk: str
    recent: tuple[float, ...]
    playlist: tuple[str, ...]
    playing: int | None

    @classmethod
    def of(cls, board: BoardSnapshot, tile: Tile) -> "Face":
        captions, index = tile.lineup.captions, playing(tile)
        caption = Caption(board.demo or "") if index is None else captions[index]
        recent = tile.status.recent if tile.status and not tile.off else ()
        titles = tuple(each.title for each in captions)
        return cls(board, caption.title, caption.talk, recent, titles, index)


class Stage(Struct, frozen=True):
    """What visitors see of a board. Nothing here is meant for staff."""

    name: str
    phase: Phase
    demos: tuple[Caption, ...]
    # The demo that is playing or starting, and its place among `demos` if it has one.
    caption: Caption | None = None
    place: int | None = None
    fps: float | None = None
    sentence: str = ""


class ShowSnapshot(Event, frozen=True):
    EVENT = "show"

    plan: ShowFile
    faces: tuple[Face, ...] = ()
    stages: tuple[Stage, ...] = ()
    # What visitors could get in by, if anything.
    warning: str = ""
    # The watch ends with this one.
    is_last: bool = False
    brand: Brand = Brand()
    # Why a change to the show's files has not been taken up.
    mistake: str = ""

    @property
    def subtitle(self) -> str:
        return " · ".join(filter(None, (self.brand.company, self.plan.subtitle.strip())))

    @property
    def boards(self) -> tuple[BoardSnapshot, ...]:
        return tuple(face.board for face in self.faces)


def stage(number: int, role: Role, board: BoardSnapshot, tile: Tile) -> Stage:
    name, demos = role.public_name(number), tile.lineup.captions
    status, phase = tile.status or Status(), _phase(board, tile)
    if phase == "away" or (phase == "idle" and tile.chosen is None):
        return Stage(name, phase, demos)
    index = playing(tile)
    if tile.chosen is not None and tile.chosen != index and tile.chosen < len(demos):
        phase, index = "starting", tile.chosen
    caption = _unlisted(status) if index is None else demos[index]
    if phase != "playing" or not caption:
        return Stage(name, "starting", demos, caption, index)
    jobs = 1 if board.unit == "fps" else caption.jobs_per_frame
    fps = board.rate / jobs if board.rate and jobs and caption.figure and not board.stale else None
    return Stage(name, phase, demos, caption, index, fps, _sentence(tile, fps))


def _phase(board: BoardSnapshot, tile: Tile) -> Phase:
    # With no monitor the demo plays on, and a page or the menu still shows it.
    is_broken = board.needs_person not in (None, MONITOR_GONE)
    if is_broken or tile.error or (tile.status and tile.status.used_by_staff):
        return "away"
    if board.state in ("starting", "connecting"):
        return "starting"
    if board.state == "running":
        return "playing"
    return "idle" if board.state == "stopped" else "away"


def _unlisted(status: Status) -> Caption | None:
    """Returns a caption for the demo that stands in for those set aside."""
    if not status.running:
        return None
    row = all_demos().get(Choice(status.running).id)
    return Caption(row.title, figure=not row.slide_show) if row else Caption("A demo")


def _sentence(tile: Tile, fps: float | None) -> str:
    board = f"This {tile.model.name}" if tile.model else "This board"
    if fps is None:
        return f"{board} is running the AI itself, live."
    pace = f"{fps:.0f} pictures a second" if fps >= 1.5 else f"a picture every {1 / fps:.1f} s"
    return f"{board} runs the AI itself, on {pace}."
