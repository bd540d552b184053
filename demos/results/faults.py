"""Finds the catalogue's faults in a log: one for each incident, with the line that shows it."""

import re
from functools import partial

from assets.fault_catalog import FaultCatalog, Harmless, KnownFault
from demos.results.findings import Fault, Findings
from demos.results.signs import Match, Sign, exact, phrase
from demos.results.text import REACH, Window

LONGEST_LINE = 400
# Signs of one fault that lie closer than this, in characters, are one incident.
INCIDENT = 600
# A line of one of these lengths was probably cut by a terminal's edge.
WIDTHS = (79, 80, 100, 120, 132)

_GLOG = r"[IWEF]\d{4,8} +\d\d:\d\d:\d\d"
# Where a line began, even in a log that has lost its line ends.
_OPENING = re.compile(rf"{_GLOG}|\*\*\* Check|root@[\w.-]+:|Traceback \(|Exception in thread")
_STAMP = re.compile(rf"{_GLOG}[.\d]* +\d+|0x[0-9a-f]{{1,12}}\b|\d\d:\d\d:[\d.]+|Thread-\d+|\s")
_ABORT = re.compile(r"\*\*\* Check|Aborted")
_WHAT = re.compile(r"\s*what\(\):.*")
_EXCEPTION = re.compile(r"(?:Error|Interrupt|Exception|\.error)(?=:|\n|\Z)")


def line_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The bounds of the printed line that holds `text[start:end]`."""
    floor = max(0, start - LONGEST_LINE // 2)
    first = max(floor, text.rfind("\n", floor, start) + 1)
    for opening in _OPENING.finditer(text, first, start + 40):
        if opening.start() <= start:
            first = opening.start()
    ceiling = min(len(text), first + LONGEST_LINE)
    last = text.find("\n", end, ceiling)
    while last >= 0 and _was_cut(text, last):
        last = text.find("\n", last + 1, ceiling)
    last = ceiling if last < 0 else last
    following = _OPENING.search(text, end, last)
    return first, following.start() if following else last


def _last_words(text: str, start: int, last: int) -> int:
    """A fatal message may take several lines. It ends where the abort is announced."""
    ceiling = start + 2 * LONGEST_LINE
    if what := _WHAT.match(text, last, ceiling):
        last = what.end()
    abort = _ABORT.search(text, last, ceiling)
    return abort.start() if abort and not _OPENING.search(text, last, abort.start()) else last


def _was_cut(text: str, line_end: int) -> bool:
    return line_end - text.rfind("\n", max(0, line_end - LONGEST_LINE), line_end) - 1 in WIDTHS


def _rejoined(text: str, first: int, last: int) -> str:
    def joint(found: Match) -> str:
        return "" if _was_cut(text, first + found.start()) else " "

    return re.sub("\n", joint, text[first:last]).strip()


class FaultFinder:
    def __init__(self, catalog: FaultCatalog, findings: Findings) -> None:
        self._catalog, self._findings = catalog, findings
        self._listed: dict[tuple[str, str], Fault] = {}
        # A general fault waits here, with the end of its line, for a specific one to name it.
        self._waiting: tuple[KnownFault, str, int] | None = None
        self._last_kind = ""
        self._last_end = self._matched_to = -REACH
        self._incident: set[re.Pattern[str]] = set()
        # Whether a Python program has failed since this was last cleared.
        self.traceback = False

    def signs(self) -> list[Sign]:
        signs = [phrase(h.text, partial(self._harmless, h)) for h in self._catalog.harmless]
        for fault in self._catalog.faults:
            handler = partial(self._seen, fault)
            signs += [exact(fault.pattern, handler)] if fault.pattern else []
            signs += [phrase(words, handler) for words in (*fault.text, *fault.warning)]
        return signs

    def report(self, kind: str, line: str) -> None:
        """For a fault that shows in the order of events, and not in any one line."""
        self.finish()
        self._list(next(fault for fault in self._catalog.faults if fault.kind == kind), line)

    def finish(self) -> None:
        if self._waiting:
            self._list(*self._waiting[:2])
            self._waiting = None

    def _harmless(self, entry: Harmless, window: Window, match: Match) -> None:
        self._findings.note(f"'{entry.text}' is not a fault. {entry.why}")

    def _seen(self, fault: KnownFault, window: Window, match: Match) -> None:
        start, end = match.start(), match.start() + len(match[0].rstrip())
        at = window.offset + start
        if at < self._matched_to:
            return
        if fault.rank == "specific":
            self._matched_to = window.offset + end
        elif at < self._last_end + (REACH if fault.rank == "aftermath" else 0):
            return
        if self._waiting and at < self._waiting[2]:
            self._waiting = None
        self.finish()
        if fault.kind == "python-error":
            self.traceback = True
            if error := _EXCEPTION.search(window.text, end, start + REACH - LONGEST_LINE):
                name = max(window.text.rfind(gap, end, error.start()) for gap in " \n") + 1
                start, end = max(name, end), error.end()
        first, last = line_around(window.text, start, end)
        if fault.kind == "python-error":
            first = start
        elif fault.rank == "general":
            last = _last_words(window.text, start, last)
        line = _rejoined(window.text, first, last)
        if fault.rank != "specific":
            self._waiting = fault, line, window.offset + last
        else:
            if self._is_new(fault, match.re, at):
                self._list(fault, line)
            self._last_kind = fault.kind
        self._last_end = window.offset + last

    def _is_new(self, fault: KnownFault, sign: re.Pattern[str], at: int) -> bool:
        """A warning and the fatal line after it are one incident. The same sign twice is two."""
        new = fault.kind != self._last_kind or at > self._last_end + INCIDENT
        new = new or sign in self._incident
        self._incident = {sign} if new else {sign, *self._incident}
        return new

    def _list(self, known: KnownFault, line: str) -> None:
        key = known.kind, _STAMP.sub("", line)
        if key in self._listed:
            self._listed[key].count += 1
        elif self._findings.has_room("fault"):
            self._listed[key] = Fault(known.kind, line, known.cause, known.fix)
            self._findings.faults.append(self._listed[key])
