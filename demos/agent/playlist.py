"""What plays next: whose turn it is, given how each demo has fared, and on which camera or clip."""

from __future__ import annotations

import os
import re

from .journal import Row, last_hour
from .machine import Machine
from .protocol import Entry, Plan, RequestError

# Failures in a row before a demo loses its turn.
PATIENCE = 3
# Failures in a row before a person is called, though each restart helped for a few seconds.
LONG_PATIENCE = 9
LONGEST_WAIT = 30.0


def since_plan(rows: list[Row]) -> list[Row]:
    starts = [index for index, row in enumerate(rows) if row.kind == "plan"]
    return rows[max(starts, default=0) :]


def check_plan(plan: Plan) -> None:
    """Refuses what could never start, while the demo that it would replace still plays."""
    if not plan.entries:
        raise RequestError("bad-demo", "The playlist is empty.")
    for entry in plan.entries:
        flaw = _flaw(entry)
        if flaw:
            raise RequestError("bad-demo", f"{entry.demo} cannot be started: {flaw}.")


def _flaw(entry: Entry) -> str:
    for name in entry.env:
        if not name or "=" in name:
            return f"'{name}' in its env is not the name of a variable"
    if not entry.argv:
        return "its command is empty"
    if any("\0" in text for text in (entry.folder, *entry.argv, *entry.env, *entry.env.values())):
        return "its command or env holds a NUL character"
    for pattern in (entry.figure, entry.noise):
        try:
            re.compile(pattern)
        except re.error as error:
            return f"the board's Python refuses the pattern '{pattern}' ({error})"
    return ""


class Playlist:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.index = 0
        self.aside: list[str] = []
        # Of each demo's failures in a row, whether it had got to work first.
        self._failures: dict[str, list[bool]] = {}

    def _usable(self) -> list[int]:
        return [n for n, entry in enumerate(self.plan.entries) if entry.demo not in self.aside]

    @property
    def entry(self) -> Entry:
        spare = self.plan.spare
        return spare if spare and not self._usable() else self.plan.entries[self.index]

    def advance(self) -> None:
        usable = self._usable() or list(range(len(self.plan.entries)))
        self.index = next((n for n in usable if n > self.index), usable[0])

    def jump(self, index: int) -> None:
        """Goes to that entry, even if it was set aside."""
        self.index = index % len(self.plan.entries)
        demo = self.plan.entries[self.index].demo
        self.aside = [name for name in self.aside if name != demo]
        self._failures.pop(demo, None)

    def recall(self, rows: list[Row]) -> None:
        """Carries on from where the journal ends."""
        demos = [entry.demo for entry in self.plan.entries]
        for row in rows:
            if row.kind == "start" and row.demo in demos:
                self.index = row.details.get("index", 0) % len(demos)
            elif row.kind == "aside" and row.demo not in self.aside:
                self.aside.append(row.demo)
        if self.plan.entries[self.index].demo in self.aside:
            self.advance()

    def keeps_resetting(self, demo: str, rows: list[Row]) -> bool:
        """Returns whether to set the demo aside. One reset may have been only a power cut."""
        resets = sum(row.kind == "reset" and row.demo == demo for row in last_hour(rows))
        heavy = any(entry.heavy for entry in self.plan.entries if entry.demo == demo)
        others = [entry.demo for entry in (*self.plan.entries, self.plan.spare) if entry]
        replaceable = any(name != demo and name not in self.aside for name in others)
        return resets >= (2 if heavy else 3) and replaceable and demo not in self.aside

    def set_aside(self, demo: str) -> None:
        self.aside.append(demo)
        if self.plan.entries[self.index].demo == demo:
            self.advance()

    def went_well(self) -> None:
        self._failures.pop(self.entry.demo, None)

    def failed(self, after_working: bool = False) -> bool:
        """Returns whether the demo has used up its turn."""
        demo = self.entry.demo
        self._failures[demo] = [*self._failures.get(demo, [])[-LONG_PATIENCE:], after_working]
        return len(self._failures[demo]) >= PATIENCE

    def _failures_of_each(self) -> list[list[bool]]:
        demos = [self.plan.entries[n].demo for n in self._usable()] or [self.entry.demo]
        return [self._failures.get(demo, []) for demo in demos]

    def wait(self, same_demo: bool) -> float:
        """Returns the seconds before the next start: 0 after one failure, then doubling.

        Another demo's turn waits only if every demo has been failing.
        """
        if same_demo:
            failures = len(self._failures.get(self.entry.demo, []))
        else:
            failures = min(map(len, self._failures_of_each()))
        return 0.0 if failures < 2 else min(LONGEST_WAIT, 2.0 ** min(failures - 2, 8))

    @property
    def hopeless(self) -> bool:
        """Whether restarting has stopped helping, for every demo."""
        return all(
            failures.count(False) > PATIENCE or len(failures) > LONG_PATIENCE
            for failures in self._failures_of_each()
        )


# A camera that is there but fails this often gives way to the clip, until it is replugged.
CAMERA_TRIES = 2


class VideoSource:
    """Picks the camera or the clip, and notices when the choice should change."""

    def __init__(self, machine: Machine) -> None:
        self.camera = ""
        self.label = ""
        self._machine = machine
        self._cameras: list[str] = []
        self._failures = 0
        # For each number that was asked for and seen: its number then, and all cameras then.
        self._seen: dict[str, tuple[str, list[str]]] = {}

    def _best_camera(self, entry: Entry) -> str:
        cameras = self._machine.cameras()
        if cameras != self._cameras:
            self._cameras, self._failures = cameras, 0
        if not (entry.camera and cameras) or (entry.clip and self._failures >= CAMERA_TRIES):
            return ""
        return cameras[0] if entry.camera == "any" else self._number_now(entry.camera, cameras)

    def _number_now(self, wanted: str, cameras: list[str]) -> str:
        """Follows a camera that was seen, and has gone, to a number that has appeared since."""
        number, others = self._seen.get(wanted, (wanted, cameras))
        new = [camera for camera in cameras if camera not in others]
        number = next((each for each in (number, wanted, *new) if each in cameras), "")
        if number:
            self._seen[wanted] = number, cameras
        return number

    def pick(self, entry: Entry) -> str:
        """Chooses the source, and returns it as the demo's argument."""
        self.camera = self._best_camera(entry)
        if entry.camera and not entry.clip:
            self.camera = self.camera or (entry.camera if entry.camera.isdigit() else "0")
        self.label = f"camera {self.camera}" if self.camera else os.path.basename(entry.clip)
        # The demos take only a single digit as a camera, and open anything else as a file.
        if len(self.camera) > 1:
            return f"{self._machine.prefix}/dev/video{self.camera}"
        return self.camera or entry.clip

    def outdated(self, entry: Entry) -> bool:
        if not entry.camera:
            return False
        best = self._best_camera(entry)
        return best != self.camera and bool(best or entry.clip)

    def failed(self) -> None:
        if self.camera:
            self._failures += 1

    def forgive(self) -> None:
        self._failures = 0
