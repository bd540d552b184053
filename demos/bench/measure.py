"""Runs benchmarks on a board, one after another, and works out their figures."""

import asyncio
import contextlib
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from msgspec.structs import replace

from assets.catalog.boards import Dpu
from assets.catalog.demos import find_demo
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import Emit, Event, Line, Note, Progress, Step
from assets.core.text import plural
from demos.agent.protocol import BENCH_MODELS, Entry
from demos.bench import plan
from demos.bench.records import Measurement, peak_operations, rate_words, save, with_ratios
from demos.board.board import Board
from demos.board.facts import DpuFacts, Facts
from demos.board.inference import timer
from demos.board.shell import BoardPath
from demos.link.base import LinkDown
from demos.own.fit import check_fits
from demos.own.send import send
from demos.run.choice import XDPUTIL, Choice
from demos.run.inventory import Inventory
from demos.run.runner import STOP_PATIENCE, Runner
from demos.run.status import Status
from demos.run.watch import BoardLost, DemoReplaced, run_demo

# The agent reads the sensors once a second, so the first readings are of an idle board.
SENSOR_DELAY = 1.0


class Recorder:
    """Saves measurements as they come, from any board, under one run number."""

    def __init__(self) -> None:
        self.measurements: list[Measurement] = []
        self._run = 0
        self._saving = asyncio.Lock()

    async def add(self, measurement: Measurement, emit: Emit) -> None:
        async with self._saving:
            try:
                measurement = await asyncio.to_thread(save, replace(measurement, run=self._run))
                self._run = measurement.run
            except DeckError as error:
                emit(Note(f"Not kept in the history. {error.message} {error.fix}", "warning"))
        self.measurements.append(measurement)
        emit(measurement)


async def measure(runner: Runner, trials: Sequence[Choice], emit: Emit, recorder: Recorder) -> None:
    """Runs the trials, saving each as it ends. One that fails is recorded, and the rest go on.

    What the board was showing plays again afterwards, and the user's own models are removed.
    A board that can run none of them is left untouched.
    """
    if not trials:
        raise Refused("no-benchmark", "Nothing is chosen.", "Choose one.")
    board, inventory = runner.board, await runner.inventory()
    dpu = await board.expected_dpu() if any(trial.own for trial in trials) else None
    if len(obstacles := _obstacles(trials, inventory, dpu)) == len(trials):
        raise obstacles[1]
    await board.setup(emit)
    # Until the first set-up, only the catalogue tells of some boards' DPUs.
    obstacles = _obstacles(trials, inventory, dpu := await board.expected_dpu())
    possible = [trial for number, trial in enumerate(trials, 1) if number not in obstacles]
    if board.facts.platform.ubuntu and any(trial.id == XDPUTIL for trial in possible):
        emit(Note("On Ubuntu, a loop of dpudeck's own does the timing in xdputil's place."))
    operations = await _stock_operations(board, trials)
    async with contextlib.AsyncExitStack() as tidying:
        # Sent first, so that a show is not paused for the length of an upload.
        for model in dict.fromkeys(trial.own for trial in possible if trial.own):
            # The agent empties this folder if the laptop goes away.
            folder = f"{BENCH_MODELS}/{PurePosixPath(model.upload.folder).name}"
            sent = replace(model, upload=replace(model.upload, folder=folder))
            trials = [replace(each, own=sent) if each.own == model else each for each in trials]
            tidying.push_async_callback(_remove, board, folder, emit)
            await send(sent.upload, board.shell, emit)
        await tidying.enter_async_context(runner.interlude(emit))
        for number, trial in enumerate(trials, 1):
            blank = _prepare(trial, board, dpu, operations)
            name = f"{number}/{len(trials)} {trial.demo}, {plural(blank.threads, 'thread')}"
            outcome = obstacles.get(number) or await _attempt(runner, trial, blank, name, emit)
            if isinstance(outcome, DeckError):
                emit(Step(name, "failed", outcome.message, outcome.fix))
                outcome = replace(blank, reason=outcome.message, fix=outcome.fix)
            await recorder.add(outcome, emit)


def _obstacles(
    trials: Sequence[Choice], inventory: Inventory, dpu: DpuFacts | Dpu | None
) -> dict[int, DeckError]:
    """Returns why trials cannot run, by their numbers from 1."""
    obstacles: dict[int, DeckError] = {}
    for number, trial in enumerate(trials, 1):
        try:
            if trial.own and dpu:
                check_fits(trial.own, inventory.board, dpu.fingerprint)
            if trial.id != XDPUTIL and (lack := inventory.lack(trial)):
                obstacles[number] = lack
        except Refused as misfit:
            obstacles[number] = misfit
    return obstacles


