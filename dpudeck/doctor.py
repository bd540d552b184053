"""Runs the go/no-go checks, and saves a support bundle."""

import contextlib
import time
from functools import partial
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
    # With a show, `boards` are its roles. None means all.
    show: Path | None = None

    @property
    def several(self) -> bool:
        return super().several or bool(self.show and not self.boards)


class CheckedBoard(Struct, frozen=True):
    checks: list[Step]
    # Whether the DPU was seen to work.
    proved: bool
    simulated: bool


class DoctorResult(BoardsResult[CheckedBoard], frozen=True):
    pass


async def doctor(request: DoctorRequest, emit: Emit, asker: Asker) -> DoctorResult:
    if request.show:
        return await _check_show(request.show, request, emit, asker)

    async def check(board: Board, row: BoardRow[CheckedBoard], emit: Emit) -> None:
        _judge(row, await examine(board, emit))

    return await fill_rows(DoctorResult, request, check, emit, asker)


async def _check_show(path: Path, request: DoctorRequest, emit: Emit, asker: Asker) -> DoctorResult:
    # The doctor's screen has no other use for all that plays a show.
    from demos.doctor.playlist import examine_role
    from demos.show.controller import open_show

    if request.all_boards:
        raise Misuse("usage", "--show checks the show's boards, not --all.", "Leave --all out.")
    show = await open_show(path)
    show.booth.checked()
    asked = [show.keepers[show.plan.find(name)] for name in request.boards] or show.keepers
    keepers = {keeper.role.label: keeper for keeper in asked}

    async def check(board: Board, row: BoardRow[CheckedBoard], emit: Emit) -> None:
        keeper = keepers[row.name]
        _judge(row, await examine_role(board, keeper.role, keeper.turns, emit))

    roles = {name: partial(show.board, keeper) for name, keeper in keepers.items()}
    return await fill_rows(DoctorResult, request, check, emit, asker, roles)


def _judge(row: BoardRow[CheckedBoard], checks: list[Step]) -> None:
    row.found = CheckedBoard(checks, is_proved(checks), row.simulated)
    row.result = verdict(checks, row.simulated)
    if error := no_go(checks):
        raise error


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
