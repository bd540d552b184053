"""`dpudeck rebuild`."""

import sys
from pathlib import Path

import click

from assets.system import command_line
from tui.cli.command import reporting
from tui.cli.dry_run import dry_run_option, print_script
from tui.cli.output import Output


@click.command()
@click.argument("board")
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
@dry_run_option
@reporting
def rebuild(
    out: Output,
    board: str,
    folder: Path | None,
    redo: str,
    min_free: float | None,
    only_check: bool,
    dry_run: bool,
) -> None:
    """Build BOARD's platform and card image from source, with the 2021.2 Xilinx tools.

    The steps are clone, xsa, plnx, recipes, sysroot, pfm, dpu and zoo. Run it again to resume.
    """
    from assets.catalog.boards import board_model
    from toolbox.rebuild.run import Rebuild
    from toolbox.rebuild.steps import SourceTree, next_steps

    tree = SourceTree(board_model(board), folder)
    work = Rebuild(tree, redo=redo, min_free=min_free)
    out.result(folder=tree.folder)
    if dry_run:
        print_script(out, work.script())
        return
    try:
        with out.cancellable() as cancel:
            if only_check:
                work.check(out.emit, cancel)
            else:
                work.run(out.emit, cancel)
    finally:
        out.result(steps=list(work.outcomes.values()))
    if only_check:
        return
    out.result(image=tree.image, arch=tree.arch, next_steps=next_steps(tree))
    out.say("\n".join([f"The image is {tree.image}", "", *next_steps(tree), ""]))
    out.say(f"To write it: dpudeck flash {command_line(tree.image)} --to DEVICE")
    if sys.stdin.isatty() and not out.as_json:
        _offer_to_flash(out, tree.image)


def _offer_to_flash(out: Output, image: Path) -> None:
    import asyncio

    from flasher.host.drives import list_drives
    from flasher.host.safety import Policy, refusal
    from tui.cli.flash import flash

    with out.stand_aside():
        if not click.confirm("Write it to a card now? Put the card in first.", err=True):
            return
    policy = Policy().keeping(image)
    cards = [drive for drive in list_drives() if not refusal(drive, policy, image.stat().st_size)]
    names = [f"{card.path}: {card.summary}" for card in cards]
    if not cards:
        out.say("There is no card that can take it. 'dpudeck cards' says why.")
    elif (n := asyncio.run(out.choose("Which card?", names))) is not None:
        context = click.get_current_context()
        context.invoke(flash, source=str(image), devices=(cards[n].path,))
