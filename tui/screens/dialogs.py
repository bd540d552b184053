"""Questions and errors, shown over the current screen."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from textual.app import App, ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.dom import DOMNode
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList

from assets.core.asking import Confirmation
from assets.core.errors import Cancelled, DeckError
from assets.files.paths import typed_path
from tui.widgets.plain import Plain, literal, named_rows
from tui.work import guarded, lent_terminal, start, wound_up

Answer = TypeVar("Answer")
MOST_FILES = 300


class Declined(Cancelled):
    """The user has said no, and nothing was changed."""


def buttons(actions: Mapping[str, str]) -> Container:
    """Returns a row of buttons, from labels and the screen's actions. The first stands out."""
    row = [Button(label, action=f"screen.{action}") for label, action in actions.items()]
    row[0].variant = "primary"
    return Container(*row, classes="buttons")


class Dialog(ModalScreen[Answer | None]):
    """A subclass yields its `controls` under the text. Esc answers None."""

    AUTO_FOCUS = "Input, OptionList, Button"
    BINDINGS = [
        Binding("escape", "dismiss", "Close"),
        Binding("ctrl+c", "app.quit", "Quit", show=False),
        Binding("left", "app.focus_previous", "Previous", show=False),
        Binding("right", "app.focus_next", "Next", show=False),
    ]

    def __init__(self, heading: str, text: str, *, danger: bool = False) -> None:
        super().__init__(classes="-danger" if danger else None)
        self.heading = heading
        self.text = text

    def dismiss(self, result: Answer | None = None) -> AwaitComplete:
        # In a burst of keys a second answer may follow, and would close the screen underneath.
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="dialog", can_focus=False) as box:
            box.border_title = literal(self.heading)
            box.border_subtitle = "Esc closes"
            yield Plain(self.text)
            yield from self.controls()

    def controls(self) -> ComposeResult:
        yield buttons({"OK": "dismiss"})


class ErrorDialog(Dialog[None]):
    def __init__(self, error: DeckError) -> None:
        super().__init__("That did not work", f"{error.message}\n\n{error.fix}", danger=True)
        self.error = error


class Confirm(Dialog[bool]):
    """A dangerous question starts on Cancel, so that a stray Enter does no harm."""

    BINDINGS = [Binding("y", "dismiss(True)", "Yes"), Binding("n", "dismiss", "No")]

    def __init__(self, heading: str, text: str, yes: str, danger: bool) -> None:
        super().__init__(heading, text, danger=danger)
        self._yes = yes
        self._danger = danger

    def controls(self) -> ComposeResult:
        label = literal(f"{self._yes} (y)")
        yes = Button(label, "error" if self._danger else "primary", action="screen.dismiss(True)")
        no = Button("Cancel (n)", action="screen.dismiss")
        yield Container(*((no, yes) if self._danger else (yes, no)), classes="buttons")


class Choose(Dialog[int]):
    def __init__(self, heading: str, text: str, options: Sequence[str]) -> None:
        super().__init__(heading, text)
        self._options = options

    def controls(self) -> ComposeResult:
        yield OptionList(*map(literal, self._options))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Ask(Dialog[str]):
    def __init__(self, heading: str, text: str, value: str = "", *, secret: bool = False) -> None:
        super().__init__(heading, text)
        self._input = Input(value, password=secret)

    def controls(self) -> ComposeResult:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class TypeOrPick(Dialog[Answer]):
    """A text box that keeps the focus, and steers the list under it."""

    BINDINGS = [("up", "up"), ("down", "down")]

    def __init__(self, heading: str, text: str, box: Input) -> None:
        super().__init__(heading, text)
        self.box = box
        self.list = OptionList(classes="one-line")
        self.list.can_focus = False

    def picked(self, index: int) -> None:
        raise NotImplementedError

    def entered(self, typed: str) -> None:
        """Takes Enter while no row is highlighted."""

    def controls(self) -> ComposeResult:
        yield self.box
        yield self.list

    def action_up(self) -> None:
        self.list.action_cursor_up()

    def action_down(self) -> None:
        self.list.action_cursor_down()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.list.highlighted is None:
            self.entered(event.value)
        else:
            self.picked(self.list.highlighted)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < self.list.option_count:
            self.picked(event.option_index)


