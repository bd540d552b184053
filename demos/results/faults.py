"""Finds the catalogue's faults in a log: one for each incident, with the line that shows it.

A sign is either certain or a suspect. Healthy systems print suspects too, so one is held back
until `StageReader` sees whether the boot or the command got any further.
"""

import re
from collections import deque
from dataclasses import dataclass
from functools import partial

from assets.catalog.faults import SYSTEM_LAYERS, FaultCatalog, Harmless, KnownFault
from assets.core.text import plural
from demos.results.findings import Fault, Findings
from demos.results.text import (
    GLOG,
    KERNEL_STAMP,
    LONGEST_LINE,
    REACH,
    Match,
    Sign,
    Window,
    exact,
    line_around,
    message_end,
    phrase,
    quote,
    span,
)

# Signs of one fault that lie closer than this, in characters, are one incident.
INCIDENT = 600
# A kernel's register dump and call trace can put this much between a fault and its consequence.
CONSEQUENCE = 8000
# A slip at the prompt is listed only if it is in one of this many last commands.
RECENT_COMMANDS = 3

_VARYING = re.compile(
    rf"{GLOG}[.\d]* +\d+|{KERNEL_STAMP}|0x[0-9a-f]{{1,12}}\b|\d\d:\d\d:[\d.]+|Thread-\d+|\s"
)
# A fatal line from one of these source files is the runtime's, and not the program's own.
_RUNTIME_SOURCE = re.compile(r"\[UNILOG\]|\b(?:dpu|xrt|device_memory|buffer_object)\w*\.[ch]pp:")
_EXCEPTION = re.compile(r"(?:Error|Interrupt|Exception|\.error)(?=:|\n|\Z)")
# A notebook's traceback shows the numbered source around each call, with an arrow at the call.
_SOURCE_AROUND = re.compile(r"\d+ ")


@dataclass
class _Sighting:
    fault: KnownFault
    line: str
    end: int  # of the line, counted from the start of the log


