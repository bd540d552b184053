"""`dpudeck boards`."""

import sys

import click

from assets.catalog.advice import NO_PORT
from dpudeck import boards as verbs
from tui.cli.command import reporting
from tui.cli.options import one_board_option
from tui.cli.output import Output


@click.command()
@one_board_option("Connect, and tell about this board.")
@click.option("--save", metavar="NAME", help="Save the board under this name.")
@click.option("--ssh", is_flag=True, help="Learn its address over serial, and move to SSH.")
@click.option("--forget", metavar="NAME", help="Forget a saved board, or an address's host keys.")
@click.option("--yes", "-y", is_flag=True, help="Take a name from another board, or a show.")
@reporting
async def boards(
    out: Output, board: str | None, save: str | None, ssh: bool, forget: str | None
) -> None:
    """List saved boards and serial ports. Nothing is contacted without --board, --save or --ssh."""
    if forget is not None:
        if board or save or ssh:
            raise click.UsageError("--forget goes alone.")
        # A script is only warned of a show that needs the board.
        out.yes = out.yes or not sys.stdin.isatty()
        result = await out.call(verbs.forget, verbs.ForgetRequest(name=forget))
        out.say(f"Forgot {result.forgotten}.")
    elif board or save is not None or ssh:
        request = verbs.ConnectRequest(board=board, save=save, ssh=ssh)
        _describe(out, await out.call(verbs.connect, request))
    else:
        _list(out, await out.call(verbs.list_boards, verbs.ListBoardsRequest()))


def _list(out: Output, found: verbs.ListBoardsResult) -> None:
    if rows := [(each.address, each.kind, each.about) for each in found.candidates]:
        out.table(("BOARD", "KIND", "ABOUT"), rows)
    else:
        out.say("No board is saved, and no USB serial port is plugged in.")
        out.say("Plug in a board's USB cable, or give its address: --board ssh://HOST --save NAME")
    if not found.ports:
        out.say(NO_PORT)


def _describe(out: Output, board: verbs.ConnectResult) -> None:
    for field in ("name", "address", "model", "hostname", "id"):
        out.say(f"{field:10}{getattr(board, field) or '-'}")
    out.say(f"{'ssh':10}{', '.join(board.ssh_addresses) or '-'}")
    if board.simulated:
        out.say("This board is SIMULATED.")
    if board.ssh_addresses and not board.address.startswith(("ssh://", "sim:")):
        out.say("SSH is faster. Add --ssh to move to it.")
