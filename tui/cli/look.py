"""`dpudeck look`."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tui.cli.command import reporting
from tui.cli.options import board_option, output_option
from tui.cli.output import Output

if TYPE_CHECKING:
    from demos.board.screenshot import Picture


@click.command()
@board_option
@output_option("The PNG file to write. Default: monitor-DATE-TIME.png here.")
@reporting
async def look(out: Output, address: str | None, output: Path | None, yes: bool) -> None:
    """Take a picture of the board's monitor, over SSH, and preview it."""
    from demos.board import screenshot
    from demos.board.board import open_board

    path = screenshot.picture_path(output)
    out.confirm_replacing(path, yes)
    async with open_board(address, asker=out, emit=out.emit) as board:
        picture = await screenshot.look(board, path)
        simulated = board.facts.simulated
    out.result(path=path, width=picture.width, height=picture.height, simulated=simulated)
    if sys.stdout.isatty() and not (out.as_json or os.environ.get("NO_COLOR")):
        _preview(picture)
    mark = ", SIMULATED" if simulated else ""
    out.say(f"Saved {path} ({picture.width}x{picture.height}{mark}).")


def _preview(picture: "Picture") -> None:
    columns, lines = shutil.get_terminal_size()
    for row in picture.cells(columns, lines - 3):
        click.echo("".join(click.style("▀", fg=upper, bg=lower) for upper, lower in row))
