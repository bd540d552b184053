"""The day report: each role's days, worked out from the logbook, as a table or as a page."""

import datetime
import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from msgspec.structs import asdict

from assets.catalog.demos import all_demos
from assets.core.text import duration, plural
from assets.report import page
from assets.report.page import Node, note, section, table, tag
from demos.board.board import JournalEntry
from demos.run.choice import Choice, title
from demos.show import timeline
from demos.show.logbook import KEPT_FOR, DemoFigures, Log, RoleHolder, RoleLog
from demos.show.timeline import TimeSpan

Row = dict[str, object]
SUMMARY = (
    *("board", "simulated", "uptime_s", "boots", *DemoFigures.__struct_fields__),
    *("address", "swapped_out", "availability", "down_s", "unknown_s", "chosen", "why_unknown"),
)
HISTORY = ("board", "simulated", *JournalEntry.__struct_fields__)
UNDATED = (
    "It ran the show in a boot that this computer never met. A board has no clock, so nothing "
    "tells when that was, or how long it was off."
)
NO_RECORD = "This computer has no record of it for at least one day of the show."
BREAKS_OFF = "Its record breaks off while it was playing, so nothing tells how that day went on."
STATES = {
    "playing": "Playing",
    "down": "Down",
    "stopped": "Stopped by staff",
    "unknown": "No record",
}
# Shorter outages are on the timeline, and are not listed.
NOTABLE = 30.0
METHOD = (
    "A day runs from its first demo or outage to its last. An outage that lasts over midnight is "
    "taken as the night. Availability is the time that a board played, changes of demo included, "
    "over the time that staff had not stopped it. Time with no record counts against it. One-off "
    "runs and benchmarks count as stopped.",
    "The figures come from the boards' journals, and from what this computer saw while it ran the "
    "show. A rate is in jobs/s where one DPU job is not one frame.",
)


class RoleDay(NamedTuple):
    name: str
    spans: list[TimeSpan]
    # The boards that took the role over that day.
    spares: list[RoleHolder]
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
            choices = Counter(demo for when, demo in role.choices if start <= when <= end)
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
        chosen = Counter(demo for _, demo in log.of(label).choices)
        holders = log.of(label).holders
        if not holders:
            rows.append(dict.fromkeys(SUMMARY) | role)
        for holder in holders:
            board = {
                "simulated": holder.simulated,
                "address": holder.address,
                "swapped_out": holder is not holders[-1],
                "uptime_s": sum(holder.uptimes),
                "boots": len(holder.uptimes),
            }
            for demo in holder.demos or [DemoFigures()]:
                rows.append(role | board | asdict(demo) | {"chosen": chosen[demo.demo or ""]})
    return rows


def history_rows(name: str, simulated: bool, entries: Sequence[JournalEntry]) -> list[Row]:
    board = {"board": name, "simulated": simulated}
    return [board | asdict(e) | {"demo": e.demo or None, "unit": e.unit or None} for e in entries]


def save_report(
    path: Path, heading: str, log: Log, labels: Sequence[str], days: Sequence[Day], away: list[str]
) -> None:
    """Writes the page. `away` are the boards whose journals could not be read just now."""
    holders = [(label, holder) for label in labels for holder in log.of(label).holders]
    warnings = [f"{label} did not answer, so its journal could not be read." for label in away]
    warnings += [
        f"{label} restarted while this computer was away, so some of its times are estimates."
        for label, holder in holders
        if holder.estimated
    ]
    now = time.time()
    undated = [label for label in labels if is_undated(log.of(label), now - KEPT_FOR, now)]
    no_day = [note(f"{label}: {UNDATED}") for label in undated] or [note("Run the show.")]
    page.save_page(
        path,
        heading,
        f"Show report, made on {_date(now)} at {_clock(now)}",
        *(tag("p", text, class_="caution") for text in warnings),
        *([_day(day) for day in days] or [section("No day is on record", *no_day)]),
        section("Demos on each board", *(_demos(log, label, each) for label, each in holders)),
        section("Method", *map(note, METHOD)),
        simulated=any(holder.simulated for _, holder in holders),
    )


def _clock(moment: float, seconds: bool = False) -> str:
    return time.strftime("%H:%M:%S" if seconds else "%H:%M", time.localtime(moment))


def _date(moment: float) -> str:
    return time.strftime("%A %d %B %Y", time.localtime(moment))


def _availability(*roles: RoleDay) -> str:
    """Rounds down, so that a day with an outage never reads as 100%."""
    spans = [span for role in roles for span in role.spans]
    if any(role.why_unknown for role in roles):
        return "unknown"
    if (share := timeline.availability(spans)) is None:
        return "–"
    return f"{_at_least(roles)}{math.floor(round(share * 1000, 6)) / 10:g}%"


