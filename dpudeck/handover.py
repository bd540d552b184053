"""Packs a booth for a colleague's laptop, and takes one over."""

from pathlib import Path

from assets.core.asking import Asker, Confirmation
from assets.core.events import Emit
from assets.core.running import blocking
from assets.core.text import plural
from demos.ready import handover
from dpudeck.verb import Request, Result, confirm_replacing


class ExportBoothRequest(Request, frozen=True):
    show: Path
    output: Path
    with_key: bool = False


class ImportBoothRequest(Request, frozen=True):
    file: Path
    # By default a new folder of the file's name.
    folder: Path | None = None


class BoothResult(Result, frozen=True):
    summary: str
    clips: list[str]
    boards: list[dict[str, str]]
    with_key: bool
    # The zip that was written, or the show that was unpacked.
    path: Path | None = None
    show: Path | None = None
    NOT_IN_JSON = ("summary",)


async def export_booth(request: ExportBoothRequest, emit: Emit, asker: Asker) -> BoothResult:
    await confirm_replacing(request.output, asker)
    index, notes = await blocking(
        lambda: handover.hand_over(request.show, request.output, with_key=request.with_key)
    )
    for note in notes:
        emit(note)
    return _result(index, path=request.output)


async def import_booth(request: ImportBoothRequest, emit: Emit, asker: Asker) -> BoothResult:
    index = await blocking(lambda: handover.read_handover(request.file))
    if changes := await blocking(lambda: handover.changes_to_saved_boards(index)):
        await asker.confirm(Confirmation("\n".join(changes), "Go ahead?", "Go ahead"))
    folder = request.folder or Path(request.file.stem)
    return _result(index, show=await blocking(lambda: handover.take_over(request.file, folder)))


def _result(
    index: handover.Handover, *, path: Path | None = None, show: Path | None = None
) -> BoothResult:
    clips, saved = plural(len(index.clips), "clip"), plural(len(index.boards), "saved board")
    summary = f"{index.show}, {clips} and {saved}{', with the key' if index.with_key else ''}"
    boards = [{"name": board.name, "address": board.address} for board in index.boards]
    return BoothResult(summary, index.clips, boards, index.with_key, path, show)
