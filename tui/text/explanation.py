"""An explanation as a table and as sentences, the same for both front ends."""

from collections.abc import Iterator

from assets.core.text import plural
from demos.results.findings import Reading
from toolbox.explain import Comparison, Explanation, TidlRun
from tui.text.legend import MARKS

Row = tuple[str, str, str, str]

_NAMES = {
    "test_performance": "Benchmark",
    "python sample": "Python sample",
    "xdputil": "xdputil benchmark",
    "test_video": "Live demo",
    "dpu profile": "DPU job",
    "program": "Program's own",
}


def table(explanation: Explanation) -> list[str]:
    """Returns a header and a line for each reading, but one for all the frames of a TIDL run."""
    rows = [_vitis(reading) for reading in explanation.readings if reading.source != "tidl"]
    rows += [row for run in explanation.runs for row in _tidl(run)]
    if not rows:
        return []
    rows.insert(0, ("Reading", "ms", "FPS", "Detail"))
    a, b, c = (max(len(row[n]) for row in rows) for n in range(3))
    return [f"{name:{a}}  {ms:>{b}}  {fps:>{c}}  {detail}" for name, ms, fps, detail in rows]


def remarks(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """Yields each paragraph below the table, after the mark for its margin."""
    if explanation.comparison:
        yield "=", _gap(explanation.comparison)
    for fault in explanation.faults:
        times = f" ({fault.count} times)" if fault.count > 1 else ""
        yield MARKS["failed"], f"{fault.layer.capitalize()}: {fault.message}{times}"
        yield " ", f"> {fault.line}"
        yield " ", fault.fix
    if not explanation.faults:
        yield "·", "No fault that dpudeck knows is in this log."
    for note in explanation.notes:
        yield "·", note


def _gap(comparison: Comparison) -> str:
    ours, theirs = comparison.ms, comparison.published_ms
    text = (
        f"A frame takes {ours:.2f} ms ({1000 / ours:.2f} FPS) here and {theirs:.2f} ms "
        f"({1000 / theirs:.2f} FPS) as published: {comparison.factor:.2f}x as long."
    )
    causes = {"clock": comparison.clock, "cores": comparison.cores}
    known = [f"{factor:.2f}x from the {name}" for name, factor in causes.items() if factor]
    unknown = " and ".join(name for name, factor in causes.items() if not factor)
    if known:
        text += f" That is {', '.join(known)} and {comparison.rest:.2f}x from all else."
    return text + (f" Give the {unknown} of both to see that share." if unknown else "")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _vitis(reading: Reading) -> Row:
    details = [reading.label] if reading.label else []
    if reading.threads:
        details.append(plural(reading.threads, "thread"))
    if reading.dpu_ms:
        details.append(f"{reading.dpu_ms:.2f} ms in the DPU")
    if reading.count > 1:
        details.append(f"mean of {reading.count:,}")
    detail = ", ".join(details)
    return _NAMES[reading.source], _figure(reading.ms), _figure(reading.fps), detail


def _tidl(run: TidlRun) -> Iterator[Row]:
    if run.init_cycles:
        yield "TIDL init", _figure(run.init_ms), "-", f"{run.init_cycles:,} cycles, once"
    if run.cycles:
        name = "TIDL frame" if run.frames == 1 else f"Mean of {run.frames:,} frames"
        yield name, _figure(run.ms), _figure(run.fps), f"{run.cycles:,.0f} cycles"
    if run.fewest_cycles != run.most_cycles:
        yield "", "", "", f"from {run.fewest_cycles:,} to {run.most_cycles:,}"
    if run.vector_percent is not None:
        yield "", "", "", f"vector unit {run.vector_percent:.1f}% busy"
