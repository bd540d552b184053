"""Frame rates and frame times, as Vitis-AI's samples and as other programs print them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from assets.catalog.faults import spellings
from assets.core.durations import CLOCK_STEP
from demos.results.faults import FaultFinder
from demos.results.findings import Findings, Reading, Source
from demos.results.text import NUMBER, Match, Sign, Window, exact, loose, phrase, span

# Figures with more different labels than this in one run are left out, to bound the memory.
MOST_LABELS = 12

_FIGURE_AFTER = re.compile(
    rf"(?:ec)?(?:ond)?\b[ )\]]*(?:\([a-z ]{{1,20}}\)|of [\w .-]{{1,30}}?(?=:))? *(?:[:=]|is|->)? *"
    rf"{NUMBER}(?![/x\w%]| ?\(\d+/| ?ms)"
)
_FIGURE_BEFORE = re.compile(rf"(?<![\w.,/-]){NUMBER} ?[(\[]?\Z")
# What stands before a measured figure, as opposed to one in a sentence.
_MEASURED = re.compile(
    r"(?:^|[:=|]|\] )\W*\Z"
    r"|\b(?:frames|images|samples|throughput|performance|average|avg|speed|inference|took)\b"
)
_SETTING = re.compile(
    r"(?:target|requested|desired|limit|input|source|camera|capture|video|stream|interval|set)"
    r"[a-z]*[\W_]*(?:to\W*)?\Z|-\Z|stream #|interval:|video/x-"
)
# The window's lower-case text has ? for a micro sign.
_UNIT = r"(?:[mu?]?s(?:ecs?)?|(?:milli|micro)?seconds?)\b"
_TIME_AFTER = re.compile(
    rf"(?: *(?:[(\[]|in )(?P<early>{_UNIT})[)\]]?)?[ :=\]]*(?:is )?{NUMBER}(?(early)| *({_UNIT}))"
    r"(?! *(?:\d|/|per\b))"
)
_TIME_BEFORE = re.compile(rf"(?<![\w.,/-]){NUMBER} ?({_UNIT}) ?\Z")
_QUALIFIER = re.compile(r"(?<![\w./-])(?:[a-z]+ +){1,2}\Z")
# A time of something other than a typical frame.
_OTHER_TIME = re.compile(
    r"(?:batch|(?:pre|post)[-_ ]?proc|\b(?:min|max|std|first|warm|load|init|read|nms))[^,;|]*\Z"
)
_TOTAL = re.compile(r"\b(?:tot(?:al)?|overall|sum|cumulative|accumulated|all)\b[^,;|]*\Z")
_MEAN = re.compile(r"\b(?:average|avg|mean)\b")
_SEVERAL = re.compile(r"\b(?!1 )\d+ (?:\w+ )?(?:image|frame|sample|picture|run|iteration)s| per ")
# A time this long, in ms, is more likely a run's than a frame's, unless its words say otherwise.
LONGEST_UNSAID = 1000


@dataclass
class Mean:
    total: float = 0
    count: int = 0

    def add(self, value: float) -> None:
        if value > 0:
            self.total += value
            self.count += 1


class RateReader:
    """Reads any program's figures. Each label in a run gives one reading, which is their mean."""

    def __init__(self, findings: Findings, trusted: Callable[[str | None], bool]) -> None:
        self._findings, self._trusted = findings, trusted
        self._means: dict[tuple[str, str], Mean] = {}
        # The place of the last figure that was taken, here or by another reader.
        self.taken = -1

    def signs(self) -> list[Sign]:
        known = spellings()
        return [
            *(phrase(unit, self._rate) for unit in known.rates),
            phrase("dropped:", self._gstreamer, rf"\d+, current: {NUMBER}"),
            *(phrase(words, partial(self._time, single=True)) for words in known.single_times),
            *(phrase(words, partial(self._time, single=False)) for words in known.times),
            *(phrase(words, self._time_per_frame) for words in known.per_frame),
            *(phrase(words, lambda *_: self.finish()) for words in known.summaries),
        ]

    def finish(self) -> None:
        for (label, unit), mean in self._means.items():
            value = mean.total / mean.count
            ms, fps = (value, None) if unit == "ms" else (1000 / value, value)
            self._findings.add(
                Reading(
                    kind="benchmark" if fps and mean.count == 1 else "frame",
                    source="dpu profile" if "dpu" in label.split() and not fps else "program",
                    ms=ms,
                    fps=fps,
                    count=mean.count,
                    label=label,
                )
            )
        self._means = {}

    def _rate(self, window: Window, match: Match) -> None:
        start, end = span(match)
        if window.offset + start == self.taken or "\n" in window.lower[start:end]:
            return
        before = _line_before(window, start)
        leading = _FIGURE_BEFORE.search(before)
        following = _FIGURE_AFTER.match(window.lower, end)
        # In "frame 12 fps: 30", the figure is the one after the colon.
        if following and (not leading or re.search("[:=]", following[0])):
            figure, label = following[1], before + window.lower[start : following.start(1)]
        elif leading and _MEASURED.search(before[: leading.start()]):
            figure, before = leading[1], before[: leading.start()]
            label = before
        else:
            return
        if not _SETTING.search(before):
            self._add(label, "fps", figure)

    def _gstreamer(self, window: Window, match: Match) -> None:
        self._add("fpsdisplaysink", "fps", match[1])

    def _time(self, window: Window, match: Match, single: bool) -> None:
        start, end = span(match)
        time = _TIME_AFTER.match(window.lower, end)
        if not time or window.offset + time.start(2) == self.taken:
            return
        self.taken = window.offset + time.start(2)
        before, words = _line_before(window, start), window.lower[start:end]
        scale = _in_ms(time["early"] or time[3])
        if _OTHER_TIME.search(before) or _SETTING.search(before):
            return
        if not single:
            after = window.lower[time.end() : time.end() + 60].partition("\n")[0]
            long = float(time[2]) * scale >= LONGEST_UNSAID
            whole_run = long or _SEVERAL.search(f"{before} {after}")
            if _TOTAL.search(before) or "batch" in after:
                return
            if whole_run and not _MEAN.search(before + words):
                return
        qualifier = _QUALIFIER.search(before)
        self._add((qualifier[0] if qualifier else "") + words, "ms", time[2], scale)

    def _time_per_frame(self, window: Window, match: Match) -> None:
        before = _line_before(window, match.start())
        if time := _TIME_BEFORE.search(before):
            words = before[: time.start()]
            if _MEASURED.search(words) and not (
                _OTHER_TIME.search(words) or _SETTING.search(words)
            ):
                self._add(f"{words.rpartition(',')[2]} {match[0]}", "ms", time[1], _in_ms(time[2]))

    def _add(self, text: str, unit: str, figure: str, scale: float = 1) -> None:
        key = " ".join(re.findall(r"e2e|[a-z]{2,}", text)[-4:]), unit
        room = key in self._means or len(self._means) < MOST_LABELS
        if room and float(figure) > 0 and self._trusted(figure if unit == "fps" else None):
            self._means.setdefault(key, Mean()).add(float(figure) * scale)


def _line_before(window: Window, at: int) -> str:
    return window.lower[max(0, at - 80) : at].rpartition("\n")[2]


def _in_ms(unit: str) -> float:
    return 1000 if unit[0] == "s" else 0.001 if unit.startswith(("u", "?", "micro")) else 1


# How far after its FPS, in characters, a benchmark's means may stand.
MEANS_WITHIN = 600

_FORM = f"(?:(,\\s*{loose('total frames')})|\\s*({loose('number_of')}))?"
_LEADING_FIGURE = re.compile(r"(?<![\d.,=-])(\d{1,9}\.\d\d) ?\Z")
_QUEUE_SIZE = re.compile(rf"{loose('queue size')}[\d\s]+\Z")


class VitisReader:
    """Reads the figures of Vitis-AI's samples and tools, and notes the traps in them."""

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
            phrase("writing report to", lambda *_: self.finish()),
            phrase("BYEBYE", lambda *_: self.finish()),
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
