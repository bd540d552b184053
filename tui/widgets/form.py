"""What the user typed in a form's fields, as values."""

import os
import re
from pathlib import Path
from typing import TypeVar

from textual.dom import DOMNode
from textual.widgets import Input

from assets.errors import Misuse

Default = TypeVar("Default")


def path_in(form: DOMNode, id: str) -> Path | None:
    """A file dragged onto a terminal arrives in quotes."""
    text = form.query_one(f"#{id}", Input).value.strip()
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return Path(os.path.expanduser(text[1:-1] if quoted else text)) if text else None


def number_in(form: DOMNode, id: str) -> float | None:
    text = _digits(form, id, r"[0-9]{1,12}(\.[0-9]*)?", "a number")
    return float(text) if text else None


def whole_number_in(form: DOMNode, id: str, default: Default) -> int | Default:
    text = _digits(form, id, "[0-9]{1,12}", "a whole number")
    return int(text) if text else default


def _digits(form: DOMNode, id: str, pattern: str, what: str) -> str:
    text = form.query_one(f"#{id}", Input).value.strip()
    if text and not re.fullmatch(pattern, text):
        raise Misuse("bad-number", f"'{text}' is not {what}.", "Give digits only, with no unit.")
    return text
