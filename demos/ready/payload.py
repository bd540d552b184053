"""The files of one ready card, gathered for as long as there is room."""

import json
from pathlib import Path

from assets.files.on_card import ImageContents
from demos.agent.tasks.first_boot import FORMAT
from demos.run.launch import KEEP_FREE

# Held back for the settings and the playlist, which are made last.
_RESERVE = bytes(256 * 1024)


class Payload:
    def __init__(self, image: ImageContents) -> None:
        self._image = image
        self._root_room = image.root_room - KEEP_FREE
        # By their names on the FAT partition.
        self.files: dict[str, bytes | Path] = {}
        # Where the first boot puts them.
        self.places: dict[str, str] = {}

    def add(self, name: str, content: bytes | Path, place: str = "") -> None:
        self.files[name] = content
        if place:
            self.places[name] = place

    def add_if_room(self, name: str, file: Path, place: str, needed: int) -> bool:
        """Adds the file if it fits, and returns whether.

        `needed` is its room in the root filesystem.
        """
        if place in self.places.values():
            return True
        if needed > self._root_room or not self._image.fits(
            {**self.files, name: file, "": _RESERVE}
        ):
            return False
        self._root_room -= needed
        self.add(name, file, place)
        return True


def as_text(fields: dict[str, object]) -> bytes:
    return f"{json.dumps({'format': FORMAT, **fields}, indent=2, ensure_ascii=False)}\n".encode()
