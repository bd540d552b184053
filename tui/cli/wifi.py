"""`dpudeck wifi`."""

import click

from tui.cli.command import reporting
from tui.cli.options import board_option, yes_option
from tui.cli.output import Output


@click.command()
@click.argument("network", required=False)
@board_option
@click.option("--forget", is_flag=True, help="Go back to the access point at the next boot.")
@click.option(
    "--lockdown/--no-lockdown",
    default=True,
    help="Lock the board down first, as is the default, or leave its password and services.",
)
@yes_option
@reporting
async def wifi(
    out: Output, network: str | None, address: str | None, forget: bool, lockdown: bool, yes: bool
) -> None:
    """Join an Ultra96 to a 2.4 GHz Wi-Fi NETWORK, now and at every boot.

    The password is asked for, or taken from DPUDECK_WIFI_PASSWORD. An open network has none.

    The board is locked down before it joins. If root still has the stock password, it gets
    DPUDECK_NEW_PASSWORD, or one that dpudeck makes and keeps in a file that only you can read.
    """
    from demos.board.board import open_board
    from demos.board.network import CUTS_LINK, forget_wifi, join_wifi, require_wifi
    from demos.ready.batch import wifi_password

    if forget == (network is not None):
        raise click.UsageError("Give a network's name, or --forget.")
    async with open_board(address, asker=out, emit=out.emit) as board:
        if network is None:
            out.say(await forget_wifi(board))
            return
        await require_wifi(board)
        password = await wifi_password(network, out)
        if not (board.link.serial or yes):
            out.old_confirm(f"{CUTS_LINK} Go ahead?")
        out.result(ssh=str(await join_wifi(board, network, password, out.emit, lock=lockdown)))
