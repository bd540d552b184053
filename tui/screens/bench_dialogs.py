"""Which benchmarks to run, and which earlier runs to look at."""

from collections.abc import Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Checkbox, Input, OptionList, SelectionList

from assets.core.errors import Misuse
from demos.bench import plan
from demos.bench.chart import boards_of, contents, local_time
from demos.bench.records import Measurement, any_simulated, operations_words
from demos.link.saved import book
from demos.run.choice import Choice, matches
from demos.run.inventory import Inventory
from demos.run.launch import BENCHMARK_SECONDS
from dpudeck.bench import BenchRequest
from tui.screens.dialogs import Dialog, buttons
from tui.widgets.form import Field, Form, text_in, whole_number_in
from tui.widgets.plain import literal


class Ticks(SelectionList[int]):
    """Space ticks a line, which leaves Enter free to accept the dialog."""

    BINDINGS = [Binding("enter", "screen.accept", "Accept")]
    DEFAULT_CLASSES = "one-line"


class OrderForm(Form[BenchRequest]):
    """Asks for the threads, the time and the boards, whatever is to be measured."""

    BUTTONS = {"Start": "accept"}

    def __init__(self, heading: str, text: str, usual_threads: str, board: str) -> None:
        super().__init__(heading, text)
        self._usual_threads, self._board = usual_threads, board
        self._others = [saved.name for saved in book().load().boards if saved.name != board]
        self._everywhere = Checkbox(literal(", ".join(self._others)))

    def wanted(self) -> dict[str, Choice]:
        """Returns what is to be measured, by the name that a request gives it."""
        raise NotImplementedError

    def fields(self) -> ComposeResult:
        hint = f"{self._usual_threads}, or such as 1,2,4"
        yield Field("Threads", Input(placeholder=hint, id="threads"))
        seconds = Input(str(BENCHMARK_SECONDS), type="integer", max_length=4, id="seconds")
        yield Field("Seconds each", seconds)
        if self._others:
            yield Field("Also on", self._everywhere)

    def read(self) -> BenchRequest:
        wanted, seconds = self.wanted(), whole_number_in(self, "seconds", 0)
        threads = text_in(self, "threads")
        # Checked here too, so that a mistake is shown beside its field.
        plan.BenchOrder([*wanted.values()], plan.parse_threads(threads), seconds)
        return BenchRequest(
            names=tuple(wanted),
            boards=(self._board,),
            all_boards=self._everywhere.value,
            threads=threads,
            seconds=seconds,
        )


class PickModelRun(OrderForm):
    def __init__(self, path: str, choice: Choice, board: str) -> None:
        assert choice.own
        work = f"A frame takes {operations_words(choice.own.total_operations)} in the DPU."
        super().__init__(f"Measure {choice.model}", f"{work} {choice.own.caveat}", "1", board)
        self._wanted = {path: choice}

    def wanted(self) -> dict[str, Choice]:
        return self._wanted


class PickTrials(OrderForm):
    AUTO_FOCUS = "Ticks"
    BINDINGS = [Binding("slash", "search", "Search")]
    BUTTONS = {"Start": "accept", "Untick all": "untick"}
    DEFAULT_CSS = "PickTrials #dialog Ticks { height: 9; margin-top: 0; }"

    def __init__(self, inventory: Inventory) -> None:
        text = "Space ticks, / searches, Enter starts. A show is paused."
        super().__init__("Measure", text, "as published", inventory.board)
        self._offered = plan.offered(inventory)
        usual = plan.usual(inventory.platform.id)
        self._ticked = {n for n, choice in enumerate(self._offered) if choice in usual}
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
            event.prevent_default()
            self._list.focus()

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
        yield buttons({"Show": "accept"})

    def action_accept(self) -> None:
        under_cursor = self._list.get_option_at_index(self._list.highlighted or 0).value
        self.dismiss(sorted(self._list.selected) or [under_cursor])
