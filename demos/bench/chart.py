"""Measurements arranged for reading: a bar for each figure, and what explains it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from assets.catalog.boards import BoardModel, find_model
from assets.catalog.demos import Published
from assets.core.text import plural
from demos.bench.plan import published
from demos.bench.records import (
    Measurement,
    any_simulated,
    dpu_size,
    operations_words,
    rate_words,
    unit_words,
)
from demos.run.choice import XDPUTIL

# Two runs of one benchmark are taken to agree within this share.
CLOSE = 0.05
# The counter is sampled while the program runs, so it is allowed more.
COUNTER_CLOSE = 0.15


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
        return f"#{each.run} {each.board}" + (f" ({each.build})" if each.build else "")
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
    mark = "SIMULATED " if any_simulated(measurements) else ""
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


def summary(run: Sequence[Measurement]) -> tuple[int, str, str, str]:
    """Returns a run's number, its time, a few words on what it holds, and its boards."""
    mark = "SIMULATED " if any_simulated(run) else ""
    failed = sum(each.fps is None for each in run)
    names = list(dict.fromkeys(each.subject for each in run))
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    contents = f"{names[0]}{more}{f', {failed} failed' if failed else ''}"
    return run[0].run, local_time(run[0]), mark + contents, boards_of(run)


def reasons(found: Measurement, others: Sequence[Measurement] = ()) -> list[str]:
    """Returns sentences on a figure. `others` may hold its run with one thread, and its means."""
    if found.fps is None:
        return [" ".join((found.reason or "").split()), found.fix]
    said = [found.caveat] if found.caveat else []
    figures = [] if found.own_model else published(found.demo, found.model or "", found.threads)
    figure = min(figures, key=lambda each: each.board != found.board_model, default=None)
    if figure:
        said += _against(found, found.fps, figure)
    elif not found.own_model:
        said.append("No figure is published for this model.")
    if found.demo == XDPUTIL and not found.caveat:
        said.append("This is the DPU alone. Preparing frames and reading results takes more.")
    said += _limits(found, found.fps, others)
    if found.counted_fps and abs(found.fps / found.counted_fps - 1) > COUNTER_CLOSE:
        said.append(f"Doubt this figure: the DPU's counter saw {found.counted_fps:.1f} a second.")
    return said


def _against(found: Measurement, fps: float, figure: Published) -> list[str]:
    board = find_model(figure.board)
    gap = fps / figure.fps - 1
    causes = [*(_hardware(found, board) if board else ()), *_threads(found, figure)]
    if figure.board != found.board_model:
        name = board.title if board else figure.board
        return [f"None is published for this board; the {name} gives {figure.fps:g} FPS.", *causes]
    if abs(gap) <= CLOSE:
        return [f"Within {CLOSE:.0%} of the {figure.fps:g} FPS in {figure.source}.", *causes]
    side = "above" if gap > 0 else "below"
    causes = causes or list(_means(found, figure))
    return [
        f"{abs(gap):.0%} {side} the {figure.fps:g} FPS in {figure.source}.",
        *(causes or ["Clock, cores and threads are the same. Look for other work on the board."]),
    ]


def _hardware(found: Measurement, board: BoardModel) -> Iterator[str]:
    dpu = board.dpu
    if found.mhz and dpu.mhz and found.mhz != dpu.mhz:
        share = found.mhz / dpu.mhz
        yield f"Clock: {found.mhz} MHz against {dpu.mhz}, so the DPU's part runs at {share:.2f}x."
    ours, theirs = dpu_size(found.dpu), dpu_size(dpu.arch)
    if ours and theirs and ours != theirs:
        yield f"DPU size: {ours} operations a cycle against {theirs}, at best {ours / theirs:.2f}x."
    if found.cores and found.cores != dpu.cores:
        yield f"Cores: {found.cores} against {dpu.cores}."


def _threads(found: Measurement, figure: Published) -> Iterator[str]:
    if found.threads != figure.threads:
        effect = "More keep the DPU at work while the CPU prepares other frames."
        yield f"Threads: {found.threads} against {figure.threads}. {effect}"
        if figure.peak_fps:
            yield f"With many threads, {figure.source} gives {figure.peak_fps:g} FPS."


def _means(found: Measurement, figure: Published) -> Iterator[str]:
    if not (found.e2e_mean and found.dpu_mean and figure.e2e_mean and figure.dpu_mean):
        return
    outside = found.e2e_mean - found.dpu_mean, figure.e2e_mean - figure.dpu_mean
    for where, (ours, theirs), cause in (
        ("in", (found.dpu_mean, figure.dpu_mean), "The DPU shares memory with the monitor."),
        ("outside", outside, "Look for other work on the CPU."),
    ):
        if abs(ours - theirs) > CLOSE / 2 * figure.e2e_mean:
            advice = f" {cause}" if ours > theirs else ""
            yield f"Time {where} the DPU: {ours / 1000:.2f} ms against {theirs / 1000:.2f}.{advice}"


def _limits(found: Measurement, fps: float, others: Sequence[Measurement]) -> Iterator[str]:
    cores = found.cores or 1
    if found.threads < cores:
        threads = plural(found.threads, "thread")
        yield f"{threads} can keep only {found.threads} of the {cores} cores busy."
    if found.e2e_mean and found.dpu_mean and found.e2e_mean > found.dpu_mean:
        outside = found.e2e_mean - found.dpu_mean
        yield (
            f"{outside / found.e2e_mean:.0%} of a frame ({outside / 1000:.2f} ms) is spent outside "
            f"the DPU. With more threads the DPU's limit is {cores * 1e6 / found.dpu_mean:.0f} FPS."
        )
        return
    for single in others:
        same = (single.run, single.board, single.name) == (found.run, found.board, found.name)
        if same and single.dpu_mean:
            limit = cores * 1e6 / single.dpu_mean
            yield f"That is {fps / limit:.0%} of the DPU's limit of {limit:.0f} FPS."
            return
