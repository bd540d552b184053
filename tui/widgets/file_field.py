"""A row of a form that can be typed in, or filled from a picker."""

import os
from collections.abc import Sequence

from textual.binding import Binding
from textual.widgets import Button, Input

from tui.screens.dialogs import Dialogs
from tui.widgets.form import Field
from tui.work import as_work

CLIPS = (".avi", ".mp4", ".webm", ".mkv", ".mov", ".m4v", ".mpg", ".mpeg", ".h264")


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
