"""`dpudeck boards`, `wifi`, `poweroff`, `lockdown`, `put` and `get`."""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

import dpudeck.boards
import dpudeck.power
import dpudeck.transfer
import dpudeck.wifi
from assets.catalog.advice import NO_PORT
from demos.board.lockdown import NOTHING_KNOWN
from dpudeck.lockdown import LockdownRequest, lock_down
from tui.cli.command import reporting
from tui.cli.options import (
    board_option,
    boards_option,
    one_board_option,
    replace_option,
    yes_option,
)
from tui.cli.output import Output


@click.command()
@one_board_option("Connect, and tell about this board.")
@click.option("--save", metavar="NAME", help="Save the board under this name.")
@click.option("--ssh", is_flag=True, help="Learn its address over serial, and move to SSH.")
@click.option("--forget", metavar="NAME", help="Forget a saved board, or an address's host keys.")
@click.option("--yes", "-y", is_flag=True, help="Take a name from another board, or a show.")
@reporting
async def boards(out: Output, request: dpudeck.boards.ConnectRequest, forget: str | None) -> None:
    """List saved boards and serial ports. Nothing is contacted without --board, --save or --ssh."""
    connecting = request.board or request.save is not None or request.ssh
    if forget is not None:
        if connecting:
            raise click.UsageError("--forget goes alone.")
        # A script is only warned of a show that needs the board.
        out.yes = out.yes or not sys.stdin.isatty()
        result = await out.call(dpudeck.boards.forget, dpudeck.boards.ForgetRequest(name=forget))
        out.say(f"Forgot {result.forgotten}.")
    elif connecting:
        _describe(out, await out.call(dpudeck.boards.connect, request))
    else:
        _list(out, await out.call(dpudeck.boards.list_boards, dpudeck.boards.ListBoardsRequest()))


def _list(out: Output, found: dpudeck.boards.ListBoardsResult) -> None:
    if rows := [(each.address, each.kind, each.about) for each in found.candidates]:
        out.table(("BOARD", "KIND", "ABOUT"), rows)
    else:
        out.say("No board is saved, and no USB serial port is plugged in.")
        out.say("Plug in a board's USB cable, or give its address: --board ssh://HOST --save NAME")
    if not found.ports:
        out.say(NO_PORT)


def _describe(out: Output, board: dpudeck.boards.ConnectResult) -> None:
    for field in ("name", "address", "model", "hostname", "id"):
        out.say(f"{field:10}{getattr(board, field) or '-'}")
    out.say(f"{'ssh':10}{', '.join(board.ssh_addresses) or '-'}")
    if board.simulated:
        out.say("This board is SIMULATED.")
    if board.ssh_addresses and not board.address.startswith(("ssh://", "sim:")):
        out.say("SSH is faster. Add --ssh to move to it.")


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
async def wifi(out: Output, request: dpudeck.wifi.WifiRequest) -> None:
    """Join an Ultra96 to a 2.4 GHz Wi-Fi NETWORK, now and at every boot.

    The password is asked for, or taken from DPUDECK_WIFI_PASSWORD. An open network has none.

    The board is locked down before it joins. If root still has the stock password, it gets
    DPUDECK_NEW_PASSWORD, or one that dpudeck makes and keeps in a file that only you can read.
    """
    if forgotten := (await out.call(dpudeck.wifi.wifi, request)).forgotten:
        out.say(forgotten)


@click.command()
@boards_option
@click.option("--reboot", is_flag=True, help="Reboot instead, and wait until it is back.")
@reporting
async def poweroff(out: Output, request: dpudeck.power.PoweroffRequest) -> None:
    """Shut boards down cleanly. If one fails, the rest are still done."""
    await out.call(dpudeck.power.poweroff, request)


@click.command()
@board_option
@click.option("--show", type=click.Path(path_type=Path), help="Every board of this show instead.")
@click.option("--check", is_flag=True, help="Only list what is open.")
@click.option("--undo", is_flag=True, help="Put back the password, the keys and the services.")
@yes_option
@reporting
async def lockdown(out: Output, request: LockdownRequest) -> None:
    """Close a board to visitors, or undo that.

    Installs and tests an SSH key, sets root's password, and closes the access point, web app,
    telnet, ftp and tcf-agent. On Ubuntu it replaces the account's stock password, and stops
    JupyterLab. The password is DPUDECK_NEW_PASSWORD, or is asked for. With none given, dpudeck
    makes one and keeps it in a file that only you can read.
    """
    at_terminal = bool(sys.stdin) and sys.stdin.isatty()
    result = await out.call(lock_down, replace(request, ask_password=at_terminal))
    if result.done:
        out.say(result.done)
    if (request.check or request.undo) and not request.show:
        out.say(f"Open to visitors: {', '.join(result.open) or NOTHING_KNOWN}.")


LOCAL = click.Path(readable=False, path_type=Path)


@click.command()
@click.argument("local", type=LOCAL)
@click.argument("remote", required=False)
@boards_option
@replace_option
@reporting
async def put(out: Output, request: dpudeck.transfer.PutRequest) -> None:
    """Copy a LOCAL file or folder to a board, and check what arrived.

    REMOTE counts from the board's home. If it is a folder or ends in /, the copy goes inside.
    """
    await out.call(dpudeck.transfer.put, request)


@click.command()
@click.argument("remote")
@click.argument("local", type=LOCAL, required=False)
@board_option
@replace_option
@reporting
async def get(out: Output, request: dpudeck.transfer.GetRequest) -> None:
    """Copy a REMOTE file or folder from a board, and check what arrived.

    REMOTE counts from the board's home. If LOCAL is a folder, the copy goes inside.
    """
    await out.call(dpudeck.transfer.get, request)
