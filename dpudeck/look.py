"""Takes a picture of a board's monitor."""

from pathlib import Path
from typing import Any

from assets.core.asking import Asker
from assets.core.events import Emit
from demos.board import screenshot
from demos.board.fleet import reach_board
from dpudeck.verb import Request, Result, confirm_replacing


class LookRequest(Request, frozen=True):
    board: str | None = None
    output: Path | None = None


class LookResult(Result, frozen=True):
    path: Path
    picture: screenshot.Picture
    simulated: bool

    def fields(self) -> dict[str, Any]:
        size = {"width": self.picture.width, "height": self.picture.height}
        return {"path": self.path, **size, "simulated": self.simulated}


async def look(request: LookRequest, emit: Emit, asker: Asker) -> LookResult:
    path = screenshot.picture_path(request.output)
    await confirm_replacing(path, asker)
    async with reach_board(request.board, asker, emit) as board:
        return LookResult(path, await screenshot.look(board, path), board.facts.simulated)