def _at_least(roles: Sequence[RoleDay]) -> str:
    unknown = sum(timeline.seconds_in(role.spans, "unknown") for role in roles)
    return "at least " if unknown >= NOTABLE or any(role.why_unknown for role in roles) else ""


def _day(day: Day) -> Element:
    spans = [span for role in day.roles for span in role.spans]
    choices = sum((role.choices for role in day.roles), Counter[str]())
    down, bound = timeline.seconds_in(spans, "down"), _at_least(day.roles)
    down_words = bound + duration(down).replace(" ", "\N{NO-BREAK SPACE}")
    headline = {
        "Availability": _availability(*day.roles),
        "Down, summed over the boards": "unknown" if bound and down < 1 else down_words,
        "Boards swapped": str(sum(len(role.spares) for role in day.roles)),
        "Choices by visitors": str(choices.total()),
    }
    key = [tag("span", tag("i", class_=state), words) for state, words in STATES.items()]
    key.append(tag("span", tag("i", class_="swap"), "Swapped"))
    body: list[Node] = [
        page.figures(headline),
        *(
            tag("p", f"{role.name}'s availability is unknown. {role.why_unknown}", class_="caution")
            for role in day.roles
            if role.why_unknown
        ),
        tag("div", *(_lane(day, role) for role in day.roles), _axis(day), class_="timeline"),
        tag("p", *key, class_="key"),
    ]
    if events := sorted(event for role in day.roles for event in _events(role)):
        rows = [(_clock(moment), name, words) for moment, name, words in events]
        body += [tag("h3", "Outages and swaps"), table(["Time", "Board", "What"], rows, 3)]
    if choices:
        ranking = [(_title(demo), count, str(count)) for demo, count in choices.most_common()]
        body += [tag("h3", "What visitors chose"), page.bars(ranking)]
    return section(f"{_date(day.start)}, {_clock(day.start)} to {_clock(day.end)}", *body)


def _title(demo: str) -> str:
    """Returns the demo's title. A demo of the user's own may have left the catalogue since."""
    return title(Choice(demo)) if Choice(demo).id in all_demos() else demo


def _lane(day: Day, role: RoleDay) -> Element:
    def share(seconds: float) -> str:
        return f"{seconds / (day.end - day.start):.3%}"

    marks = []
    for span in role.spans:
        place = f"left:{share(span.start - day.start)};width:{share(span.seconds)}"
        words = f"{STATES[span.state]} from {_clock(span.start)}, for {duration(span.seconds)}"
        marks.append(tag("i", class_=span.state, style=place, title=words))
    for spare in role.spares:
        place = f"left:{share(spare.since - day.start)}"
        marks.append(tag("i", class_="swap", style=place, title="Swapped"))
    played = _availability(role)
    return tag("div", tag("span", role.name), tag("span", *marks, class_="lane"), tag("b", played))


def _axis(day: Day) -> Element:
    length = day.end - day.start
    times = (tag("span", _clock(day.start + length * n / 2, length < 600)) for n in range(3))
    return tag("div", tag("span"), tag("span", *times, class_="axis"), tag("span"))


def _events(role: RoleDay) -> Iterator[tuple[float, str, str]]:
    for span in role.spans:
        if span.state in ("down", "unknown") and span.seconds >= NOTABLE:
            yield span.start, role.name, f"{STATES[span.state]} for {duration(span.seconds)}"
    for spare in role.spares:
        yield spare.since, role.name, f"Swapped for the {spare.model} at {spare.address}"


def _demos(log: Log, label: str, holder: RoleHolder) -> Element:
    swapped = "" if holder is log.of(label).holders[-1] else ", swapped out"
    badge = page.simulated_badge() if holder.simulated else None
    heading = tag("h3", f"{label}: {holder.model}{swapped} ", badge)
    if not holder.demos:
        return tag("div", heading, note("Its journal has not been read, so it has no figures."))

    def reading(value: float | None, unit: str | None) -> str:
        return "–" if value is None else f"{value:.1f} {'FPS' if unit == 'fps' else unit}"

    columns = [
        "Demo",
        "Played",
        "Mean rate",
        "Slowest 5 min",
        "Restarts",
        "Hottest 5 min",
        "Mean power",
    ]
    rows = [
        (
            each.demo,
            duration(each.running_s),
            reading(each.mean_rate, each.unit),
            reading(each.lowest_rate, each.unit),
            str(each.restarts),
            reading(each.hottest_c, "°C"),
            reading(each.mean_power_w, "W"),
        )
        for each in holder.demos
    ]
    boots = f"Up for {duration(sum(holder.uptimes))} in {plural(len(holder.uptimes), 'boot')}."
    rail = f" Power is that of its {holder.power_label}." if holder.power_label else ""
    return tag("div", heading, table(columns, rows), note(boots + rail))
