"""Measurements arranged for reading: a group for each benchmark, a bar for each figure."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from assets.catalog import board_models
from assets.text import plural
from demos.bench.gaps import reasons
from demos.bench.records import Measurement


class Bar(NamedTuple):
    label: str
    kind: Literal["measured", "simulated", "published"]
    fps: float | None
    # Of the longest bar in its group.
    length: float = 0
    # Of the board's published figure or, when runs are compared, of the first of them.
    share: float | None = None
    e2e_mean: float | None = None
    dpu_mean: float | None = None


class Group(NamedTuple):
    title: str
    bars: list[Bar]
    reasons: list[str]


def comparing(measurements: Sequence[Measurement]) -> bool:
    return len({each.run for each in measurements}) > 1


def chart(measurements: Sequence[Measurement]) -> list[Group]:
    compared = comparing(measurements)
    groups: dict[str, list[Measurement]] = {}
    for each in measurements:
        title = f"{each.name}, {plural(each.threads, 'thread')}" if compared else each.name
        groups.setdefault(title, []).append(each)
    return [
        Group(title, _bars(members, compared), _reasons(members, measurements, compared))
        for title, members in groups.items()
    ]


def _label(each: Measurement, compared: bool) -> str:
    return f"#{each.run} {each.board}" if compared else plural(each.threads, "thread")


def _bars(members: list[Measurement], compared: bool) -> list[Bar]:
    first = next((each.fps for each in members if each.fps), None)
    bars = []
    for each in members:
        base = first if compared else each.published_fps
        bars.append(
            Bar(
                _label(each, compared),
                "simulated" if each.simulated else "measured",
                each.fps,
                share=each.fps / base if each.fps and base else None,
                e2e_mean=each.e2e_mean,
                dpu_mean=each.dpu_mean,
            )
        )
    figures = {
        (each.board_model or "", each.published_threads or 1): each.published_fps
        for each in members
    }
    for (model, threads), fps in figures.items():
        if fps:
            label = f"{model + ', ' if compared else ''}{plural(threads, 'thread')}"
            bars.append(Bar(label, "published", fps))
    longest = max(bar.fps or 0 for bar in bars)
    return [bar._replace(length=bar.fps / longest) if bar.fps else bar for bar in bars]


def _reasons(
    members: list[Measurement], everything: Sequence[Measurement], compared: bool
) -> list[str]:
    """What holds for every member is said once."""
    found = [reasons(each, everything) for each in members]
    shared = [line for line in found[0] if all(line in lines for lines in found)]
    return shared + [
        f"{_label(each, compared)}: {' '.join(own)}"
        for each, lines in zip(members, found, strict=True)
        if (own := [line for line in lines if line not in shared])
    ]


def heading(measurements: Sequence[Measurement]) -> str:
    """Such as "Run 3, 2026-03-01 09:30: left (Ultra96-V2, 1 core at 200 MHz)"."""
    first = measurements[0]
    mark = "SIMULATED " * any(each.simulated for each in measurements)
    if comparing(measurements):
        numbers = map(str, sorted({each.run for each in measurements}))
        return f"{mark}Runs {', '.join(numbers)}; shares are of the first in each group"
    names = {model.id: model.name for model in board_models()}
    dpu = f"{first.cores} x {first.mhz} MHz" if first.mhz else ""
    hardware = ", ".join(filter(None, (names.get(first.board_model or "", "unknown model"), dpu)))
    return f"{mark}Run {first.run or 'not kept'}, {local_time(first)}: {first.board} ({hardware})"


def local_time(measurement: Measurement) -> str:
    try:
        return f"{datetime.fromisoformat(measurement.time).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return measurement.time


def contents(run: Sequence[Measurement]) -> str:
    """A few words on what a run holds, for a list of them."""
    failed = sum(each.fps is None for each in run)
    names = list(dict.fromkeys(each.model or each.demo for each in run))
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return f"{names[0]}{more}{f', {failed} failed' if failed else ''}"
