"""Starts a demo, and follows what a board plays."""

from typing import Any, Literal

from assets.core.asking import Asker
from assets.core.events import Emit
from assets.core.running import blocking
from demos.board.board import open_board
from demos.run import watch
from demos.run.choice import Choice, canonical, with_own_model
from demos.run.runner import kept_runner
from demos.run.status import Status
from dpudeck.verb import Request, Result


class RunRequest(Request, frozen=True):
    demo: str
    board: str | None = None
    source: str | None = None
    threads: int | None = None
    mode: str | None = None
    seconds: float | None = None
    # When the verb returns. "started" is for a front end that follows the board anyway.
    until: Literal["started", "working", "ended"] = "ended"


class RunResult(Result, frozen=True):
    demo: str
    simulated: bool
    last: Status | None = None

    def fields(self) -> dict[str, Any]:
        ending = {"running": self.last.running, "results": self.last.results} if self.last else {}
        return {"demo": self.demo, "simulated": self.simulated, **ending}


class FollowRequest(Request, frozen=True):
    board: str | None = None


async def run(request: RunRequest, emit: Emit, asker: Asker) -> RunResult:
    """Emits the demo's `Status` and output. Cancelling it while it follows stops the demo."""
    asked = Choice(request.demo, request.source, request.threads, request.mode, request.seconds)
    choice = await blocking(lambda: canonical(with_own_model(asked)))
    async with open_board(request.board, asker=asker, emit=emit) as board:
        result = RunResult(choice.demo, board.facts.simulated)
        emit(result)
        if request.until == "started":
            await kept_runner(board).start(choice, emit)
            return result
        until = watch.under_way if request.until == "working" else watch.ended
        last = await watch.run_demo(kept_runner(board), choice, emit, until)
    result = RunResult(result.demo, result.simulated, last)
    if last.fault:
        emit(result)
        raise last.fault.error()
    return result


async def follow(request: FollowRequest, emit: Emit, asker: Asker) -> Result:
    """Emits the `Status` and output of whatever plays, until it is cancelled. Stops nothing."""
    async with open_board(request.board, asker=asker, emit=emit) as board:
        await watch.follow(kept_runner(board), emit, until=lambda _: False)
    return Result()
