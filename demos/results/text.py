"""A log's text: tidied of what terminals and forums do, cut into windows, and searched for signs.

Nothing here goes line by line: a pasted log may have lost its line ends, or gained some.
"""

import functools
import html
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from assets.core.text import plain

# How far a match, and the line quoted with it, may stretch either way.
REACH = 4096
KERNEL_STAMP = r"\[ *\d+\.\d{6}\]"

_LOOKALIKES = {
    **dict.fromkeys("\t\xa0\u2007\u2009\u202f\ufffd", " "),
    **dict.fromkeys("\xad\u200b\ufeff", ""),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    "\u2026": "...",
    **dict.fromkeys("\u2013\u2212", "-"),
    "\u2028": "\n",
    "\r\r\n": "\n",
    "\r\n": "\n",
    "\r": "\n",
    "^M": "",
}
_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\^\[\[[\d;?]*[A-Za-z]", ""),  # colours, as `cat -v` and `less` show them
        (r"<(?:br ?/?|/?p|/?div)>", "\n"),
        (r"</?(?:b|i|em|strong|code|pre|span)(?: [^<>\n]{0,200})?>", ""),
        (r"\\(?=[_*\[\]<>=!()])", ""),  # Markdown's escapes
        (r"\*\*(?<!\*\*\*)(?![*:])", ""),
        # The DPU driver's chatter lands anywhere on a serial console, even inside a number.
        (KERNEL_STAMP + r" (?:\[drm\]|zocl)(?![^\n]{0,160}ERROR)[^\n=!]{0,160}\n", ""),
    )
]
# Reply marks, then a time stamp or a debugger's core name. A tag that says who printed the line,
# how bad it is or what its figure is, stays.
_TAG = rf"{KERNEL_STAMP}|\[[\w ]*?(?i:\bok\b|failed|depend|error|fatal|warn|xrt|fps|\btime *\])"
_MARGIN = re.compile(rf"\n(?=[ >\[])[ >]*+(?:(?!{_TAG})\[[\w :.-]{{1,40}}\] +)*")
_ENTITY = re.compile(r"&(?:[a-z]{2,6}|#\d{1,5}|#x[0-9a-fA-F]{1,4});")


def tidy(text: str) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    for odd, usual in _LOOKALIKES.items():
        if odd[0] in text:
            text = text.replace(odd, usual)
    text = plain(text)
    for pattern, replacement in _REPAIRS:
        text = pattern.sub(replacement, text)
    return _MARGIN.sub("\n", text)


class Window:
    """A stretch of tidied log. It owns the matches that begin in `text[start:stop]`."""

    def __init__(self, text: str, start: int, stop: int, offset: int) -> None:
        self.text, self.start, self.stop, self.offset = text, start, stop, offset
        # By way of ASCII, so that a position means the same in both.
        lower = text.encode("ascii", "replace").lower()
        self.lower = lower.decode()
        self._squeezed = lower.translate(None, b" \n")
        self._fours = _fours(self._squeezed)

    def holds(self, letters: bytes) -> bool:
        """Looks for lower-case letters, leaving out spaces and line ends.

        Hundreds are looked for and few are there, so most are ruled out with no search.
        """
        return any(map(self._fours.issuperset, _alignments(letters))) and letters in self._squeezed


def _fours(data: bytes) -> frozenset[int]:
    """Returns the groups of four bytes that `data` divides into."""
    return frozenset(memoryview(data)[: len(data) // 4 * 4].cast("I"))


@functools.cache
def _alignments(letters: bytes) -> list[frozenset[int]]:
    return [_fours(letters[skipped:]) for skipped in range(4)]


def windows(chunks: Iterable[str]) -> Iterator[Window]:
    text, start, offset = "", 0, 0
    for piece in _pieces(chunks):
        text += tidy(piece)
        stop = len(text) - REACH
        if stop > start + REACH:
            yield Window(text, start, stop, offset)
            text, start, offset = text[stop - REACH :], REACH, offset + stop - REACH
    yield Window(text, start, len(text), offset)


# The end of a line that nothing in `tidy` joins to the next, or else the end of a word.
_SEAMS = (
    re.compile(r"[\r\n](?![^\n]{0,400}(?:\[drm\]|zocl))[^\r\n]++(?=[\r\n])"),
    re.compile(r"\w(?= )"),
)


def _pieces(chunks: Iterable[str]) -> Iterator[str]:
    """Cuts again, at places that split no escape code, entity or line end."""
    held = "\n"
    for chunk in chunks:
        held += chunk.replace("\0", "")
        if len(held) > 2 * REACH:
            seams = (seam.search(held, len(held) - REACH) for seam in _SEAMS)
            cut = next((found.end() for found in seams if found), len(held))
            yield held[:cut]
            held = held[cut:]
    yield held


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


def span(match: Match) -> tuple[int, int]:
    return match.start(), match.start() + len(match[0].rstrip())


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