class Search(TypeOrPick[Answer]):
    """Lists the answers for which `matches(answer, typed)` holds, each by its name and words."""

    def __init__(
        self,
        heading: str,
        names: Mapping[Answer, tuple[str, str]],
        matches: Callable[[Answer, str], bool],
    ) -> None:
        text = "Type to search. ↑ and ↓ move, and Enter chooses."
        super().__init__(heading, text, Input(placeholder="Search"))
        self._rows = dict(zip(names, named_rows([*names.values()]), strict=True))
        self._names, self._matches = names, matches

    def _search(self) -> None:
        typed = self.box.value.strip().casefold()
        self._shown = [answer for answer in self._rows if self._matches(answer, self.box.value)]
        # "zoo" means the one of that name, before any whose words mention it.
        self._shown.sort(key=lambda answer: typed not in self._names[answer][0].casefold())
        self.list.set_options(self._rows[answer] for answer in self._shown)
        self.list.action_first()

    on_mount = on_input_changed = _search

    def picked(self, index: int) -> None:
        self.dismiss(self._shown[index])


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
        return folder, matching[:MOST_FILES]
    if folder.parent != folder:
        rows.insert(0, FileRow(f"..{os.sep}", folder.parent, True))
    if folders:
        rows.insert(0, FileRow("Use this folder", folder, False))
    return folder, rows[:MOST_FILES]


class PickFile(TypeOrPick[Path]):
    """Lists the files that end in one of `suffixes`, or all. With `folders`, one may be chosen."""

    def __init__(
        self, heading: str, text: str, value: str, suffixes: Sequence[str], folders: bool
    ) -> None:
        box = Input(value, "Type a path, or choose below with ↓ or a click")
        super().__init__(heading, text, box)
        self._suffixes, self._folders = suffixes, folders
        # A name that is offered for a new file follows the user from folder to folder.
        self._new_name = "" if os.path.lexists(value) else os.path.basename(value)

    def _relist(self) -> None:
        self.list.highlighted = None
        start(self, self._fill())

    on_mount = on_input_changed = _relist

    async def _fill(self) -> None:
        wanted = self.box.value, self._suffixes, self._folders
        folder, self._rows = await asyncio.to_thread(listing, *wanted)
        self.list.border_title = literal(folder.name or str(folder))
        self.list.set_options(literal(row.label, "bold" if row.opens else "") for row in self._rows)

    def entered(self, typed: str) -> None:
        if not typed.strip():
            self.dismiss()
        elif self._folders or not os.path.isdir(typed_path(typed)):
            self.dismiss(typed_path(typed))
        else:
            self._open(typed_path(typed))

    def picked(self, index: int) -> None:
        row = self._rows[index]
        if row.opens:
            self._open(row.path)
        else:
            self.dismiss(row.path)

    def _open(self, folder: Path) -> None:
        self.box.value = os.path.join(folder, self._new_name)
        self.box.action_end()


class Dialogs:
    """The app's `Asker`. Await these from work begun with `start`, never from a handler."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app

    async def show(self, dialog: Dialog[Answer]) -> Answer | None:
        answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()

        def answered(value: Answer | None) -> None:
            if not answer.done():
                answer.set_result(value)

        self._app.push_screen(dialog, answered)
        try:
            return await answer
        except asyncio.CancelledError:
            if self._app.is_running and dialog.is_current:
                dialog.dismiss()
            raise

    async def agrees(self, heading: str, text: str, yes: str, *, danger: bool = False) -> bool:
        return bool(await self.show(Confirm(heading, text, yes, danger)))

    async def may_stop(self, within: DOMNode, heading: str, yes: str) -> bool:
        """Asks if there is guarded work. Work that ends meanwhile withdraws the question."""
        # Work has no description until it has begun to change something.
        if not (workers := [worker for worker in guarded(within) if worker.description]):
            return True
        busy = " ".join(worker.description for worker in workers)
        asking = asyncio.ensure_future(self.agrees(heading, busy, yes, danger=True))
        ending = asyncio.ensure_future(wound_up(workers))
        try:
            await asyncio.wait((asking, ending), return_when="FIRST_COMPLETED")
            return asking.done() and asking.result()
        finally:
            asking.cancel()
            ending.cancel()

    async def confirm(self, confirmation: Confirmation) -> None:
        # A heading is cut at the dialog's edge, so a question that stands alone is its text.
        heading, text = confirmation.question, confirmation.situation or confirmation.question
        if not await self.agrees(heading, text, confirmation.action, danger=confirmation.danger):
            raise Declined

    def stand_aside(self) -> AbstractContextManager[None]:
        return lent_terminal(self._app)

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        return await self.show(Choose("Choose", question, options))

    async def password(self, question: str) -> str | None:
        return await self.show(Ask("Password", question, secret=True))

    async def text(self, heading: str, question: str, value: str = "") -> str | None:
        return await self.show(Ask(heading, question, value))

    async def path(
        self,
        heading: str,
        question: str,
        value: object = "",
        *,
        suffixes: Sequence[str] = (),
        folders: bool = False,
    ) -> Path | None:
        """Asks for a path, typed or picked. `suffixes` narrow the list, and not what is typed."""
        return await self.show(PickFile(heading, question, str(value), suffixes, folders))
