"""Writes a show into the text of its file, whose comments, order and line ends stay."""

import contextlib
import io
import os
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import msgspec
import tomlkit
from msgspec.structs import replace
from tomlkit.container import Container
from tomlkit.items import AoT, Array, Comment, InlineTable, Item, Null, Table, Whitespace

from assets.core.errors import DeckError
from assets.core.text import decode_text, open_text
from assets.files.store import write_whole
from assets.files.tomlfile import read_toml
from demos.show.file import Origin, Role, ShowFile, Turn, unmoved

Entry = ShowFile | Role | Turn | str
# What stands between two values of an array.
GAP = re.compile(r"(?:[\s,]|#.*)*")
BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")
INDENT = "    "


def save_show(
    path: Path, show: ShowFile, original: bytes = b"", origins: Sequence[Origin] = ()
) -> bytes:
    """Writes `show` as an edit of the `original` file, and returns what it wrote.

    `origins` tell where its boards and demos stood there. By default none has moved.
    """
    # A new file spells `resume` out: release 0.2.0 reads a file without it as false.
    original = original or f"format = 1\nresume = {_spell(show.resume)}\n".encode()
    edited = _edit_file(decode_text(original), show, origins or unmoved(show))
    data = _encode_like(original, edited)
    with contextlib.suppress(ValueError, msgspec.ValidationError):
        if _meaning(_parse(decode_text(data))) == _meaning(show):
            write_whole(path, data)
            return data
    message = f"{path} is not saved, since it would not have read back as this show."
    raise DeckError("cannot-write", message, "Make this change in a text editor.")


def save_change(path: Path, show: ShowFile, change: Callable[[ShowFile], ShowFile]) -> None:
    """Makes the change in the file as it is now, so that an edit made since it was read stays."""
    plan, original = as_saved(path, show)
    save_show(path, change(plan), original)


def as_saved(path: Path, show: ShowFile) -> tuple[ShowFile, bytes]:
    """Returns the file's show and its text, or `show` if the file is gone. Refuses a broken one."""
    if not os.path.lexists(path):
        return show, b""
    return read_toml(path, ShowFile), path.read_bytes()


def _encode_like(original: bytes, text: str) -> bytes:
    """Keeps the encoding, and each line's end. A new line ends as the one before it does."""
    file = open_text(io.BufferedReader(io.BytesIO(original)), newline="")
    ends = {line.rstrip("\r\n"): line[len(line.rstrip("\r\n")) :] for line in file}
    end = next(filter(None, ends.values()), "\n")
    *lines, last = text.split("\n")
    for number, line in enumerate(lines):
        end = ends.get(line) or end
        lines[number] += end
    return "".join([*lines, last]).encode(file.encoding)


def _parse(text: str) -> ShowFile:
    return msgspec.convert(tomllib.loads(text), ShowFile)


def _meaning(show: ShowFile) -> ShowFile:
    """Returns the same for a demo's bare name as for a table that holds only the name."""
    return replace(show, boards=tuple(role.with_turns(role.turns) for role in show.boards))


def _edit_file(text: str, show: ShowFile, origins: Sequence[Origin]) -> str:
    # The added first line is what a new key follows, in a file with no comment on top.
    document = tomlkit.parse("#\n" + text.removesuffix("\n") + "\n")
    footer = _attach_comments(document)
    top = 0
    while top + 1 < len(document.body) and isinstance(document.body[top + 1][1], Comment):
        top += 1
    _edit_table(document, document.body[top][1], _parse(text), show, origins)
    if "boards" not in document:
        footer = "".join("\n" + _new_lines(role) for role in show.boards)
    edited = document.as_string().removeprefix("#\n") + footer
    return edited if text.endswith("\n") else edited.removesuffix("\n")


def _tables(parent: Container, key: str) -> list[Table]:
    found = parent.get(key)
    return found.body if isinstance(found, AoT) else []


def _item(table: Container, key: str) -> Item:
    return cast(Item, table.item(key))


def _attach_comments(document: Container) -> str:
    """Gives each table the comments above its header, which tomlkit keeps with the table before.

    Returns those that close the file.
    """
    boards = _tables(document, "boards")
    tables = [table for board in boards for table in (board, *_tables(board.value, "demos"))]
    above = document
    for table in tables:
        table.trivia.indent = _take_comments(above, top=above is document) + table.trivia.indent
        above = table.value
    return _take_comments(above, last=True) if tables else ""


def _take_comments(table: Container, *, top: bool = False, last: bool = False) -> str:
    """Removes the lines after a table's keys that are not about it, and returns them.

    They begin at the first blank line. At the `top` of the file only the last paragraph is a
    board's, and never the file's opening one.
    """
    body = table.body
    end = next((n for n, (_, item) in enumerate(body) if isinstance(item, AoT)), len(body))
    start = max((n + 1 for n in range(end) if body[n][0]), default=0)
    if blanks := [n for n in range(start, end) if isinstance(body[n][1], Whitespace)]:
        start = blanks[-1] if top else blanks[0]
    elif last or start == 0:
        return ""
    text = "".join(item.as_string() for _, item in body[start:end])
    body[start:end] = [(None, Null())] * (end - start)
    return text


def _edit_table(
    table: Container, top: Item, old: Entry, new: Entry, origins: Sequence[Origin]
) -> None:
    """Edits a table that has a line for each key. A new first key goes below the line `top`."""
    changes, previous = _changes(table, old, new, origins), top
    for key in _fields(new):
        if (source := changes.get(key)) and key in table:
            table[key] = tomlkit.value(source)
        elif source:
            previous.trivia.trail += f"{key} = {source}\n"
        elif key in changes and key in table:
            _remove_key(table, key)
        if tables := _tables(table, key):
            _edit_tables(tables, getattr(old, key), getattr(new, key), origins)
        elif key in table:
            previous = _item(table, key)


