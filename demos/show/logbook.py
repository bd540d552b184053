"""What this computer knows of a show's days: who held each role, what played, what was chosen.

A board's journal has no clock, knows nothing of swaps, and is out of reach once the board is dead.
"""

import contextlib
import hashlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from assets.core.errors import DeckError
from assets.files.paths import state_dir
from assets.files.store import Store, Versioned
from demos.agent.journal import show_flags
from demos.agent.protocol import BOOT_ID_LENGTH
from demos.board.board import JournalEntry
from demos.board.facts import Facts
from demos.show import timeline
from demos.show.file import Role
from demos.show.timeline import State, TimeSpan

KEPT_FOR = 14 * 86400
# Two looks further apart than this, as when the lid was closed, say nothing of the time between.
LONGEST_GAP = 5.0
# The most seconds from sending a board its playlist to noting that board here.
LONGEST_JOIN = 120.0


class DemoFigures(Struct, frozen=True):
    demo: str | None = None
    running_s: int = 0
    mean_rate: float | None = None
    lowest_rate: float | None = None
    unit: str | None = None
    restarts: int = 0
    hottest_c: float | None = None
    mean_power_w: float | None = None


def _sum_up(demo: str, journal: Sequence[JournalEntry]) -> DemoFigures:
    entries = [entry for entry in journal if entry.demo == demo]
    totals = [entry for entry in entries if entry.kind == "total"]
    rated = [entry for entry in totals if entry.rate is not None]
    temperatures = [entry.temperature for entry in totals if entry.temperature is not None]
    return DemoFigures(
        demo=demo,
        running_s=round(sum(entry.seconds for entry in totals)),
        mean_rate=_mean([(entry.rate, entry.seconds) for entry in rated]),
        lowest_rate=min((entry.rate or 0 for entry in rated), default=None),
        unit=rated[-1].unit if rated else None,
        restarts=sum(entry.restarts for entry in entries),
        hottest_c=max(temperatures, default=None),
        mean_power_w=_mean([(entry.power, entry.seconds) for entry in totals]),
    )


def _mean(readings: Sequence[tuple[float | None, float]]) -> float | None:
    """Weights each reading by how long it lasted."""
    known = [(value, seconds) for value, seconds in readings if value is not None and seconds]
    if not known:
        return None
    return round(sum(value * seconds for value, seconds in known) / sum(s for _, s in known), 2)


class RoleHolder(Struct):
    """A board that has played a role. `since` is when this computer first saw it do so."""

    id: str
    address: str
    model: str
    simulated: bool
    since: float
    # What its watts measure.
    power_label: str = ""
    # When each of its boots began.
    boots: dict[str, float] = {}
    # The rest is from the last reading of its journal.
    spans: list[TimeSpan] = []
    demos: list[DemoFigures] = []
    uptimes: list[int] = []
    estimated: bool = False
    # The periods in which it ran the show at unknown times. Release 0.2.0 stored none.
    undated: list[TimeSpan] | None = None
    # Its uptime when this computer first logged in. A playlist from before that is another's.
    uptime_at_login: int = 0

    def undated_periods(self) -> list[TimeSpan]:
        if self.undated is None and self.estimated:
            return [TimeSpan(0, max(self.boots.values()), "unknown")]
        return self.undated or []


class RoleLog(Struct):
    holders: list[RoleHolder] = []
    # What the board was seen to do, and when it gave no answer. It may have played on then.
    watched: list[TimeSpan] = []
    silent: list[TimeSpan] = []
    # When, and which demo.
    choices: list[tuple[float, str]] = []


class Log(Versioned):
    roles: dict[str, RoleLog] = {}

    def of(self, label: str) -> RoleLog:
        return self.roles.setdefault(label, RoleLog())


