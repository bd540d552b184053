"""What explains a figure, and its distance from the published one."""

import re
from collections.abc import Iterator, Sequence

from assets.catalog.boards import BoardModel, find_model
from assets.catalog.demos import Published
from assets.core.text import plural
from demos.bench.plan import published
from demos.bench.records import Measurement
from demos.run.choice import XDPUTIL

# Two runs of one benchmark are taken to agree within this share.
CLOSE = 0.05
# The counter is sampled while the program runs, so it is allowed more.
COUNTER_CLOSE = 0.15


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
    ours, theirs = (re.search(r"_B([1-9]\d+)", arch) for arch in (found.dpu or "", dpu.arch))
    if ours and theirs and ours[1] != theirs[1]:
        share = int(ours[1]) / int(theirs[1])
        yield f"DPU size: {ours[1]} operations a cycle against {theirs[1]}, at best {share:.2f}x."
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
