"""Questions and errors, shown over the current screen."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from textual.app import App, ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList

from assets.core.asking import Confirmation
from assets.core.errors import Cancelled, DeckError
from tui.widgets.file_browser import FileBrowser
from tui.widgets.lists import move_highlight
from tui.widgets.plain import Plain, literal
from tui.work import lent_terminal

Answer = TypeVar("Answer")


class Declined(Cancelled):
    """The user has said no, and nothing was changed."""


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
        with Container(classes="buttons"):
            yield Button("OK", variant="primary", action="screen.dismiss")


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


class Search(Dialog[Answer]):
    """Lists the answers for which `matches(answer, typed)` holds, each by its row."""

    BINDINGS = [("up", "move(-1)"), ("down", "move(1)")]
    DEFAULT_CSS = "Search OptionList { text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(
        self, heading: str, rows: Mapping[Answer, Content], matches: Callable[[Answer, str], bool]
    ) -> None:
        super().__init__(heading, "Type to search. ↑ and ↓ move, and Enter chooses.")
        self._rows, self._matches = rows, matches
        self._shown: list[Answer] = []
        self._list = OptionList()
        self._list.can_focus = False

    def controls(self) -> ComposeResult:
        self._search("")
        yield Input(placeholder="Search")
        yield self._list

    def _search(self, typed: str) -> None:
        self._shown = [answer for answer in self._rows if self._matches(answer, typed)]
        self._list.set_options(self._rows[answer] for answer in self._shown)
        self._list.action_first()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._search(event.value)

    def action_move(self, step: int) -> None:
        move_highlight(self._list, step)

    def on_input_submitted(self) -> None:
        self._answer(self._list.highlighted)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._answer(event.option_index)

    def _answer(self, index: int | None) -> None:
        if index is not None and index < len(self._shown):
            self.dismiss(self._shown[index])


class Ask(Dialog[str]):
    def __init__(self, heading: str, text: str, value: str = "", *, secret: bool = False) -> None:
        super().__init__(heading, text)
        self._input = Input(value, password=secret)

    def controls(self) -> ComposeResult:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class PickFile(Dialog[Path]):
    def __init__(self, heading: str, text: str, browser: FileBrowser) -> None:
        super().__init__(heading, text)
        self._browser = browser

    def controls(self) -> ComposeResult:
        yield self._browser

    def on_file_browser_chosen(self, event: FileBrowser.Chosen) -> None:
        self.dismiss(event.path)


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

    async def confirm(self, confirmation: Confirmation) -> None:
        heading, text = confirmation.question, confirmation.situation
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
        browser = FileBrowser(str(value), suffixes, folders)
        return await self.show(PickFile(heading, question, browser))