def _remove_key(table: Container, key: str) -> None:
    """Leaves the comment at the end of its line."""
    item = _item(table, key)
    line = next(n for n, (_, other) in enumerate(table.body) if other is item)
    table.remove(key)
    if item.trivia.comment:
        table.body[line] = None, Comment(item.trivia)


def _edit_tables(
    tables: list[Table], old: Sequence[Entry], new: Sequence[Entry], origins: Sequence[Origin]
) -> None:
    """Edits a list that is spelled [[boards]] or [[boards.demos]]. Its blank lines stay put."""
    spacing = [_match(BLANK_LINES, table.trivia.indent) for table in tables]
    edited = []
    for place, (entry, origin) in enumerate(zip(new, origins, strict=True)):
        if origin.index is None or origin.index >= len(old):
            table = _new_table(entry)
        else:
            table = tables[origin.index]
            _edit_table(table.value, table, old[origin.index], entry, origin.demos)
        above = table.trivia.indent.removeprefix(_match(BLANK_LINES, table.trivia.indent))
        blank = spacing[place] if place < len(spacing) else "\n"
        # A comment that has moved must not run into the one before it.
        is_moved_comment = "#" in above and origin.index != place
        table.trivia.indent = (blank or ("\n" if is_moved_comment else "")) + above
        edited.append(table)
    tables[:] = edited


def _edit_array(
    array: Array, old: Sequence[Entry], new: Sequence[Entry], origins: Sequence[Origin]
) -> str:
    """Returns the text of a list that is spelled in brackets."""
    text, gaps, position = array.as_string(), [], 1
    for item in array:
        gaps.append(_match(GAP, text, position))
        position += len(gaps[-1]) + len(item.as_string())
    gaps.append(text[position:-1])
    values = [
        (None, _spell(entry))
        if origin.index is None or origin.index >= len(old)
        else (origin.index, _edit_value(array[origin.index], old[origin.index], entry, origin))
        for entry, origin in zip(new, origins, strict=True)
    ]
    if [index for index, _ in values] == list(range(len(old))):
        kept = (gap + value for gap, (_, value) in zip(gaps, values, strict=False))
        return f"[{''.join(kept)}{gaps[-1]}]"
    if "\n" not in "".join(gaps):
        return f"[{', '.join(value for _, value in values)}]"
    return _value_per_line(gaps, values)


def _value_per_line(gaps: list[str], values: Sequence[tuple[int | None, str]]) -> str:
    """Lays an array out. Each value takes the comments above its old place, and beside it."""
    parts = [re.sub(r"(#.*)|,", r"\1", gap).partition("\n") for gap in gaps]
    beside = [rest_of_line.rstrip(" \t") for rest_of_line, _, _ in parts]
    above = [lines if newline else None for _, newline, lines in parts]
    indent = next((lines.split("\n")[-1] for lines in above[:-1] if lines is not None), INDENT)
    rows = [f"[{beside[0]}"]
    for index, value in values:
        lead, comment = (None, "") if index is None else (above[index], beside[index + 1])
        rows.append(f"{indent if lead is None else lead}{value},{comment}")
    return "\n".join([*rows, f"{above[-1] or ''}]"])


def _edit_value(item: Item, old: Entry, new: Entry, origin: Origin) -> str:
    if not isinstance(item, InlineTable):
        return item.as_string() if old == new else _spell(new)
    changes = _changes(item.value, old, new, origin.demos)
    if all(source and key in item for key, source in changes.items()):
        for key, source in changes.items():
            item.value[key] = tomlkit.value(source)
        return item.as_string()
    sources = {key: _item(item.value, key).as_string() for key in item} | changes
    return "{ " + ", ".join(f"{key} = {source}" for key, source in sources.items() if source) + " }"


def _changes(table: Container, old: Entry, new: Entry, origins: Sequence[Origin]) -> dict[str, str]:
    """Returns the new text of each value that changes, which is empty for a key that goes."""
    changes, before = {}, _fields(old)
    for key, value in _fields(new).items():
        if key == "words" and value != before[key]:
            changes[key] = _spell(value) if value else ""
        elif key != "words" and isinstance(array := table.get(key), Array):
            if (source := _edit_array(array, before[key], value, origins)) != array.as_string():
                changes[key] = source
        elif value != before[key] and not isinstance(value, tuple):
            changes[key] = "" if value in (None, "") else _spell(value)
    return changes


def _fields(entry: Entry) -> dict[str, Any]:
    return msgspec.structs.asdict(Turn(demo=entry) if isinstance(entry, str) else entry)


def _spell(value: object) -> str:
    """Returns a new value's text. A list of tables has a line for each."""
    match msgspec.to_builtins(value):
        case dict(table):
            return "{ " + ", ".join(f"{key} = {_spell(each)}" for key, each in table.items()) + " }"
        case [*items] if any(isinstance(item, dict) for item in items):
            return "[\n" + "".join(f"{INDENT}{_spell(item)},\n" for item in items) + "]"
        case plain:
            return str(tomlkit.item(plain).as_string())


def _new_lines(entry: Entry) -> str:
    header = "[[boards]]" if isinstance(entry, Role) else "[[boards.demos]]"
    keys = msgspec.to_builtins(Turn(demo=entry) if isinstance(entry, str) else entry)
    return f"{header}\n" + "".join(f"{key} = {_spell(value)}\n" for key, value in keys.items())


def _new_table(entry: Entry) -> Table:
    boards: Any = tomlkit.parse(_new_lines(entry))["boards"]
    table: Table = boards[0] if isinstance(entry, Role) else boards["demos"][0]
    return table


def _match(pattern: re.Pattern[str], text: str, position: int = 0) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""
