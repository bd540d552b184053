"""Runs long work for a screen: off the screen's path, cancellable, with one road for errors."""

import asyncio
import contextlib
import functools
import signal
import weakref
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from threading import Event
from typing import Any

from textual.app import App, SuspendNotSupported
from textual.css.query import NoMatches
from textual.dom import DOMNode
from textual.worker import Worker, WorkerError

from assets.core.errors import Cancelled, DeckError, Refused
from assets.files.error_log import as_deck_error
from tui.textual_fixes import being_removed

GUARDED = "guarded"


def start(
    node: DOMNode,
    work: Coroutine[Any, Any, object],
    *,
    group: str = "work",
    guard: str = "",
    on_error: Callable[[DeckError], object] | None = None,
) -> Worker[None]:
    """Replaces the node's earlier work in `group`. Leaving the screen cancels it.

    With `guard`, such as "A card is being written.", leaving or quitting asks first. A failure
    opens a dialog, unless `on_error` shows it in place.
    """
    earlier = [each for each in guarded(node) if (each.node, each.group) == (node, group)]

    async def run() -> None:
        try:
            await wound_up(earlier)
            await work
        except Cancelled:
            pass
        except Exception as error:
            from tui.screens.dialogs import ErrorDialog

            # A widget loses its children before its work is cancelled.
            if isinstance(error, NoMatches) and being_removed(node):
                return
            if on_error:
                on_error(as_deck_error(error))
            else:
                node.app.push_screen(ErrorDialog(as_deck_error(error)))

    name = GUARDED if guard else ""
    # Work that is replaced before it starts is never awaited.
    weakref.finalize(run, work.close)
    return node.run_worker(run, name, group, description=guard, exclusive=True)


def as_work(group: str = "work") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes an async method a plain one that `start`s it."""

    def decorate(method: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(method)
        def begin(node: DOMNode, *arguments: object) -> None:
            start(node, method(node, *arguments), group=group)

        return begin

    return decorate


async def stop(node: DOMNode) -> None:
    """Cancels the guarded work within `node`, and waits until it has let go of what it holds."""
    if workers := guarded(node):
        node.app.notify("Stopping…")
        for worker in workers:
            worker.cancel()
        await wound_up(workers)


async def wound_up(workers: list[Worker[Any]]) -> None:
    async def ended(worker: Worker[Any]) -> None:
        with contextlib.suppress(WorkerError):
            await worker.wait()

    for worker in workers:
        await asyncio.shield(ended(worker))


def guarded(within: DOMNode) -> list[Worker[Any]]:
    """Returns the work that closing a screen, or the app, would cut short."""
    return [
        worker
        for worker in within.app.workers
        if worker.name == GUARDED
        and not worker.is_finished
        and (within is within.app or within in worker.node.ancestors_with_self)
    ]


@contextlib.contextmanager
def terminal(app: App[Any]) -> Iterator[None]:
    """Hands the terminal to another program. `App.suspend` alone stays away after an error."""
    failure = None
    with app.suspend():
        try:
            yield
        except BaseException as error:
            failure = error
    if failure:
        raise failure


@contextlib.contextmanager
def lent_terminal(app: App[Any]) -> Iterator[None]:
    """Lends the terminal to sudo, which work on another thread is about to run."""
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
