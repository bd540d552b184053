"""Runs the go/no-go checks, and saves a support bundle."""

import contextlib
import time
from pathlib import Path

from msgspec import Struct

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Note, Step
from demos.board.board import Board
from demos.board.fleet import reach_board
from demos.doctor.bundle import save_bundle
from demos.doctor.examine import examine, is_proved, no_go, verdict
from dpudeck.each_board import BoardRow, BoardsRequest, BoardsResult, fill_rows
from dpudeck.verb import Request, Result, confirm_replacing


class DoctorRequest(BoardsRequest, frozen=True):
    pass


class CheckedBoard(Struct, frozen=True):
    checks: list[Step]
    # Whether the DPU was seen to work.
    proved: bool
    simulated: bool


class DoctorResult(BoardsResult[CheckedBoard], frozen=True):
    pass


async def doctor(request: DoctorRequest, emit: Emit, asker: Asker) -> DoctorResult:
    async def check(board: Board, row: BoardRow[CheckedBoard], emit: Emit) -> None:
        checks = await examine(board, emit)
        row.found = CheckedBoard(checks, is_proved(checks), row.simulated)
        row.result = verdict(checks, row.simulated)
        if error := no_go(checks):
            raise error

    return await fill_rows(DoctorResult, request, check, emit, asker)


class BundleRequest(Request, frozen=True):
    board: str | None = None
    output: Path | None = None
    # Contacts no board, not even the one used last.
    no_board: bool = False


class BundleResult(Result, frozen=True):
    path: Path
    files: list[str]


def bundle_name() -> Path:
    return Path(time.strftime("dpudeck-support-%Y%m%d-%H%M%S.zip"))


async def bundle(request: BundleRequest, emit: Emit, asker: Asker) -> BundleResult:
    """Saves the bundle even if no board answers, since that may be the trouble."""
    path = request.output or bundle_name()
    await confirm_replacing(path, asker)
    async with contextlib.AsyncExitStack() as stack:
        board: Board | DeckError = DeckError("no-board", "No board was connected.", "")
        try:
            if not request.no_board:
                board = await stack.enter_async_context(reach_board(request.board, asker, emit))
        except DeckError as error:
            if request.board and isinstance(error, Misuse):
                raise
            board = error
            emit(Note(f"The bundle has nothing from a board. {error.message}", "warning"))
        emit(Step("Bundle", "running"))
        files = await save_bundle(path, board)
    emit(Step("Bundle", "done", f"saved as {path}"))
    return BundleResult(path, files)
