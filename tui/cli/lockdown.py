"""`dpudeck lockdown`."""

import sys
from pathlib import Path

import click

from demos.board.lockdown import NOTHING_KNOWN
from dpudeck.lockdown import LockdownRequest, lock_down
from tui.cli.command import reporting
from tui.cli.options import board_option, yes_option
from tui.cli.output import Output


@click.command()
@board_option
@click.option("--show", type=click.Path(path_type=Path), help="Every board of this show instead.")
@click.option("--check", is_flag=True, help="Only list what is open.")
@click.option("--undo", is_flag=True, help="Put back the password, the keys and the services.")
@yes_option
@reporting
async def lockdown(
    out: Output, board: str | None, show: Path | None, check: bool, undo: bool
) -> None:
    """Close a board to visitors, or undo that.

    Installs and tests an SSH key, sets root's password, and closes the access point, web app,
    telnet, ftp and tcf-agent. The password is DPUDECK_NEW_PASSWORD, or is asked for. With none
    given, dpudeck makes one and keeps it in a file that only you can read.
    """
    at_terminal = bool(sys.stdin) and sys.stdin.isatty()
    request = LockdownRequest(
        board=board, show=show, check=check, undo=undo, ask_password=at_terminal
    )
    result = await out.call(lock_down, request)
    if result.done:
        out.say(result.done)
    if (check or undo) and not show:
        out.say(f"Open to visitors: {', '.join(result.open) or NOTHING_KNOWN}.")
