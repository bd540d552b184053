"""What a logbook holds: who held each role, what played, and what visitors chose."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from assets.files.store import Versioned
from demos.agent.journal import show_flags
from demos.board.board import JournalEntry
from demos.show import timeline
from demos.show.causes import RESET, Cause, from_journal
from demos.show.timeline import TimeSpan

KEPT_FOR = 14 * 86400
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
    causes: list[Cause] = []
    read_at: float = 0

    def undated_periods(self) -> list[TimeSpan]:
        if self.undated is None and self.estimated:
            return [TimeSpan(0, max(self.boots.values()), "unknown")]
        return self.undated or []


class VisitorChoice(NamedTuple):
    when: float
    demo: str
    # Of its button. Release 0.2.0 stored none.
    title: str = ""


class RoleLog(Struct):
    holders: list[RoleHolder] = []
    # What the board was seen to do, and when it gave no answer. It may have played on then.
    watched: list[TimeSpan] = []
    silent: list[TimeSpan] = []
    causes: list[Cause] = []
    choices: list[VisitorChoice] = []
    # By demo, for those that have been in its playlist.
    titles: dict[str, str] = {}

    def unread(self) -> Iterator[tuple[RoleHolder, float]]:
        """Yields each board that was swapped out with its journal unread, and when that was."""
        for holder, spare in pairwise(self.holders):
            # Release 0.2.0 did not note when it read one.
            was_read = holder.spans and not holder.read_at
            if not was_read and holder.read_at < spare.since - timeline.LONGEST_START:
                yield holder, spare.since

    def merge(self, other: "RoleLog") -> None:
        """Adds what another logbook knows of the role."""
        self.choices = sorted({*self.choices, *other.choices})
        self.causes = sorted({*self.causes, *other.causes})
        self.titles = other.titles | self.titles
        self.watched = timeline.known([self.watched, other.watched], 0, math.inf)
        self.silent = timeline.known([self.silent, other.silent], 0, math.inf)
        both, self.holders = [*self.holders, *other.holders], []
        for holder in sorted(both, key=lambda holder: holder.since):
            if self.holders and self.holders[-1].id == holder.id:
                first = self.holders.pop()
                holder = replace(
                    max(first, holder, key=lambda holder: holder.read_at),
                    since=first.since,
                    uptime_at_login=first.uptime_at_login,
                    boots=holder.boots | first.boots,
                )
            self.holders.append(holder)

    def forget_before(self, oldest: float) -> None:
        self.watched = [span for span in self.watched if span.end > oldest]
        self.silent = [span for span in self.silent if span.end > oldest]
        self.causes = [cause for cause in self.causes if cause.when > oldest]
        self.choices = [choice for choice in self.choices if choice.when > oldest]
        while len(self.holders) > 1 and self.holders[1].since < oldest:
            del self.holders[0]


class Log(Versioned):
    roles: dict[str, RoleLog] = {}

    def of(self, label: str) -> RoleLog:
        return self.roles.setdefault(label, RoleLog())


def beginning(holder: RoleHolder, entries: Sequence[JournalEntry]) -> int | None:
    """Returns the row at which this computer began the show, or None if it joined one under way."""
    for index, entry in reversed(list(enumerate(entries))):
        is_ours = entry.boot in holder.boots and entry.uptime >= holder.uptime_at_login
        if entry.kind == "plan" and is_ours:
            early = holder.since - holder.boots[entry.boot] - entry.uptime
            # After a power cut, a playlist that is sent again carries the same show on.
            if -2 <= early <= LONGEST_JOIN and not (index and entries[index - 1].kind == "reset"):
                return index
    return None


def read_journal(
    holder: RoleHolder, entries: Sequence[JournalEntry], now: float, is_spare: bool
) -> None:
    booted = timeline.boot_times(entries, holder.boots)
    flags = show_flags(entry.kind for entry in entries)
    rows = list(zip(entries, flags, strict=True))[(first := beginning(holder, entries)) :]
    shown = [entry for entry, in_show in rows if in_show]
    if is_spare and first is None:
        # It had this playlist before it took the role: from its card, or from an earlier turn.
        _, shown = _split(shown, booted, holder.since)
    demos = dict.fromkeys(entry.demo for entry in shown if entry.demo)
    holder.demos = [_sum_up(demo, shown) for demo in demos]
    holder.uptimes = list({entry.boot: entry.uptime for entry, _ in rows}.values())
    holder.estimated = len(booted) > len(holder.boots)
    holder.causes, holder.read_at = from_journal(shown, booted), now
    # A board that came back with no playlist has written no row since.
    latest = max(holder.boots, key=lambda boot: holder.boots[boot])
    if rows and rows[-1][0].boot != latest:
        rows.append((JournalEntry(latest, 0, "boot", ""), rows[-1][1]))
    holder.spans = timeline.from_journal(rows, booted, now)
    holder.undated = timeline.undated(rows, booted)


def read_until_swap(
    holder: RoleHolder, entries: Sequence[JournalEntry], swapped: float, is_spare: bool
) -> None:
    """Reads the journal of a board that was swapped out, and may have played on since."""
    before, after = _split(entries, holder.boots, swapped)
    read_journal(holder, before, swapped, is_spare)
    if [entry.kind for entry in after[:2]] == ["boot", "reset"]:
        holder.causes.append(Cause(swapped, "", RESET))


def _split(
    entries: Sequence[JournalEntry], booted: Mapping[str, float], moment: float
) -> tuple[list[JournalEntry], list[JournalEntry]]:
    """Returns the rows up to that moment, and those after it. A total that spans it is shared."""
    times = [booted.get(entry.boot, math.inf) + entry.uptime for entry in entries]
    cut = max((index + 1 for index, time in enumerate(times) if time <= moment), default=0)
    # Boots that have no time lie before any that has one.
    cut = cut or next((index for index, time in enumerate(times) if time < math.inf), 0)
    before, after = list(entries[:cut]), list(entries[cut:])
    if after and after[0].kind == "total" and (late := times[cut] - moment) < after[0].seconds:
        uptime, seconds = round(after[0].uptime - late), after[0].seconds - late
        before.append(replace(after[0], uptime=uptime, seconds=seconds))
        after[0] = replace(after[0], seconds=late)
    return before, after
