"""Rows of figures as a CSV or JSON file."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from assets.core.errors import Misuse
from assets.files.store import write_whole


def _cell(value: object) -> object:
    # A spreadsheet runs a cell that starts with one of these as a formula.
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def check_export_name(path: Path) -> None:
    """Refuses an unknown suffix.

    Call it before long work whose results would have nowhere to go.
    """
    if path.suffix.lower() not in (".csv", ".json"):
        raise Misuse(
            "unknown-format", f"Cannot tell the format of {path}.", "End the name in .csv or .json."
        )


def export(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Writes the rows in the format that the file's suffix names."""
    check_export_name(path)
    if path.suffix.lower() == ".json":
        table = {"format": 1, "rows": [{name: row[name] for name in columns} for row in rows]}
        write_whole(path, msgspec.json.format(msgspec.json.encode(table)) + b"\n")
        return
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_cell(row[name]) for name in columns] for row in rows)])
    write_whole(path, text.getvalue().encode())
