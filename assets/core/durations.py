"""Lengths of time as people type them."""

import re

from assets.core.errors import Misuse

LONGEST = 30 * 86400
# test_performance_* stops work on time but its clock only at a step, so any other time reads low.
CLOCK_STEP = 10
_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
}
_UNITS = {word: scale for scale, words in _SPELLINGS.items() for word in words.split()}
# A comma before three digits could be a decimal mark or a thousands mark, so it is not taken.
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]+|,[0-9]{1,2})?"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\.?(?:[\s,]|and\b)*")


def parse_duration(value: str | float) -> float:
    """Returns seconds. A bare number is seconds already."""
    text = str(value).strip().lower()
    fix = 'Write it like "90 s", "5 min" or "1 h 30 min".'
    if re.fullmatch(_NUMBER, text):
        text += "s"
    elif clock := re.fullmatch(r"([0-9]+):([0-5][0-9]):([0-5][0-9])", text):
        text = "{}h{}m{}s".format(*clock.groups())
    elif clock := re.fullmatch(r"([0-9]+):([0-5][0-9])", text):
        fix = 'Write "{0} min {1} s" or "{0} h {1} min".'.format(*clock.groups())
        raise Misuse("bad-duration", f"'{value}' could be minutes or hours.", fix)
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise Misuse("bad-duration", f"'{value}' is not a length of time.", fix)
    seconds = sum(float(number.replace(",", ".")) * _UNITS[unit] for number, unit in parts)
    if not 1 <= seconds <= LONGEST:
        raise Misuse("bad-duration", f"'{value}' is not between 1 second and 30 days.", fix)
    return seconds
