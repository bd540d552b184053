"""Measurements as a file to send: a page to read, or rows for a spreadsheet."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from assets.catalog.boards import board_model
from assets.catalog.demos import all_demos
from assets.core.errors import Misuse
from assets.core.text import duration, plural
from assets.report import page
from assets.report.brand import NO_BRAND, Brand
from assets.report.export import export
from assets.report.page import Node, note, section, table, tag
from demos.bench import chart
from demos.bench.plan import model_of
from demos.bench.records import Measurement, any_simulated, peak_operations, rate_words, unit_words
from demos.run.choice import XDPUTIL

SIMULATED = (
    "A figure marked SIMULATED was made up by dpudeck's simulator. It says nothing of hardware."
)
FOR_SCALE = 4
XDPUTIL_METHOD = (
    "A model by itself is timed by 'xdputil benchmark' on the board, or on Ubuntu by a Python loop "
    "of dpudeck's. It feeds the DPU random input, so decoding, resizing and post-processing are "
    "not included, and an application will be slower."
)
DEMO_METHOD = (
    "A demo is timed by its own benchmark program from Vitis-AI, with no camera or screen to wait "
    "for. The Library's programs include the processor's work before and after the DPU."
)
DEFINITIONS = (
    "Latency is the mean time that a frame takes, waiting included: the program's own figure "
    "where it prints one, and otherwise the threads divided by the rate.",
    "Watts are the mean of the board's own sensor on the rail named, read once a second.",
    "Operations are the compiler's count, with a multiply-add as two. The peak is the DPU's "
    "operations a cycle, times its clock and its cores.",
    "Each figure is from one run.",
)


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (*page.SUFFIXES, ".csv", ".json"):
        fix = "End the name in .html, .csv or .json."
        raise Misuse("unknown-format", f"Cannot tell the format of {path}.", fix)


def save_report(
    path: Path,
    measurements: Sequence[Measurement],
    failures: Mapping[str, str] = {},
    brand: Brand = NO_BRAND,
) -> None:
    """Writes the format that the suffix names. A page also counts the boards that failed."""
    if not page.is_page(path):
        export(path, Measurement.__struct_fields__, [asdict(each) for each in measurements])
        return
    if not measurements:
        fix = "'dpudeck bench' measures something."
        raise Misuse("unknown-run", "There are no figures to report.", fix)
    measurements, simulated = _by_model(measurements), any_simulated(measurements)
    groups = chart.chart(measurements)
    models = list(dict.fromkeys(each.model or each.demo for each in measurements))
    page.save_page(
        path,
        f"How fast is {models[0]}?" if len(models) == 1 else "DPU benchmarks",
        f"On {chart.boards_of(measurements)}, {chart.local_time(measurements[-1])}",
        _best_of_each_board(measurements) if len(groups) == 1 else None,
        note(SIMULATED) if simulated else None,
        *map(_benchmark, groups),
        _boards(measurements, failures),
        _published(measurements),
        _method(measurements),
        simulated=simulated,
        brand=brand,
    )


def _by_model(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Calls each board by its model, since its name or its address is private."""
    boards = {(each.board, chart.model_title(each)): "" for each in measurements}
    for board, model in boards:
        alike = [other for other, of in boards if of == model]
        boards[board, model] = f"{model}, no. {alike.index(board) + 1}" if alike[1:] else model

    def named(each: Measurement) -> Measurement:
        private = re.compile(rf"(?<!\w){re.escape(each.board)}(?!\w)")
        return replace(
            each,
            board=boards[each.board, chart.model_title(each)],
            reason=each.reason and private.sub("the board", each.reason),
            fix=private.sub("BOARD", each.fix),
        )

    return [*map(named, measurements)]


def _marked(text: str, simulated: bool) -> Node:
    return tag("span", text, " ", page.simulated_badge()) if simulated else text


def _best_of_each_board(measurements: Sequence[Measurement]) -> Node:
    best = {each.board: each for each in sorted(measurements, key=lambda each: each.fps or 0)}
    figures = {}
    for each in sorted(best.values(), key=lambda each: -(each.fps or 0)):
        marks = [each.board]
        if each.caveat:
            marks.append("part of the model only")
        if each.simulated:
            marks.append("SIMULATED")
        figures[" · ".join(marks)] = rate_words(each)
    return page.figures(figures)


