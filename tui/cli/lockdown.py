"""`dpudeck lockdown`."""

import sys
from pathlib import Path

import click

from tui.cli.command import reporting
from tui.cli.options import board_option, yes_option
from tui.cli.output import Output


@click.command("lockdown")
@board_option
@click.option(
    "--show", "file", type=click.Path(path_type=Path), help="Every board of this show instead."
)
@click.option("--check", is_flag=True, help="Only list what is open.")
@click.option("--undo", is_flag=True, help="Put back the password, the keys and the services.")
@yes_option
@reporting
async def lockdown_command(
    out: Output, address: str | None, file: Path | None, check: bool, undo: bool, yes: bool
) -> None:
    """Close a board to visitors, or undo that.

    Installs and tests an SSH key, sets root's password, and closes the access point, web app,
    telnet, ftp and tcf-agent. The password is DPUDECK_NEW_PASSWORD, or is asked for. With none
    given, dpudeck makes one and keeps it in a file that only you can read.
    """
    from assets.core.errors import Misuse
    from demos.board import fleet, lockdown
    from demos.board.board import open_board
    from demos.show.controller import Show
    from demos.show.file import load_show

    if (check and undo) or (file and (address or check)):
        fix = "--check goes with neither --undo nor --show, and --show not with --board."
        raise Misuse("usage", "Those options do not go together.", fix)
    show = Show(load_show(file), file, out.emit) if file else None
    password = None
    if not (check or undo):
        if not yes:
            out.old_confirm(f"{lockdown.WHAT_IT_DOES} Go ahead?")
        password = await lockdown.new_password(out if sys.stdin.isatty() else None, out.emit)
    if show:
        try:
            await show.lock_down(password)
        finally:
            out.result(boards=fleet.fields(show.outcomes))
        return
    async with open_board(address, asker=out, emit=out.emit) as board:
        if password:
            out.say(f"The board is {await lockdown.lock_down(board, password, out.emit)}.")
        elif undo:
            undone = await lockdown.undo(board)
            out.say("The lock-down is undone." if undone else "The board was not locked down.")
        exposed = await lockdown.open_doors(board)
        out.result(open=exposed, simulated=board.facts.simulated)
        if not password:
            out.say(f"Open to visitors: {', '.join(exposed) or lockdown.NOTHING_KNOWN}.")
