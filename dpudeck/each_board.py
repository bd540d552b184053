"""What the verbs for several boards share."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from assets.core.asking import Asker
from assets.core.errors import DeckError
from assets.core.events import Emit, Event, Note, Step
from demos.board import fleet
from demos.board.board import Board
from dpudeck.verb import Request, Result, to_plain

Found = TypeVar("Found")
Done = TypeVar("Done", bound="BoardsResult[Any]")


class BoardsRequest(Request, frozen=True, kw_only=True):
    boards: tuple[str, ...] = ()
    all_boards: bool = False

    @property
    def several(self) -> bool:
        return self.all_boards or len(self.boards) > 1

    def addresses(self) -> list[str]:
        return fleet.chosen_boards(self.boards, self.all_boards)


class OutcomesResult(Result, frozen=True):
    """For work that is told in steps, and has no table. `more` is each board's further fields."""

    outcomes: fleet.Outcomes
    more: dict[str, dict[str, Any]] = {}
    several: bool = True

    def fields(self) -> dict[str, Any]:
        if self.several:
            return {"boards": fleet.fields(self.outcomes, self.more)}
        return next(iter(self.more.values()), {})

    def checked(self, emit: Emit) -> "OutcomesResult":
        """Returns itself if every board succeeded. Otherwise tells which did not, and raises."""
        if error := fleet.failure(self.outcomes):
            fleet.tell_failures(self.outcomes, emit)
            emit(self)
            raise error
        return self


class BoardRow(Struct, Generic[Found]):
    """A verb fills it in as it goes, so a row that failed has what was known by then."""

    name: str
    model: str = ""
    simulated: bool = False
    result: str = ""
    # What else there is to know, and what someone should see to.
    facts: list[str] = []
    trouble: list[str] = []
    found: Found | None = None
    error: DeckError | None = None

    @property
    def state(self) -> Literal["running", "done", "warning", "failed"]:
        if self.error:
            return "failed"
        if not self.result:
            return "running"
        return "warning" if self.trouble else "done"

    def collect(self, event: Event) -> None:
        """Keeps the warnings and failures among a verb's events."""
        if isinstance(event, Step) and event.state in ("warning", "failed"):
            self.trouble.append(f"{event.name}: {event.detail.rstrip('.')}. {event.fix}".strip())
        elif isinstance(event, Note) and event.level == "warning":
            self.trouble.append(event.text)

    def fail(self, error: DeckError) -> None:
        self.error = error
        self.result = self.result or ("Failed." if self.model else "Not reached.")
        # The checks of a no-go have each told their own part.
        if error.kind != "no-go":
            self.trouble.append(f"{error.message} {error.fix}")


class BoardsResult(Result, Generic[Found], frozen=True):
    """For `several` boards it is also emitted at the start, and as each row is filled."""

    rows: list[BoardRow[Found]]
    several: bool
    finished: bool = False

    def fields(self) -> dict[str, Any]:
        found = {row.name: to_plain(row.found or {}) for row in self.rows}
        if not self.several:
            return dict(found[self.rows[0].name])
        outcomes = {row.name: row.error for row in self.rows}
        return {"boards": fleet.fields(outcomes, found)} if self.finished else {}


async def fill_rows(
    result_type: type[Done],
    request: BoardsRequest,
    action: Callable[[Board, BoardRow[Found], Emit], Awaitable[None]],
    emit: Emit,
    asker: Asker,
    reach: fleet.Reach | None = None,
) -> Done:
    """Works on every board at once. One board's events are passed on, and several's summed up."""
    rows = {name: BoardRow[Found](name) for name in reach or request.addresses()}
    several = request.several
    so_far = result_type([*rows.values()], several)
    result = result_type(so_far.rows, several, finished=True)

    async def fill(name: str, board: Board) -> None:
        row, model = rows[name], board.facts.model
        row.model, row.simulated = model.name if model else "unknown", board.facts.simulated
        try:
            await action(board, row, row.collect if several else emit)
        finally:
            emit(so_far)
        if several:
            emit(Step(name, row.state, row.result))

    if several:
        emit(so_far)
        for name in rows:
            emit(Step(name, "running"))
    outcomes = await fleet.on_boards([*rows], fill, asker, emit, reach)
    for name, error in outcomes.items():
        if error:
            rows[name].fail(error)
        if error and several:
            emit(Step(name, "failed", rows[name].result))
    if error := fleet.failure(outcomes):
        emit(result)
        raise error
    return result
