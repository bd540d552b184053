"""`dpudeck verify`."""

import click

from dpudeck import verify as verbs
from tui.cli.command import reporting
from tui.cli.images import checksum_option, member_option
from tui.cli.output import Output


@click.command()
@click.argument("source")
@click.argument("devices", metavar="DEVICE", callback=lambda _, __, device: (device,))
@checksum_option
@click.option("--exact", is_flag=True, help="Compare every byte, free space too.")
@member_option
@reporting
async def verify(out: Output, request: verbs.VerifyRequest) -> None:
    """Compare a card with an image. The card is unmounted, and nothing is written.

    SOURCE is a board, a URL or a file. A card that has booted differs from its image. One
    that was only mounted passes, and is reported as such.
    """
    (card,) = (await out.call(verbs.verify, request)).verified
    out.say(f"{card.device} matches {card.holds}.")
