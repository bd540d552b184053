"""Picks the camera or the clip, and notices when the choice should change."""

from __future__ import annotations

import os

from .machine import Machine
from .protocol import Entry

# A camera that is there but fails this often gives way to the clip, until it is replugged.
CAMERA_TRIES = 2


class VideoSource:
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
