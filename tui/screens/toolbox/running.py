"""Two screens that building shares: work under way, and commands to read."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import TextArea

from assets.core.errors import DeckError
from assets.core.events import Emit
from assets.core.text import plain
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Declined
from tui.widgets.activity import Activity
from tui.widgets.plain import Plain
from tui.work import start


class RunScreen(DeckScreen):
    """Runs `work`, which gives the closing words. After an error they are `stopped`."""

    HELP = "The steps stand above the live log. Esc stops the work; what is finished is kept."
    DEFAULT_CSS = "RunScreen #outcome { text-style: bold; margin-bottom: 1; }"

    def __init__(
        self,
        title: str,
        guard: str,
        work: Callable[[Emit], Coroutine[Any, Any, str]],
        stopped: str = "Stopped.",
    ) -> None:
        super().__init__()
        self.title = title
        self.stopped = stopped
        self._guard = guard
        self._work = work
        self._activity = Activity()
        self._outcome = Plain(guard, id="outcome")

    def body(self) -> ComposeResult:
        yield self._outcome
        yield self._activity

    def on_mount(self) -> None:
        start(self, self._follow(), guard=self._guard, on_error=self._failed)

    async def _follow(self) -> None:
        try:
            self._outcome.update(await self._work(self._activity.emit))
        except Declined:
            self._outcome.update("Nothing was changed.")
            if self.is_active:
                self.app.leave_screen()
        else:
            self._outcome.add_class("good")

    def _failed(self, error: DeckError) -> None:
        self._activity.fail(error)
        self._outcome.update(self.stopped)
        self._outcome.add_class("bad")


class ScriptScreen(DeckScreen):
    HELP = "Nothing here has been run. The command line prints the same lines."
    BINDINGS = [Binding("c", "copy", "Copy", id="copy", priority=True, tooltip="Copy all of it")]

    def __init__(self, title: str, lines: Sequence[str]) -> None:
        super().__init__()
        self.title = title
        self._text = plain("\n".join(lines))

    def body(self) -> ComposeResult:
        yield TextArea(self._text, read_only=True, show_cursor=False)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._text)
        self.notify("Copied, if this terminal allows it.")
