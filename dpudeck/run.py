"""Starts a demo, and follows what a board plays."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import Misuse
from assets.core.events import Emit, Event, Note
from demos.board.board import open_board
from demos.own.saved import claim_folder, question_before_saving
from demos.run import watch
from demos.run.changes import ChangeWatcher
from demos.run.choice import Choice
from demos.run.launch import endless
from demos.run.own_run import ChoiceReader, ModelWishes, run_and_save
from demos.run.runner import kept_runner
from demos.run.status import Status
from dpudeck.verb import Request, Result


class RunRequest(Request, frozen=True):
    # A name from the catalogue, or the path of a model or a script.
    demo: str
    board: str | None = None
    source: str | None = None
    threads: int | None = None
    mode: str | None = None
    seconds: float | None = None
    # When the verb returns. "started" is for a front end that follows the board anyway.
    until: Literal["started", "working", "ended"] = "ended"
    # A clip or pictures play until they are stopped. For a front end that shows the picture.
    repeat: bool = False
    labels: Path | None = None
    family: str | None = None
    scaling: str | None = None
    save: Path | None = None
    # For a script.
    words: tuple[str, ...] = ()
    watch: bool = False


class RunResult(Result, frozen=True):
    demo: str
    simulated: bool
    last: Status | None = None

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"demo": self.demo, "simulated": self.simulated}
        if last := self.last:
            fields |= {"running": last.running, "results": last.results}
            if last.stages:
                fields |= {"stages": last.stages, "slowest": last.slowest}
            if last.exit_status is not None:
                fields["exit_status"] = last.exit_status
        return fields


class FollowRequest(Request, frozen=True):
    board: str | None = None


async def run(request: RunRequest, emit: Emit, asker: Asker) -> RunResult:
    """Emits the demo's `Status` and output. Cancelling it while it follows stops the demo."""
    asked = Choice(request.demo, request.source, request.threads, request.mode, request.seconds)
    wishes = ModelWishes(request.labels, request.family, request.scaling)
    reader = ChoiceReader(asked, wishes, request.words, asker)
    _check(request, reader.kind)
    first = await reader.read()
    if request.watch and not (first.own or first.brought):
        fix = "Give a model or a script of your own."
        raise Misuse("usage", f"{first.demo} has no files here to watch.", fix)
    if request.save and (question := question_before_saving(request.save, request.source)):
        await asker.confirm(question)

    result: RunResult

    def timed(choice: Choice) -> Choice:
        choice = replace(choice, seconds=None) if request.watch else choice
        return endless(choice) if (request.repeat or request.watch) and not request.save else choice

    def keep_last(event: Event) -> None:
        nonlocal result
        if isinstance(event, Status):
            result = replace(result, last=event)
        emit(event)

    async def play(choice: Choice, until: watch.Condition) -> Status:
        if request.save:
            return await run_and_save(runner, timed(choice), request.save, keep_last, until)
        return await watch.run_demo(runner, timed(choice), keep_last, until)

    async with contextlib.AsyncExitStack() as stack:
        board = await stack.enter_async_context(open_board(request.board, asker=asker, emit=emit))
        if request.save:
            stack.enter_context(claim_folder(request.save))
        runner, result = kept_runner(board), RunResult(first.demo, board.facts.simulated)
        emit(result)
        if first.brought and result.simulated:
            emit(Note("This board is simulated: no network runs, and what it finds is made up."))
        try:
            if request.until == "started":
                await runner.start(timed(first), emit)
            elif request.watch:
                await ChangeWatcher(runner, reader, play, emit).watch(first, request.seconds)
                result = replace(result, last=replace(result.last or Status(), running=None))
            else:
                await play(first, watch.under_way if request.until == "working" else watch.ended)
        except asyncio.CancelledError:
            # Ctrl+C is how a model's run usually ends, and its times are still wanted.
            if result.last and result.last.stages:
                emit(replace(result, last=replace(result.last, running=None)))
            raise
    if result.last and result.last.fault:
        emit(result)
        raise result.last.fault.error()
    return result


def _check(request: RunRequest, kind: str) -> None:
    if request.save and kind != "model":
        fix = "'dpudeck look' saves the picture of any demo, and 'dpudeck get' a script's files."
        raise Misuse("usage", "--save is for a model that is run by itself.", fix)
    if (request.save or request.watch) and request.until != "ended":
        message = "--save and --watch need dpudeck to stay, so they do not go with --detach."
        raise Misuse("usage", message, "Leave one of them out.")


async def follow(request: FollowRequest, emit: Emit, asker: Asker) -> Result:
    """Emits the `Status` and output of whatever plays, until it is cancelled. Stops nothing."""
    async with open_board(request.board, asker=asker, emit=emit) as board:
        await watch.follow(kept_runner(board), emit, until=lambda _: False)
    return Result()
