"""The known faults, applied to a live board."""

import re
from collections.abc import Iterable
from typing import cast

from msgspec import Struct

from assets.catalog.faults import KnownFault, fault_catalog
from assets.core.error_kinds import ErrorKind
from assets.core.errors import DeckError
from demos.results.scan import scan_lines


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
    faults = [fault for fault in scan_lines(lines).faults if fault.kind != "program-error"]
    if not faults:
        return None
    fatal, reboot = agent_rules()
    endings = (f for f in faults if any(re.search(rule, f.line) for rule in (*fatal, *reboot)))
    fault = next(endings, faults[0])
    return Problem(fault.kind, fault.message, fault.fix, fault.line)
