"""`dpudeck wifi`."""

import click

from dpudeck import wifi as verbs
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
async def wifi(out: Output, request: verbs.WifiRequest) -> None:
    """Join an Ultra96 to a 2.4 GHz Wi-Fi NETWORK, now and at every boot.

    The password is asked for, or taken from DPUDECK_WIFI_PASSWORD. An open network has none.

    The board is locked down before it joins. If root still has the stock password, it gets
    DPUDECK_NEW_PASSWORD, or one that dpudeck makes and keeps in a file that only you can read.
    """
    if forgotten := (await out.call(verbs.wifi, request)).forgotten:
        out.say(forgotten)
