"""The command line's view of work: text for people, or JSON Lines for scripts."""

import contextlib
import os
import shutil
import signal
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, cast

import click
import msgspec

from assets.core.asking import Confirmation
from assets.core.errors import DeckError, Refused
from assets.core.events import Emit, Event, Line, Note, Progress, Step
from assets.core.running import on_interrupt
from assets.core.text import plain
from dpudeck.verb import Asked, Done, Result, Verb, to_plain
from tui.text.legend import MARKS
from tui.text.meter import ProgressMeter, bar

if TYPE_CHECKING:
    from rich.live import Live

LOG_EVERY_SECONDS = 5


class Bars:
    """One bar for each unfinished task."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.coloured = self._live and not os.environ.get("NO_COLOR")
        self._meters: dict[tuple[str, str], ProgressMeter] = {}
        self._logged: dict[tuple[str, str], float] = {}
        self._waiting: list[str] = []
        self._shown: Live | None = None

    def update(self, progress: Progress) -> None:
        key, now = (progress.subject, progress.task), time.monotonic()
        meter = self._meters.setdefault(key, ProgressMeter(progress, now))
        meter.update(progress, now)
        if meter.finished:
            del self._meters[key]
        if self._live:
            self._draw()
        elif now - self._logged.setdefault(key, now) > LOG_EVERY_SECONDS:
            self._logged[key] = now
            with contextlib.suppress(OSError):
                print(plain(f"  {meter.label}: {meter.caption(now)}"), file=sys.stderr)

    def waiting_on(self, text: str, *below: str) -> None:
        """Shows what is under way. Bars that have stopped moving go with the step they were in."""
        self._waiting = [f"● {text}", *(f"  {line}" for line in below if line)] if text else []
        now = time.monotonic()
        self._meters = {key: m for key, m in self._meters.items() if now - m.updated < 2}
        self._draw()

    def clear(self) -> None:
        self._meters.clear()
        self.waiting_on("")

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """Takes the bars away while something else is printed."""
        self._replace([])
        try:
            yield
        finally:
            self._draw()

    def _draw(self) -> None:
        now = time.monotonic()
        lines = list(self._waiting)
        for meter in self._meters.values():
            lines.append(
                f"  {meter.label} {''.join(bar(meter.fraction or 0, 16))} {meter.caption(now)}"
            )
        self._replace(lines)

    def _replace(self, lines: list[str]) -> None:
        if not self._live or not (lines or self._shown):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        shown = self._shown or Live(
            console=Console(file=sys.stderr, force_terminal=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._shown = shown if lines else None
        rows = "\n".join(plain(line).replace("\n", " ") for line in lines)
        # A closed terminal must not stop the work from winding up.
        with contextlib.suppress(OSError):
            shown.update(Text(rows, no_wrap=True, overflow="crop"), refresh=True)
            if lines:
                shown.start(refresh=True)
            else:
                shown.stop()


COLOURS = {"done": "green", "warning": "yellow", "failed": "red"}


class Output:
    """Results go to stdout. Progress, questions and errors go to stderr. Also an `Asker`."""

    def __init__(self, as_json: bool, yes: bool = False, accept_licence: bool = False) -> None:
        self.as_json, self.yes, self._accept_licence = as_json, yes, accept_licence
        self._result: dict[str, object] = {}
        # Off where an option makes the choice, and a script expects a refusal without it.
        self.offers_choices = True
        self._latest: Result | None = None
        self._bars = Bars()
        self._lock = threading.RLock()
        self._last_told = ""
        self._last_progress: dict[tuple[str, str], float] = {}

    async def call(
        self,
        verb: Verb[Asked, Done],
        request: Asked,
        report: Callable[["Output", Done], None] | None = None,
        emit: Emit | None = None,
    ) -> Done:
        """Runs a verb, and keeps its result for the closing JSON line.

        `report` prints the result, or after a failure the last early one. `emit` is for a command
        that draws events of its own.
        """
        self._latest = None
        try:
            self.emit(result := await verb(request, emit or self.emit, self))
            return result
        finally:
            if report and self._latest:
                report(self, cast(Done, self._latest))

    def emit(self, event: Event) -> None:
        """Draws the shared events. Others appear only as JSON: their command draws them."""
        with self._lock:
            if isinstance(event, Progress) and self._too_soon(event):
                return
            if isinstance(event, Result):
                self._latest = event
                self._result.update(event.fields())
            elif self.as_json:
                self._print_json({"event": event.EVENT, **msgspec.structs.asdict(event)})
            elif isinstance(event, Progress):
                self._bars.update(event)
            elif isinstance(event, Step):
                self._draw_step(event)
            elif isinstance(event, Note):
                self._tell(event.text, "warning" if event.level == "warning" else None)
            elif isinstance(event, Line):
                self._tell(f"  {event.text}")

    def say(self, text: str = "") -> None:
        """Prints a line of the result for people. Silent with `--json`."""
        if not self.as_json:
            with self._lock, self._bars.lifted():
                click.echo(plain(text))

    def hang(self, margin: str, text: str, piped_width: int = 80) -> None:
        """Says `text` wrapped to the terminal, with `margin` before its first line."""
        room = shutil.get_terminal_size((piped_width, 0)).columns - 1 - len(margin)
        lines = textwrap.wrap(text, max(room, 30), break_on_hyphens=False)
        self.say(margin + f"\n{' ' * len(margin)}".join(lines))

    def live(self, text: str = "", *below: str, settled: bool) -> None:
        """Prints over the last such text. In a file or a pipe, each `settled` one is kept."""
        if sys.stdout.isatty() and not self.as_json:
            self._bars.waiting_on(text, *below)
        elif settled:
            self.say(text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        cells = [list(header), *([" ".join(plain(str(c)).split()) for c in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            self.say("  ".join(map(str.ljust, row, widths)).rstrip())

    def result(self, **fields: object) -> None:
        """Adds fields to the closing JSON line, which has them even if the command then fails."""
        self._result.update(fields)

    def finish(self, error: DeckError | None) -> None:
        self._bars.clear()
        if self.as_json:
            failure = {"error": error.fields()} if error else {}
            self._print_json({"event": "result", "ok": not error, **self._result, **failure})
        # A failed step may have just said the same.
        elif error and not self._last_told.endswith(words := f"{error.message}\n  {error.fix}"):
            self._tell(words, "failed")

    async def confirm(self, confirmation: Confirmation) -> None:
        if self._accept_licence if confirmation.is_licence else self.yes:
            return
        if not sys.stdin.isatty():
            message = f"{confirmation}\n  There is no terminal to ask on, so nothing was changed."
            flag = "--accept-licence" if confirmation.is_licence else "--yes"
            raise Refused("not-confirmed", message, f"Add {flag} to go ahead.")
        with self.stand_aside():
            agreed = click.confirm(plain(str(confirmation)), err=True)
        if not agreed:
            raise Refused("not-confirmed", "Nothing was changed.", "Run it again to go ahead.")

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        if not (self.offers_choices and sys.stdin.isatty()):
            return None
        menu = "".join(f"\n  {n}. {option}" for n, option in enumerate(options, 1))
        with self.stand_aside():
            click.echo(plain(f"{question}{menu}\n  0. Cancel"), err=True)
            number = click.prompt("Choice", 0, type=click.IntRange(0, len(options)), err=True)
        return int(number) - 1 if number else None

    async def password(self, question: str) -> str | None:
        if not sys.stdin.isatty():
            return None
        with self.stand_aside():
            return str(click.prompt(plain(question), "", True, show_default=False, err=True))

    @contextlib.contextmanager
    def stand_aside(self) -> Iterator[None]:
        """Hands the terminal to a question or another program. Ctrl+C acts at once meanwhile."""
        with self._lock, self._bars.lifted(), on_interrupt(signal.default_int_handler):
            yield

    def _too_soon(self, progress: Progress) -> bool:
        key, now = (progress.subject, progress.task), time.monotonic()
        if progress.done != progress.total and now - self._last_progress.get(key, -1) < 0.2:
            return True
        self._last_progress[key] = now
        return False

    def _draw_step(self, step: Step) -> None:
        # An error's message may begin with the card or board that the step is named after.
        name = "" if step.detail.startswith(f"{step.name} ") else step.name
        text = ": ".join(filter(None, (name, step.detail)))
        self._bars.waiting_on(text if step.state == "running" else "")
        if step.state != "running":
            self._tell(f"{text}\n  {step.fix}" if step.fix else text, step.state)

    def _tell(self, text: str, state: str | None = None) -> None:
        mark, self._last_told = f"{MARKS[state]} " if state else "", text
        if state in COLOURS and self._bars.coloured:
            mark = click.style(mark, fg=COLOURS[state], bold=True)
        # A closed terminal must not stop the work from winding up.
        with self._lock, contextlib.suppress(OSError), self._bars.lifted():
            click.echo(mark + plain(text), err=True)

    def _print_json(self, value: object) -> None:
        import json

        # Read back, so that infinity and NaN, which JSON lacks, become null.
        finite = json.loads(json.dumps(to_plain(value)), parse_constant=lambda _: None)
        click.echo(json.dumps(finite))
