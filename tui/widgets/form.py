"""What the user typed in a form's fields, as values."""

import re
from pathlib import Path
from typing import TypeVar

from textual.dom import DOMNode
from textual.widgets import Input

from assets.errors import Misuse
from assets.source import typed_path

Default = TypeVar("Default")


def path_in(form: DOMNode, id: str) -> Path | None:
    text = form.query_one(f"#{id}", Input).value.strip()
    return typed_path(text) if text else None


def number_in(form: DOMNode, id: str) -> float | None:
    text = _digits(form.query_one(f"#{id}", Input).value, r"[0-9]{1,12}(\.[0-9]*)?", "a number")
    return float(text) if text else None


def whole_number_in(form: DOMNode, id: str, default: Default) -> int | Default:
    number = whole_number(form.query_one(f"#{id}", Input).value)
    return default if number is None else number


def whole_number(typed: str) -> int | None:
    text = _digits(typed, "[0-9]{1,12}", "a whole number")
    return int(text) if text else None


def _digits(typed: str, pattern: str, what: str) -> str:
    text = typed.strip()
    if text and not re.fullmatch(pattern, text):
        raise Misuse("bad-number", f"'{text}' is not {what}.", "Give digits only, with no unit.")
    return text
