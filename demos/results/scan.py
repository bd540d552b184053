"""One pass over a log, in constant memory."""

from collections.abc import Iterable

from assets.catalog.faults import fault_catalog
from demos.results.faults import FaultFinder
from demos.results.findings import Findings
from demos.results.rates import VitisReader
from demos.results.stages import StageReader
from demos.results.text import windows
from toolbox.tidl import ProcessorClock, TidlReader


def scan(chunks: Iterable[str], clock: ProcessorClock | None = None) -> Findings:
    """Reads a log from chunks that may be cut anywhere."""
    findings = Findings()
    faults = FaultFinder(fault_catalog(), findings)
    vitis, tidl = VitisReader(findings, faults), TidlReader(findings, clock or ProcessorClock())
    stages = StageReader(findings, faults, end_program=vitis.finish)
    signs = [sign for reader in (faults, stages, vitis, tidl) for sign in reader.signs()]
    for window in windows(chunks):
        found = [(match, sign) for sign in signs for match in sign.matches(window)]
        # The sort is stable, so at one place the catalogue's order holds.
        for match, sign in sorted(found, key=lambda pair: pair[0].start()):
            sign.handler(window, match)
    stages.finish(window)
    vitis.finish()
    tidl.finish()
    return findings


def scan_lines(lines: Iterable[str]) -> Findings:
    return scan(f"{line}\n" for line in lines)


def final_results(lines: Iterable[str]) -> dict[str, float]:
    """Returns a program's closing FPS, and any E2E_MEAN and DPU_MEAN in microseconds."""
    findings = scan_lines(lines)
    results = [reading for reading in findings.readings if reading.kind == "benchmark"]
    if not results or findings.traceback:
        return {}
    last = results[-1]
    means = {"E2E_MEAN": last.e2e_ms, "DPU_MEAN": last.dpu_ms}
    figures = {name: round(ms * 1000, 6) for name, ms in means.items() if ms is not None}
    return figures if last.fps is None else {"FPS": last.fps, **figures}
