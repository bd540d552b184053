"""Benchmarks: progress, figures beside the published ones, and the history."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList

from assets.core.asking import NOBODY
from assets.core.errors import DeckError
from assets.core.events import Event, Note
from demos.bench import plan, records, report
from demos.bench.chart import BarGroup, chart, heading
from demos.bench.measure import measure_boards, other_boards
from demos.bench.records import Measurement
from demos.board.board import Board
from demos.board.fleet import Outcomes
from demos.run.runner import Runner
from tui.screens.base import DeckScreen
from tui.screens.bench_dialogs import Picked, PickModelRun, PickRuns, PickTrials
from tui.text.bench_rows import rows
from tui.widgets.activity import Activity, hanging
from tui.widgets.plain import Plain, literal
from tui.work import start

EMPTY = """Nothing has been measured yet.

Press m to measure the board's demos,
or f to measure a model of your own."""
BAR_STYLES = {"measured": "$primary", "simulated": "$warning", "published": "$text-muted"}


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
        self._outcomes: Outcomes = {}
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
        self._load(lambda: next(reversed(records.runs().values()), []))

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("measure", "own_model", "history", "boards", "export"):
            return not self._measuring and (action != "export" or bool(self._shown))
        return self._measuring if action == "stop" else True

    def _load(self, read: Callable[[], list[Measurement]]) -> None:
        async def load() -> None:
            self._outcomes = {}
            self._show(await asyncio.to_thread(read))

        start(self, load(), group="history")

    def _show(self, measurements: list[Measurement], *, activity: bool = False) -> None:
        self._shown, self._groups = measurements, chart(measurements)
        self.mark_simulated(any(each.simulated for each in measurements))
        self.query("#heading, #groups").set(display=bool(measurements))
        self.query_one("#empty").display = not (measurements or activity)
        self.query_one("#why").display = bool(measurements) and not activity
        self._activity.display = activity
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

    def on_option_list_option_highlighted(self) -> None:
        self._explain()

    def _explain(self) -> None:
        if self._groups:
            group = self._groups[self._list.highlighted or 0]
            said = (hanging(literal("·"), literal(line), self._width) for line in group.reasons)
            self.query_one("#reasons", Plain).update(Content("\n").join(said))
            self.query_one("#why").border_title = literal(f"Why: {group.title}")

    def action_measure(self) -> None:
        async def choose() -> None:
            board = await self.need_board()
            inventory = await Runner(board).inventory()
            self._begin(board, await self.dialogs.show(PickTrials(inventory, other_boards(board))))

        start(self, choose())

    def action_own_model(self) -> None:
        async def choose() -> None:
            question = "Which compiled model? Give its .xmodel, or its folder."
            path = await self.dialogs.path(
                "Your model", question, "", suffixes=[".xmodel"], folders=True
            )
            if path:
                choice = await asyncio.to_thread(plan.benchmark_for, str(path.absolute()))
                board = await self.need_board()
                self._begin(
                    board, await self.dialogs.show(PickModelRun(choice, other_boards(board)))
                )

        start(self, choose())

    def _begin(self, board: Board, picked: Picked | None) -> None:
        if picked:
            work = self._measure(board, picked)
            start(self, work, group="measure", guard="A benchmark is running.")

    async def _measure(self, board: Board, picked: Picked) -> None:
        warned = False

        def emit(event: Event) -> None:
            nonlocal warned
            if isinstance(event, Measurement):
                self._show([*self._shown, event], activity=True)
            elif isinstance(event, Note) and event.level == "warning" and not warned:
                # The activity goes away with the end of the run.
                warned = True
                self.notify(event.text, severity="warning", markup=False, timeout=15)
            self._activity.emit(event)

        self._measuring, self._outcomes = True, {}
        self._activity.clear()
        self._show([], activity=True)
        try:
            _, self._outcomes, _ = await measure_boards(
                picked.others, picked.order, NOBODY, emit, board
            )
        finally:
            self._measuring = False
            if self.is_attached and self.query("#why"):
                self._show(self._shown)
        if errors := [error for error in self._outcomes.values() if error]:
            raise errors[0]

    def action_stop(self) -> None:
        self.workers.cancel_group(self, "measure")

    def action_history(self) -> None:
        async def choose() -> None:
            runs = await asyncio.to_thread(records.runs)
            if not runs:
                self.notify("There are no runs yet.")
            elif numbers := await self.dialogs.show(PickRuns(runs)):
                self._outcomes = {}
                self._show([each for number in numbers for each in runs[number]])

        start(self, choose())

    def action_boards(self) -> None:
        self._load(records.latest_by_board)

    def action_export(self) -> None:
        start(self, self._export())

    async def _export(self) -> None:
        question, name = "Save as an .html page, or a .csv or .json file.", "benchmarks.html"
        while path := await self.dialogs.path("Export", question, name):
            name = str(path)
            try:
                report.check_report_name(path)
                if not await self.dialogs.may_write(path):
                    continue
                await asyncio.to_thread(report.save_report, path, self._shown, self._outcomes)
            except DeckError as error:
                question = f"{error.message} {error.fix}"
            else:
                self.notify(f"Saved {path}.", markup=False)
                return
