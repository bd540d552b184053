"""One run of one benchmark program, and the figures that come of it."""

import statistics

from msgspec.structs import replace

from assets.catalog.demos import find_demo
from assets.core.errors import DeckError
from assets.core.events import Emit, Event, Line, Progress, Step
from demos.agent.protocol import Entry
from demos.bench.records import Measurement, peak_operations, with_ratios
from demos.board.facts import Facts
from demos.run.choice import XDPUTIL, Choice
from demos.run.follow import BoardLost, DemoReplaced, run_demo
from demos.run.runner import Runner
from demos.run.status import Rate, Status

# The agent reads the sensors once a second, so the first readings are of an idle board.
SENSOR_DELAY = 1.0


class Abandoned(DeckError):
    """The board is no longer ours to measure, so the rest of the run is off too."""


class _Bar:
    """A program runs for a set time, or for a set number of frames at the rate seen so far."""

    def __init__(self, trial: Choice, threads: int, emit: Emit) -> None:
        self._total = trial.seconds
        self._frames = 0 if trial.seconds else find_demo(trial.id).frames_a_thread * threads
        self._spent = 0.0
        self._emit = emit

    def show(self, spent: float, rate: Rate | None) -> None:
        if self._frames and rate and rate.value and not rate.stale:
            self._total = self._frames / rate.value
        self._spent = spent
        # The bar is full only once the program has ended.
        total = max(self._total, spent + 1) if self._total else None
        self._emit(Progress("Measuring", spent, total, "seconds"))

    def finish(self) -> None:
        self._emit(Progress("Measuring", self._spent + 0.1, self._spent + 0.1, "seconds"))


async def run_trial(
    runner: Runner, trial: Choice, measurement: Measurement, name: str, emit: Emit
) -> Measurement:
    """Returns `measurement` with its figures. `name` is that of the step to report under."""
    bar = _Bar(trial, measurement.threads, emit)
    working: list[Status] = []

    def show(status: Status) -> None:
        if status.link != "up" or status.stale:
            emit(Step(name, "running", "waiting for the board"))
        elif status.state == "running":
            working.append(status)
            emit(Step(name, "running", _live(status.rate)))
            bar.show(status.elapsed - working[0].elapsed, status.rate)

    def without_log(event: Event) -> None:
        if not isinstance(event, Line):
            emit(event)

    program = _xdputil(trial, runner.board.facts) if trial.id == XDPUTIL else trial
    try:
        last = await run_demo(runner, program, without_log, on_status=show)
    except DemoReplaced as error:
        fix = "Run it again once nobody else is using the board."
        raise Abandoned("bench-replaced", "The benchmark was stopped on the board.", fix) from error
    except BoardLost as error:
        fix = "Check its power and cable, then run the benchmark again."
        raise Abandoned("link-lost", "The board went away during a benchmark.", fix) from error
    finally:
        bar.finish()
    _check_result(last)
    return _with_figures(measurement, trial, last, working)


def _xdputil(trial: Choice, facts: Facts) -> Entry:
    """Returns xdputil's command. It names the subgraph, as the default may be the CPU's."""
    model = trial.own
    assert model and trial.seconds
    file, subgraph = f"{model.name}.xmodel", model.largest_part[0]
    return Entry(
        demo=trial.demo,
        folder=facts.path(f"{model.folder_on_board}/{model.name}"),
        argv=["xdputil", "benchmark", file, str(trial.threads), "-i", str(subgraph)],
        # From Vitis-AI 2.5 on, it compares results only if it is asked to.
        env={"SLEEP_MS": str(round(trial.seconds * 1000)), "ENABLE_MEMCMP": "1"},
        startup=120,
        pause=30,
        frames=not model.caveat,
    )


def _live(rate: Rate | None) -> str:
    if rate is None:
        return ""
    return f"{rate.value:.1f} {rate.unit}" + (", simulated" if rate.simulated else "")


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
