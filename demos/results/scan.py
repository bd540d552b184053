"""One pass over a log in constant memory, and what it says of a live demo."""

import re
from collections.abc import Iterable
from typing import cast

from msgspec import Struct

from assets.catalog.faults import KnownFault, fault_catalog
from assets.core.errors import DeckError, ErrorKind
from demos.results.faults import FaultFinder
from demos.results.findings import Findings
from demos.results.rates import VitisReader
from demos.results.stages import StageReader
from demos.results.text import Sign, windows


def scan(chunks: Iterable[str], findings: Findings, extra: Iterable[Sign] = ()) -> Findings:
    """Adds what a log holds to `findings`. Its chunks may be cut anywhere."""
    faults = FaultFinder(fault_catalog(), findings)
    vitis = VitisReader(findings, faults)
    stages = StageReader(findings, faults, end_program=vitis.finish)
    signs = [*faults.signs(), *stages.signs(), *vitis.signs(), *extra]
    for window in windows(chunks):
        found = [(match, sign) for sign in signs for match in sign.matches(window)]
        # The sort is stable, so at one place the catalogue's order holds.
        for match, sign in sorted(found, key=lambda pair: pair[0].start()):
            sign.handler(window, match)
    stages.finish(window)
    vitis.finish()
    return findings


def _scan_lines(lines: Iterable[str]) -> Findings:
    return scan((f"{line}\n" for line in lines), Findings())


def final_results(lines: Iterable[str]) -> dict[str, float]:
    """Returns a program's closing FPS, and any E2E_MEAN and DPU_MEAN in microseconds."""
    findings = _scan_lines(lines)
    results = [reading for reading in findings.readings if reading.kind == "benchmark"]
    if not results or findings.traceback:
        return {}
    last = results[-1]
    means = {"E2E_MEAN": last.e2e_ms, "DPU_MEAN": last.dpu_ms}
    figures = {name: round(ms * 1000, 6) for name, ms in means.items() if ms is not None}
    return figures if last.fps is None else {"FPS": last.fps, **figures}


class Problem(Struct, frozen=True):
    kind: str
    message: str
    fix: str
    line: str = ""

    def error(self) -> DeckError:
        quoted = f"\n  {self.line}" if self.line and self.line not in self.message else ""
        return DeckError(cast(ErrorKind, self.kind), self.message + quoted, self.fix)


def agent_rules() -> tuple[list[str], list[str]]:
    """Returns patterns for the lines that end a demo, and for those that also need a reboot."""
    faults = [fault for fault in fault_catalog().faults if fault.rank != "aftermath"]
    fatal = [rule for fault in faults if not fault.reboot for rule in _rules(fault)]
    return fatal, [rule for fault in faults if fault.reboot for rule in _rules(fault)]


def _rules(fault: KnownFault) -> list[str]:
    phrases = [
        "(?i)" + re.escape(words).replace(r"\*", r"\S*").replace(r"\ ", r"\s*")
        for words in fault.text
    ]
    return [*phrases, fault.pattern] if fault.pattern else phrases


def from_log(lines: Iterable[str]) -> Problem | None:
    """Returns the first fault that would end a demo, or else the first of any kind.

    A mere complaint is left out. How the program ended says more, and the caller knows that.
    """
    faults = [fault for fault in _scan_lines(lines).faults if fault.kind != "program-error"]
    if not faults:
        return None
    fatal, reboot = agent_rules()
    endings = (f for f in faults if any(re.search(rule, f.line) for rule in (*fatal, *reboot)))
    fault = next(endings, faults[0])
    return Problem(fault.kind, fault.message, fault.fix, fault.line)
