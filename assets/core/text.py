"""People's text: decoded, made safe to show, and figures in one style."""

import io
import json
import re
import unicodedata
from collections.abc import Iterable

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def open_text(
    file: io.BufferedReader, *, errors: str = "replace", newline: str | None = None
) -> io.TextIOWrapper:
    """Reads a user's file as text. PowerShell and Excel save UTF-16, and Notepad may add a mark."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors, newline)


def decode_text(data: bytes, *, errors: str = "replace") -> str:
    return open_text(io.BufferedReader(io.BytesIO(data)), errors=errors).read()


def plain(text: str) -> str:
    """Drops whatever would act on a terminal. Newlines and tabs stay."""
    return _SURROGATES.sub("\ufffd", _CONTROLS.sub("", _ESCAPES.sub("", text)))


def size(count: float) -> str:
    """Returns in decimal units, as cards are sold."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def sentences(*parts: str) -> str:
    """Joins those that are not empty."""
    return " ".join(filter(None, parts))


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence, with a space after it, that names the nearest known word.

    May be empty.
    """
    import difflib

    by_lower = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f"Did you mean '{by_lower[near[0]]}'? " if near else ""


def ascii_only(text: str) -> str:
    """Takes the accents off letters, and drops whatever else is not ASCII."""
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
