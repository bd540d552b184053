"""Measures demos and models on boards, reads earlier runs, and exports the figures."""

from pathlib import Path

from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Event, Note, Progress, Step
from assets.core.running import blocking
from assets.core.text import plural
from assets.report.brand import NO_BRAND, Brand
from assets.report.page import is_page
from assets.system.awake import awake
from demos.bench import plan, records, report
from demos.bench.records import Measurement
from demos.board import fleet
from demos.board.board import Board
from demos.run.launch import BENCHMARK_SECONDS
from dpudeck.each_board import BoardsRequest
from dpudeck.verb import Request, Result, confirm_replacing


class BenchRequest(BoardsRequest, frozen=True):
    # Demos, xmodels or folders. With none, each board gets those with a published figure.
    names: tuple[str, ...] = ()
    threads: str = ""
    seconds: float | None = None
    all_models: bool = False
    output: Path | None = None
    # Every figure must reach it.
    min_fps: float | None = None
    # Gives the page its company and its logo.
    show: Path | None = None


class HistoryRequest(Request, frozen=True):
    # Run numbers such as "3,5", or "boards" for each board's latest. None is every run.
    compare: str | None = None


class BenchResult(Result, frozen=True):
    measurements: list[Measurement]
    # Whether any board is, though it may have given no measurement.
    simulated: bool
    boards: list[dict[str, object]] | None = None
    path: Path | None = None
    # Why a board was not measured in full, by its name.
    failures: dict[str, str] = {}
    NOT_IN_JSON = ("failures",)


class ExportRequest(Request, frozen=True):
    """Takes the figures from a `BenchResult`, since the history may have failed to keep them."""

    output: Path
    measurements: tuple[Measurement, ...]
    failures: dict[str, str] = {}
    show: Path | None = None


async def bench(request: BenchRequest, emit: Emit, asker: Asker) -> BenchResult:
    # Late, since reading the history needs no serial library.
    from demos.bench.measure import Recorder, measure
    from demos.run.runner import Runner

    if output := request.output:
        report.check_report_name(output)
        await confirm_replacing(output, asker)
    brand = await blocking(lambda: _brand(request.show, output))
    order = await blocking(lambda: _order(request))
    addresses = request.addresses()
    several, recorder, simulated = len(addresses) > 1, Recorder(), []

    async def visit(address: str, board: Board) -> None:
        simulated.append(board.facts.simulated)
        runner = Runner(board)
        trials = order.trials(await runner.inventory())
        await measure(runner, trials, _named(emit, board.name) if several else emit, recorder)

    for caveat in order.caveats:
        emit(Note(caveat, "warning"))
    with awake():
        outcomes = await fleet.on_boards(addresses, visit, asker, emit)
    fleet.tell_failures(outcomes, emit)
    found = sorted(recorder.measurements, key=lambda each: each.board)
    failures = {name: f"{error.message} {error.fix}" for name, error in outcomes.items() if error}
    boards = fleet.fields(outcomes) if several or request.all_boards else None
    result = BenchResult(found, any(simulated), boards, failures=failures)
    emit(result)
    if output and (found or not failures):
        await blocking(lambda: report.save_report(output, found, failures, brand))
        result = replace(result, path=output)
        emit(result)
    if error := fleet.failure(outcomes):
        raise error
    if failed := [each for each in found if each.fps is None]:
        message = f"{len(failed)} of {plural(len(found), 'benchmark')} failed. {failed[0].reason}"
        raise DeckError("bench-failed", message, failed[0].fix)
    if slow := [each for each in found if (each.fps or 0) < (request.min_fps or 0)]:
        worst = min(slow, key=lambda each: each.fps or 0)
        message = (
            f"{worst.subject} gave {records.rate_words(worst)} on {worst.board} with "
            f"{plural(worst.threads, 'thread')}, which is below {request.min_fps:g}."
        )
        fix = "'dpudeck bench --history' lists earlier runs to compare it with."
        raise DeckError("below-min-fps", message, fix)
    return result


def _brand(show: Path | None, output: Path | None) -> Brand:
    if show is None:
        return NO_BRAND
    if not (output and is_page(output)):
        message = "--show gives a page its company and its logo."
        raise Misuse("usage", message, "Add --output with an .html file.")
    from demos.show.booth import read_brand

    return read_brand(show)


def _order(request: BenchRequest) -> plan.BenchOrder:
    wanted = [plan.benchmark_for(name) for name in request.names]
    seconds = BENCHMARK_SECONDS if request.seconds is None else request.seconds
    threads = plan.parse_threads(request.threads)
    return plan.BenchOrder(wanted, threads, seconds, request.all_models, request.min_fps)


def _named(emit: Emit, board: str) -> Emit:
    def forward(event: Event) -> None:
        if isinstance(event, Step):
            event = replace(event, name=f"{board}: {event.name}")
        elif isinstance(event, Progress):
            event = replace(event, subject=board)
        emit(event)

    return forward


async def history(request: HistoryRequest, emit: Emit, asker: Asker) -> BenchResult:
    runs = request.compare
    found = await blocking(lambda: records.history() if runs is None else records.compared(runs))
    return BenchResult(found, records.any_simulated(found))


async def export(request: ExportRequest, emit: Emit, asker: Asker) -> BenchResult:
    output, found = request.output, list(request.measurements)
    report.check_report_name(output)
    await confirm_replacing(output, asker)
    brand = await blocking(lambda: _brand(request.show, output))
    await blocking(lambda: report.save_report(output, found, request.failures, brand))
    return BenchResult(found, records.any_simulated(found), path=output)
