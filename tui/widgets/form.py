"""A row of a form, and what the user typed in it as a value."""

import re
from pathlib import Path
from typing import TypeVar

from textual.containers import Horizontal
from textual.dom import DOMNode
from textual.widget import Widget
from textual.widgets import Input

from assets.core.errors import Misuse
from assets.files.names import typed_path
from tui.widgets.plain import Plain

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


class Field(Horizontal):
    DEFAULT_CSS = """
    Field { height: auto; max-width: 100; }
    .-tall Field { margin-bottom: 1; }
    Field > .label { width: 14; color: $text-muted; }
    Field.-current > .label { color: $text-primary; text-style: bold; }
    Field > Input, Field > Select { width: 1fr; }
    """
    SCOPED_CSS = False

    def __init__(self, label: str, *controls: Widget, id: str | None = None) -> None:
        super().__init__(Plain(label, classes="label"), *controls, id=id)

    def on_descendant_focus(self) -> None:
        # Textual does not restyle a child for its parent's :focus-within.
        self.set_class(self.has_focus_within, "-current")

    on_descendant_blur = on_descendant_focus
