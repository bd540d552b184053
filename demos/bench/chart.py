"""Measurements arranged for reading: a group for each benchmark, a bar for each figure."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from assets.catalog.boards import find_model
from assets.core.text import plural
from demos.bench.gaps import reasons
from demos.bench.records import Measurement, operations_words, rate_words, unit_words


class Bar(NamedTuple):
    label: str
    kind: Literal["measured", "simulated", "published"]
    fps: float | None
    # The figure with its unit, and then the lesser figures.
    words: str
    details: tuple[str, ...] = ()
    # Of the longest bar in its group.
    length: float = 0


class BarGroup(NamedTuple):
    title: str
    members: list[Measurement]
    # One for each member, then the published ones.
    bars: list[Bar]
    reasons: list[str]


def comparing(measurements: Sequence[Measurement]) -> bool:
    return len({each.run for each in measurements}) > 1


def chart(measurements: Sequence[Measurement]) -> list[BarGroup]:
    compared = comparing(measurements)
    groups: dict[str, list[Measurement]] = {}
    for each in measurements:
        title = f"{each.name}, {plural(each.threads, 'thread')}" if compared else each.name
        groups.setdefault(title, []).append(each)
    return [
        BarGroup(title, members, _bars(members, measurements), _reasons(members, measurements))
        for title, members in groups.items()
    ]


def _several_boards(measurements: Sequence[Measurement]) -> bool:
    return len({each.board for each in measurements}) > 1


def _label(each: Measurement, everything: Sequence[Measurement]) -> str:
    if comparing(everything):
        return f"#{each.run} {each.board}"
    threads = plural(each.threads, "thread")
    return f"{each.board}, {threads}" if _several_boards(everything) else threads


def _bars(members: list[Measurement], everything: Sequence[Measurement]) -> list[Bar]:
    first = next((each.fps for each in members if each.fps), None)
    bars = [
        Bar(
            _label(each, everything),
            "simulated" if each.simulated else "measured",
            each.fps,
            rate_words(each),
            _details(each, first if comparing(everything) else None),
        )
        for each in members
    ]
    figures = {
        (each.board_model or "", each.published_threads or 1): each.published_fps
        for each in members
    }
    for (model, threads), fps in figures.items():
        if fps:
            label = plural(threads, "thread")
            if comparing(everything) or _several_boards(everything):
                label = f"{model}, {label}"
            bars.append(Bar(label, "published", fps, f"{fps:.2f} FPS"))
    longest = max(bar.fps or 0 for bar in bars)
    return [bar._replace(length=bar.fps / longest) if bar.fps else bar for bar in bars]


def _details(each: Measurement, first: float | None) -> tuple[str, ...]:
    if each.fps is None:
        return ()
    details = []
    if first:
        details.append(f"{each.fps / first:.0%} of the first")
    elif each.published_fps:
        details.append(f"{each.fps / each.published_fps:.0%} of published")
    if each.latency_ms:
        details.append(f"{each.latency_ms:.2f} ms latency")
    if each.fps_per_watt:
        details.append(f"{each.fps_per_watt:.1f} {unit_words(each)} per W ({each.rail})")
    if each.peak_share is not None:
        details.append(f"{peak_words(each.peak_share)} of peak")
    return tuple(details)


def peak_words(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}"


def _reasons(members: list[Measurement], everything: Sequence[Measurement]) -> list[str]:
    """Returns the group's notes. What holds for every member is said once."""
    found = [reasons(each, everything) for each in members]
    shared = [line for line in found[0] if all(line in lines for lines in found)]
    particular = [
        f"{_label(each, everything)}: {' '.join(own)}"
        for each, lines in zip(members, found, strict=True)
        if (own := [line for line in lines if line not in shared])
    ]
    counts = {each.operations for each in members if each.operations}
    work = [f"A frame takes {operations_words(*counts)} in the DPU."] if len(counts) == 1 else []
    return [*shared, *work, *rail_warning(members), *particular]


def rail_warning(members: Sequence[Measurement]) -> list[str]:
    """Returns a sentence if the members' watts do not measure the same thing, or else none."""
    rails = list(dict.fromkeys(each.rail for each in members if each.fps_per_watt))
    if len(rails) < 2:
        return []
    return [
        f"These boards measure power on different rails ({', '.join(rails)}), "
        "so their figures per watt cannot be ranked against each other."
    ]


def model_title(measurement: Measurement) -> str:
    model = find_model(measurement.board_model or "")
    return model.title if model else measurement.board_model or "unknown model"


def heading(measurements: Sequence[Measurement]) -> str:
    """Returns such as "Run 3, 2026-03-01 09:30: left (Ultra96-V2, 1 x 200 MHz)"."""
    first = measurements[0]
    mark = "SIMULATED " if any(each.simulated for each in measurements) else ""
    if comparing(measurements):
        numbers = map(str, sorted({each.run for each in measurements}))
        return f"{mark}Runs {', '.join(numbers)}"
    where = boards_of(measurements)
    if not _several_boards(measurements):
        dpu = f", {first.cores} x {first.mhz} MHz" if first.mhz else ""
        where += f" ({model_title(first)}{dpu})"
    return f"{mark}Run {first.run or 'not kept'}, {local_time(first)}: {where}"


def boards_of(measurements: Sequence[Measurement]) -> str:
    return ", ".join(dict.fromkeys(each.board for each in measurements))


def local_time(measurement: Measurement) -> str:
    try:
        return f"{datetime.fromisoformat(measurement.time).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return measurement.time


def contents(run: Sequence[Measurement]) -> str:
    """Returns a few words on what a run holds, for a list of them."""
    failed = sum(each.fps is None for each in run)
    names = list(dict.fromkeys(each.model or each.demo for each in run))
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return f"{names[0]}{more}{f', {failed} failed' if failed else ''}"
