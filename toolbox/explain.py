"""Reads a saved or pasted log, and says what its numbers mean."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec import Struct

from assets.core.errors import Cancelled, Misuse
from assets.core.events import CancelFlag, Emit, Progress
from assets.core.text import open_text, plural
from assets.files.store import unreadable
from demos.results.findings import MOST, Fault, Findings, Reading
from demos.results.scan import scan
from demos.results.text import Match, Sign, Window, loose, phrase

# TI's TIDL profile logs have cycle counts for one initialisation, then for each frame.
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
        self._cycles = self._busy = self._cycles_with_busy = 0

    def signs(self) -> list[Sign]:
        return [
            phrase("INIT_PROFILE_DATA", self._init, _RECORD),
            phrase("PROCESS_PROFILE_DATA", self._frame, _RECORD),
        ]

    def finish(self) -> None:
        run, self._run = self._run, None
        if run and run.frames:
            run.cycles = self._cycles / run.frames
            run.ms = self._clock.ms(run.cycles)
            run.fps = 1000 / run.ms if run.ms else None
            if self._cycles_with_busy:
                run.vector_percent = 100 * self._busy / self._cycles_with_busy
        if run and self._findings.has_room("run"):
            self.runs.append(run)
        self._cycles = self._busy = self._cycles_with_busy = 0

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
        run = self._run = self._run or TidlRun()
        run.frames += 1
        self._cycles += cycles
        run.fewest_cycles = min(run.fewest_cycles or cycles, cycles)
        run.most_cycles = max(run.most_cycles or cycles, cycles)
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


CHUNK = 1 << 18
_FIGURE = re.compile(r"(\d+(?:\.\d+)?(?:e\+?\d{1,2})?) *(ms|fps|cycles)", re.IGNORECASE)


@dataclass(frozen=True)
class PublishedTime:
    ms: float
    mhz: float | None = None
    cores: int | None = None


class Comparison(Struct):
    """Each factor is how many times longer a frame takes here. `rest` is what the others leave."""

    ms: float
    published_ms: float
    factor: float
    clock: float | None
    cores: float | None
    rest: float


class Explanation(Struct):
    readings: list[Reading]
    faults: list[Fault]
    runs: list[TidlRun]
    notes: list[str]
    clock_mhz: float | None
    cores: int
    comparison: Comparison | None
    omitted: dict[str, int]


def _check_clock(mhz: float | None, cores: int | None) -> None:
    if mhz is not None and not 1 <= mhz <= 100_000:
        raise Misuse("bad-clock", f"{mhz:g} is not a clock in MHz.", "Give it as 535, for example.")
    if cores is not None and not 1 <= cores <= 1024:
        raise Misuse("bad-cores", f"{cores} is not a number of cores.", "Give 1 to 1024.")


def published_figure(
    figure: str | None, mhz: float | None, cores: int | None
) -> PublishedTime | None:
    """Reads a figure with its unit. `mhz` and `cores` are those that it was measured on."""
    if not figure and mhz is None and cores is None:
        return None
    _check_clock(mhz, cores)
    parts = _FIGURE.fullmatch((figure or "").strip())
    if not parts or not 1e-6 < float(parts[1]) < math.inf:
        raise Misuse(
            "bad-figure",
            f"Cannot read the published figure '{figure or ''}'.",
            "Give it with its unit and a decimal point, such as 52.22ms, 114.19fps or 188e6cycles.",
        )
    value, unit = float(parts[1]), parts[2].lower()
    if unit != "cycles":
        return PublishedTime(value if unit == "ms" else 1000 / value, mhz, cores)
    ms = ProcessorClock(mhz, cores or 1).ms(value)
    if not ms or not cores:
        raise Misuse(
            "bad-figure",
            "A figure in cycles needs the clock and the cores that it was published for.",
            "Give both (--published-mhz and --published-cores).",
        )
    return PublishedTime(ms, mhz, cores)


def read_log(name: str, emit: Emit, cancel: CancelFlag) -> Iterator[str]:
    """Yields the text of a file in chunks. The name "-" is standard input."""
    piped = name == "-"
    try:
        with open(0 if piped else name, "rb", closefd=not piped) as file:
            total = os.fstat(file.fileno()).st_size if file.seekable() else 0
            text = open_text(file, newline="")
            if text.encoding.endswith(("-le", "-be")):
                # A guess from NUL bytes, and with no mark those are more often a serial line's.
                text.reconfigure(encoding="utf-8", errors="replace")
            while chunk := text.read(CHUNK):
                if cancel.is_set():
                    raise Cancelled
                if total > 20 * CHUNK:
                    emit(Progress("Reading", min(file.tell(), total), total))
                yield chunk
    except OSError as error:
        raise unreadable("standard input" if piped else name, error) from error


def explain(
    chunks: Iterable[str], clock: ProcessorClock, published: PublishedTime | None = None
) -> Explanation:
    _check_clock(clock.mhz, clock.cores)
    found = Findings()
    tidl = TidlReader(found, clock)
    scan(chunks, found, tidl.signs())
    tidl.finish()
    comparison = _compare(found.readings, tidl.runs, clock, published) if published else None
    notes = [*_about_tidl(tidl.runs, clock), *_about_vitis(found.readings), *found.notes]
    if published and not comparison:
        notes.append("The log gives no frame time to compare with the published figure.")
    for name, count in found.omitted.items():
        whole = " The means cover them all." if name == "frame" and tidl.runs else ""
        notes.append(f"After the first {MOST}, {plural(count, name)} went unlisted.{whole}")
    return Explanation(
        found.readings,
        found.faults,
        tidl.runs,
        notes,
        clock.mhz,
        clock.cores,
        comparison,
        dict(found.omitted),
    )


def _about_tidl(runs: list[TidlRun], clock: ProcessorClock) -> Iterator[str]:
    if not runs:
        return
    if unfinished := sum(not run.frames for run in runs):
        which = "The run" if len(runs) == 1 else plural(unfinished, "run")
        yield f"{which} never reached a frame. Initialisation alone says nothing about frame time."
    if any(run.init_cycles for run in runs):
        yield "Initialisation happens once. It is not the cost of a frame."
    if not clock.mhz:
        yield "The log does not state its clock. Give it (--clock-mhz) to get ms and FPS."
    elif clock.cores == 1:
        yield f"Times are for 1 core at {clock.mhz:g} MHz."
    else:
        yield (
            f"Frame times are for {clock.cores} cores at {clock.mhz:g} MHz, and assume perfect "
            "scaling across cores. Initialisation is not divided among them."
        )


def _about_vitis(readings: list[Reading]) -> Iterator[str]:
    sources = {reading.source for reading in readings}
    timed = [(r.e2e_ms, r.dpu_ms) for r in readings if r.e2e_ms and r.dpu_ms and r.threads == 1]
    for whole, dpu in timed[-4:]:
        if dpu <= whole:
            yield (
                f"Of {whole:.2f} ms a frame, {whole - dpu:.2f} ms ({1 - dpu / whole:.0%}) is spent "
                f"outside the DPU. More threads can hide that, up to {1000 / dpu:.1f} FPS a core."
            )
    if any((reading.threads or 0) > 1 for reading in readings):
        yield "With several threads, ms is the time between frames, not the time for one."
    if "test_video" in sources:
        yield "A live rate includes the camera or decoder and the display. A benchmark does not."
    if "xdputil" in sources:
        yield "xdputil times the model alone, with no work before or after it. A demo is slower."
    if "program" in sources:
        yield "A program's own figure is read as printed. The log does not say what it includes."
    if "dpu profile" in sources:
        yield "A DPU job's time gives no FPS: a frame may take several jobs, and other work too."


def _compare(
    readings: list[Reading], runs: list[TidlRun], clock: ProcessorClock, published: PublishedTime
) -> Comparison | None:
    """Compares the last TIDL run that has a frame time, or else the last Vitis-AI rate."""
    rates = [reading.fps for reading in readings if reading.source != "tidl"]
    fps = next(filter(None, reversed([*rates, *(run.fps for run in runs)])), None)
    if not fps:
        return None
    factor = 1000 / fps / published.ms
    by_clock = published.mhz / clock.mhz if published.mhz and clock.mhz else None
    by_cores = published.cores / clock.cores if published.cores else None
    rest = factor / (by_clock or 1) / (by_cores or 1)
    return Comparison(1000 / fps, published.ms, factor, by_clock, by_cores, rest)
