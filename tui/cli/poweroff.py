"""`dpudeck poweroff`."""

import click

from dpudeck import power
from tui.cli.command import reporting
from tui.cli.options import boards_option
from tui.cli.output import Output


@click.command()
@boards_option
@click.option("--reboot", is_flag=True, help="Reboot instead, and wait until it is back.")
@reporting
async def poweroff(out: Output, request: power.PoweroffRequest) -> None:
    """Shut boards down cleanly. If one fails, the rest are still done."""
    await out.call(power.poweroff, request)
