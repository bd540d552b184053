"""The figures that Vitis-AI's samples and tools print, and the traps in them."""

import re

from assets.core.durations import CLOCK_STEP
from demos.results.faults import FaultFinder
from demos.results.findings import Findings, Reading, Source
from demos.results.rates import Mean, RateReader
from demos.results.signs import NUMBER, Match, Sign, exact, loose, phrase
from demos.results.text import Window

# How far after its FPS, in characters, a benchmark's means may stand.
MEANS_WITHIN = 600

_FORM = f"(?:(,\\s*{loose('total frames')})|\\s*({loose('number_of')}))?"
_LEADING_FIGURE = re.compile(r"(?<![\d.,=-])(\d{1,9}\.\d\d) ?\Z")
_QUEUE_SIZE = re.compile(rf"{loose('queue size')}[\d\s]+\Z")


class VitisReader:
    def __init__(self, findings: Findings, faults: FaultFinder) -> None:
        self._findings, self._faults = findings, faults
        self._benchmark: tuple[Reading, int] | None = None
        self._threads: int | None = None
        self._unfinished = False
        self._others = RateReader(findings, self._trusted)
        self._live, self._jobs = Mean(), Mean()

    def signs(self) -> list[Sign]:
        timing = rf"\d+/(\d{{1,9}})\s*{loose('seconds,')}(\d{{1,4}})\s*t"
        return [
            phrase("FPS=", self._fps, f"(?:{NUMBER}{_FORM})?"),
            exact(r"FPS(?!\s*[=:]|[a-z_])", self._trailing_fps),
            phrase("E2E_MEAN=", self._mean, NUMBER),
            phrase("DPU_MEAN=", self._mean, NUMBER),
            phrase("FPS:", self._live_fps, NUMBER),
            phrase("XRT_RUN :", self._job, NUMBER + r"\s*u"),
            phrase("waiting for", self._timing, timing),
            phrase("writing report to", self._next_program),
            phrase("BYEBYE", self._next_program),
            *self._others.signs(),
        ]

    def finish(self) -> None:
        """Lists the means of the program that has ended, and forgets its state."""
        self._others.finish()
        live, jobs = self._live, self._jobs
        if live.count:
            fps = live.total / live.count
            self._findings.add(
                Reading(kind="frame", source="test_video", ms=1000 / fps, fps=fps, count=live.count)
            )
        if jobs.count:
            ms = jobs.total / jobs.count / 1000
            self._findings.add(Reading(kind="frame", source="dpu profile", ms=ms, count=jobs.count))
        if self._unfinished:
            self._findings.note(
                "A test_performance run ended before its result. It prints one only if it is "
                "left to run for its whole time."
            )
        self._live, self._jobs = Mean(), Mean()
        self._benchmark, self._threads = None, None
        self._unfinished = self._faults.traceback = False

    def _fps(self, window: Window, match: Match) -> None:
        if window.lower[match.start() - 1] in "_-":
            return
        self._others.taken = window.offset + match.start()
        if match[1] is None:
            value = window.text[match.end() : match.end() + 20].split("\n")[0].split(" ")[0]
            self._findings.note(f"'FPS={value}' is not a number as Vitis-AI prints it: left out.")
            return
        source: Source = (
            "python sample" if match[2] else "xdputil" if match[3] else "test_performance"
        )
        self._result(source, match[1], window.offset + match.end())

    def _trailing_fps(self, window: Window, match: Match) -> None:
        at = match.start()
        if figure := _LEADING_FIGURE.search(window.text, max(0, at - 16), at):
            self._others.taken = window.offset + at
            self._result("python sample", figure[1], window.offset + at)

    def _result(self, source: Source, figure: str, at: int) -> None:
        fps = float(figure)
        reading = Reading(
            kind="benchmark",
            source=source,
            ms=1000 / fps if fps else None,
            fps=fps,
            threads=self._threads,
        )
        if self._trusted(figure):
            self._findings.add(reading)
        self._unfinished = False
        self.finish()
        self._benchmark = reading, at

    def _trusted(self, fps: str | None) -> bool:
        """Judges a rate or a time. A true one also shows that the program outlived a complaint."""
        if self._faults.traceback:
            self._findings.note(
                f"The {fps} FPS after the traceback is false and was left out: the sample "
                "counts the frames that it meant to run, not those that ran."
                if fps
                else "A time after the traceback may be false, and was left out."
            )
            return False
        self._faults.drop_suspect()
        return True

    def _mean(self, window: Window, match: Match) -> None:
        at, ms = window.offset + match.start(), float(match[1]) / 1000
        field = "e2e_ms" if match[0].startswith("e") else "dpu_ms"
        reading, since = self._benchmark or (None, 0)
        if not reading or at > since + MEANS_WITHIN or getattr(reading, field) is not None:
            reading = Reading(kind="benchmark", source="test_performance")
            self._findings.add(reading)
        self._benchmark = reading, at
        setattr(reading, field, ms)
        # Vitis-AI 1.1 prints the means for any number of threads, and later releases only for one.
        reading.threads = reading.threads or 1
        if field == "e2e_ms" and reading.threads == 1:
            reading.ms = ms

    def _live_fps(self, window: Window, match: Match) -> None:
        if _QUEUE_SIZE.search(window.lower, max(0, match.start() - 40), match.start()):
            self._others.taken = window.offset + match.start()
            self._faults.drop_suspect()
            self._live.add(float(match[1]))

    def _job(self, window: Window, match: Match) -> None:
        self._jobs.add(float(match[1]))

    def _timing(self, window: Window, match: Match) -> None:
        seconds, self._threads = int(match[1]), int(match[2])
        self._unfinished = True
        if seconds % CLOCK_STEP:
            timed = seconds - seconds % CLOCK_STEP + CLOCK_STEP
            self._findings.note(
                f"With -s {seconds}, test_performance works for {seconds} s but divides by "
                f"{timed} s, so its FPS is {seconds / timed:.0%} of the true rate. "
                f"Give -s a multiple of {CLOCK_STEP}."
            )

    def _next_program(self, window: Window, match: Match) -> None:
        self.finish()
