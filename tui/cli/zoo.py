"""`dpudeck zoo` and `rebuild`."""

import sys
from pathlib import Path
from textwrap import shorten

import click

import dpudeck.rebuild
import dpudeck.zoo
from assets.core.text import plural, size
from assets.system import command_line
from toolbox.zoo.container import ENGINES
from toolbox.zoo.listing import ZooModel
from tui.cli.command import reporting
from tui.cli.options import board_option, one_board_option
from tui.cli.output import Output

FOLDER = click.Path(file_okay=False, path_type=Path)

repo_option = click.option(
    "--repo",
    type=FOLDER,
    envvar="DPUDECK_ZOO",
    help="A Vitis-AI 2.0 checkout or a model-list folder. "
    "Default: DPUDECK_ZOO, else a small clone in the cache.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Print the commands, and change nothing."
)


@click.group()
def zoo() -> None:
    """List the Vitis-AI 2.0 Model Zoo, compile its models, and install them on a board."""


@zoo.command("list", short_help="List the models.")
@click.argument("words", nargs=-1)
@repo_option
@click.option("--task", default="", help="Part of a task, such as detection.")
@click.option("--framework", default="", help="caffe, darknet, tensorflow, tensorflow2 or pytorch.")
@click.option("--max-gops", default="", metavar="N", help="Most operations per frame: 5, 800M.")
@click.option("--buildable", is_flag=True, help="Only those that can be built for these boards.")
@dry_run_option
@reporting
async def list_models(out: Output, request: dpudeck.zoo.ZooListRequest) -> None:
    """List the models, or those whose name, task or description has all the WORDS."""
    result = await out.call(dpudeck.zoo.list_models, request)
    if not result.zoo:
        out.say("\n".join(result.script))
        return
    models = result.models
    rows = [
        [_mark(m), m.name, m.framework, m.cost, shorten(m.task, 30, placeholder="…")]
        for m in models
    ]
    if rows:
        out.table(["", "Model", "Framework", "GOP", "Task"], rows)
        out.say()
    for model in models:
        if model.why_not:
            out.say(f"x {model.name} cannot be built: {model.why_not}.")
        elif model.caution:
            out.say(f"! {model.name}: {model.caution}.")
    out.say(f"{len(models)} of {plural(len(result.zoo.models), 'model')}.")


@zoo.command()
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.option("--all", "all_models", is_flag=True, help="Every model that can be built.")
@repo_option
@click.option("--arch", metavar="BOARD|FILE", help="A board model, such as u96v2, or an arch.json.")
@one_board_option("Ask this board which DPU it has.")
@click.option(
    "--output", "-o", type=FOLDER, help="Default: a folder for this DPU, kept by dpudeck."
)
@click.option("--engine", type=click.Choice(ENGINES), help="Default: the one installed.")
@click.option("--image", metavar="NAME", help="Another Vitis-AI container image.")
@click.option(
    "--accept-licence",
    "--accept-license",
    "accept_licence",
    is_flag=True,
    help="Accept the container's licence terms.",
)
@click.option("--again", is_flag=True, help="Also rebuild what is up to date.")
@dry_run_option
@reporting
async def build(out: Output, request: dpudeck.zoo.ZooBuildRequest) -> None:
    """Download models and compile them for one DPU.

    MODEL is a name from 'zoo list', the start of one, or the name of an xmodel.
    """
    await out.call(dpudeck.zoo.build_models, request, _report_builds)


def _report_builds(out: Output, result: dpudeck.zoo.ZooBuildResult) -> None:
    if result.summary or result.script:
        out.say(result.summary or "\n".join(result.script))


@zoo.command(short_help="Copy compiled models to a board.")
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@board_option
@click.option("--from", "folder", type=FOLDER, help="The --output folder of the build.")
@dry_run_option
@reporting
async def install(out: Output, request: dpudeck.zoo.ZooInstallRequest) -> None:
    """Copy compiled models to a board, which keeps the ones that they replace.

    MODEL is one that 'zoo build' made, or the path of a folder NAME that holds NAME.xmodel.
    """
    result = await out.call(dpudeck.zoo.install_models, request)
    if result.dry_run:
        out.say("\n".join(result.script))
    else:
        simulated = " (SIMULATED)" if result.simulated else ""
        out.say(f"{result.board}{simulated} has {', '.join(each.name for each in result.models)}.")


@zoo.command()
@reporting
async def clean(out: Output, request: dpudeck.zoo.ZooCleanRequest) -> None:
    """Remove the downloaded archives. Compiled models stay."""
    result = await out.call(dpudeck.zoo.clean_downloads, request)
    out.say(f"Freed {size(result.freed)}.")


def _mark(model: ZooModel) -> str:
    if model.why_not:
        return "x"
    return "!" if model.caution else ""


@click.command()
@click.argument("model", metavar="BOARD")
@click.option(
    "--dir",
    "folder",
    type=FOLDER,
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
async def rebuild(out: Output, request: dpudeck.rebuild.RebuildRequest) -> None:
    """Build BOARD's platform and card image from source, with the 2021.2 Xilinx tools.

    The steps are clone, xsa, plnx, recipes, sysroot, pfm, dpu and zoo. Run it again to resume.
    """
    result = await out.call(dpudeck.rebuild.rebuild, request)
    if result.dry_run:
        out.say("\n".join(result.script))
    elif result.image:
        out.say("\n".join([f"The image is {result.image}", "", *result.next_steps, ""]))
        out.say(f"To write it: dpudeck flash {command_line(result.image)} --to DEVICE")
        if sys.stdin.isatty() and not out.as_json:
            await _offer_to_flash(out, result.image)


async def _offer_to_flash(out: Output, image: Path) -> None:
    # Few runs end here, and the card writer is slow to load.
    from dpudeck.flash import FlashRequest, flash
    from flasher.host.drives import list_drives
    from flasher.host.safety import Policy, refusal
    from tui.cli.flash import report_cards

    with out.stand_aside():
        if not click.confirm("Write it to a card now? Put the card in first.", err=True):
            return
    policy = Policy().keeping(image)
    cards = [drive for drive in list_drives() if not refusal(drive, policy, image.stat().st_size)]
    names = [f"{card.path}: {card.summary}" for card in cards]
    if not cards:
        out.say("There is no card that can take it. 'dpudeck cards' says why.")
    elif (n := await out.choose("Which card?", names)) is not None:
        await out.call(flash, FlashRequest(source=str(image), devices=(cards[n],)), report_cards)
