"""Opens the full-screen app from the command line, and leaves the terminal as it found it."""

import asyncio
import gc
import io
import os
import signal
import sys

from assets.core.errors import Cancelled, Misuse
from assets.core.running import ONE_COMMAND
from tui.app import DeckApp
from tui.screens.base import DeckScreen
from tui.session import Session


class _Terminal(io.TextIOWrapper):
    """After a failed write Textual's output thread dies, and the app waits on it for ever."""

    def write(self, text: str) -> int:
        try:
            return super().write(text)
        except OSError:
            self._gone()
            return len(text)

    def flush(self) -> None:
        try:
            super().flush()
        except OSError:
            self._gone()

    def _gone(self) -> None:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.fileno())
        os.kill(os.getpid(), signal.SIGINT)


async def launch(*, simulated: bool = False, first: DeckScreen | None = None) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Misuse(
            "no-terminal",
            "The full-screen app needs a terminal.",
            "Run it in one, or use a command: see 'dpudeck --help'.",
        )
    # Where Textual draws.
    drawn_on = _Terminal(sys.stderr.buffer, sys.stderr.encoding, sys.stderr.errors)
    sys.__stderr__ = drawn_on  # type: ignore[misc]
    ONE_COMMAND.set(False)
    await _run(DeckApp(Session(simulated), first))


def _collect_from_now_on() -> None:
    """Starts the garbage collector.

    What imports made stays, and searching it for garbage stalls the screen. Screens and libraries
    load on first use, so that is set aside again whenever there are more of them.
    """
    loaded = len(sys.modules)

    def set_aside(phase: str, details: dict[str, int]) -> None:
        nonlocal loaded
        if details["generation"] == 2 and phase == "stop" and len(sys.modules) > loaded:
            loaded = len(sys.modules)
            gc.freeze()

    gc.freeze()
    gc.callbacks.append(set_aside)
    # Each repaint leaves cycles behind. Left to pile up, they take 80 ms to collect.
    gc.set_threshold(*gc.get_threshold()[:2], 0)
    gc.enable()


async def _run(app: DeckApp) -> None:
    loop, interrupted = asyncio.get_running_loop(), False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        loop.call_soon_threadsafe(app.exit)

    def watch_terminal() -> None:
        # Under su no hang-up arrives, and Textual would read the closed terminal for ever.
        if os.isatty(0):
            loop.call_later(1, watch_terminal)
        else:
            interrupt()

    signal.signal(signal.SIGINT, interrupt)
    watch_terminal()
    loop.call_later(1, _collect_from_now_on)
    await app.run_async()
    if app.crash:
        raise app.crash
    if app.return_code:
        sys.exit(app.return_code)
    if interrupted:
        raise Cancelled
