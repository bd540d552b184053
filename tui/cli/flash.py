"""`dpudeck flash`, `verify` and `backup`."""

import sys
from functools import partial

import click

import dpudeck.backup
import dpudeck.flash
import dpudeck.verify
from assets.core.text import plural
from tui.cli.command import reporting
from tui.cli.images import allow_fixed_option, allow_large_option, checksum_option, member_option
from tui.cli.options import FILE, replace_option, yes_option
from tui.cli.output import Output


def _lockdown(_: click.Context, __: click.Parameter, wanted: bool | None) -> str | None:
    if wanted:
        return "ask" if sys.stdin.isatty() else "on"
    return None if wanted is None else "off"


@click.command()
@click.argument("source", required=False)
@click.option(
    "--to",
    "devices",
    metavar="DEVICE",
    multiple=True,
    help="A drive from 'dpudeck cards'. Repeat it to write several at once.",
)
@click.option(
    "--to-file",
    "files",
    type=FILE,
    multiple=True,
    help="An image file in a card's place, for another writer: .img, .zip, .gz, .xz or .zst.",
)
@checksum_option
@click.option("--exact", is_flag=True, help="Write every byte, free space too.")
@click.option("--stream", is_flag=True, help="Write while downloading, before it can be checked.")
@member_option
@allow_fixed_option
@allow_large_option
@yes_option
@click.option(
    "--name",
    "names",
    metavar="NAME",
    multiple=True,
    help="The board's name, or with --show its role. One for each card, in order.",
)
@click.option(
    "--ip",
    "ips",
    metavar="ADDRESS/BITS",
    multiple=True,
    help="A fixed address, or dhcp. One for each card, in order.",
)
@click.option(
    "--show", type=FILE, help="The cards take this show's roles: first those with no board yet."
)
@click.option(
    "--spare", is_flag=True, help="Make spares for the roles named. No board is replaced."
)
@click.option(
    "--wifi",
    metavar="NETWORK",
    help="Join it at every boot. The password is asked for, or is DPUDECK_WIFI_PASSWORD.",
)
@click.option(
    "--lockdown/--no-lockdown",
    default=None,
    callback=_lockdown,
    help="A ready card is closed to visitors unless you say no. Root's password is "
    "DPUDECK_NEW_PASSWORD, or one that dpudeck makes and keeps. --lockdown asks for one.",
)
@click.option("--mode", metavar="WxH", help="The display mode, where a show gives none.")
@reporting
async def flash(out: Output, request: dpudeck.flash.FlashRequest) -> None:
    """Erase cards, write an image to them, and read it back.

    SOURCE is a board, a URL or a file: raw, gz, xz, zst or bz2, or in a zip, tar or 7z. With
    --show and no SOURCE, each card gets the image of its role's model.

    The options from --name down make ready cards: each board then comes up under its own name,
    set up, with no laptop and no cable.
    """
    out.offers_choices = False
    await out.call(
        dpudeck.flash.flash, request, partial(report_cards, as_files=bool(request.files))
    )


def report_cards(out: Output, result: dpudeck.flash.FlashResult, as_files: bool = False) -> None:
    noun = "file" if as_files else "card"
    if good := [card.device for card in result.cards if not card.error]:
        out.say(f"{plural(len(good), noun)} written and verified: {', '.join(good)}.")
    pairs = zip(result.cards, result.labels, strict=False)
    if rows := [(card.device, *label.row()) for card, label in pairs if label]:
        out.say("\nFor the labels:")
        out.table((noun.title(), "Name", "Hostname", "Address", "Model", "Plays"), rows)


@click.command()
@click.argument("source")
@click.argument("devices", metavar="DEVICE", callback=lambda _, __, device: (device,))
@checksum_option
@click.option("--exact", is_flag=True, help="Compare every byte, free space too.")
@member_option
@reporting
async def verify(out: Output, request: dpudeck.verify.VerifyRequest) -> None:
    """Compare a card with an image. The card is unmounted, and nothing is written.

    SOURCE is a board, a URL or a file. A card that has booted differs from its image. One
    that was only mounted passes, and is reported as such.
    """
    out.offers_choices = False
    (card,) = (await out.call(dpudeck.verify.verify, request)).verified
    out.say(f"{card.device} matches {card.holds}.")


@click.command()
@click.argument("device")
@click.argument("file")
@click.option("--exact", is_flag=True, help="Save every byte of the card, free space too.")
@replace_option
@reporting
async def backup(out: Output, request: dpudeck.backup.BackupRequest) -> None:
    """Save a card as an image that 'dpudeck flash' writes back.

    FILE's ending picks the format: .gz, .zst, .xz, .bz2, .zip, or .img for none.
    """
    out.say((await out.call(dpudeck.backup.backup, request)).path)
