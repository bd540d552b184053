"""Runs benchmarks on a board, one after another, and works out their figures."""

import asyncio
import contextlib
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from msgspec.structs import replace

from assets.catalog.demos import find_demo
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import Emit, Event, Line, Note, Progress, Step, ignore
from assets.core.text import plural
from demos.agent.protocol import BENCH_MODELS, Entry
from demos.bench import plan
from demos.bench.records import Measurement, peak_operations, rate_words, save, with_ratios
from demos.board.board import Board
from demos.board.facts import Facts
from demos.board.inference import timer
from demos.board.shell import BoardPath
from demos.link.base import LinkDown
from demos.own.send import send
from demos.run.choice import XDPUTIL, Choice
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


async def measure(
    runner: Runner, trials: Sequence[Choice], emit: Emit = ignore, recorder: Recorder | None = None
) -> list[Measurement]:
    """Runs the trials, saving each as it ends. One that fails is recorded, and the rest go on.

    What the board was showing plays again afterwards, and the user's own models are removed.
    """
    board, recorder = runner.board, recorder or Recorder()
    possible = await _possible(runner, trials)
    blank = await _describe(board, emit)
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
            measurement = _prepare(blank, trial, operations)
            name = f"{number}/{len(trials)} {trial.demo}, {plural(measurement.threads, 'thread')}"
            await recorder.add(await _attempt(runner, trial, measurement, name, emit), emit)
    return recorder.measurements


async def _possible(runner: Runner, trials: Sequence[Choice]) -> list[Choice]:
    """Returns the trials that the board can run. Raises, with the board untouched, if none."""
    if not trials:
        raise Refused("no-benchmark", "Nothing is chosen.", "Choose one.")
    inventory = await runner.inventory()
    obstacles: dict[Choice, DeckError] = {}
    for trial in trials:
        try:
            await runner.check_fits(trial)
        except Refused as misfit:
            obstacles[trial] = misfit
        if trial.id != XDPUTIL and (lack := inventory.lack(trial)):
            obstacles.setdefault(trial, lack)
    if possible := [trial for trial in trials if trial not in obstacles]:
        return possible
    raise obstacles[trials[0]]


async def _attempt(
    runner: Runner, trial: Choice, measurement: Measurement, name: str, emit: Emit
) -> Measurement:
    """Returns `measurement` with its figures, or with why it has none. `name` is its step's."""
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
            emit(Step(name, "running", f"{rate.value:.1f} {rate.unit}{mark}" if rate else ""))
            if frames and rate and rate.value and not rate.stale:
                length = frames / rate.value
            spent = event.elapsed - working[0].elapsed
            # The bar is full only once the program has ended.
            total = max(length, spent + 1) if length else None
            emit(Progress("Measuring", spent, total, "seconds"))

    emit(Step(name, "running", "loading"))
    try:
        await runner.check_fits(trial)
        program = _xdputil(trial, runner.board.facts) if trial.id == XDPUTIL else trial
        try:
            last = await run_demo(runner, program, show)
        finally:
            emit(Progress("Measuring", spent + 0.1, spent + 0.1, "seconds"))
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
        emit(Step(name, "failed", error.message, error.fix))
        return replace(measurement, reason=error.message, fix=error.fix)
    measured = _with_figures(measurement, trial, last, working)
    emit(Step(name, "done", rate_words(measured) + mark))
    return measured


async def _remove(board: Board, folder: str, emit: Emit) -> None:
    with contextlib.suppress(DeckError):
        if await board.shell.test("rm", "-rf", BoardPath(folder), timeout=STOP_PATIENCE):
            return
    when = "within two minutes, or else at its next set-up"
    emit(Note(f"{board.name} still has the model, and removes it {when}.", "warning"))


async def _describe(board: Board, emit: Emit) -> Measurement:
    await board.setup(emit)
    model = board.facts.model
    blank = Measurement(time="", demo="", simulated=board.facts.simulated, board=board.name)
    if model:
        blank = replace(blank, board_model=model.id)
    if dpu := await board.expected_dpu():
        blank = replace(blank, dpu=dpu.arch, cores=dpu.cores, mhz=dpu.mhz or None)
    return blank


async def _stock_operations(board: Board, trials: Sequence[Choice]) -> dict[str, int]:
    """Returns the operations a frame of the board's own models, where one model is a frame."""
    names = {each.model for each in trials if not each.own and not find_demo(each.id).needs}
    models = board.facts.platform.models
    paths = {f"{models}/{name}/{name}.xmodel": name for name in names if name}
    if not paths:
        return {}
    found = await board.shell.task("xmodel", {"paths": list(paths)}, reply=dict[str, int])
    return {paths[path]: count for path, count in found.items()}


def _prepare(blank: Measurement, trial: Choice, operations: dict[str, int]) -> Measurement:
    measurement = replace(
        blank,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        demo=trial.id,
        model=trial.model or None,
        threads=trial.threads or find_demo(trial.id).threads,
        seconds=round(trial.seconds) if trial.seconds else None,
        operations=operations.get(trial.model) or None,
    )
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
        if figure.board == blank.board_model:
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
