"""Copies a file or a folder to boards, or from one, and checks what arrived."""

from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from assets.core.asking import Asker
from assets.core.events import Emit, Event, Progress, Step
from assets.core.running import blocking
from demos.board import fleet, transfer
from demos.board.board import Board
from dpudeck.each_board import BoardsRequest, OutcomesResult
from dpudeck.verb import Request, Result


class PutRequest(BoardsRequest, frozen=True):
    local: Path
    remote: str | None = None


async def put(request: PutRequest, emit: Emit, asker: Asker) -> OutcomesResult:
    # A path that is wrong is told before any board is contacted.
    await blocking(lambda: transfer.list_local(request.local))
    addresses = request.addresses()
    arrived: dict[str, dict[str, Any]] = {}

    async def send(address: str, board: Board) -> None:
        def tell(event: Event) -> None:
            named = request.several and isinstance(event, Progress)
            emit(replace(event, subject=address) if named else event)

        copied = await transfer.put(board.shell, request.local, request.remote, asker.confirm, tell)
        arrived[address] = asdict(copied)
        emit(Step(address, "done", str(copied)))

    outcomes = await fleet.on_boards(addresses, send, asker, emit)
    return OutcomesResult(outcomes, arrived, request.several).checked(emit)


class GetRequest(Request, frozen=True):
    remote: str
    local: Path | None = None
    board: str | None = None


class GetResult(Result, frozen=True):
    path: str
    files: int
    bytes: int


async def get(request: GetRequest, emit: Emit, asker: Asker) -> GetResult:
    async with fleet.reach_board(request.board, asker, emit) as board:
        copied = await transfer.get(board.shell, request.remote, request.local, asker.confirm, emit)
        emit(Step(board.name, "done", str(copied)))
    return GetResult(copied.path, copied.files, copied.bytes)
