"""Forms: their rows, what the user typed as a value, and the dialog that holds one."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal
from textual.dom import DOMNode
from textual.widget import Widget
from textual.widgets import Button, Input, Select

from assets.core.errors import DeckError, Misuse
from assets.files.paths import typed_path
from tui.screens.dialogs import Answer, Dialog, Dialogs, buttons
from tui.widgets.plain import Plain
from tui.work import as_work

Default = TypeVar("Default")
CLIPS = (".avi", ".mp4", ".webm", ".mkv", ".mov", ".m4v", ".mpg", ".mpeg", ".h264")


def text_in(form: DOMNode, id: str) -> str:
    """Returns what a box or a drop-down holds, or nothing if the form has none with that id."""
    controls = (each for each in form.query(f"#{id}") if isinstance(each, Input | Select))
    return next((str(control.value).strip() for control in controls), "")


def path_in(form: DOMNode, id: str) -> Path | None:
    text = text_in(form, id)
    return typed_path(text) if text else None


def number_in(form: DOMNode, id: str) -> float | None:
    text = _digits(text_in(form, id), r"[0-9]{1,12}(\.[0-9]*)?", "a number")
    return float(text) if text else None


def whole_number_in(form: DOMNode, id: str, default: Default) -> int | Default:
    number = whole_number(text_in(form, id))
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


class Form(Dialog[Answer]):
    """Enter accepts what `read` makes of the `fields`. A mistake shows in place."""

    BUTTONS = {"OK (Enter)": "accept"}

    def fields(self) -> ComposeResult:
        raise NotImplementedError

    def read(self) -> Answer:
        raise NotImplementedError

    def controls(self) -> ComposeResult:
        yield Container(*self.fields(), id="fields")
        yield Plain(id="mistake", classes="bad")
        yield buttons(self.BUTTONS)

    def action_accept(self) -> None:
        try:
            self.dismiss(self.read())
        except DeckError as error:
            self.query_one("#mistake", Plain).update(f"{error.message} {error.fix}")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_accept()


class PickerField(Field):
    """A subclass says how to `pick` what goes in the box."""

    BINDINGS = [Binding("ctrl+o", "browse", "Browse", tooltip="Pick it from a list")]
    DEFAULT_CSS = "PickerField > Button { margin-left: 1; }"

    def __init__(self, label: str, box: Input, *, id: str | None = None) -> None:
        button = Button("Browse ^o")
        # Tab goes from field to field.
        button.can_focus = False
        super().__init__(label, box, button, id=id)
        self._box = box

    async def pick(self, typed: str) -> str | None:
        raise NotImplementedError

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        self.action_browse()

    @as_work()
    async def action_browse(self) -> None:
        if picked := await self.pick(self._box.value):
            self._box.value = picked
            self._box.action_end()
            self._box.focus()


class FileField(PickerField):
    """Offers the files that end in one of `suffixes`, or all. With `folders`, folders too."""

    def __init__(
        self,
        label: str,
        box: Input,
        suffixes: Sequence[str] = (),
        *,
        folders: bool = False,
        id: str | None = None,
    ) -> None:
        super().__init__(label, box, id=id)
        self._label, self._suffixes, self._folders = label, suffixes, folders

    async def pick(self, typed: str) -> str | None:
        known = typed if os.path.exists(typed) else ""
        path = await Dialogs(self.app).path(
            self._label, "Which one?", known, suffixes=self._suffixes, folders=self._folders
        )
        return str(path) if path else None
