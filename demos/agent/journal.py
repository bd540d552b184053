"""The small record on the card that outlives a reset.

A row is the JSON list [format, boot, uptime, kind, demo, details]. Two files of limited size
take turns, so the oldest half goes when the newer fills.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Iterable, Iterator, NamedTuple

from .machine import Machine, read
from .protocol import FORMAT

LARGEST = 512 * 1024
FILES = ("journal.old", "journal")
HOUR = 3600.0


class Row(NamedTuple):
    boot: str
    uptime: float
    kind: str
    demo: str
    details: dict[str, Any]


def parse(lines: Iterable[str]) -> Iterator[Row]:
    """Passes over rows of another format, and any that a power cut tore."""
    for line in lines:
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            version, *fields = json.loads(line)
            if version == FORMAT and list(map(type, fields)) == [str, int, str, str, dict]:
                yield Row(*fields)


def show_flags(kinds: Iterable[str]) -> Iterator[bool]:
    """Yields for each row's kind whether a playlist was in charge, and not a single run."""
    # A ready card's playlist has no "plan" row, and a long show's journal has lost it.
    in_show = True
    for kind in kinds:
        in_show = {"plan": True, "resume": True, "once": False}.get(kind, in_show)
        yield in_show


def last_hour(rows: list[Row]) -> list[Row]:
    """Returns the rows of the board's last hour up, as it cannot know how long it was off."""
    age = 0.0
    for index in range(len(rows) - 1, 0, -1):
        row, before = rows[index], rows[index - 1]
        age += row.uptime - (before.uptime if before.boot == row.boot else 0)
        if age > HOUR:
            return rows[index:]
    return rows


class Journal:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._old, self._path = (f"{machine.card}/{name}" for name in FILES)
        self.totals = Totals(self)

    def rows(self) -> list[Row]:
        return list(parse(f"{read(self._old)}\n{read(self._path)}".split("\n")))

    def add(self, kind: str, demo: str = "", **details: object) -> None:
        if kind != "total":
            # So that no total spans a fault or a change of plan.
            self.totals.flush()
        row = [FORMAT, self._machine.boot, int(self._machine.uptime()), kind, demo, details]
        # A full or read-only card must not stop the show.
        with contextlib.suppress(OSError):
            with open(self._path, "a", encoding="utf-8") as file:
                # The line end goes first, to close a row that was torn.
                file.write("\n" + json.dumps(row, separators=(",", ":")))
                file.flush()
                os.fsync(file.fileno())
                full = file.tell() > LARGEST
            if full:
                os.replace(self._path, self._old)


class Totals:
    """Sums up a demo's running time, for one row every five minutes."""

    PERIOD = 300.0

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._clear()

    def _clear(self) -> None:
        self._demo = self._unit = ""
        self._seconds = 0.0
        self._sums: dict[str, tuple[float, int]] = {}

    def add(self, demo: str, unit: str, seconds: float, **readings: float | None) -> None:
        if demo != self._demo or self._seconds >= self.PERIOD:
            self.flush()
        self._demo, self._unit = demo, unit or self._unit
        self._seconds += seconds
        for name, value in readings.items():
            if value is not None:
                total, count = self._sums.get(name, (0.0, 0))
                self._sums[name] = total + value, count + 1

    def details(self) -> dict[str, object]:
        means = {name: round(total / count, 2) for name, (total, count) in self._sums.items()}
        return {"seconds": round(self._seconds, 1), "unit": self._unit, **means}

    def pending(self) -> list[object] | None:
        """Returns the row that is still being summed, so that a report need not wait for it."""
        return [self._demo, self.details()] if self._seconds else None

    def flush(self) -> None:
        if self._seconds:
            self._journal.add("total", self._demo, **self.details())
        self._clear()
