"""`dpudeck zoo`: list, build, install and clean."""

from pathlib import Path
from textwrap import shorten

import click

from assets.core.events import Event
from assets.core.text import plural, size
from dpudeck import zoo as verbs
from toolbox.zoo.container import ENGINES
from toolbox.zoo.model import ZooModel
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


@zoo.command("list")
@click.argument("words", nargs=-1)
@repo_option
@click.option("--task", default="", help="Part of a task, such as detection.")
@click.option("--framework", default="", help="caffe, darknet, tensorflow, tensorflow2 or pytorch.")
@click.option("--max-gops", default="", metavar="N", help="Most operations per frame: 5, 800M.")
@click.option("--buildable", is_flag=True, help="Only those that can be built for these boards.")
@dry_run_option
@reporting
async def list_models(out: Output, request: verbs.ZooListRequest) -> None:
    """List the models, or those whose name, task or description has all the WORDS."""
    result = await out.call(verbs.list_models, request)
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
async def build(out: Output, request: verbs.ZooBuildRequest) -> None:
    """Download models and compile them for one DPU.

    MODEL is a name from 'zoo list', the start of one, or the name of an xmodel.
    """

    def draw(event: Event) -> None:
        out.emit(event)
        # A build that fails or is stopped has a summary too.
        if isinstance(event, verbs.ZooBuildResult) and (event.summary or event.script):
            out.say(event.summary or "\n".join(event.script))

    draw(await verbs.build_models(request, draw, out))


@zoo.command()
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@board_option
@click.option("--from", "folder", type=FOLDER, help="The --output folder of the build.")
@dry_run_option
@reporting
async def install(out: Output, request: verbs.ZooInstallRequest) -> None:
    """Copy compiled models to a board, which keeps the ones that they replace.

    MODEL is one that 'zoo build' made, or the path of a folder NAME that holds NAME.xmodel.
    """
    result = await out.call(verbs.install_models, request)
    if result.dry_run:
        out.say("\n".join(result.script))
    else:
        simulated = " (SIMULATED)" if result.simulated else ""
        out.say(f"{result.board}{simulated} has {', '.join(each.name for each in result.models)}.")


@zoo.command()
@reporting
async def clean(out: Output, request: verbs.ZooCleanRequest) -> None:
    """Remove the downloaded archives. Compiled models stay."""
    result = await out.call(verbs.clean_downloads, request)
    out.say(f"Freed {size(result.freed)}.")


def _mark(model: ZooModel) -> str:
    if model.why_not:
        return "x"
    return "!" if model.caution else ""
