"""Lists the Model Zoo, compiles its models, installs them on a board, and removes its downloads."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import Misuse
from assets.core.events import Emit, Note
from assets.core.running import blocking, stoppable
from demos.board.board import open_board
from dpudeck.verb import Request, Result
from toolbox.zoo.arch import board_arch, named_arch
from toolbox.zoo.archives import remove_downloads
from toolbox.zoo.build import ModelBuilds, ModelOutcome
from toolbox.zoo.container import Container
from toolbox.zoo.install import Installation, Installed
from toolbox.zoo.listing import Zoo, ZooModel, open_zoo, own_clone
from toolbox.zoo.model_store import editions

BUILD_HELP = "See 'dpudeck zoo build --help'."


class ZooListRequest(Request, frozen=True):
    words: tuple[str, ...] = ()
    repo: Path | None = None
    task: str = ""
    framework: str = ""
    max_gops: str = ""
    buildable: bool = False
    dry_run: bool = False

    def matching(self, zoo: Zoo) -> list[ZooModel]:
        return zoo.matching(self.words, self.task, self.framework, self.max_gops, self.buildable)


class ZooListResult(Result, frozen=True):
    """`zoo` has every model. It is None after a dry run that would have to fetch the list."""

    zoo: Zoo | None = None
    models: list[ZooModel] = []
    dry_run: bool = False
    script: list[str] = []

    def fields(self) -> dict[str, Any]:
        if not self.zoo:
            return super().fields()
        return {"models": [model.fields() for model in self.models], "repo": self.zoo.folder}


async def list_models(request: ZooListRequest, emit: Emit, asker: Asker) -> ZooListResult:
    if request.dry_run and (script := _clone_script(request.repo)):
        return ZooListResult(dry_run=True, script=script)
    zoo = await stoppable(lambda cancel: open_zoo(request.repo, emit, cancel))
    return ZooListResult(zoo, request.matching(zoo))


class ZooBuildRequest(Request, frozen=True):
    names: tuple[str, ...] = ()
    all_models: bool = False
    repo: Path | None = None
    arch: str | None = None
    board: str | None = None
    output: Path | None = None
    engine: str | None = None
    image: str | None = None
    again: bool = False
    dry_run: bool = False


class ZooBuildResult(Result, frozen=True):
    folder: Path | None = None
    arch: str = ""
    models: list[ModelOutcome] = []
    summary: str = ""
    dry_run: bool = False
    script: list[str] = []
    NOT_IN_JSON = ("summary",)


async def build_models(request: ZooBuildRequest, emit: Emit, asker: Asker) -> ZooBuildResult:
    if bool(request.names) == request.all_models:
        raise Misuse("usage", "Name the models to build, or give --all.", BUILD_HELP)
    if bool(request.arch) == bool(request.board):
        message = "Say which DPU with one of --arch u96v2, --arch FILE or --board."
        raise Misuse("usage", message, BUILD_HELP)
    container = Container.choose(request.engine, request.image)
    if arch := named_arch(request.arch) if request.arch else None:
        container.check_fits(arch)
    if request.dry_run and (script := _clone_script(request.repo)):
        return ZooBuildResult(dry_run=True, script=script)
    zoo = await stoppable(lambda cancel: open_zoo(request.repo, emit, cancel))
    models = zoo.models if request.all_models else zoo.choose(request.names)
    if not arch:
        async with open_board(request.board, asker=asker, emit=emit) as board:
            arch = await board_arch(board)
    builds = await blocking(
        lambda: ModelBuilds(models, arch, container, folder=request.output, again=request.again)
    )
    result, terms = ZooBuildResult(builds.store.models, arch.key), zoo.terms()
    if request.dry_run:
        script = [f"# Licence terms: {terms!r}", *builds.script()]
        return replace(result, dry_run=True, script=script)
    emit(result)
    if builds.jobs and not container.accepted:
        await asker.confirm(container.licence_question(terms))
        emit(Note(f"Accepting the licence terms of {container.image}: {terms}"))
        await blocking(container.accept)
    try:
        await stoppable(lambda cancel: builds.run(emit, cancel))
    finally:
        result = replace(result, models=list(builds.outcomes.values()), summary=builds.summary())
        emit(result)
    return result


class ZooInstallRequest(Request, frozen=True):
    names: tuple[str, ...]
    board: str | None = None
    folder: Path | None = None
    dry_run: bool = False


class ZooInstallResult(Result, frozen=True):
    board: str
    simulated: bool
    models: list[Installed]
    dry_run: bool = False
    script: list[str] = []
    NOT_IN_JSON = ("board",)


async def install_models(request: ZooInstallRequest, emit: Emit, asker: Asker) -> ZooInstallResult:
    if not request.names:
        raise Misuse("usage", "No model is named.", "Type a model's name, or its folder.")
    wanted = await blocking(lambda: [editions(name, request.folder) for name in request.names])
    async with open_board(request.board, asker=asker, emit=emit) as board:
        arch = await board_arch(board)
        installations = [Installation(board, arch, each) for each in wanted]
        result = ZooInstallResult(board.name, board.facts.simulated, [])
        if request.dry_run:
            script = [line for each in installations for line in each.script()]
            return replace(result, dry_run=True, script=script)
        for installation in installations:
            emit(result)
            result = replace(result, models=[*result.models, await installation.run(emit)])
        return result


class ZooCleanRequest(Request, frozen=True):
    pass


class ZooCleanResult(Result, frozen=True):
    freed: int


async def clean_downloads(request: ZooCleanRequest, emit: Emit, asker: Asker) -> ZooCleanResult:
    return ZooCleanResult(await blocking(remove_downloads))


def _clone_script(repo: Path | None) -> list[str]:
    """Returns all that a dry run can tell while the list is not fetched, and otherwise nothing."""
    if repo or (clone := own_clone()).present:
        return []
    rest = "# The rest depends on the list. 'dpudeck zoo list' fetches it, or give --repo."
    return [*map(str, clone.commands()), rest]
