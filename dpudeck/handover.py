"""Packs a booth for a colleague's laptop, and takes one over."""

from pathlib import Path

from msgspec.structs import replace

from assets.core.asking import Asker, Confirmation
from assets.core.errors import DeckError
from assets.core.events import Emit, Note
from assets.core.running import blocking
from assets.core.text import plural
from demos.ready import handover
from demos.ready.packing import programs_of
from demos.show.booth import load_booth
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
    files: list[str]
    boards: list[dict[str, str]]
    with_key: bool
    # The zip that was written, or the show that was unpacked.
    path: Path | None = None
    show: Path | None = None
    # What that show runs on its boards, apart from the catalogue's demos.
    programs: list[str] | None = None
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
    show = await blocking(lambda: handover.take_over(request.file, folder))
    try:
        programs = await blocking(lambda: programs_of(load_booth(show)))
    except DeckError as error:
        text = f"Its show has a mistake, so its programs are not listed. {error.message}"
        emit(Note(f"{text} {error.fix}", "warning"))
        return _result(index, show=show)
    if programs:
        listed = "".join(f"\n  {program}" for program in programs)
        emit(Note(f"Its show runs these on the boards, as root:{listed}", "warning"))
    return replace(_result(index, show=show), programs=programs)


def _result(
    index: handover.Handover, *, path: Path | None = None, show: Path | None = None
) -> BoothResult:
    clips, saved = plural(len(index.clips), "clip"), plural(len(index.boards), "saved board")
    others = f", {plural(len(index.files), 'other file')}" if index.files else ""
    key = ", with the key" if index.with_key else ""
    summary = f"{index.show}, {clips}{others} and {saved}{key}"
    boards = [{"name": board.name, "address": board.address} for board in index.boards]
    return BoothResult(summary, index.clips, index.files, boards, index.with_key, path, show)
