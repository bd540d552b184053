"""Says what a compiled model is, how it would be run, and whether it fits a board."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.boards import board_model, find_model
from assets.core.asking import NOBODY, Asker
from assets.core.events import Emit, Note
from assets.core.running import blocking
from demos.own.fit import Misfit, boards_with, misfit
from demos.own.guess import Unsettled
from demos.own.model import OwnModel, read_model
from demos.own.settings import read_settings, settings_path, write_settings
from demos.own.settle import Assessment, assess_by_asking
from dpudeck.verb import Request, Result, confirm_replacing

# These are the user's mistakes, and no findings about the model.
WRONG_INPUT = ("bad-labels", "bad-file", "wrong-family")


class InspectRequest(Request, frozen=True):
    model: str
    labels: Path | None = None
    family: str | None = None
    scaling: str | None = None
    # An address, or a board model such as kv260@2.5. With none, no board is asked.
    board: str | None = None
    write: bool = False


class TensorFacts(Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    fix_point: int | None


class InspectResult(Result, frozen=True, omit_defaults=False):
    model: str
    build: str
    fingerprint: str
    # The catalogue's boards that have this fingerprint.
    boards: list[str]
    dpu_subgraphs: int
    cpu_operators: list[str]
    graph_runner: bool
    inputs: list[TensorFacts]
    outputs: list[TensorFacts]
    family: str | None = None
    classes: int | None = None
    scaling: str | None = None
    # The reason for the family and for the scaling, or why it is open.
    why: dict[str, str] = {}
    # The values that are left for the first of those two that is open, each with its meaning.
    choices: dict[str, str] = {}
    # How it would be run, in words.
    summary: str = ""
    # What the user must do before that.
    fix: str = ""
    board: str = ""
    # None if the model or the board gives no fingerprint.
    fits: bool | None = None
    misfit: Misfit | None = None
    simulated: bool = False
    path: Path | None = None
    NOT_IN_JSON = ("summary",)

    def fields(self) -> dict[str, Any]:
        about_board = ("board", "fits", "misfit", "simulated") if not self.board else ()
        return {name: it for name, it in super().fields().items() if name not in about_board}


async def inspect(request: InspectRequest, emit: Emit, asker: Asker) -> InspectResult:
    """A model that cannot be decoded, or that does not fit, is a finding and no failure."""
    model = await blocking(lambda: read_model(request.model))
    settings = read_settings(model.xmodel, request.labels, request.family, request.scaling)
    found = await assess_by_asking(model, settings, asker if request.write else NOBODY, {})
    ends, why, obstacle = found.ends, found.why, found.obstacle
    result = InspectResult(
        model=model.xmodel.name,
        build=model.upload.build,
        fingerprint=hex(model.fingerprint),
        boards=boards_with(model.fingerprint),
        dpu_subgraphs=len(model.operations),
        cpu_operators=model.cpu_operators,
        graph_runner=ends.whole_graph,
        inputs=[TensorFacts(it.name, it.shape, it.fix_point) for it in ends.inputs],
        outputs=[TensorFacts(it.name, it.shape, it.fix_point) for it in ends.outputs],
        family=found.settings.family if "family" in why else None,
        scaling=(found.settings.scaling or "own") if "scaling" in why else None,
        classes=found.classes,
        why=why,
        summary=found.summary,
    )
    emit(result := _with_obstacle(result, found))
    is_open = isinstance(obstacle, Unsettled) or (obstacle and obstacle.kind == "unknown-family")
    if obstacle and (obstacle.kind in WRONG_INPUT or (request.write and is_open)):
        raise obstacle
    for warning in found.warnings:
        emit(Note(warning, "warning"))
    if request.write:
        await confirm_replacing(path := settings_path(model.xmodel), asker)
        write_settings(model.xmodel, found.settings, found.defaults)
        emit(result := replace(result, path=path))
    return await _with_fit(result, model, request.board, emit, asker) if request.board else result


def _with_obstacle(result: InspectResult, found: Assessment) -> InspectResult:
    obstacle = found.obstacle
    if isinstance(obstacle, Unsettled):
        counts = set(found.ends.families().values())
        return replace(
            result,
            classes=found.classes or (counts.pop() if len(counts) == 1 else None),
            why={**found.why, obstacle.key: obstacle.reason},
            choices=obstacle.choices,
            fix=f"Give --{obstacle.key}, or add --write to be asked once.",
        )
    if obstacle and obstacle.kind not in WRONG_INPUT:
        return replace(result, fix=f"{obstacle.message} {obstacle.fix}")
    return result


async def _with_fit(
    result: InspectResult, model: OwnModel, board: str, emit: Emit, asker: Asker
) -> InspectResult:
    # Late, since a model by itself needs no serial or SSH library.
    from demos.board.board import open_board
    from demos.link.saved import book
    from toolbox.zoo.arch import board_arch

    if not book().load().find(board) and find_model(board.partition("@")[0]):
        known = board_model(board)
        fingerprint, result = known.dpu.fingerprint, replace(result, board=known.id)
    else:
        async with open_board(board, asker=asker, emit=emit) as opened:
            fingerprint = (await board_arch(opened)).fingerprint or 0
            result = replace(result, board=opened.name, simulated=opened.facts.simulated)
    found = misfit(model, fingerprint)
    return replace(
        result, fits=not found if model.fingerprint and fingerprint else None, misfit=found
    )
