"""`doctor`, `status`, `setup` and `stop`, each giving one row for a board."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from assets.catalog.advice import use_ssh
from assets.core.asking import Asker
from assets.core.errors import DeckError
from assets.core.events import Emit, Event, Note, Step
from assets.core.text import duration, plural
from demos.board import clips, fleet
from demos.board.board import Board
from demos.board.dpu_query import Query, busy_error
from demos.board.network import ssh_addresses
from demos.doctor.examine import examine, is_proved, no_go, verdict
from demos.run.runner import Runner
from demos.run.status import status_words

_STATUS_FIELDS = (
    *("running", "demo", "state", "playlist", "results", "temperature", "power", "restarts"),
    *("power_label", "uptime", "paused", "fault", "notes", "simulated"),
)


@dataclass
class BoardRow:
    """An action fills it in as it goes, so a row that failed has what was known by then."""

    name: str
    model: str = ""
    simulated: bool = False
    result: str = ""
    # What else there is to know, and what someone should see to.
    facts: list[str] = field(default_factory=list)
    trouble: list[str] = field(default_factory=list)
    # For the result in JSON.
    fields: dict[str, object] = field(default_factory=dict)
    error: DeckError | None = None

    @property
    def state(self) -> Literal["running", "done", "warning", "failed"]:
        if self.error:
            return "failed"
        if not self.result:
            return "running"
        return "warning" if self.trouble else "done"

    def collect(self, event: Event) -> None:
        """Keeps the warnings and failures among an action's events."""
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


Action = Callable[[Board, BoardRow, Emit], Awaitable[None]]


async def fill(
    rows: Sequence[BoardRow], action: Action, asker: Asker, emit: Emit
) -> DeckError | None:
    """Works on every row's board at once, and returns the error for the whole, if any failed."""
    by_name = {row.name: row for row in rows}

    async def act(name: str, board: Board) -> None:
        await fill_one(board, by_name[name], action, by_name[name].collect)
        emit(Step(name, by_name[name].state, by_name[name].result))

    for row in rows:
        emit(Step(row.name, "running"))
    outcomes = fleet.errors(await fleet.on_boards(list(by_name), act, asker, emit))
    for name, error in outcomes.items():
        if error:
            by_name[name].fail(error)
            emit(Step(name, "failed", by_name[name].result))
    return fleet.failure(outcomes)


def tally(rows: Sequence[BoardRow]) -> str:
    boards = plural(len(rows), "board")
    if failed := sum(row.state == "failed" for row in rows):
        return f"{failed} of {boards} failed."
    if warned := sum(row.state == "warning" for row in rows):
        return f"Done on {boards}, with warnings on {warned}."
    return f"Done on {boards}."


async def fill_one(board: Board, row: BoardRow, action: Action, emit: Emit) -> None:
    model = board.facts.model
    row.model, row.simulated = model.name if model else "unknown", board.facts.simulated
    await action(board, row, emit)


async def doctor(board: Board, row: BoardRow, emit: Emit) -> None:
    checks = await examine(board, emit)
    row.fields.update(checks=checks, proved=is_proved(checks), simulated=row.simulated)
    row.result = verdict(checks, row.simulated)
    if error := no_go(checks):
        raise error


async def status(board: Board, row: BoardRow, emit: Emit) -> None:
    now = await Runner(board).status()
    rate, resume = now.rate, await board.will_resume()
    row.fields.update(
        {name: getattr(now, name) for name in _STATUS_FIELDS},
        resume=resume,
        needs_person=now.alarm,
        rate=rate.value if rate else None,
        unit=rate.unit if rate else None,
        source=rate.source if rate else None,
        stale=now.stale or bool(rate and rate.stale),
    )
    row.result = status_words(now) if now.demo else "No demo is running."
    if now.playlist:
        row.facts.append(f"Playlist: {', '.join(now.playlist)}. Restarts: {now.restarts}.")
    elif now.paused:
        row.facts.append(f"Paused until this run ends: the playlist {', '.join(now.paused)}.")
    row.facts.append("The show plays again at boot." if resume else "No show will play at boot.")
    subject = "The board is SIMULATED, and" if now.simulated else "The board"
    row.facts.append(f"{subject} has been up {duration(now.uptime)}.")
    row.trouble += now.notes
    if now.alarm:
        row.trouble.append(now.alarm)
    if now.fault:
        row.trouble.append(f"{now.fault.message} {now.fault.fix}")


async def setup(
    board: Board,
    row: BoardRow,
    emit: Emit,
    *,
    mode: str | None = None,
    kernel_messages: bool | None = None,
    no_resume: bool = False,
    with_clips: bool = True,
) -> None:
    model = board.facts.model
    row.fields.update(model=model.id if model else None, simulated=row.simulated)
    if no_resume:
        await board.remove_resume()
    await board.setup(emit, mode=mode, kernel_messages=kernel_messages, again=True)
    row.fields.update(id=board.facts.id or None)
    if with_clips:
        await clips.install(board.shell, emit)
    if board.link.serial and (found := await ssh_addresses(board)):
        places = ", ".join(map(str, found.values()))
        emit(Note(f"SSH is faster, and is at {places}. {use_ssh(board.name)}"))
    name = f"{board.name} (SIMULATED)" if row.simulated else board.name
    row.result = f"{name} is set up. 'dpudeck run DEMO' starts a demo."


async def stop(board: Board, row: BoardRow, emit: Emit) -> None:
    runner = Runner(board)
    had_show = (await runner.status()).playlist or await board.will_resume()
    stopped = await runner.stop()
    plays_on = bool((await runner.status()).playlist)
    row.fields.update(stopped=stopped, show_ended=bool(had_show) and not plays_on)
    if plays_on:
        what = stopped or "the single run"
        row.result = f"Stopped {what}. The show that it paused plays on; another stop ends that."
    elif had_show:
        row.result = f"Stopped {stopped}, and ended the show." if stopped else "Ended the show."
        row.facts.append("It will not play at boot. 'dpudeck show FILE' starts it again.")
    elif stopped:
        row.result = f"Stopped {stopped}."
    elif holder := (await board.shell.task("query", {"only_holder": True}, reply=Query)).holder:
        busy = busy_error(holder)
        row.result = "None of dpudeck's demos was running."
        emit(Note(f"{busy.message}. {busy.fix}", "warning"))
    else:
        row.result = "No demo was running."
