"""Benchmarks: progress, figures beside the published ones, and the history."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Checkbox, Input, OptionList, SelectionList

from assets.core.errors import DeckError, Misuse
from assets.core.events import Event, Note, ignore
from assets.core.running import blocking
from assets.report.page import is_page
from demos.bench import plan
from demos.bench.chart import BarGroup, chart, heading, summary
from demos.bench.records import Measurement, any_simulated, by_run, operations_words
from demos.link.saved import book
from demos.run.choice import Choice, matches
from demos.run.inventory import Inventory
from demos.run.launch import BENCHMARK_SECONDS
from dpudeck import bench as verbs
from dpudeck.bench import BenchRequest
from dpudeck.demos import DemosRequest, demos
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Dialog, buttons
from tui.screens.show.brand import choose_brand
from tui.text.bench_rows import rows
from tui.widgets.activity import Activity, hanging
from tui.widgets.form import Field, Form, number_in, text_in, whole_number_in
from tui.widgets.plain import Plain, literal
from tui.work import as_work, start

EMPTY = """There are no figures to show.

Press m to measure the board's demos,
or f to measure a model of your own."""
BAR_STYLES = {"measured": "$primary", "simulated": "$warning", "published": "$text-muted"}


class Ticks(SelectionList[str]):
    """Space ticks a line, which leaves Enter free to accept the dialog."""

    BINDINGS = [Binding("enter", "screen.accept", "Accept")]
    DEFAULT_CLASSES = "one-line"


class OrderForm(Form[BenchRequest]):
    """Asks for the threads, the time and the boards, whatever is to be measured."""

    BUTTONS = {"Start": "accept"}

    def __init__(
        self, heading: str, text: str, offered: dict[str, Choice], usual_threads: str, board: str
    ) -> None:
        super().__init__(heading, text)
        # By the name that a request gives each.
        self._offered, self._ticked = offered, set(offered)
        self._usual_threads, self._board = usual_threads, board
        self._others = [saved.name for saved in book().load().boards if saved.name != board]
        self._everywhere = Checkbox(literal(", ".join(self._others)))

    def fields(self) -> ComposeResult:
        hint = f"{self._usual_threads}, or such as 1,2,4"
        yield Field("Threads", Input(placeholder=hint, id="threads"))
        seconds = Input(str(BENCHMARK_SECONDS), type="integer", max_length=4, id="seconds")
        yield Field("Seconds each", seconds)
        yield Field("At least", Input(placeholder="any FPS", id="min-fps"))
        if self._others:
            yield Field("Also on", self._everywhere)

    def read(self) -> BenchRequest:
        wanted = {name: each for name, each in self._offered.items() if name in self._ticked}
        if not wanted:
            raise Misuse("no-benchmark", "Nothing is ticked.", "Space ticks a line.")
        seconds, threads = whole_number_in(self, "seconds", 0), text_in(self, "threads")
        # Checked here too, so that a mistake is shown beside its field.
        min_fps = number_in(self, "min-fps")
        plan.BenchOrder([*wanted.values()], plan.parse_threads(threads), seconds, min_fps=min_fps)
        return BenchRequest(
            names=tuple(wanted),
            boards=(self._board,),
            all_boards=self._everywhere.value,
            threads=threads,
            seconds=seconds,
            min_fps=min_fps,
        )


class PickTrials(OrderForm):
    AUTO_FOCUS = "Ticks"
    BINDINGS = [Binding("slash", "search", "Search")]
    BUTTONS = {"Start": "accept", "Untick all": "untick"}

    def __init__(self, inventory: Inventory) -> None:
        text = "Space ticks, / searches, Enter starts. A show is paused."
        offered = {choice.demo: choice for choice in plan.offered(inventory)}
        super().__init__("Measure", text, offered, "as published", inventory.board)
        self._ticked &= {choice.demo for choice in plan.usual(inventory.platform.id)}
        self._list = Ticks()

    def fields(self) -> ComposeResult:
        yield Field("Search", Input(placeholder="demo, model or task", id="search"))
        yield self._list
        yield from super().fields()

    def on_mount(self) -> None:
        self._fill("")

    def _fill(self, search: str) -> None:
        # The list looks up a queued highlight later, when the next key may have emptied it.
        with self._list.prevent(OptionList.OptionHighlighted):
            self._list.clear_options()
            self._list.add_options(
                (literal(name), name, name in self._ticked)
                for name, choice in self._offered.items()
                if matches(choice, search)
            )
            self._list.highlighted = 0 if self._list.option_count else None
        self._count()

    def _count(self) -> None:
        shown = self._list.option_count
        self._list.border_subtitle = f"{len(self._ticked)} ticked, {shown} shown"

    def on_selection_list_selection_toggled(
        self, event: SelectionList.SelectionToggled[str]
    ) -> None:
        self._ticked ^= {event.selection.value}
        self._count()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.id == "search":
            self._fill(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input.id == "search":
            event.prevent_default()
            self._list.focus()

    def action_search(self) -> None:
        self.set_focus(self.query_one("#search"))

    def action_untick(self) -> None:
        self._ticked.clear()
        self._list.deselect_all().focus()
        self._count()


class PickRuns(Dialog[str]):
    """Answers with run numbers, such as "3,5"."""

    def __init__(self, runs: list[list[Measurement]]) -> None:
        super().__init__("History", "Enter shows a run. Tick several with Space to compare them.")
        lines = [
            (literal(f"#{number} {when} {contents} on {boards}"), str(number))
            for number, when, contents, boards in map(summary, reversed(runs))
        ]
        self._list = Ticks(*lines)

    def controls(self) -> ComposeResult:
        yield self._list
        yield buttons({"Show": "accept"})

    def action_accept(self) -> None:
        under_cursor = self._list.get_option_at_index(self._list.highlighted or 0).value
        self.dismiss(",".join(sorted(self._list.selected, key=int)) or under_cursor)


class BenchScreen(DeckScreen):
    TITLE = "Benchmarks"
    HELP = (
        "Runs the board's own benchmark programs, or times a compiled model of yours with xdputil. "
        "Each figure stands beside the one published for the same board, if there is one, and the "
        "panel below explains it. Tab moves to the panel, to scroll it. Every run is kept."
    )
    BINDINGS = [
        Binding("m", "measure", "Measure", id="measure", tooltip="Choose benchmarks and run them"),
        Binding("f", "own_model", "Model", id="own-model", tooltip="Measure an xmodel file"),
        Binding("s", "stop", "Stop", id="stop", tooltip="Stop, and keep what is measured"),
        Binding("h", "history", "Runs", id="history", tooltip="Show or compare earlier runs"),
        Binding("b", "boards", "Boards", id="boards", tooltip="Compare each board's latest"),
        Binding("e", "export", "Export", id="export", tooltip="Save a report, CSV or JSON"),
    ]
    DEFAULT_CSS = """
    BenchScreen #heading { text-style: bold; text-wrap: nowrap; text-overflow: ellipsis; }
    BenchScreen #groups { height: 1fr; max-height: 100%; text-wrap: nowrap; }
    BenchScreen #groups > .option-list--option-highlighted {
        background: $panel;
        color: $foreground;
        text-style: none;
    }
    BenchScreen #why { height: 6; }
    BenchScreen Activity { height: 7; }
    BenchScreen.-tall #why, BenchScreen.-tall Activity { height: 12; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._shown: list[Measurement] = []
        self._groups: list[BarGroup] = []
        self._measuring = False
        # Of the boards in the run that is shown, if it was made just now.
        self._failures: dict[str, str] = {}
        self._list = OptionList(id="groups")
        self._activity = Activity()

    def body(self) -> ComposeResult:
        yield Plain(EMPTY, id="empty", classes="empty")
        yield Plain(id="heading")
        yield self._list
        with VerticalScroll(id="why", classes="panel") as why:
            why.border_title = "Why"
            yield Plain(id="reasons")
        yield self._activity

    def on_mount(self) -> None:
        self._show([])
        start(self, self._show_last_run(), group="history")

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("measure", "own_model", "history", "boards", "export"):
            return not self._measuring and (action != "export" or bool(self._shown))
        return self._measuring if action == "stop" else True

    async def _earlier(self, compare: str | None = None) -> list[Measurement]:
        request = verbs.HistoryRequest(compare=compare)
        return (await verbs.history(request, ignore, self.dialogs)).measurements

    async def _show_last_run(self) -> None:
        self._show(next(reversed(by_run(await self._earlier()).values()), []))

    async def _compare(self, runs: str) -> None:
        self._failures = {}
        self._show(await self._earlier(runs))

    def _show(self, measurements: list[Measurement]) -> None:
        self._shown, self._groups = measurements, chart(measurements)
        self.mark_simulated(any_simulated(measurements))
        self.query("#heading, #groups").set(display=bool(measurements))
        self.query_one("#empty").display = not (measurements or self._measuring)
        self.query_one("#why").display = bool(measurements) and not self._measuring
        self._activity.display = self._measuring
        self._draw()
        if measurements:
            self.query_one("#heading", Plain).update(heading(measurements))
            self._list.highlighted = len(self._groups) - 1 if self._measuring else 0
            self._list.focus()
            self._explain()
        self.refresh_bindings()

    @property
    def _width(self) -> int:
        """Inside a panel's border, padding and scroll bar."""
        return self.query_one("#body").content_size.width - 5

    def _draw(self) -> None:
        def lines(group: BarGroup) -> Content:
            drawn = [literal(group.title, "bold")]
            for figure, row in zip(group.bars, rows(group.bars, self._width), strict=True):
                style = "$text-error" if figure.fps is None else "bold"
                bar = literal(row.bar, BAR_STYLES[figure.kind])
                drawn.append(literal(row.label) + bar + literal(row.figure, style))
                drawn += [literal(line, "$text-muted") for line in row.details]
            return Content("\n").join(drawn)

        highlighted = self._list.highlighted
        self._list.set_options(map(lines, self._groups))
        self._list.highlighted = highlighted
        self._explain()

    def _explain(self) -> None:
        if self._groups:
            group = self._groups[self._list.highlighted or 0]
            said = (hanging(literal("·"), literal(line), self._width) for line in group.reasons)
            self.query_one("#reasons", Plain).update(Content("\n").join(said))
            self.query_one("#why").border_title = literal(f"Why: {group.title}")

    on_option_list_option_highlighted = _explain

    @as_work()
    async def action_measure(self) -> None:
        board = await self.need_board()
        found = await demos(DemosRequest(board=board.name, check=True), ignore, self.dialogs)
        assert found.inventory
        await self._order(PickTrials(found.inventory))

    @as_work()
    async def action_own_model(self) -> None:
        question = "Which compiled model? Give its .xmodel, or its folder."
        path = await self.dialogs.path(
            "Your model", question, "", suffixes=[".xmodel"], folders=True
        )
        if path:
            name = str(path.absolute())
            choice = await blocking(lambda: plan.benchmark_for(name))
            assert choice.own
            work = operations_words(choice.own.total_operations)
            text = f"A frame takes {work} in the DPU. {choice.own.caveat}"
            board = await self.need_board()
            form = OrderForm(f"Measure {choice.model}", text, {name: choice}, "1", board.name)
            await self._order(form)

    async def _order(self, form: OrderForm) -> None:
        if request := await self.dialogs.show(form):
            start(self, self._measure(request), group="measure", guard="A benchmark is running.")

    async def _measure(self, request: BenchRequest) -> None:
        warned = False

        def emit(event: Event) -> None:
            nonlocal warned
            if isinstance(event, Measurement):
                self._show([*self._shown, event])
            elif isinstance(event, verbs.BenchResult):
                self._failures = event.failures
            elif isinstance(event, Note) and event.level == "warning" and not warned:
                # The activity goes away with the end of the run.
                warned = True
                self.notify(event.text, severity="warning", timeout=15)
            self._activity.emit(event)

        self._measuring, self._failures = True, {}
        self._activity.clear()
        self._show([])
        try:
            await verbs.bench(request, emit, self.dialogs)
        except DeckError as error:
            if error.kind == "boards-failed":
                # The steps that say why go away with the activity.
                error.fix = "\n".join(f"{name}: {why}" for name, why in self._failures.items())
            raise
        finally:
            self._measuring = False
            if self.is_attached and self.query("#why"):
                self._show(self._shown)

    def action_stop(self) -> None:
        self.workers.cancel_group(self, "measure")

    @as_work()
    async def action_history(self) -> None:
        runs = list(by_run(await self._earlier()).values())
        if not runs:
            self.notify("There are no runs yet.")
        elif numbers := await self.dialogs.show(PickRuns(runs)):
            await self._compare(numbers)

    def action_boards(self) -> None:
        start(self, self._compare("boards"), group="history")

    @as_work()
    async def action_export(self) -> None:
        question = "Save as an .html page, or a .csv or .json file."
        if path := await self.dialogs.path("Export", question, "benchmarks.html"):
            show = await choose_brand(self.dialogs) if is_page(path) else None
            request = verbs.ExportRequest(
                output=path, measurements=tuple(self._shown), failures=self._failures, show=show
            )
            await verbs.export(request, ignore, self.dialogs)
            self.notify(f"Saved {path}.")
