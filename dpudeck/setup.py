"""Does a board's first-boot and per-boot steps, and installs the clips or DPU that it lacks."""

from functools import partial

from msgspec import UNSET, Struct, UnsetType

from assets.catalog.advice import use_ssh
from assets.core.asking import NOBODY, Asker
from assets.core.events import Emit, Note
from demos.board import clips
from demos.board.board import Board
from demos.board.network import ssh_addresses
from demos.board.pynq import set_up_with_pynq
from demos.run.choice import check_mode
from dpudeck.each_board import BoardRow, BoardsRequest, BoardsResult, fill_rows


class SetupRequest(BoardsRequest, frozen=True):
    # None leaves these as the board has them.
    mode: str | None = None
    kernel_messages: bool | None = None
    no_resume: bool = False
    no_clips: bool = False
    # A yes, given beforehand, to installing or mending PYNQ on Ubuntu.
    install_pynq: bool = False
    # Whether to repeat the slow steps that this boot has already had.
    again: bool = True


class SetUpBoard(Struct):
    model: str | None
    simulated: bool
    # Unset until the steps have worked.
    id: str | UnsetType | None = UNSET


class SetupResult(BoardsResult[SetUpBoard], frozen=True):
    pass


async def setup(request: SetupRequest, emit: Emit, asker: Asker) -> SetupResult:
    mode = None if request.mode is None else check_mode(request.mode)

    async def set_up(board: Board, row: BoardRow[SetUpBoard], emit: Emit) -> None:
        model = board.facts.model
        row.found = SetUpBoard(model.id if model else None, row.simulated)
        if request.no_resume:
            await board.remove_resume()
        steps = partial(
            board.setup,
            emit,
            mode=mode,
            kernel_messages=request.kernel_messages,
            again=request.again,
        )
        if board.facts.platform.ubuntu and request.again:
            # Several boards are set up at once, so none of them may ask.
            asked = NOBODY if request.several else asker
            await set_up_with_pynq(board, steps, emit, asked, agreed=request.install_pynq)
        else:
            await steps()
        row.found.id = board.facts.id or None
        if not request.no_clips:
            await clips.install(board.shell, emit)
        if board.link.serial and (found := await ssh_addresses(board)):
            places = ", ".join(map(str, found.values()))
            emit(Note(f"SSH is faster, and is at {places}. {use_ssh(board.name)}"))
        name = f"{board.name} (SIMULATED)" if row.simulated else board.name
        row.result = f"{name} is set up. 'dpudeck run DEMO' starts a demo."

    return await fill_rows(SetupResult, request, set_up, emit, asker)
