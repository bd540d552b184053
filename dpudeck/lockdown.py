"""Closes a board to visitors, undoes that, or lists what is open."""

from pathlib import Path
from typing import Any

from assets.core.asking import Asker, Confirmation
from assets.core.errors import Misuse
from assets.core.events import Emit
from demos.board import fleet, lockdown
from demos.board.board import Board
from demos.link.login import kept_password
from dpudeck.verb import Request, Result


class LockdownRequest(Request, frozen=True):
    board: str | None = None
    show: Path | None = None
    check: bool = False
    undo: bool = False
    # Otherwise the board gets the password in the environment, or else one that dpudeck makes.
    ask_password: bool = False


class LockdownResult(Result, frozen=True):
    # For one board: what was done in words, if anything, and what is open now.
    done: str = ""
    open: list[str] = []
    simulated: bool = False
    # For a show.
    outcomes: fleet.Outcomes | None = None

    def fields(self) -> dict[str, Any]:
        if self.outcomes is not None:
            return {"boards": fleet.fields(self.outcomes)}
        return {"open": self.open, "simulated": self.simulated}


async def lock_down(request: LockdownRequest, emit: Emit, asker: Asker) -> LockdownResult:
    if (request.check and request.undo) or (request.show and (request.board or request.check)):
        fix = "--check goes with neither --undo nor --show, and --show not with --board."
        raise Misuse("usage", "Those options do not go together.", fix)
    if request.show:
        return await _lock_show(request.show, request, emit, asker)
    password, done = await _agreed_password(request, emit, asker), ""
    async with fleet.reach_board(request.board, asker, emit) as board:
        if not (request.check or request.undo):
            done = f"The board is {await lockdown.lock_down(board, password, emit)}."
        elif request.undo:
            undone = await lockdown.undo(board)
            done = "The lock-down is undone." if undone else "The board was not locked down."
        return LockdownResult(done, await lockdown.open_doors(board), board.facts.simulated)


async def _lock_show(
    path: Path, request: LockdownRequest, emit: Emit, asker: Asker
) -> LockdownResult:
    # The Boards screen has no other use for all that plays a show.
    from demos.show.controller import open_show

    async def change(keeper: object, board: Board) -> str:
        if not request.undo:
            return await lockdown.lock_down(board, password)
        await lockdown.undo(board)
        return "as it was before the lock-down"

    show = await open_show(path)
    password = await _agreed_password(request, emit, asker)
    emit(LockdownResult(outcomes={}))
    outcomes = await show.on_each_board(change, emit)
    emit(result := LockdownResult(outcomes=outcomes))
    if failure := fleet.failure(outcomes):
        raise failure
    return result


async def _agreed_password(request: LockdownRequest, emit: Emit, asker: Asker) -> str | None:
    """Asks for a yes, and returns the new password, if the user has one of their own."""
    if request.check or request.undo:
        return None
    question = Confirmation(lockdown.WHAT_IT_DOES, "Lock it down?", "Lock down", danger=False)
    await asker.confirm(question)
    if not (given := await lockdown.given_password(asker if request.ask_password else None)):
        kept_password(emit)
    return given
