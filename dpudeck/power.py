"""Shuts boards down, or reboots them."""

from typing import Any

from assets.core.asking import Asker
from assets.core.events import Emit, Step
from demos.board import fleet
from demos.board.board import Board
from dpudeck.each_board import BoardsRequest
from dpudeck.verb import Result


class PoweroffRequest(BoardsRequest, frozen=True):
    reboot: bool = False


class PoweroffResult(Result, frozen=True):
    outcomes: fleet.Outcomes

    def fields(self) -> dict[str, Any]:
        return {"boards": fleet.fields(self.outcomes)}


async def poweroff(request: PoweroffRequest, emit: Emit, asker: Asker) -> PoweroffResult:
    async def halt(address: str, board: Board) -> None:
        await (board.reboot() if request.reboot else board.poweroff())
        emit(Step(address, "done", "rebooted" if request.reboot else fleet.SHUTTING_DOWN))

    addresses = request.addresses()
    for address in addresses:
        emit(Step(address, "running"))
    outcomes = await fleet.on_boards(addresses, halt, asker, emit)
    fleet.tell_failures(outcomes, emit)
    result = PoweroffResult(outcomes)
    if error := fleet.failure(outcomes):
        emit(result)
        raise error
    return result
