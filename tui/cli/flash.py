"""`dpudeck flash`."""

import sys

import click

from assets.core.events import Event
from assets.core.text import plural
from dpudeck import flash as verbs
from tui.cli.cards import allow_fixed_option, allow_large_option
from tui.cli.command import reporting
from tui.cli.images import checksum_option, member_option
from tui.cli.options import FILE, yes_option
from tui.cli.output import Output


def _lockdown(_: click.Context, __: click.Parameter, wanted: bool | None) -> str | None:
    if wanted:
        return "ask" if sys.stdin.isatty() else "on"
    return None if wanted is None else "off"


@click.command()
@click.argument("source")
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
async def flash(out: Output, request: verbs.FlashRequest) -> None:
    """Erase cards, write an image to them, and read it back.

    SOURCE is a board, a URL or a file: raw, gz, xz, zst or bz2, or in a zip, tar or 7z.

    The options from --name down make ready cards: each board then comes up under its own name,
    set up, with no laptop and no cable.
    """
    await flash_and_report(out, request)


async def flash_and_report(out: Output, request: verbs.FlashRequest) -> None:
    """Runs the verb, and lists the good cards even if others failed."""
    results: list[verbs.FlashResult] = []

    def emit(event: Event) -> None:
        out.emit(event)
        if isinstance(event, verbs.FlashResult):
            results.append(event)

    try:
        await verbs.flash(request, emit, out)
    finally:
        if results:
            _report(out, results[-1], "file" if request.files else "card")


def _report(out: Output, result: verbs.FlashResult, noun: str) -> None:
    if good := [card.device for card in result.cards if not card.error]:
        out.say(f"{plural(len(good), noun)} written and verified: {', '.join(good)}.")
    pairs = zip(result.cards, result.labels, strict=False)
    if rows := [(card.device, *label.row()) for card, label in pairs if label]:
        out.say("\nFor the labels:")
        out.table((noun.title(), "Name", "Hostname", "Address", "Plays"), rows)
