"""Builds a board's platform and card image from source."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from assets.catalog.boards import board_model
from assets.core.asking import Asker
from assets.core.events import CancelFlag, Emit
from assets.core.running import blocking, stoppable
from dpudeck.verb import Request, Result
from toolbox.rebuild import Rebuild, SourceTree, StepOutcome, check_computer, next_steps


class RebuildRequest(Request, frozen=True):
    """`redo` runs again, with every step after it. `min_free` is in gigabytes."""

    model: str
    folder: Path | None = None
    redo: str = ""
    min_free: float | None = None
    only_check: bool = False
    dry_run: bool = False


class RebuildResult(Result, frozen=True):
    folder: Path
    steps: list[StepOutcome] = []
    image: Path | None = None
    arch: Path | None = None
    next_steps: list[str] = []
    dry_run: bool = False
    script: list[str] = []

    def fields(self) -> dict[str, Any]:
        fields = super().fields()
        if self.dry_run:
            del fields["steps"]
        return fields


async def rebuild(request: RebuildRequest, emit: Emit, asker: Asker) -> RebuildResult:
    tree = SourceTree(board_model(request.model), request.folder)
    work = await blocking(lambda: Rebuild(tree, request.redo))
    if request.dry_run:
        return RebuildResult(tree.folder, work.steps(), dry_run=True, script=work.script())
    gigabytes = work.gigabytes() if request.min_free is None else request.min_free

    def check_and_build(cancel: CancelFlag) -> None:
        check_computer(tree, gigabytes, emit, cancel)
        if not request.only_check:
            work.run(emit, cancel)

    try:
        if request.only_check or not work.finished:
            await stoppable(check_and_build)
    finally:
        emit(result := RebuildResult(tree.folder, work.steps()))
    if request.only_check:
        return result
    return replace(result, image=tree.image, arch=tree.arch, next_steps=next_steps(tree))
