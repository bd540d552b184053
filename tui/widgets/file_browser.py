"""A path that can be typed, over a list of the folder that it is in."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Input, OptionList

from assets.files.names import typed_path
from tui.widgets.lists import move_highlight
from tui.widgets.plain import literal

MOST_ROWS = 300


class FileRow(NamedTuple):
    label: str
    path: Path
    # Choosing it lists that folder, and does not answer the question.
    opens: bool


def listing(typed: str, suffixes: Sequence[str], folders: bool) -> tuple[Path, list[FileRow]]:
    """Returns the folder of a typed path and its rows, narrowed to a name that has been begun."""
    path = Path(os.path.normpath(typed_path(typed)))
    folder, begun = (path, "") if os.path.isdir(path) else (path.parent, path.name.casefold())
    try:
        with os.scandir(folder) as entries:
            found = [(entry.name, os.path.isdir(entry)) for entry in entries]
    except (OSError, ValueError):
        found = []
    rows = [
        FileRow(name + os.sep if is_folder else name, folder / name, is_folder)
        for name, is_folder in found
        if (is_folder or not suffixes or name.lower().endswith(tuple(suffixes)))
        and (begun.startswith(".") or not name.startswith("."))
    ]
    rows.sort(key=lambda row: (not row.opens, row.label.casefold()))
    if begun and (matching := [row for row in rows if row.label.casefold().startswith(begun)]):
        return folder, matching[:MOST_ROWS]
    if folder.parent != folder:
        rows.insert(0, FileRow(f"..{os.sep}", folder.parent, True))
    if folders:
        rows.insert(0, FileRow("Use this folder", folder, False))
    return folder, rows[:MOST_ROWS]


class FileBrowser(Vertical):
    """Lists the files that end in one of `suffixes`, or all. With `folders`, one may be chosen."""

    BINDINGS = [Binding("down", "move(1)", show=False), Binding("up", "move(-1)", show=False)]
    DEFAULT_CSS = """
    FileBrowser { height: auto; }
    FileBrowser OptionList { text-wrap: nowrap; text-overflow: ellipsis; }
    """

    @dataclass
    class Chosen(Message):
        path: Path | None

    def __init__(self, value: str, suffixes: Sequence[str], folders: bool) -> None:
        super().__init__()
        self._suffixes, self._folders = suffixes, folders
        self._input = Input(value, "Type a path, or choose below with ↓ or a click")
        self._list = OptionList()
        self._list.can_focus = False
        self._rows: list[FileRow] = []
        # A name that is offered for a new file follows the user from folder to folder.
        self._new_name = "" if os.path.lexists(value) else os.path.basename(value)

    def compose(self) -> ComposeResult:
        yield self._input
        yield self._list

    def on_mount(self) -> None:
        self._relist()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._relist()

    def _relist(self) -> None:
        self._list.highlighted = None
        self.run_worker(self._fill, exclusive=True)  # type: ignore[arg-type]

    async def _fill(self) -> None:
        wanted = self._input.value, self._suffixes, self._folders
        folder, self._rows = await asyncio.to_thread(listing, *wanted)
        self._list.border_title = literal(folder.name or str(folder))
        self._list.set_options(
            literal(row.label, "bold" if row.opens else "") for row in self._rows
        )

    def action_move(self, step: int) -> None:
        move_highlight(self._list, step)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if self._list.highlighted is not None:
            self._take(self._rows[self._list.highlighted])
        elif not event.value.strip():
            self.post_message(self.Chosen(None))
        elif self._folders or not os.path.isdir(typed_path(event.value)):
            self.post_message(self.Chosen(typed_path(event.value)))
        else:
            self._open(typed_path(event.value))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if event.option_index < len(self._rows):
            self._take(self._rows[event.option_index])

    def _take(self, row: FileRow) -> None:
        if row.opens:
            self._open(row.path)
        else:
            self.post_message(self.Chosen(row.path))

    def _open(self, folder: Path) -> None:
        self._input.value = os.path.join(folder, self._new_name)
        self._input.action_end()
