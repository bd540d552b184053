"""Reads a TOML file into a typed shape, and reports a mistake with its place and a suggestion."""

import bisect
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from assets.core.errors import Refused
from assets.core.text import decode_text, size, suggestion
from assets.files.store import unreadable

LARGEST = 1_000_000
BACKSLASHES = "Between double quotes a backslash is special. Write a path with / in its place."
# A string or a comment, in which brackets, line ends and keys mean nothing.
_STRING = r"""(?:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*')"""
_TEXT = rf"{_STRING}|#[^\r\n]*"

Shape = TypeVar("Shape", bound=msgspec.Struct)
Place = tuple[str | int, ...]


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of every table in a TOML file that people write."""


def read_toml(path: Path, shape: type[Shape]) -> Shape:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise _bad(path, f"it is over the limit of {size(LARGEST)}", "Check the file's name.")
        text = decode_text(data, errors="strict")
        tree = tomllib.loads(text)
    except OSError as error:
        raise unreadable(path, error) from error
    except UnicodeDecodeError as error:
        raise _bad(path, "it is not UTF-8 text", "Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise _bad(path, str(error), _syntax_fix(text, str(error))) from error
    if isinstance(tree.get("format"), int) and tree["format"] > 1:
        raise _bad(path, f"it is format {tree['format']}, from a newer dpudeck", "Upgrade dpudeck.")
    try:
        return msgspec.convert(tree, shape)
    except msgspec.ValidationError as error:
        raise _explain(path, shape, str(error)) from error


def mistake(path: Path, place: Place, problem: str, fix: str) -> Refused:
    """Returns an error for the value at `place`, such as ("boards", 0, "name")."""
    line = _line_of(decode_text(path.read_bytes()), place)
    words = " ".join(str(part + 1) if isinstance(part, int) else part for part in place)
    where = "".join([f", line {line}" if line else "", f" ({words})" if words else ""])
    return Refused("bad-file", f"{path}{where}: {problem}.", fix)


def _bad(path: Path, problem: str, fix: str) -> Refused:
    return Refused("bad-file", f"Cannot read {path}: {problem}.", fix)


def _syntax_fix(text: str, complaint: str) -> str:
    """Names what a paste from a web page leaves behind, since some of it cannot be seen."""
    if re.match("Invalid hex value|Unescaped '|Escaped character", complaint):
        return BACKSLASHES
    if at := re.search(r"line (\d+), column (\d+)", complaint):
        rest = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :]
        if rest.startswith("```"):
            return "Delete the lines of ``` around the text."
        if not rest[:1].isascii():
            name = unicodedata.name(rest[0], "control character").lower()
            return f"Type the {name} there again, as a plain space, quote or letter."
    return "Correct that line. Text goes in straight quotes, and a title needs a # in front."


def _explain(path: Path, shape: type[Shape], complaint: str) -> Refused:
    problem, _, at = complaint.partition(" - at `$")
    place: Place = tuple(key or int(n) for key, n in re.findall(r"\.([^.\[`]+)|\[(\d+)\]", at))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = [field.encode_name for field in _kind_at(shape, place).fields]
        fix = f"{suggestion(unknown[1], keys)}The keys here are: {', '.join(keys)}."
        return mistake(path, (*place, unknown[1]), f"unknown key '{unknown[1]}'", fix)
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return mistake(path, place, f"'{missing[1]}' is missing", f"Add a line: {missing[1]} = ...")
    if problem.startswith("Invalid enum value"):
        allowed = ", ".join(f'"{value}"' for value in _kind_at(shape, place).values)
        return mistake(path, place, f"{problem[19:]} is not allowed", f"Use one of: {allowed}.")
    if "matching regex" in problem:
        fix = "Use plain letters, digits and -. An id is in lower case; an MD5 has 32 hex digits."
        return mistake(path, place, "that value does not have the right form", fix)
    for term, word in _TERMS.items():
        problem = problem.replace(term, word)
    return mistake(path, place, problem[0].lower() + problem[1:], "Correct that value.")


_TERMS = {
    " | null": "",
    "`str`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
}


def _kind_at(shape: type[Shape], place: Place) -> Any:
    """Returns what msgspec expects there, past any list or optional value around it."""
    from msgspec import inspect

    def inner(kind: Any) -> Any:
        while True:
            if isinstance(kind, inspect.UnionType):
                tables = (k for k in kind.types if hasattr(k, "item_type") or hasattr(k, "cls"))
                kind = next(tables, kind.types[0])
            elif hasattr(kind, "item_type") or isinstance(kind, inspect.DictType):
                kind = kind.value_type if isinstance(kind, inspect.DictType) else kind.item_type
            else:
                return kind

    kind = inner(inspect.type_info(shape))
    for key in (part for part in place if isinstance(part, str)):
        kind = inner(next(field.type for field in kind.fields if field.encode_name == key))
    return kind


def _line_of(text: str, place: Place) -> int | None:
    """Returns the first line by which the file defines `place`.

    tomllib keeps no positions, so this searches for the shortest beginning of the file that has it.
    """
    cuts = list(_cuts(text + "\n"))

    def defines(cut: tuple[int, str]) -> bool:
        try:
            node: Any = tomllib.loads(f"{text[: cut[0]]}\n{cut[1]}")
            for part in place:
                node = node[part]
        except (tomllib.TOMLDecodeError, LookupError, TypeError):
            return False
        return True

    found = bisect.bisect_left(cuts, True, key=defines)
    return text.count("\n", 0, cuts[found - 1][0]) + 1 if 0 < found < len(cuts) else None


def _cuts(text: str) -> Iterator[tuple[int, str]]:
    """Yields the start of each line that is in no string, with the brackets to close there."""
    closers = ""
    yield 0, closers
    for token in re.finditer(rf"{_TEXT}|[][{{}}\n]", text, re.DOTALL):
        if token[0] == "\n":
            yield token.end(), closers
        elif token[0] in ("[", "{"):
            closers = ("]" if token[0] == "[" else "}") + closers
        elif token[0] in ("]", "}"):
            closers = closers[1:]
