"""`dpudeck backup`."""

import click

from dpudeck import backup as verbs
from tui.cli.command import reporting
from tui.cli.options import replace_option
from tui.cli.output import Output


@click.command()
@click.argument("device")
@click.argument("file")
@click.option("--exact", is_flag=True, help="Save every byte of the card, free space too.")
@replace_option
@reporting
async def backup(out: Output, request: verbs.BackupRequest) -> None:
    """Save a card as an image that 'dpudeck flash' writes back.

    FILE's ending picks the format: .gz, .zst, .xz, .bz2, .zip, or .img for none.
    """
    out.say((await out.call(verbs.backup, request)).path)
