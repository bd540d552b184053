"""Lists, saves and forgets boards, and moves one from serial to SSH."""

from typing import Any

from assets.core.asking import Asker, Confirmation
from assets.core.events import Emit, Note
from assets.core.running import blocking
from demos.board import network
from demos.board.fleet import reach_board
from demos.link import saved
from demos.link.discovery import Candidate, SerialPort, candidates, serial_ports
from dpudeck.verb import Request, Result


class ListBoardsRequest(Request, frozen=True):
    pass


class ListBoardsResult(Result, frozen=True):
    boards: list[saved.SavedBoard]
    ports: list[SerialPort]
    last: str | None
    candidates: list[Candidate]

    def fields(self) -> dict[str, Any]:
        names = ("name", "address", "model", "id")
        boards = [{name: getattr(board, name) or None for name in names} for board in self.boards]
        return {"boards": boards, "ports": self.ports, "last": self.last}


async def list_boards(request: ListBoardsRequest, emit: Emit, asker: Asker) -> ListBoardsResult:
    known = saved.book().load()
    ports, found = await blocking(serial_ports), await blocking(candidates)
    return ListBoardsResult(known.boards, ports, known.last or None, found)


class ConnectRequest(Request, frozen=True):
    board: str | None = None
    # The name to save it under.
    save: str | None = None
    ssh: bool = False


class ConnectResult(Result, frozen=True):
    name: str | None
    address: str
    model: str | None
    hostname: str
    id: str | None
    ssh_addresses: list[str]
    simulated: bool


async def connect(request: ConnectRequest, emit: Emit, asker: Asker) -> ConnectResult:
    """Tells about a board, after saving it or moving it to SSH if asked to."""
    name = None if request.save is None else saved.check_name(request.save)
    async with reach_board(request.board, asker, emit) as board:
        if name:
            await board.connection.save(name)
        if request.ssh:
            await network.move_to_ssh(board)
        facts = board.facts
        return ConnectResult(
            name=board.connection.name or None,
            address=board.link.address,
            model=facts.model.id if facts.model else None,
            hostname=facts.hostname,
            id=facts.id or None,
            ssh_addresses=[str(each) for each in (await network.ssh_addresses(board)).values()],
            simulated=facts.simulated,
        )


class ForgetRequest(Request, frozen=True):
    # A saved board's, or an address whose host keys are pinned.
    name: str


class ForgetResult(Result, frozen=True):
    # In words.
    forgotten: str
    NOT_IN_JSON = ("forgotten",)


async def forget(request: ForgetRequest, emit: Emit, asker: Asker) -> ForgetResult:
    # The wizard has no other use for the reader of show files.
    from demos.show.recent import cost_of_forgetting

    if cost := cost_of_forgetting(request.name):
        emit(Note(cost, "warning"))
        situation = "A show needs this board."
        await asker.confirm(Confirmation(situation, "Forget it all the same?", "Forget"))
    return ForgetResult(saved.forget(request.name))
