"""The day report's figures: each role's days, worked out from the logbook."""

import datetime
import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from assets.catalog.demos import all_demos
from demos.board.board import JournalEntry
from demos.run.choice import Choice
from demos.show import causes, timeline
from demos.show.log import KEPT_FOR, DemoFigures, Log, RoleHolder, RoleLog
from demos.show.timeline import TimeSpan

Row = dict[str, object]
SUMMARY = (
    *("board", "simulated", "uptime_s", "boots", *DemoFigures.__struct_fields__),
    *("address", "swapped_out", "availability", "down_s", "unknown_s", "chosen", "why_unknown"),
    *("title", "model"),
)
HISTORY = ("board", "simulated", *JournalEntry.__struct_fields__)
UNDATED = (
    "It ran the show in a boot that no laptop met. A board has no clock, so nothing "
    "tells when that was, or how long it was off."
)
NO_RECORD = "The logbook has no record of it for at least one day of the show."
BREAKS_OFF = "Its record breaks off while it was playing, so nothing tells how that day went on."
# Seconds by which a cause may be noted before or after its outage.
CAUSE_MARGIN = 15.0
MOST_CAUSES = 3


class RoleDay(NamedTuple):
    name: str
    spans: list[TimeSpan]
    # The boards that took the role over that day.
    spares: list[RoleHolder]
    # By title.
    choices: Counter[str]
    # Why no availability can be given, if none can.
    why_unknown: str | None


class Day(NamedTuple):
    start: float
    end: float
    roles: list[RoleDay]


def days(log: Log, labels: Sequence[str], now: float) -> list[Day]:
    """Returns the days on which any board played or was missed, the latest first."""
    layers = {label: _layers(log.of(label), now) for label in labels}
    found = []
    for midnight, day_end in _calendar(now):
        today = day_end == now
        if not (hours := _opening_hours(list(layers.values()), midnight, day_end, today=today)):
            continue
        start, end = hours
        roles = []
        for label, sources in layers.items():
            role = log.of(label)
            why = _why_unknown(role, timeline.overlay(sources, midnight, day_end), today=today)
            spares = [holder for holder in role.holders[1:] if start <= holder.since <= end]
            chosen = (choice for choice in role.choices if start <= choice.when <= end)
            choices = Counter(choice.title or title(role, choice.demo) for choice in chosen)
            spans = timeline.overlay(sources, start, end)
            roles.append(RoleDay(label, spans, spares, choices, why))
        found.append(Day(start, end, roles))
    return found


def _calendar(now: float) -> Iterator[tuple[float, float]]:
    end, date = now, datetime.date.fromtimestamp(now)
    while end > now - KEPT_FOR:
        start = datetime.datetime.combine(date, datetime.time()).timestamp()
        yield start, end
        end, date = start, date - datetime.timedelta(days=1)


def _opening_hours(
    roles: Sequence[list[list[TimeSpan]]], midnight: float, day_end: float, *, today: bool
) -> tuple[float, float] | None:
    """Returns the first and the last play or outage. An outage over midnight is the night.

    Today's hours run on to now, unless a person stopped the show.
    """
    spans = [span for layers in roles for span in timeline.overlay(layers, midnight, day_end)]
    played = [span for span in spans if span.state == "playing"]
    outages = [
        span
        for layers in roles
        for span in itertools.chain(*layers)
        if span.state == "down" and midnight < span.start < day_end
        if today or span.end < day_end
    ]
    if not (both := played + outages):
        return None
    start, end = min(span.start for span in both), min(day_end, max(span.end for span in both))
    if today and played:
        last = max(span.end for span in played)
        stops = [span.start for span in spans if span.state == "stopped" and span.start >= last]
        end = max(end, min(stops, default=day_end))
    return start, end