class FaultFinder:
    def __init__(self, catalog: FaultCatalog, findings: Findings) -> None:
        self._catalog, self._findings = catalog, findings
        self._kinds = {fault.kind: fault for fault in catalog.faults}
        self._listed: dict[tuple[str, str], Fault] = {}
        # A general fault waits here for a specific one on the same line to name it.
        self._waiting: _Sighting | None = None
        self._suspect: _Sighting | None = None
        # The last fault of this boot or command.
        self._last: _Sighting | None = None
        self._matched_to = self._harmless_to = 0
        self._incident: set[str] = set()
        self.booting = False
        # Whether the current command is an everyday one, such as ls, and starts no demo or tool.
        self._everyday = False
        self._commands = self._slip_count = 0
        self._slips: deque[tuple[int, _Sighting]] = deque(maxlen=RECENT_COMMANDS)
        # Whether a Python program has failed since this was last cleared.
        self.traceback = False

    def signs(self) -> list[Sign]:
        signs = [phrase(h.text, partial(self._harmless, h)) for h in self._catalog.harmless]
        for fault in self._catalog.faults:
            certain, suspect = partial(self._certain, fault), partial(self._suspected, fault)
            patterns = filter(None, (fault.pattern, *fault.warning_patterns))
            signs += [exact(pattern, certain) for pattern in patterns]
            signs += [phrase(words, certain) for words in (*fault.text, *fault.warning)]
            signs += [phrase(words, suspect) for words in fault.suspect]
        return signs

    def report(self, kind: str, line: str) -> None:
        """Lists a fault that shows in the order of events, unless another explains them."""
        self._list_waiting()
        if not (self._last and self._last.fault.layer in SYSTEM_LAYERS):
            self._list(_Sighting(self._kinds[kind], line, 0))

    def blame(self, kind: str, line: str) -> None:
        """Lists the cause of a failed boot, in place of any vague sign of it."""
        self._suspect = self._waiting = None
        self._list(_Sighting(self._kinds[kind], line, 0))

    def suspect(self, kind: str, line: str, end: int) -> None:
        """Holds back a line. Of several close together, the first is kept as the likely cause."""
        held, fault = self._suspect, self._kinds[kind]
        if self._last or self._waiting or (held and held.fault.rank == "specific"):
            return
        if fault.rank != "specific" and end <= self._harmless_to:
            return
        if held and fault.rank != "specific" and end < held.end + INCIDENT:
            held.end = end
        else:
            self._suspect = _Sighting(fault, line, end)

    def drop_suspect(self) -> None:
        """Forgets the suspect, because the boot or the program has carried on."""
        self._suspect = None

    def end_stage(self, at: int) -> None:
        """Closes a boot or a command. A line of unknown meaning counts only if little followed."""
        self._list_waiting()
        held = self._suspect
        if held and (held.fault.rank == "specific" or at < held.end + INCIDENT):
            self._list(held)
        self._suspect = self._last = None

    def begin_command(self, everyday: bool) -> None:
        self._commands += 1
        self._everyday = everyday

    def finish(self, end: int) -> None:
        self.end_stage(end)
        self._everyday = False
        recent = [seen for when, seen in self._slips if when > self._commands - RECENT_COMMANDS]
        for seen in recent:
            self._list(seen)
        if older := self._slip_count - len(recent):
            self._findings.note(
                f"Not listed: {plural(older, 'earlier slip')} at the prompt, such as a mistyped "
                "command, after which the session carried on."
            )

    def _list_waiting(self) -> None:
        if self._waiting:
            self._list(self._waiting)
            self._last, self._waiting = self._waiting, None

    def _harmless(self, entry: Harmless, window: Window, match: Match) -> None:
        self._findings.note(f"'{entry.text}' is not a fault. {entry.why}")
        if self._waiting and self._waiting.line.startswith(entry.text):
            self._waiting = None
        held = self._suspect
        if held and entry.text in held.line and held.fault.rank != "specific":
            self._suspect = None
        self._harmless_to = window.offset + line_around(window.text, *span(match))[1]

    def _suspected(self, fault: KnownFault, window: Window, match: Match) -> None:
        seen = _sighting(fault, window, match)
        self.suspect(fault.kind, seen.line, seen.end)

    def _certain(self, fault: KnownFault, window: Window, match: Match) -> None:
        at = window.offset + match.start()
        if at < self._matched_to:
            return
        if self.booting and fault.layer in ("shell", "program"):
            # Start-up scripts fail on healthy boards.
            self._suspected(fault, window, match)
            return
        if self._waiting and at < self._waiting.end:
            if fault.rank != "specific":
                return
            if self._waiting.fault.kind == "python-error":
                self._name_traceback(self._waiting, fault, window, match)
                return
            self._waiting = None
        self._list_waiting()
        if self._is_consequence(fault, at):
            return
        if fault.kind == "python-error":
            self.traceback = self._findings.traceback = True
        seen = self._with_suspect(_sighting(fault, window, match))
        if fault.rank != "specific":
            self._waiting = seen
            return
        self._matched_to = window.offset + span(match)[1]
        if self._is_new(fault, match.re.pattern, at):
            self._list(seen)
        self._last = seen

    def _name_traceback(
        self, traceback: _Sighting, fault: KnownFault, window: Window, match: Match
    ) -> None:
        """Lists a traceback once, though a sign may be in both its source and its exception."""
        if _is_source(window.text, match.start()):
            return
        seen = _sighting(fault, window, match)
        if match.re.search(traceback.line) or match.re.search(traceback.line.lower()):
            seen = _Sighting(fault, traceback.line, traceback.end)
        self._waiting, self._last, self._matched_to = None, seen, seen.end
        self._list(seen)

    def _is_consequence(self, fault: KnownFault, at: int) -> bool:
        last = self._last
        if not last:
            return False
        if last.fault.layer in SYSTEM_LAYERS and fault.layer in SYSTEM_LAYERS:
            follows = at < last.end + CONSEQUENCE
            if follows:
                last.end = max(last.end, at)
            return follows
        if fault.rank == "aftermath":
            return at < last.end + REACH
        return fault.rank == "general" and at < last.end

    def _with_suspect(self, seen: _Sighting) -> _Sighting:
        """Returns what to list for a certain sign, given the suspect that came before it."""
        held, self._suspect = self._suspect, None
        if not held or held.fault is seen.fault:
            return seen
        vague, same_line = seen.fault.rank == "aftermath", held.line in seen.line
        if held.fault.rank == "specific":
            if vague:
                return _Sighting(held.fault, held.line, seen.end)
            if not same_line:
                self._list(held)
        elif vague and not same_line and seen.end < held.end + INCIDENT:
            return _Sighting(held.fault, f"{held.line} … {seen.line}", seen.end)
        return seen

    def _is_new(self, fault: KnownFault, sign: str, at: int) -> bool:
        """Tells a repeat from a warning and the fatal line after it, which are one incident."""
        last = self._last
        new = not last or last.fault is not fault or at > last.end + INCIDENT
        new = new or sign in self._incident
        self._incident = {sign} if new else {sign, *self._incident}
        return new

    def _list(self, seen: _Sighting) -> None:
        known = seen.fault
        if known.slip and self._everyday:
            self._slips.append((self._commands, seen))
            self._slip_count += 1
            return
        # A failing card or kernel prints endless variants of one complaint.
        merge = known.merge or known.layer in SYSTEM_LAYERS
        key = known.kind, "" if merge else _VARYING.sub("", seen.line)
        if key in self._listed:
            self._listed[key].count += 1
        elif self._findings.has_room("fault"):
            fault = Fault(known.kind, seen.line, known.cause, known.fix, layer=known.layer)
            if known.kind == "fatal" and _RUNTIME_SOURCE.search(seen.line):
                fault.layer = "runtime"
            self._listed[key] = fault
            self._findings.faults.append(fault)


def _is_source(text: str, at: int) -> bool:
    return bool(_SOURCE_AROUND.match(text, line_around(text, at, at)[0]))


def _sighting(fault: KnownFault, window: Window, match: Match) -> _Sighting:
    text, (start, end) = window.text, span(match)
    if fault.kind == "python-error":
        # A traceback is quoted by the exception that ends it.
        errors = _EXCEPTION.finditer(text, end, start + REACH - LONGEST_LINE)
        if error := next((e for e in errors if not _is_source(text, e.start())), None):
            name = max(text.rfind(gap, end, error.start()) for gap in " \n") + 1
            start, end = max(name, end), error.end()
        first, last = start, line_around(text, start, end)[1]
        if not error:
            # It is too long to see the end of, where a known fault may yet name it.
            return _Sighting(fault, quote(text, first, last), window.offset + last + CONSEQUENCE)
    else:
        first, last = line_around(text, start, end)
        if fault.rank == "general":
            last = message_end(text, start, last)
    return _Sighting(fault, quote(text, first, last), window.offset + last)
