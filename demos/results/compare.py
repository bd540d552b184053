"""Sets a log's result beside a published figure, and splits the gap into its causes."""

import math
import re
from dataclasses import dataclass

from msgspec import Struct

from assets.core.errors import Misuse
from demos.results.findings import Findings
from toolbox.tidl import ProcessorClock

_FIGURE = re.compile(r"(\d+(?:\.\d+)?(?:e\+?\d{1,2})?) *(ms|fps|cycles)", re.IGNORECASE)


@dataclass(frozen=True)
class PublishedTime:
    ms: float
    mhz: float | None = None
    cores: int | None = None


class Comparison(Struct):
    """Each factor is how many times longer a frame takes here. `rest` is what the others leave."""

    ms: float
    published_ms: float
    factor: float
    clock: float | None
    cores: float | None
    rest: float


def check_clock(mhz: float | None, cores: int | None) -> None:
    if mhz is not None and not 1 <= mhz <= 100_000:
        raise Misuse("bad-clock", f"{mhz:g} is not a clock in MHz.", "Give it as 535, for example.")
    if cores is not None and not 1 <= cores <= 1024:
        raise Misuse("bad-cores", f"{cores} is not a number of cores.", "Give 1 to 1024.")


def published_figure(
    figure: str | None, mhz: float | None, cores: int | None
) -> PublishedTime | None:
    """Reads a figure with its unit. `mhz` and `cores` are those that it was measured on."""
    if not figure and mhz is None and cores is None:
        return None
    check_clock(mhz, cores)
    parts = _FIGURE.fullmatch((figure or "").strip())
    if not parts or not 1e-6 < float(parts[1]) < math.inf:
        raise Misuse(
            "bad-figure",
            f"Cannot read the published figure '{figure or ''}'.",
            "Give it with its unit and a decimal point, such as 52.22ms, 114.19fps or 188e6cycles.",
        )
    value, unit = float(parts[1]), parts[2].lower()
    if unit != "cycles":
        return PublishedTime(value if unit == "ms" else 1000 / value, mhz, cores)
    ms = ProcessorClock(mhz, cores or 1).ms(value)
    if not ms or not cores:
        raise Misuse(
            "bad-figure",
            "A figure in cycles needs the clock and the cores that it was published for.",
            "Give both (--published-mhz and --published-cores).",
        )
    return PublishedTime(ms, mhz, cores)


def compare(
    findings: Findings, clock: ProcessorClock, published: PublishedTime
) -> Comparison | None:
    """Compares the last TIDL run that has a frame time, or else the last Vitis-AI rate."""
    rates = [reading.fps for reading in findings.readings if reading.source != "tidl"]
    fps = next(filter(None, reversed([*rates, *(run.fps for run in findings.runs)])), None)
    if not fps:
        return None
    factor = 1000 / fps / published.ms
    by_clock = published.mhz / clock.mhz if published.mhz and clock.mhz else None
    by_cores = published.cores / clock.cores if published.cores else None
    rest = factor / (by_clock or 1) / (by_cores or 1)
    return Comparison(1000 / fps, published.ms, factor, by_clock, by_cores, rest)
