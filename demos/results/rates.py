"""Frame rates and frame times as other programs than Vitis-AI's samples spell them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from assets.catalog.faults import spellings
from demos.results.findings import Findings, Reading
from demos.results.signs import NUMBER, Match, Sign, phrase
from demos.results.text import Window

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
    """Gives one reading for each label in a run: the mean of the figures that bear it."""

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
        start, end = match.start(), match.start() + len(match[0].rstrip())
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
        end = match.start() + len(match[0].rstrip())
        time = _TIME_AFTER.match(window.lower, end)
        if not time or window.offset + time.start(2) == self.taken:
            return
        self.taken = window.offset + time.start(2)
        before, words = _line_before(window, match.start()), window.lower[match.start() : end]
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
