"""What the app needs Textual to do differently. No other file uses a private name of Textual's."""

import signal
from collections.abc import Callable
from typing import Any

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.message import Message
from textual.messages import Prune
from textual.widget import Widget
from textual.widgets import Log, OptionList

from assets.core.text import plain

# Someone may be waiting for a callback.
NEEDED_TO_CLOSE = Prune, events.Unmount, events.Callback


class FixedApp(App[None]):
    crash: Exception | None = None
    _styled_for = ""

    def start_with_theme(self, name: str) -> None:
        self.theme = self._styled_for = name
        self.stylesheet.set_variables(self.get_css_variables())

    def refresh_css(self, animate: bool = True) -> None:
        # Textual calls this at start-up too, which has every stylesheet parsed three times.
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)

    async def run_action(
        self, action: Any, default_namespace: Any = None, namespaces: Any = None
    ) -> bool:
        # A key that was typed ahead may find a screen whose widgets do not exist yet.
        target, *_ = self._parse_action(action, default_namespace or self, namespaces)
        if isinstance(target, Widget) and not target.is_mounted:
            return False
        # Textual's lists, those inside a Select too, crash on a page key before they have room.
        if action in ("page_up", "page_down") and not default_namespace.scrollable_content_region:
            return False
        return await super().run_action(action, default_namespace, namespaces)

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        options["markup"] = False
        super().notify(plain(message), title=plain(title), **options)

    def _register_child(self, parent: DOMNode, child: Any, *place: Any, **options: Any) -> None:
        # An `Input` sends its value to the terminal as it is, and that may be a file's name.
        if hasattr(child, "highlighter"):
            child.highlighter = without_controls
        if isinstance(child, OptionList):
            drop_messages(child, lambda message: clicks_removed_row(message, child))
        super()._register_child(parent, child, *place, **options)

    def _prune(self, *nodes: Any, **options: Any) -> Any:
        # A widget that is removed before it is mounted gets no children, which its handlers expect.
        for node in nodes:
            for each in node.walk_children(with_self=True):
                if not each.is_mounted:
                    drop_messages(each, lambda message: not isinstance(message, NEEDED_TO_CLOSE))
        return super()._prune(*nodes, **options)

    def _build_driver(self, *arguments: Any, **options: Any) -> Any:
        # A closed window also sends SIGCONT, at which Textual starts a thread that never ends.
        # So the app resumes only from its own stop.
        driver: Any = super()._build_driver(*arguments, **options)

        def stop_and_resume(*_: object) -> None:
            driver._sigtstp_application()
            driver._sigcont_application()

        if hasattr(driver, "_sigcont_application"):
            signal.signal(signal.SIGTSTP, stop_and_resume)
            signal.signal(signal.SIGCONT, signal.SIG_DFL)
        return driver

    def _fatal_error(self) -> None:
        # Textual would print a traceback with local variables, and one may be a password.
        self.crash = self._exception
        self.panic()


def drop_messages(widget: Any, is_dropped: Callable[[Message], bool]) -> None:
    handle = widget._on_message

    async def handle_others(message: Message) -> None:
        if not is_dropped(message):
            await handle(message)

    widget._on_message = handle_others


def clicks_removed_row(message: Message, rows: OptionList) -> bool:
    """Textual crashes on such a click, which a key that shortened the list can overtake."""
    row: int = message.style.meta.get("option", -1) if isinstance(message, events.Click) else -1
    return row >= rows.option_count


def without_controls(text: Text) -> Text:
    """Keeps the length, so that the cursor stays in its place."""
    text.plain = "".join(c if c >= " " and plain(c) == c else "\ufffd" for c in text.plain)
    return text


class FixedLog(Log):
    def _update_size(self, updates: int, lines: list[str]) -> None:  # type: ignore[override]
        # `Log` does this in a thread, which crashes the app if the log has been removed by then.
        widths = (cell_len(self._process_line(line)) for line in lines)
        self._update_maximum_width(updates, max(widths, default=0))


def being_removed(node: DOMNode) -> bool:
    return any(each._pruning for each in node.ancestors_with_self)
