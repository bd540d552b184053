"""Which benchmarks to run, and which earlier runs to look at."""

from collections.abc import Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Button, Checkbox, Input, OptionList, SelectionList

from assets.core.errors import DeckError, Misuse
from demos.bench import plan
from demos.bench.chart import boards_of, contents, local_time
from demos.bench.records import Measurement, any_simulated, operations_words
from demos.link.saved import book
from demos.run.choice import Choice, matches
from demos.run.inventory import Inventory
from demos.run.launch import BENCHMARK_SECONDS
from dpudeck.bench import BenchRequest
from tui.screens.dialogs import Dialog
from tui.widgets.form import Field, whole_number
from tui.widgets.plain import Plain, literal


class Ticks(SelectionList[int]):
    """Space ticks a line, which leaves Enter free to accept the dialog."""

    BINDINGS = [Binding("enter", "screen.accept", "Accept")]
    DEFAULT_CSS = "Ticks { text-wrap: nowrap; text-overflow: ellipsis; }"


class _OrderDialog(Dialog[BenchRequest]):
    """Asks for the threads, the time and the boards, whatever is to be measured."""

    DEFAULT_CSS = """
    _OrderDialog #dialog Field { margin-bottom: 0; }
    _OrderDialog #dialog Input, _OrderDialog #dialog Checkbox { margin-top: 0; }
    """

    def __init__(self, heading: str, text: str, usual_threads: str, board: str) -> None:
        super().__init__(heading, text)
        self._board = board
        self._others = [saved.name for saved in book().load().boards if saved.name != board]
        self._threads = Input(placeholder=f"{usual_threads}, or such as 1,2,4")
        self._seconds = Input(str(BENCHMARK_SECONDS), type="integer", max_length=4)
        self._everywhere = Checkbox(literal(", ".join(self._others)))
        self._mistake = Plain(classes="bad")

    def wanted(self) -> dict[str, Choice]:
        """Returns what is to be measured, by the name that a request gives it."""
        raise NotImplementedError

    def fields(self) -> ComposeResult:
        yield Field("Threads", self._threads)
        yield Field("Seconds each", self._seconds)
        if self._others:
            yield Field("Also on", self._everywhere)
        yield self._mistake

    def action_accept(self) -> None:
        try:
            wanted, seconds = self.wanted(), whole_number(self._seconds.value) or 0
            # Checked here too, so that a mistake is shown beside its field.
            plan.BenchOrder([*wanted.values()], plan.parse_threads(self._threads.value), seconds)
        except DeckError as error:
            self._mistake.update(f"{error.message} {error.fix}")
            return
        request = BenchRequest(
            names=tuple(wanted),
            boards=(self._board,),
            all_boards=self._everywhere.value,
            threads=self._threads.value,
            seconds=seconds,
        )
        self.dismiss(request)


class PickModelRun(_OrderDialog):
    AUTO_FOCUS = "Input"

    def __init__(self, path: str, choice: Choice, board: str) -> None:
        assert choice.own
        work = f"A frame takes {operations_words(choice.own.total_operations)} in the DPU."
        super().__init__(f"Measure {choice.model}", f"{work} {choice.own.caveat}", "1", board)
        self._wanted = {path: choice}

    def controls(self) -> ComposeResult:
        yield from self.fields()
        with Container(classes="buttons"):
            yield Button("Start", "primary", action="screen.accept")

    def wanted(self) -> dict[str, Choice]:
        return self._wanted

    def on_input_submitted(self) -> None:
        self.action_accept()


class PickTrials(_OrderDialog):
    AUTO_FOCUS = "Ticks"
    BINDINGS = [Binding("slash", "search", "Search")]
    DEFAULT_CSS = "PickTrials #dialog Ticks { height: 9; margin-top: 0; }"

    def __init__(self, inventory: Inventory) -> None:
        text = "Space ticks, / searches, Enter starts. A show is paused."
        super().__init__("Measure", text, "as published", inventory.board)
        self._offered = plan.offered(inventory)
        usual = plan.usual(inventory.platform.id)
        self._ticked = {n for n, choice in enumerate(self._offered) if choice in usual}
        self._list = Ticks()

    def controls(self) -> ComposeResult:
        yield Field("Search", Input(placeholder="demo, model or task", id="search"))
        yield self._list
        yield from self.fields()
        with Container(classes="buttons"):
            yield Button("Start", "primary", action="screen.accept")
            yield Button("Untick all", action="screen.untick")

    def on_mount(self) -> None:
        self._fill("")

    def _fill(self, search: str) -> None:
        # The list looks up a queued highlight later, when the next key may have emptied it.
        with self._list.prevent(OptionList.OptionHighlighted):
            self._list.clear_options()
            self._list.add_options(
                (literal(choice.demo), n, n in self._ticked)
                for n, choice in enumerate(self._offered)
                if matches(choice, search)
            )
            self._list.highlighted = 0 if self._list.option_count else None
        self._count()

    def _count(self) -> None:
        shown = self._list.option_count
        self._list.border_subtitle = f"{len(self._ticked)} ticked, {shown} shown"

    def on_selection_list_selection_toggled(
        self, event: SelectionList.SelectionToggled[int]
    ) -> None:
        self._ticked ^= {event.selection.value}
        self._count()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.id == "search":
            self._fill(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input.id == "search":
            self._list.focus()
        else:
            self.action_accept()

    def action_search(self) -> None:
        self.set_focus(self.query_one("#search"))

    def action_untick(self) -> None:
        self._ticked.clear()
        self._list.deselect_all().focus()
        self._count()

    def wanted(self) -> dict[str, Choice]:
        if not self._ticked:
            raise Misuse("no-benchmark", "Nothing is ticked.", "Space ticks a line.")
        return {self._offered[n].demo: self._offered[n] for n in sorted(self._ticked)}


class PickRuns(Dialog[list[int]]):
    def __init__(self, runs: Mapping[int, Sequence[Measurement]]) -> None:
        super().__init__("History", "Enter shows a run. Tick several with Space to compare them.")
        self._list = Ticks(
            *((literal(self._line(run)), n) for n, run in reversed(list(runs.items())))
        )

    @staticmethod
    def _line(run: Sequence[Measurement]) -> str:
        first = run[0]
        mark = "SIMULATED " if any_simulated(run) else ""
        return f"#{first.run} {local_time(first)} {mark}{boards_of(run)}: {contents(run)}"

    def controls(self) -> ComposeResult:
        yield self._list
        with Container(classes="buttons"):
            yield Button("Show", "primary", action="screen.accept")

    def action_accept(self) -> None:
        under_cursor = self._list.get_option_at_index(self._list.highlighted or 0).value
        self.dismiss(sorted(self._list.selected) or [under_cursor])
