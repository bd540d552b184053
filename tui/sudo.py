"""Lends the terminal to sudo, which work on another thread is about to run."""

import contextlib
import signal
from collections.abc import Iterator
from concurrent.futures import Future
from threading import Event
from typing import Any

from textual.app import App, SuspendNotSupported

from assets.errors import Refused
from tui.work import terminal


@contextlib.contextmanager
def lent_terminal(app: App[Any]) -> Iterator[None]:
    lent: Future[None] = Future()
    returned = Event()

    def stand_aside() -> None:
        # The app's loop waits here, as anything that it drew would land on sudo's prompt.
        # Ctrl+C is meant for sudo, and must not end the app.
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with terminal(app):
                lent.set_result(None)
                returned.wait()
        except SuspendNotSupported:
            message = "The card can be opened only as root, and sudo has no terminal to ask on."
            lent.set_exception(Refused("no-permission", message, "Run dpudeck in a terminal."))
        finally:
            signal.signal(signal.SIGINT, before)

    if not app.call_later(stand_aside):
        raise Refused("no-permission", "The app closed before sudo could ask.", "Try again.")
    try:
        lent.result()
        yield
    finally:
        returned.set()
