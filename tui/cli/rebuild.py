"""`dpudeck rebuild`."""

import sys
from pathlib import Path

import click

from assets.system import command_line
from dpudeck import rebuild as verbs
from tui.cli.command import reporting
from tui.cli.output import Output


@click.command()
@click.argument("model", metavar="BOARD")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to clone and build. Default: ~/avnet-2021.2.",
)
@click.option("--redo", default="", metavar="STEP", help="Run this step again, and those after it.")
@click.option(
    "--min-free",
    type=click.FloatRange(0),
    metavar="GB",
    help="The free space to insist on. Default: an estimate for the steps that are left.",
)
@click.option("--check", "only_check", is_flag=True, help="Only check the tools and the disk.")
@click.option("--dry-run", is_flag=True, help="Print the commands, and change nothing.")
@reporting
async def rebuild(out: Output, request: verbs.RebuildRequest) -> None:
    """Build BOARD's platform and card image from source, with the 2021.2 Xilinx tools.

    The steps are clone, xsa, plnx, recipes, sysroot, pfm, dpu and zoo. Run it again to resume.
    """
    result = await out.call(verbs.rebuild, request)
    if result.dry_run:
        out.say("\n".join(result.script))
    elif result.image:
        out.say("\n".join([f"The image is {result.image}", "", *result.next_steps, ""]))
        out.say(f"To write it: dpudeck flash {command_line(result.image)} --to DEVICE")
        if sys.stdin.isatty() and not out.as_json:
            await _offer_to_flash(out, result.image)


async def _offer_to_flash(out: Output, image: Path) -> None:
    # Few runs end here, and the card writer is slow to load.
    from dpudeck.flash import FlashRequest
    from flasher.host.drives import list_drives
    from flasher.host.safety import Policy, refusal
    from tui.cli.flash import flash_and_report

    with out.stand_aside():
        if not click.confirm("Write it to a card now? Put the card in first.", err=True):
            return
    policy = Policy().keeping(image)
    cards = [drive for drive in list_drives() if not refusal(drive, policy, image.stat().st_size)]
    names = [f"{card.path}: {card.summary}" for card in cards]
    if not cards:
        out.say("There is no card that can take it. 'dpudeck cards' says why.")
    elif (n := await out.choose("Which card?", names)) is not None:
        await flash_and_report(out, FlashRequest(source=str(image), devices=(cards[n],)))
