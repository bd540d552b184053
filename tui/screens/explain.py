"""Results and faults in a saved or pasted log."""

import os

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Input

from assets.core.errors import Misuse
from assets.core.text import plural
from dpudeck.explain import ExplainRequest, explain
from toolbox.explain import Explanation
from tui.screens.base import DeckScreen
from tui.text.explanation import remarks, table
from tui.text.legend import MARKS
from tui.widgets.activity import Activity, hanging
from tui.widgets.form import Field, FileField, number_in, path_in, text_in, whole_number_in
from tui.widgets.plain import Plain, literal
from tui.work import start

EMPTY = """Type the path of a log and press Enter, or paste the log itself.

It reads the output of Vitis-AI programs, and TI's TIDL profile logs.
TIDL counts cycles, so its times need the clock."""
MARK_STYLES = {"=": "$text-primary", MARKS["failed"]: "$text-error"}


class LogInput(Input):
    """Takes a path. A log pasted here goes on to the screen, since an Input keeps one line."""

    def on_paste(self, event: events.Paste) -> None:
        text = event.text.strip()
        if len(text.splitlines()) > 1 or "=" in text or text.endswith("FPS") or len(text) > 250:
            event.prevent_default()


class Verdict(Plain):
    explanation: Explanation | None = None

    def show(self, explanation: Explanation) -> None:
        self.explanation = explanation
        self.on_resize()

    def on_resize(self) -> None:
        if not self.explanation:
            return
        lines = []
        if rows := table(self.explanation):
            lines += [literal(rows[0], "$text-muted"), *map(literal, rows[1:]), Content()]
        for mark, text in remarks(self.explanation):
            margin = literal(mark, MARK_STYLES.get(mark, "$text-muted"))
            words = literal(text, "bold" if mark == MARKS["failed"] else "")
            lines.append(hanging(margin, words, self.size.width or 70))
        self.update(Content("\n").join(lines))


class ExplainScreen(DeckScreen):
    TITLE = "Explain a log"
    HELP = """Finds the results and the faults in a log, and says what each one means.

Give a path, or paste the log into the first field. To see why a number is not the datasheet's, \
give the published figure with its unit, and the clock and cores that it was measured on."""
    AUTO_FOCUS = "#log"
    BINDINGS = [
        Binding("enter", "explain", "Explain", id="explain", priority=True, tooltip="Read the log"),
        Binding("tab", "app.focus_next", "Next field", show=False, priority=True),
        Binding("pagedown", "page(1)", "Scroll", key_display="PgUp/Dn", priority=True),
        Binding("pageup", "page(-1)", "Scroll up", show=False, priority=True),
    ]
    DEFAULT_CSS = """
    ExplainScreen.-short Field:first-of-type { margin-top: 1; }
    ExplainScreen Field > Input.short { width: 9; }
    ExplainScreen Field > #published { width: 26; }
    ExplainScreen .unit { width: auto; padding: 0 2 0 1; color: $text-muted; }
    ExplainScreen #answer { height: 1fr; margin-top: 1; }
    ExplainScreen #answer:focus { border: round $primary; }
    ExplainScreen Activity { height: auto; }
    """

    _pasted = ""

    def body(self) -> ComposeResult:
        def clock(prefix: str, cores: str) -> ComposeResult:
            yield Input(id=f"{prefix}mhz", classes="short")
            yield Plain("MHz", classes="unit")
            yield Input(cores, id=f"{prefix}cores", classes="short")
            yield Plain("cores", classes="unit")

        yield FileField("Log", LogInput(placeholder="A path, or paste the log here", id="log"))
        yield Field("It ran at", *clock("", "1"))
        figure = Input(placeholder="such as 52.22ms, 30fps", id="published")
        yield Field("Published", figure, Plain("at", classes="unit"), *clock("published-", ""))
        with VerticalScroll(id="answer", classes="panel"):
            yield Plain(EMPTY, id="empty", classes="empty")
            yield Activity()
            yield Verdict()

    def on_paste(self, event: events.Paste) -> None:
        if self.focused and self.focused.id not in ("log", "answer"):
            return
        self._pasted = event.text
        field = self.query_one("#log", Input)
        field.value = ""
        field.placeholder = f"Pasted text, {plural(len(event.text.splitlines()), 'line')}"
        self.action_explain()

    def action_page(self, pages: int) -> None:
        answer = self.query_one("#answer")
        answer.scroll_relative(y=pages * (answer.size.height - 1), animate=False)

    def action_explain(self) -> None:
        start(self, self._explain(), on_error=self.query_one(Activity).fail)

    async def _explain(self) -> None:
        activity, verdict = self.query_one(Activity), self.query_one(Verdict)
        activity.clear()
        activity.display = True
        verdict.display = self.query_one("#empty").display = False
        path = path_in(self, "log")
        if path and os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a serial port would be read for ever, and keep the app from quitting.
            raise Misuse("no-such-file", f"{path} is not a file.", "Save the log in a file.")
        request = ExplainRequest(
            log=str(path) if path else None,
            text=self._pasted,
            clock_mhz=number_in(self, "mhz"),
            cores=whole_number_in(self, "cores", 1),
            published=text_in(self, "published"),
            published_mhz=number_in(self, "published-mhz"),
            published_cores=whole_number_in(self, "published-cores", None),
        )
        result = await explain(request, activity.emit, self.dialogs)
        activity.display, verdict.display = False, True
        verdict.show(result.explanation)
        self.query_one("#answer").scroll_home(animate=False)
