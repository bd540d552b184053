"""Shuts boards down, or reboots them."""

from assets.core.asking import Asker
from assets.core.events import Emit, Step
from demos.board import fleet
from demos.board.board import Board
from dpudeck.each_board import BoardsRequest, OutcomesResult


class PoweroffRequest(BoardsRequest, frozen=True):
    reboot: bool = False


async def poweroff(request: PoweroffRequest, emit: Emit, asker: Asker) -> OutcomesResult:
    async def halt(address: str, board: Board) -> None:
        await (board.reboot() if request.reboot else board.poweroff())
        emit(Step(address, "done", "rebooted" if request.reboot else fleet.SHUTTING_DOWN))

    addresses = request.addresses()
    for address in addresses:
        emit(Step(address, "running"))
    outcomes = await fleet.on_boards(addresses, halt, asker, emit)
    return OutcomesResult(outcomes).checked(emit)
