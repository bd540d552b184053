"""Measurements, and the history that keeps them."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from assets.catalog.boards import find_model
from assets.core.errors import Misuse
from assets.core.events import Event
from assets.files.paths import state_dir
from assets.files.store import Store, Versioned

KEPT_RUNS = 500


class Measurement(Event, frozen=True, kw_only=True):
    """One benchmark, with all that is needed to read it later. The means are microseconds."""

    EVENT = "measurement"

    run: int = 0
    time: str
    simulated: bool
    board: str
    board_model: str | None = None
    dpu: str | None = None
    cores: int | None = None
    mhz: int | None = None
    demo: str
    model: str | None = None
    threads: int = 1
    seconds: int | None = None
    fps: float | None = None
    e2e_mean: float | None = None
    dpu_mean: float | None = None
    # From the DPU's job counter, where one job is one frame: a check on the program's own figure.
    counted_fps: float | None = None
    published_fps: float | None = None
    published_threads: int | None = None
    temperature: float | None = None
    power: float | None = None
    reason: str | None = None
    fix: str = ""
    own_model: bool = False
    # "jobs/s" if only a part of the model was timed, and `caveat` then says which.
    unit: Literal["fps", "jobs/s"] = "fps"
    caveat: str = ""
    latency_ms: float | None = None
    fps_per_watt: float | None = None
    # What `power` was measured on.
    rail: str = ""
    # In the DPU, for one frame.
    operations: int | None = None
    peak_share: float | None = None
    # Tells apart two builds of a user's model that have one name.
    build: str | None = None

    @property
    def name(self) -> str:
        return f"{self.demo}:{self.model}" if self.model else self.demo

    @property
    def subject(self) -> str:
        return f"{self.model} ({self.build})" if self.build else self.model or self.demo


def with_ratios(measurement: Measurement) -> Measurement:
    """Adds the figures that follow from the others, which a history from before them lacks too."""
    fps, power = measurement.fps, measurement.power
    if not fps or measurement.latency_ms:
        return measurement
    model = find_model(measurement.board_model or "")
    # Each thread has one frame under way at a time.
    microseconds = measurement.e2e_mean or measurement.threads * 1e6 / fps
    return replace(
        measurement,
        latency_ms=round(microseconds / 1000, 3),
        fps_per_watt=round(fps / power, 2) if power else None,
        rail=model.power_label if model and power else "",
    )


def dpu_size(arch: str | None) -> int | None:
    """Returns the operations that a core does in a cycle: 4096 for a B4096."""
    found = re.search(r"_B([1-9]\d+)", arch or "")
    return int(found[1]) if found else None


def peak_operations(measurement: Measurement) -> int | None:
    """Returns the most that the DPU can do in a second."""
    size, cores, mhz = dpu_size(measurement.dpu), measurement.cores, measurement.mhz
    return size * cores * mhz * 1_000_000 if size and cores and mhz else None


def any_simulated(measurements: Iterable[Measurement]) -> bool:
    return any(each.simulated for each in measurements)


def unit_words(measurement: Measurement) -> str:
    return "FPS" if measurement.unit == "fps" else measurement.unit


def rate_words(measurement: Measurement) -> str:
    if measurement.fps is None:
        return "failed"
    decimals = 2 if measurement.fps < 1000 else 0
    return f"{measurement.fps:.{decimals}f} {unit_words(measurement)}"


def operations_words(count: int) -> str:
    if count >= 999.5e6:
        return f"{count / 1e9:.2f} billion operations"
    return f"{count / 1e6:.3g} million operations"


class _History(Versioned):
    measurements: list[Measurement] = []


def _store() -> Store[_History]:
    return Store(state_dir() / "benchmarks.json", _History)


def save(measurement: Measurement) -> Measurement:
    """Returns it with its run's number. One that has none yet starts a new run."""
    with _store().edit() as stored:
        newest = max((old.run for old in stored.measurements), default=0)
        numbered = replace(measurement, run=measurement.run or newest + 1)
        kept = [old for old in stored.measurements if old.run > numbered.run - KEPT_RUNS]
        stored.measurements = [*kept, numbered]
    return numbered


def history() -> list[Measurement]:
    return [with_ratios(each) for each in _store().load().measurements]


def by_run(measurements: Iterable[Measurement]) -> dict[int, list[Measurement]]:
    runs: dict[int, list[Measurement]] = {}
    for measurement in measurements:
        runs.setdefault(measurement.run, []).append(measurement)
    return runs


def compared(text: str) -> list[Measurement]:
    """Returns the measurements of such runs as "3,5", or with "boards" each board's newest."""
    if text.strip().lower() == "boards":
        return _latest_by_board()
    words = text.replace(",", " ").replace("#", "").split()
    if not words or not all(word.isdecimal() and len(word) < 10 for word in words):
        fix = "Give run numbers such as 3,5, or 'boards'."
        raise Misuse("unknown-run", f"Cannot compare '{text}'.", fix)
    known, numbers = by_run(history()), dict.fromkeys(map(int, words))
    for number in numbers:
        if number not in known:
            fix = "'dpudeck bench --history' lists the runs."
            raise Misuse("unknown-run", f"There is no run {number}.", fix)
    return [measurement for number in numbers for measurement in known[number]]


def _latest_by_board() -> list[Measurement]:
    """Returns each board's newest figures. A simulated one never hides a real one."""
    latest = {
        (each.board, each.board_model, each.simulated, each.name, each.threads): each
        for each in history()
        if each.fps is not None
    }
    return sorted(latest.values(), key=lambda each: (each.simulated, each.board))
