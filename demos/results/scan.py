"""One pass over a log, in constant memory."""

from collections.abc import Iterable

from assets.fault_catalog import fault_catalog
from demos.results.faults import FaultFinder
from demos.results.findings import Findings
from demos.results.text import windows
from demos.results.tidl import Clock, TidlReader
from demos.results.vitis import VitisReader


def scan(chunks: Iterable[str], clock: Clock | None = None) -> Findings:
    """The chunks may be cut anywhere."""
    findings = Findings()
    faults = FaultFinder(fault_catalog(), findings)
    readers = faults, VitisReader(findings, faults), TidlReader(findings, clock or Clock())
    signs = [sign for reader in readers for sign in reader.signs()]
    for window in windows(chunks):
        found = [(match, sign) for sign in signs for match in sign.matches(window)]
        # The sort is stable, so at one place the catalogue's order holds.
        for match, sign in sorted(found, key=lambda pair: pair[0].start()):
            sign.handler(window, match)
    for reader in readers:
        reader.finish()
    return findings


def scan_lines(lines: Iterable[str]) -> Findings:
    return scan(f"{line}\n" for line in lines)


def final_results(lines: Iterable[str]) -> dict[str, float]:
    """One program's closing FPS, and its E2E_MEAN and DPU_MEAN in microseconds if it gave them."""
    findings = scan_lines(lines)
    results = [reading for reading in findings.readings if reading.kind == "benchmark"]
    if not results or any(fault.kind == "python-error" for fault in findings.faults):
        return {}
    last = results[-1]
    means = {"E2E_MEAN": last.e2e_ms, "DPU_MEAN": last.dpu_ms}
    figures = {"FPS": last.fps, **{name: ms and round(ms * 1000, 6) for name, ms in means.items()}}
    return {name: value for name, value in figures.items() if value is not None}
