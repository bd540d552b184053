"""What to look for in a window of log, and the printed line around a match."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from demos.results.text import KERNEL_STAMP, Window

Match = re.Match[str]
Handler = Callable[[Window, Match], None]

# The exponent needs its sign, or 114.19E2E_MEAN would be 11419.
NUMBER = r"(\d{1,18}+(?:\.\d{1,18}+)?+(?:e[+-]\d\d)?+)(?![.,]?\d)"


@functools.cache
def loose(words: str) -> str:
    """Returns a pattern for `words` in lower case, however they were spaced or wrapped."""
    letters = "".join(words.lower().split())
    return "".join(("[^ ]{0,300}?" if c == "*" else re.escape(c)) + r"\s*+" for c in letters)


@dataclass(frozen=True)
class Sign:
    pattern: str
    handler: Handler
    # Most windows lack these letters, and looking for them is far quicker than the pattern.
    cue: bytes = b""
    keeps_case: bool = False

    def matches(self, window: Window) -> Iterator[Match]:
        if window.holds(self.cue):
            text = window.text if self.keeps_case else window.lower
            for match in re.compile(self.pattern).finditer(text, window.start):
                if match.start() >= window.stop:
                    return
                yield match


def phrase(words: str, handler: Handler, then: str = "") -> Sign:
    """Looks for words in any case and spacing, followed by the lower-case pattern `then`."""
    cue = max("".join(words.lower().split()).split("*"), key=len)
    return Sign(loose(words) + then, handler, cue.encode())


def exact(pattern: str, handler: Handler) -> Sign:
    return Sign(pattern, handler, keeps_case=True)


LONGEST_LINE = 400
# A line of one of these lengths was probably cut by a terminal's edge.
WIDTHS = (79, 80, 100, 120, 132)

GLOG = r"[IWEF]\d{4,8} +\d\d:\d\d:\d\d"
# Where a line began, even in a log that has lost its line ends.
_OPENING = re.compile(
    rf"{GLOG}|{KERNEL_STAMP}|\*\*\* Check|root@[\w.-]+:|Traceback \(|Exception in thread"
)
_ABORT = re.compile(r"\*\*\* Check|Aborted")
_WHAT = re.compile(r"\s*what\(\):.*")


def line_around(text: str, start: int, end: int) -> tuple[int, int]:
    """Returns the bounds of the line with `text[start:end]`, even if line ends were lost."""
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


def message_end(text: str, start: int, line_end: int) -> int:
    """Returns the end of a fatal message, which may run on until the abort is announced."""
    ceiling = start + 2 * LONGEST_LINE
    what = _WHAT.match(text, line_end, ceiling)
    last = what.end() if what else line_end
    abort = _ABORT.search(text, last, ceiling)
    return abort.start() if abort and not _OPENING.search(text, last, abort.start()) else last


def quote(text: str, first: int, last: int) -> str:
    """Returns `text[first:last]` as one line."""

    def joint(found: Match) -> str:
        return "" if _was_cut(text, first + found.start()) else " "

    return re.sub("\n", joint, text[first:last]).strip()


def _was_cut(text: str, line_end: int) -> bool:
    return line_end - text.rfind("\n", max(0, line_end - LONGEST_LINE), line_end) - 1 in WIDTHS
