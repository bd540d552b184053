"""Says what a compiled model is, how it would be run, and whether it fits a board."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.boards import find_model
from assets.core.asking import Asker
from assets.core.errors import DeckError
from assets.core.events import Emit, Note
from assets.core.running import blocking
from demos.agent.tasks.xmodel import Tensor
from demos.own.ends import Ends, find_ends
from demos.own.fit import Misfit, boards_with, misfit
from demos.own.labels import read_labels
from demos.own.model import OwnModel, read_model
from demos.own.settings import ModelSettings, read_settings, settings_path, write_settings
from demos.own.settle import Unsettled, choose_family, choose_scaling, settle, settle_by_asking
from dpudeck.verb import Request, Result, confirm_replacing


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
    # The reason for the family and for the scaling, or why there is none.
    why: dict[str, str] = {}
    # The values that are left for the first of those two that is open, each with its meaning.
    choices: dict[str, str] = {}
    # How it would be run, in words.
    summary: str = ""
    # What the user must do before that.
    fix: str = ""
    fits: bool | None = None
    misfit: Misfit | None = None
    simulated: bool = False
    path: Path | None = None
    NOT_IN_JSON = ("summary",)

    def fields(self) -> dict[str, Any]:
        about_board = ("fits", "misfit", "simulated") if self.fits is None else ()
        return {name: it for name, it in super().fields().items() if name not in about_board}


async def inspect(request: InspectRequest, emit: Emit, asker: Asker) -> InspectResult:
    """A model that cannot be decoded, or that does not fit, is a finding and no failure."""
    model = await blocking(lambda: read_model(request.model))
    settings = read_settings(model.xmodel, request.labels, request.family, request.scaling)
    ends = find_ends(model.subgraphs)
    result = InspectResult(
        model=model.xmodel.name,
        build=model.upload.build,
        fingerprint=hex(model.fingerprint),
        boards=boards_with(model.fingerprint),
        dpu_subgraphs=len(model.operations),
        cpu_operators=model.cpu_operators,
        graph_runner=ends.whole_graph,
        inputs=_facts(ends.inputs),
        outputs=_facts(ends.outputs),
    )
    emit(result)
    if request.write:
        answers: dict[str, str] = {}
        settled = await settle_by_asking(model, settings, asker, answers)
        await confirm_replacing(path := settings_path(model.xmodel), asker)
        write_settings(model.xmodel, settled.settings)
        result, settings = replace(result, path=path), replace(settings, **answers)
    emit(result := _with_family(result, model, ends, settings, emit))
    return await _with_fit(result, model, request.board, emit, asker) if request.board else result


def _facts(tensors: tuple[Tensor, ...]) -> list[TensorFacts]:
    return [TensorFacts(each.name, each.shape, each.fix_point) for each in tensors]


def _with_family(
    result: InspectResult, model: OwnModel, ends: Ends, settings: ModelSettings, emit: Emit
) -> InspectResult:
    labels = read_labels(Path(settings.labels)) if settings.labels else []
    try:
        family, why = choose_family(model, ends, settings.family, labels)
        result = replace(
            result, family=family, classes=ends.families()[family], why={"family": why}
        )
        scaling, why = choose_scaling(model, ends, family, settings)
        result = replace(result, scaling=scaling or "own", why={**result.why, "scaling": why})
    except Unsettled as question:
        counts = {ends.families().get(name) for name in question.choices}
        classes = result.classes or (counts.pop() if len(counts) == 1 else None)
        reasons = {**result.why, question.key: question.reason}
        fix = f"Give --{question.key}, or add --write to be asked once."
        return replace(result, classes=classes, why=reasons, choices=question.choices, fix=fix)
    except DeckError as error:
        if error.kind != "unknown-family":
            raise
        return replace(result, why={"family": error.message.rstrip(".")}, fix=error.fix)
    if (settled := settle(model, settings)).warning and not result.path:
        emit(Note(settled.warning, "warning"))
    return replace(result, summary=str(settled))


async def _with_fit(
    result: InspectResult, model: OwnModel, board: str, emit: Emit, asker: Asker
) -> InspectResult:
    # Late, since a model by itself needs no serial or SSH library.
    from demos.board.board import open_board
    from demos.link.saved import book
    from toolbox.zoo.arch import board_arch

    if not book().load().find(board) and (known := find_model(board)):
        fingerprint = known.dpu.fingerprint
    else:
        async with open_board(board, asker=asker, emit=emit) as opened:
            fingerprint = (await board_arch(opened)).fingerprint or 0
            result = replace(result, simulated=opened.facts.simulated)
    found = misfit(model, fingerprint)
    return replace(result, fits=not found, misfit=found)