def _benchmark(group: chart.BarGroup) -> Node:
    caveats = list(dict.fromkeys(each.caveat for each in group.members if each.caveat))
    rows: list[tuple[Node, float, str]] = []
    for bar in group.bars:
        label = f"published: {bar.label}" if bar.kind == "published" else bar.label
        rows.append((_marked(label, bar.kind == "simulated"), bar.fps or 0, bar.words))
    # The members' labels come first, and the published bars have no member.
    labelled = [(row[0], each) for row, each in zip(rows, group.members, strict=False) if each.fps]
    warnings = chart.rail_warning(group.members)
    return section(
        group.title.removeprefix(f"{XDPUTIL}:"),
        *(tag("p", caveat, class_="caution") for caveat in caveats),
        page.bars(rows),
        *_efficiency(labelled),
        *(tag("p", warning, class_="caution") for warning in warnings),
        tag("h3", "Latency, load and heat") if labelled else None,
        _figures(labelled) if labelled else None,
        *(note(reason) for reason in group.reasons if reason not in caveats + warnings),
    )


def _efficiency(labelled: list[tuple[Node, Measurement]]) -> Iterator[Node]:
    """Yields a chart for each rail, so that bars side by side always measure the same thing."""
    rails: dict[str, list[tuple[Node, float, str]]] = {}
    for label, each in labelled:
        if each.fps_per_watt:
            title = f"{unit_words(each)} per watt on the {each.rail} rail"
            row = label, each.fps_per_watt, f"{each.fps_per_watt:.1f}"
            rails.setdefault(title, []).append(row)
    for title, rows in rails.items():
        yield tag("h3", title)
        yield page.bars(rows)


def _figures(labelled: list[tuple[Node, Measurement]]) -> Node:
    rows = [
        (
            label,
            f"{each.latency_ms:.2f} ms",
            "–" if each.peak_share is None else chart.peak_words(each.peak_share),
            "–" if each.power is None else f"{each.power:.2f} W",
            "–" if each.temperature is None else f"{each.temperature:.0f} °C",
        )
        for label, each in labelled
    ]
    # A phone has no room for a column of dashes.
    columns = zip(("", "Latency", "Of peak", "Power", "Heat"), *rows, strict=True)
    head, *filled = zip(*(it for it in columns if any(c != "–" for c in it[1:])), strict=True)
    return table(head, filled)


def _boards(measurements: Sequence[Measurement], failures: Mapping[str, str]) -> Node:
    boards = {(each.board, each.board_model, each.simulated): each for each in measurements}
    rows = []
    for each in boards.values():
        peak = peak_operations(each)
        dpu = f"{each.cores} x {each.dpu} at {each.mhz} MHz" if each.mhz else each.dpu
        named = _marked(each.board, each.simulated)
        rows.append((_over(named, dpu or ""), f"{peak / 1e9:.0f}" if peak else "–"))
    failed = note(f"Not measured in full: {plural(len(failures), 'board')}.") if failures else None
    return section("Boards", table(("Board and DPU", "Peak GOP/s"), rows), failed)


def _published(measurements: Sequence[Measurement]) -> Node:
    """Lists those of the models that ran or, if they have none, a few from the same boards."""
    figures = [(demo, figure) for demo in all_demos().values() for figure in demo.published]
    ran = {(each.demo, each.model or "") for each in measurements if not each.own_model}
    boards = {each.board_model for each in measurements}
    same_model = [(demo, each) for demo, each in figures if (demo.id, model_of(demo, each)) in ran]
    same_board = [(demo, each) for demo, each in figures if each.board in boards]
    if not (shown := same_model or same_board[:FOR_SCALE]):
        return None
    rows = [
        (
            _over(model_of(demo, each) or demo.id, board_model(each.board).title),
            str(each.threads),
            f"{each.fps:.2f}",
        )
        for demo, each in shown
    ]
    return section(
        "Published figures",
        None if same_model else tag("p", "None is published for this. Other models give a scale:"),
        table(("Model and board", "Threads", "FPS"), rows),
        note(f"From {'; '.join(dict.fromkeys(each.source for _, each in shown))}."),
    )


def _over(first: Node, second: str) -> Node:
    """Puts two lines in one cell, since a phone has room for few columns."""
    return tag("span", first, tag("br"), tag("small", second))


def _method(measurements: Sequence[Measurement]) -> Node:
    bare = {XDPUTIL, *(demo.id for demo in all_demos().values() if demo.network)}
    ways = {XDPUTIL_METHOD if each.demo in bare else DEMO_METHOD for each in measurements}
    times = sorted({each.seconds for each in measurements if each.seconds})
    lengths = [f"A timed run lasted {' or '.join(map(duration, times))}."] if times else []
    points = (*sorted(ways), *lengths, *DEFINITIONS)
    return section("Method", tag("ul", *(tag("li", point) for point in points)))
