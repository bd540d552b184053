"""The files in RAM that the laptop polls.

`status` is short and changes at every tick. It names the checksums of the longer reports, so
that the laptop fetches one only when it has changed.
"""

from __future__ import annotations

from collections import deque

from .machine import replace
from .protocol import FORMAT, checksum, seal

LOG_LINES = 200


class Reports:
    def __init__(self, ram: str) -> None:
        self._ram = ram
        self._written: dict[str, str] = {}
        self._log: deque[str] = deque(maxlen=LOG_LINES)
        self._lines = self._lines_written = 0
        replace(f"{ram}/log", "")

    def log(self, line: str) -> None:
        self._lines += 1
        self._log.append(f"{self._lines} {line}\n")

    def write(self, name: str, value: object) -> str:
        sealed = seal(value)
        if sealed != self._written.get(name):
            replace(f"{self._ram}/{name}", sealed)
            self._written[name] = sealed
        return checksum(sealed)

    def publish(self, status: dict[str, object], **reports: object) -> None:
        if self._lines != self._lines_written:
            replace(f"{self._ram}/log", "".join(self._log))
            self._lines_written = self._lines
        sums = {name: self.write(name, value) for name, value in reports.items() if value}
        self.write("status", {"format": FORMAT, **status, "lines": self._lines, "sums": sums})
