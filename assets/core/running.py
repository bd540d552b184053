"""Runs the event loop, and blocking work from inside it."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, TypeVar

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag
from assets.system import clock

Value = TypeVar("Value")

ONE_COMMAND = ContextVar("ONE_COMMAND", default=False)
"""Set where the loop serves one command. Blocking work then runs on the main thread, which is
the only one that a second Ctrl+C can break off."""


def run_loop(work: Coroutine[Any, Any, Value]) -> Value:
    """Does what `asyncio.run` does, with timeouts that stand still while this computer sleeps."""
    with asyncio.Runner() as runner:
        runner.get_loop().time = clock.now  # type: ignore[method-assign]
        return runner.run(work)


async def blocking(work: Callable[[], Value]) -> Value:
    """Runs short blocking work, which nothing need wait for once it is cancelled."""
    if not ONE_COMMAND.get():
        return await asyncio.to_thread(work)
    await _heed_interrupt()
    with on_interrupt(signal.default_int_handler):
        return work()


async def stoppable(work: Callable[[CancelFlag], Value]) -> Value:
    """Runs long blocking work. Cancelling, or Ctrl+C, sets its flag and waits for it to wind up."""
    cancel = CancelFlag()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if cancel.is_set():
            raise KeyboardInterrupt
        cancel.set()

    if ONE_COMMAND.get():
        await _heed_interrupt()
        with on_interrupt(interrupt):
            return work(cancel)
    task = asyncio.ensure_future(asyncio.to_thread(work, cancel))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        cancel.set()
        # A second Stop cancels again, and the thread still holds its card or folder.
        while not task.done():
            with contextlib.suppress(Exception, asyncio.CancelledError):
                await asyncio.shield(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, DeckError) and error.kind == "interrupted":
            # It says what state the work was left in.
            raise Cancelled(error.message, error.fix) from None
        raise


async def _heed_interrupt() -> None:
    """An earlier Ctrl+C has cancelled the task, which learns of that only when it next waits."""
    await asyncio.sleep(0)


@contextlib.contextmanager
def on_interrupt(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
