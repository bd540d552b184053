"""TI's TIDL profile logs: cycle counts for one initialisation, then for each frame."""

import re
from dataclasses import dataclass

from msgspec import Struct

from demos.results.findings import Findings, Reading
from demos.results.signs import Match, Sign, loose, phrase
from demos.results.text import Window

_WHOLE = r"\d{1,3}(?:,\d{3}){1,5}(?!\d)|\d{1,18}+(?:\.\d{1,9})?e\+?0?\d(?!\d)|\d{1,19}+(?!\.?\d)"


def _count(before: str) -> str:
    """Returns a pattern for a count, which may be wrapped if the record goes on after it."""
    return rf"(\d{{1,18}}+\n\d{{1,18}}+(?=\s*,\s*{loose(before)})|{_WHOLE})"


_RECORD = (
    rf":?\s*(?:{loose('TSC cycles =')}{_count('SCTM')}"
    rf"(?:\s*,?\s*{loose('SCTM VCOP BUSY cycles =')}{_count('SCTM')})?)?"
)


class TidlRun(Struct, kw_only=True):
    """One TIDL initialisation and all the frames after it. Frame figures are means."""

    init_cycles: int | None = None
    init_ms: float | None = None
    frames: int = 0
    cycles: float | None = None
    fewest_cycles: int | None = None
    most_cycles: int | None = None
    ms: float | None = None
    fps: float | None = None
    vector_percent: float | None = None


@dataclass(frozen=True)
class ProcessorClock:
    """The clock and cores of a run. The log states neither, so without `mhz` there are no times."""

    mhz: float | None = None
    cores: int = 1

    def ms(self, cycles: float) -> float | None:
        return cycles / (self.mhz * 1000 * self.cores) if self.mhz else None


def _number(text: str) -> int:
    return int(text) if text.isdigit() else round(float(re.sub("[\n,]", "", text)))


class TidlReader:
    def __init__(self, findings: Findings, clock: ProcessorClock) -> None:
        self._findings, self._clock = findings, clock
        self.runs: list[TidlRun] = []
        self._run: TidlRun | None = None
        self._cycles = self._busy = self._cycles_with_busy = self._fewest = self._most = 0

    def signs(self) -> list[Sign]:
        return [
            phrase("INIT_PROFILE_DATA", self._init, _RECORD),
            phrase("PROCESS_PROFILE_DATA", self._frame, _RECORD),
        ]

    def finish(self) -> None:
        run, self._run = self._run, None
        if run and run.frames:
            run.cycles = self._cycles / run.frames
            run.fewest_cycles, run.most_cycles = self._fewest, self._most
            run.ms = self._clock.ms(run.cycles)
            run.fps = 1000 / run.ms if run.ms else None
            if self._cycles_with_busy:
                run.vector_percent = 100 * self._busy / self._cycles_with_busy
        if run and self._findings.has_room("run"):
            self.runs.append(run)
        self._cycles = self._busy = self._cycles_with_busy = self._fewest = self._most = 0

    def _cycles_in(self, window: Window, match: Match) -> int:
        cycles = _number(match[1]) if match[1] else 0
        if not cycles:
            self._findings.note(
                "A TIDL record with no readable cycle count, or a count of 0, was left out. "
                "A run on a PC counts no cycles."
            )
        elif match[2] is None and not window.lower.startswith(",", match.end()):
            self._findings.note("A TIDL record stops at its cycle count, which may be cut short.")
        return cycles

    def _init(self, window: Window, match: Match) -> None:
        if cycles := self._cycles_in(window, match):
            self.finish()
            # More cores share out frames. They do not shorten initialisation.
            ms = ProcessorClock(self._clock.mhz).ms(cycles)
            self._run = TidlRun(init_cycles=cycles, init_ms=ms)
            self._findings.add(Reading(kind="init", source="tidl", ms=ms, cycles=cycles))

    def _frame(self, window: Window, match: Match) -> None:
        if not (cycles := self._cycles_in(window, match)):
            return
        self._run = self._run or TidlRun()
        self._run.frames += 1
        self._cycles += cycles
        self._fewest, self._most = min(self._fewest or cycles, cycles), max(self._most, cycles)
        # A count that runs into the end of the log may have lost digits.
        busy = _number(match[2]) if match[2] and match.end() < len(window.text) else None
        if busy is not None:
            self._busy += busy
            self._cycles_with_busy += cycles
        if self._findings.has_room("frame"):
            ms = self._clock.ms(cycles)
            percent = None if busy is None else 100 * busy / cycles
            self._findings.readings.append(
                Reading(
                    kind="frame",
                    source="tidl",
                    ms=ms,
                    fps=1000 / ms if ms else None,
                    cycles=cycles,
                    vector_percent=percent,
                )
            )
