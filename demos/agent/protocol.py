"""What the laptop and the agent agree on.

The laptop writes a request as one line into a FIFO, and reads the agent's reports with `cat`.
Every line carries its own checksum, since a serial console can lose or add bytes.
"""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

FORMAT = 1

# Every version keeps these two folders, and in RAM the files `lock` and `pid`. That is all
# that one agent needs to take over from another.
RAM = "/run/dpudeck"
CARD = "/home/root/.dpudeck"
HOOK = "dpudeck"

# The monitor's, until the user chooses another.
MODE = "640x480"

# In an entry's command line, where the camera or the clip goes.
SOURCE = "{source}"


@dataclass
class Entry:
    """One demo, with everything resolved but its video source."""

    demo: str
    folder: str
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    camera: str = ""  # "any", a device number, or empty to play the clip
    clip: str = ""
    display: bool = False
    mode: str = ""
    seconds: float | None = None
    startup: float = 60  # allowed before the first sign of work
    pause: float = 15  # allowed between two signs of work
    figure: str = ""  # a pattern whose first group is the demo's own FPS
    noise: str = ""  # a pattern for lines that are not worth keeping
    frames: bool = False  # one DPU job is one frame
    loops: bool = False  # starts again when its clip ends, for as long as its turn lasts
    heavy: bool = False  # known to reset a board with old PMIC firmware


@dataclass
class Plan:
    """With `keep`, the entries take turns for ever. Without, the one entry runs once."""

    id: str
    entries: list[Entry]
    keep: bool = False
    watchdog: bool = False
    spare: Entry | None = None  # plays when every entry has been set aside

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Plan:
        spare = fields.get("spare")
        return cls(
            fields["id"],
            [Entry(**entry) for entry in fields["entries"]],
            fields.get("keep", False),
            fields.get("watchdog", False),
            Entry(**spare) if spare else None,
        )


def seal(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"))
    return f"{zlib.crc32(text.encode()):08x} {text}\n"


def checksum(sealed: str) -> str:
    return sealed[:8]


def unseal(line: str) -> Any:
    """The value, or None if the line was damaged."""
    text = line[9:].rstrip()
    if not text or checksum(line) != f"{zlib.crc32(text.encode(errors='replace')):08x}":
        return None
    return json.loads(text)


def hook_files(name: str) -> tuple[str, str]:
    """A sysvinit script, and the link that starts it."""
    return f"/etc/init.d/{name}", f"/etc/rc5.d/S99{name}"