class Logbook:
    """Notes wait in memory until `save`, which merges them with those of any other command."""

    def __init__(self, show_file: Path) -> None:
        name = hashlib.sha256(os.fsencode(show_file.resolve())).hexdigest()[:16]
        self._store = Store(state_dir() / "logbooks" / f"{name}.json", Log)
        self._changes: deque[Callable[[Log], None]] = deque()
        self._saving = threading.Lock()
        self._boots: dict[str, str] = {}
        self._looked: dict[str, float] = {}

    def note_board(self, role: Role, facts: Facts, uptime: float, now: float) -> None:
        boot = facts.boot_id[:BOOT_ID_LENGTH]
        if not facts.id or self._boots.get(role.label) == boot:
            return
        self._boots[role.label] = boot

        def change(log: Log) -> None:
            holders = log.of(role.label).holders
            if not holders or holders[-1].id != facts.id:
                model = facts.model.name if facts.model else facts.hostname
                rail = facts.model.power_label if facts.model else ""
                holder = RoleHolder(facts.id, role.address, model, facts.simulated, now, rail)
                holder.uptime_at_login = int(facts.uptime)
                holders.append(holder)
            holders[-1].boots.setdefault(boot, now - uptime)

        self._changes.append(change)

    def note_state(self, label: str, state: State | None, now: float) -> None:
        """Covers the time since the last look. None is a board that gives no answer."""
        before, self._looked[label] = self._looked.get(label, now), now
        if state == "unknown" or not 0 < now - before <= LONGEST_GAP:
            return

        def change(log: Log) -> None:
            spans = log.of(label).watched if state else log.of(label).silent
            start = max(before, spans[-1].end) if spans else before
            if start < now:
                timeline.extend(spans, TimeSpan(start, now, state or "down"))

        self._changes.append(change)

    def note_choice(self, label: str, demo: str, now: float) -> None:
        self._changes.append(lambda log: log.of(label).choices.append((now, demo)))

    def note_journal(
        self, label: str, board_id: str, entries: Sequence[JournalEntry], now: float
    ) -> None:
        def change(log: Log) -> None:
            holders = log.of(label).holders
            if holders and holders[-1].id == board_id:
                for name, other in self._roles_elsewhere(board_id):
                    holders[-1].boots = other.holders[-1].boots | holders[-1].boots
                    if name == label and _beginning(holders[-1], entries) is None:
                        _take_over(log.of(label), other, now)
                _read_journal(holders[-1], entries, now)

        self._changes.append(change)

    def _roles_elsewhere(self, board_id: str) -> Iterator[tuple[str, RoleLog]]:
        """Yields this board's roles in other logbooks, as of a file that was copied or moved."""
        for file in sorted(set(self._store.path.parent.glob("*.json")) - {self._store.path}):
            with contextlib.suppress(DeckError):
                for name, role in Store(file, Log).load().roles.items():
                    if role.holders and role.holders[-1].id == board_id:
                        yield name, role

    def save(self) -> Log:
        """Merges the notes into the file, and may run in a thread. Notes that fail are dropped."""
        with self._saving:
            changes = [self._changes.popleft() for _ in range(len(self._changes))]
            # Each board is noted afresh, in case this save fails.
            self._boots.clear()
            with self._store.edit() as log:
                for change in changes:
                    change(log)
                for role in log.roles.values():
                    _forget_before(role, time.time() - KEPT_FOR)
            return log


def _beginning(holder: RoleHolder, entries: Sequence[JournalEntry]) -> int | None:
    """Returns the row at which this computer began the show, or None if it joined one under way."""
    for index, entry in reversed(list(enumerate(entries))):
        is_ours = entry.boot in holder.boots and entry.uptime >= holder.uptime_at_login
        if entry.kind == "plan" and is_ours:
            early = holder.since - holder.boots[entry.boot] - entry.uptime
            # After a power cut, a playlist that is sent again carries the same show on.
            if -2 <= early <= LONGEST_JOIN and not (index and entries[index - 1].kind == "reset"):
                return index
    return None


def _take_over(role: RoleLog, other: RoleLog, now: float) -> None:
    """Adds what another logbook knows of the role from before this one met its board."""
    (*earlier, same), holder = other.holders, role.holders[-1]
    if len(role.holders) == 1 and same.since < holder.since:
        role.choices[:0] = [choice for choice in other.choices if choice[0] < holder.since]
        role.watched = timeline.known([role.watched, other.watched], 0, now)
        role.silent = timeline.known([role.silent, other.silent], 0, now)
        role.holders[:0], holder.since = earlier, same.since
        holder.uptime_at_login = same.uptime_at_login


def _read_journal(holder: RoleHolder, entries: Sequence[JournalEntry], now: float) -> None:
    booted = timeline.boot_times(entries, holder.boots)
    flags = show_flags(entry.kind for entry in entries)
    rows = list(zip(entries, flags, strict=True))[_beginning(holder, entries) :]
    shown = [entry for entry, in_show in rows if in_show]
    demos = dict.fromkeys(entry.demo for entry in shown if entry.demo)
    holder.demos = [_sum_up(demo, shown) for demo in demos]
    holder.uptimes = list({entry.boot: entry.uptime for entry, _ in rows}.values())
    holder.estimated = len(booted) > len(holder.boots)
    # A board that came back with no playlist has written no row since.
    latest = max(holder.boots, key=lambda boot: holder.boots[boot])
    if rows and rows[-1][0].boot != latest:
        rows.append((JournalEntry(latest, 0, "boot", ""), rows[-1][1]))
    holder.spans = timeline.from_journal(rows, booted, now)
    holder.undated = timeline.undated(rows, booted)


def _forget_before(role: RoleLog, oldest: float) -> None:
    role.watched = [span for span in role.watched if span.end > oldest]
    role.silent = [span for span in role.silent if span.end > oldest]
    role.choices = [choice for choice in role.choices if choice[0] > oldest]
    while len(role.holders) > 1 and role.holders[1].since < oldest:
        del role.holders[0]
