"""Asks what boards are playing, and stops it."""

from typing import Any

from msgspec import Struct

from assets.core.asking import Asker
from assets.core.events import Emit, Note
from assets.core.text import duration
from demos.board.board import Board
from demos.board.facts import Query, busy_error
from demos.run.runner import Runner
from demos.run.status import status_words
from dpudeck.each_board import BoardRow, BoardsRequest, BoardsResult, fill_rows

_STATUS_FIELDS = (
    *("running", "demo", "state", "playlist", "results", "temperature", "power", "restarts"),
    *("power_label", "uptime", "paused", "fault", "notes", "simulated"),
)


class StatusRequest(BoardsRequest, frozen=True):
    pass


class StatusResult(BoardsResult[dict[str, Any]], frozen=True):
    pass


async def status(request: StatusRequest, emit: Emit, asker: Asker) -> StatusResult:
    return await fill_rows(StatusResult, request, _ask, emit, asker)


async def _ask(board: Board, row: BoardRow[dict[str, Any]], emit: Emit) -> None:
    now, resume = await Runner(board).status(), await board.will_resume()
    rate = now.rate
    row.found = {name: getattr(now, name) for name in _STATUS_FIELDS} | {
        "resume": resume,
        "needs_person": now.alarm,
        "rate": rate.value if rate else None,
        "unit": rate.unit if rate else None,
        "source": rate.source if rate else None,
        "stale": now.stale or bool(rate and rate.stale),
    }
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


class StopRequest(BoardsRequest, frozen=True):
    pass


class StoppedBoard(Struct, frozen=True):
    stopped: str | None
    show_ended: bool


class StopResult(BoardsResult[StoppedBoard], frozen=True):
    pass


async def stop(request: StopRequest, emit: Emit, asker: Asker) -> StopResult:
    """Ends a demo or a show. A demo that has paused a show ends alone, and the show plays on."""
    return await fill_rows(StopResult, request, _stop, emit, asker)


async def _stop(board: Board, row: BoardRow[StoppedBoard], emit: Emit) -> None:
    runner = Runner(board)
    had_show = (await runner.status()).playlist or await board.will_resume()
    stopped = await runner.stop()
    plays_on = bool((await runner.status()).playlist)
    row.found = StoppedBoard(stopped, show_ended=bool(had_show) and not plays_on)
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
