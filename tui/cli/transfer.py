"""`dpudeck put` and `get`."""

from pathlib import Path

import click

from dpudeck import transfer
from tui.cli.command import reporting
from tui.cli.options import board_option, boards_option, replace_option
from tui.cli.output import Output

LOCAL = click.Path(readable=False, path_type=Path)


@click.command()
@click.argument("local", type=LOCAL)
@click.argument("remote", required=False)
@boards_option
@replace_option
@reporting
async def put(out: Output, request: transfer.PutRequest) -> None:
    """Copy a LOCAL file or folder to a board, and check what arrived.

    REMOTE counts from the board's home. If it is a folder or ends in /, the copy goes inside.
    """
    await out.call(transfer.put, request)


@click.command()
@click.argument("remote")
@click.argument("local", type=LOCAL, required=False)
@board_option
@replace_option
@reporting
async def get(out: Output, request: transfer.GetRequest) -> None:
    """Copy a REMOTE file or folder from a board, and check what arrived.

    REMOTE counts from the board's home. If LOCAL is a folder, the copy goes inside.
    """
    await out.call(transfer.get, request)
