"""Rates, restarts and readings for each demo, summed up from a board's journal."""

from collections.abc import Sequence

from msgspec import Struct

from demos.board.journal import JournalEntry


class DemoFigures(Struct, frozen=True):
    demo: str | None = None
    running_s: int = 0
    mean_rate: float | None = None
    lowest_rate: float | None = None
    unit: str | None = None
    restarts: int = 0
    hottest_c: float | None = None
    mean_power_w: float | None = None


def demo_figures(entries: Sequence[JournalEntry]) -> list[DemoFigures]:
    demos = dict.fromkeys(entry.demo for entry in entries if entry.demo)
    return [_sum_up(demo, [entry for entry in entries if entry.demo == demo]) for demo in demos]


def _sum_up(demo: str, entries: Sequence[JournalEntry]) -> DemoFigures:
    totals = [entry for entry in entries if entry.kind == "total"]
    rated = [entry for entry in totals if entry.rate is not None]
    temperatures = [entry.temperature for entry in totals if entry.temperature is not None]
    return DemoFigures(
        demo=demo,
        running_s=round(sum(entry.seconds for entry in totals)),
        mean_rate=_mean([(entry.rate, entry.seconds) for entry in rated]),
        lowest_rate=min((entry.rate or 0 for entry in rated), default=None),
        unit=rated[-1].unit if rated else None,
        restarts=sum(entry.restarts for entry in entries),
        hottest_c=max(temperatures, default=None),
        mean_power_w=_mean([(entry.power, entry.seconds) for entry in totals]),
    )


def _mean(readings: Sequence[tuple[float | None, float]]) -> float | None:
    """Weights each reading by how long it lasted."""
    known = [(value, seconds) for value, seconds in readings if value is not None and seconds]
    if not known:
        return None
    return round(sum(value * seconds for value, seconds in known) / sum(s for _, s in known), 2)
