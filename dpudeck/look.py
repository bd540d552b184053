"""Takes a picture of a board's screen, records it, or watches it live."""

from pathlib import Path

from assets.core.asking import Asker
from assets.core.events import Emit
from demos.board import picture_file
from demos.board.board import Board, open_board
from demos.board.fleet import reach_board
from dpudeck.verb import Request, Result, confirm_replacing


class LookRequest(Request, frozen=True):
    board: str | None = None
    output: Path | None = None
    # How long to record. With none, one picture is taken.
    seconds: float | None = None


class LookResult(Result, frozen=True):
    path: Path
    width: int
    height: int
    frames: int
    simulated: bool
    jpeg: bytes
    NOT_IN_JSON = ("jpeg",)


class WatchPictureRequest(Request, frozen=True):
    board: str | None = None
    large: bool = False


async def look(request: LookRequest, emit: Emit, asker: Asker) -> LookResult:
    path = picture_file.picture_path(request.output, request.seconds)
    await confirm_replacing(path, asker)
    async with reach_board(request.board, asker, emit) as board:
        return await save_picture(board, path, request.seconds, emit)


async def save_picture(board: Board, path: Path, seconds: float | None, emit: Emit) -> LookResult:
    if seconds:
        jpegs = await picture_file.save_recording(board.shell, path, seconds, emit)
    else:
        jpegs = await picture_file.save_still(board.shell, path)
    size = picture_file.decode(jpegs[0]).size
    return LookResult(path, *size, len(jpegs), board.facts.simulated, jpegs[-1])


async def watch_picture(request: WatchPictureRequest, emit: Emit, asker: Asker) -> Result:
    """Emits each `Picture` until it is cancelled. A lost link is left to `follow` or `run`."""
    async with open_board(request.board, asker=asker, emit=emit) as board:
        await board.picture.watch("large" if request.large else "small", emit)
    return Result()
