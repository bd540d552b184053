"""`dpudeck zoo`: list, build, install and clean."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from tui.cli.command import reporting
from tui.cli.dry_run import dry_run_option, print_script
from tui.cli.options import board_option, one_board_option
from tui.cli.output import Output

if TYPE_CHECKING:
    from toolbox.zoo.arch import Arch
    from toolbox.zoo.listing import Zoo
    from toolbox.zoo.model import ZooModel

FOLDER = click.Path(file_okay=False, path_type=Path)

repo_option = click.option(
    "--repo",
    type=FOLDER,
    envvar="DPUDECK_ZOO",
    help="A Vitis-AI 2.0 checkout or a model-list folder. "
    "Default: DPUDECK_ZOO, else a small clone in the cache.",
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
def list_models(
    out: Output,
    words: tuple[str, ...],
    repo: Path | None,
    task: str,
    framework: str,
    max_gops: str,
    buildable: bool,
    dry_run: bool,
) -> None:
    """List the models, or those whose name, task or description has all the WORDS."""
    from textwrap import shorten

    from assets.core.text import plural
    from toolbox.zoo.listing import matching

    if not (found := _open(out, repo, dry_run)):
        return
    models = matching(
        found.models, words, task=task, framework=framework, max_gops=max_gops, buildable=buildable
    )
    out.result(models=[model.fields() for model in models], repo=found.folder)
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
    out.say(f"{len(models)} of {plural(len(found.models), 'model')}.")


@zoo.command()
@click.argument("names", metavar="[MODEL]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every model that can be built.")
@repo_option
@click.option("--arch", metavar="BOARD|FILE", help="A board model, such as u96v2, or an arch.json.")
@one_board_option("Ask this board which DPU it has.")
@click.option(
    "--output", "-o", type=FOLDER, help="Default: a folder for this DPU, kept by dpudeck."
)
@click.option(
    "--engine", type=click.Choice(["docker", "podman"]), help="Default: the one installed."
)
@click.option("--image", metavar="NAME", help="Another Vitis-AI container image.")
@click.option(
    "--accept-licence",
    "--accept-license",
    "accept",
    is_flag=True,
    help="Accept the container's licence terms.",
)
@click.option("--again", is_flag=True, help="Also rebuild what is up to date.")
@dry_run_option
@reporting
def build(
    out: Output,
    names: tuple[str, ...],
    everything: bool,
    repo: Path | None,
    arch: str | None,
    address: str | None,
    output: Path | None,
    engine: str | None,
    image: str | None,
    accept: bool,
    again: bool,
    dry_run: bool,
) -> None:
    """Download models and compile them for one DPU.

    MODEL is a name from 'zoo list', the start of one, or the name of an xmodel.
    """
    import asyncio

    from toolbox.zoo.arch import named_arch
    from toolbox.zoo.build import ModelBuilds
    from toolbox.zoo.container import Container

    if bool(names) == everything:
        raise click.UsageError("Name the models to build, or give --all.")
    if bool(arch) == bool(address):
        raise click.UsageError("Say which DPU with one of --arch u96v2, --arch FILE or --board.")
    container = Container.choose(engine, image)
    if dpu := named_arch(arch) if arch else None:
        container.check_fits(dpu)
    if not (found := _open(out, repo, dry_run)):
        return
    models = found.models if everything else found.choose(names)
    dpu = dpu or asyncio.run(_ask_arch(out, address))
    batch = ModelBuilds(models, dpu, container, folder=output, again=again)
    out.result(folder=batch.store.models, arch=dpu.key)
    if dry_run:
        print_script(out, [f"# Licence terms: {found.terms()!r}", *batch.script()])
        return
    if batch.needs_licence:
        if accept:
            out.say(f"Accepting the licence terms of {container.image}: {found.terms()}")
        else:
            out.old_confirm(container.licence_question(found.terms()), flag="--accept-licence")
        container.accept()
    try:
        with out.cancellable() as cancel:
            batch.run(out.emit, cancel)
    finally:
        out.result(models=list(batch.outcomes.values()))
        out.say(batch.summary())


@zoo.command()
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@board_option
@click.option("--from", "folder", type=FOLDER, help="The --output folder of the build.")
# The record of the build is enough, but a script may pass the same flag to every zoo command.
@click.option(
    "--repo", metavar="DIRECTORY", expose_value=False, help="No effect: the build is on record."
)
@dry_run_option
@reporting
async def install(
    out: Output, names: tuple[str, ...], address: str | None, folder: Path | None, dry_run: bool
) -> None:
    """Copy compiled models to a board, which keeps the ones that they replace.

    MODEL is one that 'zoo build' made, or the path of a folder NAME that holds NAME.xmodel.
    """
    from demos.board.board import open_board
    from toolbox.zoo.arch import board_arch
    from toolbox.zoo.install import Installation, Installed
    from toolbox.zoo.model_store import editions

    wanted = [editions(name, folder) for name in names]
    async with open_board(address, asker=out, emit=out.emit) as board:
        arch = await board_arch(board)
        work = [Installation(board, arch, each) for each in wanted]
        installed: list[Installed] = []
        out.result(models=installed, simulated=board.facts.simulated)
        if dry_run:
            print_script(out, [line for each in work for line in each.script()])
            return
        for each in work:
            installed.append(await each.run(out.emit))
        simulated = " (SIMULATED)" if board.facts.simulated else ""
        out.say(f"{board.name}{simulated} has {', '.join(each.name for each in installed)}.")


@zoo.command()
@reporting
def clean(out: Output) -> None:
    """Remove the downloaded archives. Compiled models stay."""
    from assets.core.text import size
    from toolbox.zoo.archives import remove_downloads

    freed = remove_downloads()
    out.result(freed=freed)
    out.say(f"Freed {size(freed)}.")


def _mark(model: "ZooModel") -> str:
    if model.why_not:
        return "x"
    return "!" if model.caution else ""


def _open(out: Output, repo: Path | None, dry_run: bool) -> "Zoo | None":
    from toolbox.zoo.listing import open_zoo, own_clone

    if dry_run and not repo and not (clone := own_clone()).present:
        rest = "# The rest depends on the list. 'dpudeck zoo list' fetches it, or give --repo."
        print_script(out, [*map(str, clone.commands()), rest])
        return None
    with out.cancellable() as cancel:
        return open_zoo(repo, emit=out.emit, cancel=cancel)


async def _ask_arch(out: Output, address: str | None) -> "Arch":
    from demos.board.board import open_board
    from toolbox.zoo.arch import board_arch

    async with open_board(address, asker=out, emit=out.emit) as board:
        return await board_arch(board)
