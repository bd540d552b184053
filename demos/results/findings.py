"""What a log held. With `--json` these fields are printed as they stand."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from assets.catalog.faults import Layer

# Of each kind of reading, of runs, of faults and of notes. It keeps memory constant.
MOST = 200

Source = Literal[
    "test_performance", "python sample", "xdputil", "test_video", "dpu profile", "tidl", "program"
]


class Reading(Struct, kw_only=True):
    kind: Literal["init", "frame", "benchmark"]
    source: Source
    ms: float | None = None
    fps: float | None = None
    # How many printed figures this is the mean of.
    count: int = 1
    threads: int | None = None
    e2e_ms: float | None = None
    dpu_ms: float | None = None
    cycles: int | None = None
    vector_percent: float | None = None
    # The words that a program of unknown kind printed with the figure.
    label: str | None = None


class Fault(Struct):
    kind: str
    line: str
    message: str
    fix: str
    count: int = 1
    layer: Layer = "program"


class Findings:
    def __init__(self) -> None:
        self.readings: list[Reading] = []
        self.faults: list[Fault] = []
        self.notes: list[str] = []
        # Whether a Python program failed anywhere in the log.
        self.traceback = False
        self.omitted: Counter[str] = Counter()
        self._listed: Counter[str] = Counter()

    def has_room(self, name: str) -> bool:
        """Takes a place in the list of that name, or counts one more as left out."""
        room = self._listed[name] < MOST
        (self._listed if room else self.omitted)[name] += 1
        return room

    def add(self, reading: Reading) -> None:
        if self.has_room(reading.kind):
            self.readings.append(reading)

    def note(self, text: str) -> None:
        if text not in self.notes and self.has_room("note"):
            self.notes.append(text)
