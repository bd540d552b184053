"""The day report as a page to send. It has no address, and no name of a saved board."""

import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from assets.core.text import duration, plural
from assets.report import page
from assets.report.brand import Brand
from assets.report.page import Node, note, section, table, tag
from demos.show import timeline
from demos.show.file import ShowFile
from demos.show.log import KEPT_FOR, Log, RoleHolder, RoleLog
from demos.show.report import UNDATED, Day, RoleDay, cause_of, is_undated, title
from demos.show.tile import UNTITLED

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
    "The figures come from the boards' journals, and from what the laptop saw while it ran the "
    "show. A rate is in jobs/s where one DPU job is not one frame.",
)


def save_report(
    path: Path, plan: ShowFile, brand: Brand, log: Log, days: Sequence[Day], away: list[str]
) -> None:
    """`away` are the roles whose journals could not be read just now."""
    names = {role.label: role.public_name(n) for n, role in enumerate(plan.boards, 1)}
    roles = {name: log.of(label) for label, name in names.items()}
    days = [
        day._replace(roles=[role._replace(name=names[role.name]) for role in day.roles])
        for day in days
    ]
    holders = [(name, holder) for name, role in roles.items() for holder in role.holders]
    warnings = [f"{names[label]} did not answer, so its journal is not read." for label in away]
    warnings += [
        f"{name} restarted while no laptop watched, so some of its times are estimates."
        for name, holder in holders
        if holder.estimated
    ]
    now = time.time()
    undated = [name for name, role in roles.items() if is_undated(role, now - KEPT_FOR, now)]
    no_day = [note(f"{name}: {UNDATED}") for name in undated] or [note("Run the show.")]
    page.save_page(
        path,
        plan.heading(UNTITLED),
        f"Show report, made on {_date(now)} at {_clock(now)}",
        *(tag("p", text, class_="caution") for text in warnings),
        *([_day(day, roles) for day in days] or [section("No day is on record", *no_day)]),
        section("Demos on each board", *(_demos(name, roles[name], it) for name, it in holders)),
        section("Method", *map(note, METHOD)),
        simulated=any(holder.simulated for _, holder in holders),
        brand=brand,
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


def _day(day: Day, logs: Mapping[str, RoleLog]) -> Element:
    spans = [span for role in day.roles for span in role.spans]
    choices = sum((role.choices for role in day.roles), Counter[str]())
    down, bound = timeline.seconds_in(spans, "down"), _at_least(day.roles)
    down_words = bound + re.sub(r"(?<=\d) ", "\N{NO-BREAK SPACE}", duration(down))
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
    if events := sorted(event for role in day.roles for event in _events(role, logs[role.name])):
        rows = [(_clock(moment), name, words) for moment, name, words in events]
        body += [tag("h3", "Outages and swaps"), table(["Time", "Board", "What"], rows, 3)]
    if choices:
        ranking = [(chosen, count, str(count)) for chosen, count in choices.most_common()]
        body += [tag("h3", "What visitors chose"), page.bars(ranking)]
    return section(f"{_date(day.start)}, {_clock(day.start)} to {_clock(day.end)}", *body)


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


def _events(role: RoleDay, log: RoleLog) -> Iterator[tuple[float, str, str]]:
    for span in role.spans:
        if span.state in ("down", "unknown") and span.seconds >= NOTABLE:
            cause = f". {cause_of(log, span)}" if span.state == "down" else ""
            yield span.start, role.name, f"{STATES[span.state]} for {duration(span.seconds)}{cause}"
    for spare in role.spares:
        yield spare.since, role.name, f"Swapped for another board: {spare.model}"


def _demos(name: str, role: RoleLog, holder: RoleHolder) -> Element:
    swapped = "" if holder is role.holders[-1] else ", swapped out"
    if holder is not role.holders[0]:
        swapped = f", from {time.strftime('%A %H:%M', time.localtime(holder.since))}{swapped}"
    badge = page.simulated_badge() if holder.simulated else None
    heading = tag("h3", f"{name}: {holder.model}{swapped} ", badge)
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
            title(role, each.demo or ""),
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