async def _attempt(
    runner: Runner, trial: Choice, measurement: Measurement, name: str, emit: Emit
) -> Measurement | DeckError:
    """Returns `measurement` with its figures, or why it has none. `name` is its step's."""
    mark = ", simulated" if measurement.simulated else ""
    # A program runs for a set time, or for a set number of frames at the rate seen so far.
    length, spent = trial.seconds, 0.0
    frames = 0 if length else find_demo(trial.id).frames_a_thread * measurement.threads
    working: list[Status] = []

    def show(event: Event) -> None:
        nonlocal length, spent
        if not isinstance(event, Status):
            if not isinstance(event, Line):
                emit(event)
        elif event.link != "up" or event.stale:
            emit(Step(name, "running", "waiting for the board"))
        elif event.state == "running":
            working.append(event)
            rate = event.rate
            said = f"{rate.value:.1f} {rate.unit.replace('fps', 'FPS')}{mark}" if rate else ""
            emit(Step(name, "running", said))
            if frames and rate and rate.value and not rate.stale:
                length = frames / rate.value
            spent = event.elapsed - working[0].elapsed
            # The bar is full only once the program has ended.
            total = max(length, spent + 1) if length else None
            emit(Progress("Measuring", spent, total, "seconds"))

    emit(Step(name, "running", "loading"))
    program = _xdputil(trial, runner.board.facts) if trial.id == XDPUTIL else trial
    try:
        last = await run_demo(runner, program, show)
        _check_result(last)
    # After these the board is no longer ours to measure, so the rest of the run is off too.
    except DemoReplaced as error:
        fix = "Run it again once nobody else is using the board."
        raise DeckError("bench-replaced", "The benchmark was stopped on the board.", fix) from error
    except BoardLost as error:
        fix = "Check its power and cable, then run the benchmark again."
        raise DeckError("link-lost", "The board went away during a benchmark.", fix) from error
    except (LinkDown, Cancelled):
        raise
    except DeckError as error:
        return error
    finally:
        emit(Progress("Measuring", spent + 0.1, spent + 0.1, "seconds"))
    measured = _with_figures(measurement, trial, last, working)
    emit(Step(name, "done", rate_words(measured) + mark))
    return measured


async def _remove(board: Board, folder: str, emit: Emit) -> None:
    with contextlib.suppress(DeckError):
        if await board.shell.test("rm", "-rf", BoardPath(folder), timeout=STOP_PATIENCE):
            return
    when = "within two minutes, or else at its next set-up"
    emit(Note(f"{board.name} still has the model, and removes it {when}.", "warning"))


async def _stock_operations(board: Board, trials: Sequence[Choice]) -> dict[str, int]:
    """Returns the operations a frame of the board's own models, where one model is a frame."""
    names = {each.model for each in trials if not each.own and not find_demo(each.id).needs}
    models = board.facts.platform.models
    paths = {f"{models}/{name}/{name}.xmodel": name for name in names if name}
    if not paths:
        return {}
    found = await board.shell.task("xmodel", {"paths": list(paths)}, reply=dict[str, int])
    return {paths[path]: count for path, count in found.items()}


def _prepare(
    trial: Choice, board: Board, dpu: DpuFacts | Dpu | None, operations: dict[str, int]
) -> Measurement:
    measurement = Measurement(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        simulated=board.facts.simulated,
        board=board.name,
        board_model=board.facts.model.id if board.facts.model else None,
        demo=trial.id,
        model=trial.model or None,
        threads=trial.threads or find_demo(trial.id).threads,
        seconds=round(trial.seconds) if trial.seconds else None,
        operations=operations.get(trial.model) or None,
    )
    if dpu:
        measurement = replace(measurement, dpu=dpu.arch, cores=dpu.cores, mhz=dpu.mhz or None)
    if trial.own:
        caveat = trial.own.caveat if trial.id == XDPUTIL else ""
        return replace(
            measurement,
            own_model=True,
            build=trial.own.upload.build,
            operations=trial.own.total_operations or None,
            unit="jobs/s" if caveat else "fps",
            caveat=caveat,
        )
    for figure in plan.published(trial.id, trial.model, measurement.threads):
        if figure.board == measurement.board_model:
            return replace(measurement, published_fps=figure.fps, published_threads=figure.threads)
    return measurement


def _xdputil(trial: Choice, facts: Facts) -> Entry:
    """Returns the timer's command. It names the subgraph, as the default may be the CPU's."""
    model = trial.own
    assert model and trial.seconds
    file, subgraph = f"{model.name}.xmodel", model.largest_part[0]
    return Entry(
        demo=trial.demo,
        folder=facts.path(f"{model.upload.folder}/{model.name}"),
        argv=[*timer(facts.platform), file, str(trial.threads), "-i", str(subgraph)],
        # From Vitis-AI 2.5 on, it compares results only if it is asked to.
        env={"SLEEP_MS": str(round(trial.seconds * 1000)), "ENABLE_MEMCMP": "1"},
        startup=120,
        pause=30,
        frames=not model.caveat,
    )


def _check_result(last: Status) -> None:
    if last.fault and last.state != "finished":
        raise last.fault.error()
    if not last.results.get("FPS"):
        said = f" Its last line: {last.log[-1]}" if last.log else ""
        fix = "'dpudeck bundle' gathers all that it printed."
        raise DeckError("no-result", f"The program ended without a result.{said}", fix)


def _with_figures(
    measurement: Measurement, trial: Choice, last: Status, working: list[Status]
) -> Measurement:
    rates = [each.rate for each in working if each.rate and not each.rate.stale]
    counted = [
        rate.value
        for rate in rates
        if rate.unit == measurement.unit and rate.source == "DPU job counter"
    ]
    settled = [each for each in working if each.elapsed - working[0].elapsed >= SENSOR_DELAY]
    power = [each.power for each in settled if each.power is not None]
    fps, peak = last.results["FPS"], peak_operations(measurement)
    timed = (
        trial.own.largest_part[1] if trial.own and measurement.caveat else measurement.operations
    )
    measured = replace(
        measurement,
        fps=fps,
        e2e_mean=last.results.get("E2E_MEAN") or None,
        dpu_mean=last.results.get("DPU_MEAN") or None,
        counted_fps=round(statistics.median(counted), 2) if counted else None,
        temperature=max(filter(None, (each.temperature for each in working)), default=None),
        power=round(statistics.fmean(power), 2) if power else None,
        peak_share=round(fps * timed / peak, 4) if timed and peak else None,
    )
    return with_ratios(measured)
