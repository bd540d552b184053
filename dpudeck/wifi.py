"""Joins an Ultra96 to a Wi-Fi network, or has it forget the network."""

from assets.core.asking import Asker, Confirmation
from assets.core.errors import Misuse
from assets.core.events import Emit
from demos.board import network
from demos.board.fleet import reach_board
from dpudeck.verb import Request, Result


class WifiRequest(Request, frozen=True):
    network: str | None = None
    board: str | None = None
    forget: bool = False
    lockdown: bool = True


class WifiResult(Result, frozen=True):
    # After joining: where SSH answers. After forgetting: what follows, in words.
    ssh: str = ""
    forgotten: str = ""
    NOT_IN_JSON = ("forgotten",)


async def wifi(request: WifiRequest, emit: Emit, asker: Asker) -> WifiResult:
    ssid = request.network
    if request.forget == (ssid is not None):
        raise Misuse("usage", "Give a network's name, or --forget.", "See 'dpudeck wifi --help'.")
    async with reach_board(request.board, asker, emit) as board:
        if ssid is None:
            return WifiResult(forgotten=await network.forget_wifi(board))
        await network.require_wifi(board)
        password = await network.wifi_password(ssid, asker)
        if not board.link.serial:
            await asker.confirm(Confirmation(network.CUTS_LINK, "Go ahead?", "Join", danger=False))
        address = await network.join_wifi(board, ssid, password, emit, lock=request.lockdown)
    return WifiResult(ssh=str(address))
