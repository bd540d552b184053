"""One pass over a log, in constant memory."""

from collections.abc import Iterable
from typing import Protocol

from assets.catalog.faults import fault_catalog
from demos.results.faults import FaultFinder
from demos.results.findings import Findings
from demos.results.rates import VitisReader
from demos.results.signs import Sign
from demos.results.stages import StageReader
from demos.results.text import windows


class LogReader(Protocol):
    def signs(self) -> list[Sign]: ...

    def finish(self) -> None: ...


def scan(chunks: Iterable[str], findings: Findings, *extra: LogReader) -> Findings:
    """Adds what a log holds to `findings`. Its chunks may be cut anywhere."""
    faults = FaultFinder(fault_catalog(), findings)
    vitis = VitisReader(findings, faults)
    stages = StageReader(findings, faults, end_program=vitis.finish)
    figures: list[LogReader] = [vitis, *extra]
    signs = [*faults.signs(), *stages.signs(), *(sign for each in figures for sign in each.signs())]
    for window in windows(chunks):
        found = [(match, sign) for sign in signs for match in sign.matches(window)]
        # The sort is stable, so at one place the catalogue's order holds.
        for match, sign in sorted(found, key=lambda pair: pair[0].start()):
            sign.handler(window, match)
    stages.finish(window)
    for reader in figures:
        reader.finish()
    return findings


def scan_lines(lines: Iterable[str]) -> Findings:
    return scan((f"{line}\n" for line in lines), Findings())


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