def _why_unknown(role: RoleLog, day: Sequence[TimeSpan], *, today: bool) -> str | None:
    """`day` runs from midnight to midnight."""
    states = [span.state for span in day]
    if is_undated(role, day[0].start, day[-1].end):
        return UNDATED
    if states == ["unknown"]:
        return NO_RECORD
    return BREAKS_OFF if states[-2:] == ["playing", "unknown"] and not today else None


def is_undated(role: RoleLog, start: float, end: float) -> bool:
    """Returns whether a boot with no time may have played the role between these moments."""
    return any(
        period.start < end and period.end > max(start, holder.since if index else 0)
        for index, holder in enumerate(role.holders)
        for period in holder.undated_periods()
    )


def _layers(role: RoleLog, now: float) -> list[list[TimeSpan]]:
    """Ranks the timeline's sources: what was seen, then the journals, then a board's silence."""
    journal: list[TimeSpan] = []
    for index, holder in enumerate(role.holders):
        start = holder.since if index else 0
        end = role.holders[index + 1].since if holder is not role.holders[-1] else now
        journal += timeline.known([holder.spans], start, end)
    return [role.watched, journal, role.silent]


def title(role: RoleLog, demo: str) -> str:
    """A logbook of release 0.2.0 has no titles, and nor has a demo that stood in for others."""
    row = all_demos().get(Choice(demo).id)
    return role.titles.get(demo) or (row.title if row else demo)


def cause_of(role: RoleLog, outage: TimeSpan) -> str:
    """A board's journal knows better than what was seen of it."""
    start, end = outage.start - CAUSE_MARGIN, outage.end + CAUSE_MARGIN
    for noted in ([cause for holder in role.holders for cause in holder.causes], role.causes):
        found = dict.fromkeys(
            f"{title(role, cause.demo)}: {cause.words}" if cause.demo else cause.words
            for cause in noted
            if start <= cause.when <= end
        )
        if found:
            return " ".join([*found][:MOST_CAUSES])
    was_silent = timeline.known([role.silent], outage.start, outage.end)
    return causes.SILENT if was_silent else causes.UNKNOWN


def summary_rows(log: Log, labels: Sequence[str], report: Sequence[Day]) -> list[Row]:
    """Returns a row for each demo of each board. The role's own figures are repeated on each."""
    rows: list[Row] = []
    now = time.time()
    for index, label in enumerate(labels):
        spans = [span for day in report for span in day.roles[index].spans]
        share = timeline.availability(spans)
        figures: Row = {
            "availability": None if share is None else round(share, 4),
            "down_s": round(timeline.seconds_in(spans, "down")),
            "unknown_s": round(timeline.seconds_in(spans, "unknown")),
        }
        whys = (day.roles[index].why_unknown for day in report)
        why = next(filter(None, whys), None if report else NO_RECORD)
        # Such a boot may have been on a day that the report does not have.
        why = UNDATED if is_undated(log.of(label), now - KEPT_FOR, now) else why
        role = {"board": label, "why_unknown": why} | (dict.fromkeys(figures) if why else figures)
        chosen = Counter(choice.demo for choice in log.of(label).choices)
        holders = log.of(label).holders
        if not holders:
            rows.append(dict.fromkeys(SUMMARY) | role)
        for holder in holders:
            board = {
                "simulated": holder.simulated,
                "address": holder.address,
                "model": holder.model,
                "swapped_out": holder is not holders[-1],
                "uptime_s": sum(holder.uptimes),
                "boots": len(holder.uptimes),
            }
            for demo in holder.demos or [DemoFigures()]:
                named = title(log.of(label), demo.demo) if demo.demo else None
                more = {"chosen": chosen[demo.demo or ""], "title": named}
                rows.append(role | board | asdict(demo) | more)
    return rows


def history_rows(name: str, simulated: bool, entries: Sequence[JournalEntry]) -> list[Row]:
    board = {"board": name, "simulated": simulated}
    return [board | asdict(e) | {"demo": e.demo or None, "unit": e.unit or None} for e in entries]
