"""`dpudeck look`."""

import os
import shutil
import sys

import click

from dpudeck import look as verbs
from tui.cli.command import reporting
from tui.cli.options import board_option, output_option
from tui.cli.output import Output


@click.command()
@board_option
@output_option("The PNG file to write. Default: monitor-DATE-TIME.png here.")
@reporting
async def look(out: Output, request: verbs.LookRequest) -> None:
    """Take a picture of the board's monitor, over SSH, and preview it."""
    result = await out.call(verbs.look, request)
    picture, mark = result.picture, ", SIMULATED" if result.simulated else ""
    if sys.stdout.isatty() and not (out.as_json or os.environ.get("NO_COLOR")):
        columns, lines = shutil.get_terminal_size()
        for row in picture.cells(columns, lines - 3):
            click.echo("".join(click.style("▀", fg=upper, bg=lower) for upper, lower in row))
    out.say(f"Saved {result.path} ({picture.width}x{picture.height}{mark}).")
