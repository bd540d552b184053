"""The files that a ready card holds for its first boot, and whether there is room for more."""

from pathlib import Path

from assets.files.on_card import ImageContents, RootFile
from demos.agent.protocol import KEEP_FREE
from demos.agent.tasks.first_boot import LARGE

# Held back for the settings and the playlist, which are made last.
_RESERVE = bytes(256 * 1024)


class Payload:
    def __init__(self, image: ImageContents, home: str) -> None:
        self._image, self._home = image, home
        self._root_room = image.root_room - KEEP_FREE
        # By their names on the FAT partition.
        self.files: dict[str, bytes | Path] = {}
        # Those for which that has no room.
        self.in_root: list[RootFile] = []
        # Where the first boot puts each, by its name on FAT or its path in the root filesystem.
        self.places: dict[str, str] = {}
        # For each folder of the user's own files, what the task `own_files` is told.
        self.own: dict[str, object] = {}
        # For each archive of samples, what the task `unpack` is told.
        self.unpack: list[dict[str, str]] = []
        # The names of the demos and files that had no room.
        self.later: list[str] = []

    def add(self, name: str, content: bytes | Path, place: str) -> None:
        self.files[name], self.places[name] = content, place

    def add_if_room(self, file: Path, place: str, unpacked: int = 0) -> bool:
        """Adds the file if it fits, and returns whether.

        For a while the root filesystem holds both a parcel and its `unpacked` bytes.
        """
        if place in self.places.values():
            return True
        length = file.stat().st_size
        if length + unpacked > self._root_room:
            return False
        # Numbered, since the board may mount FAT with a character set that lacks the name.
        name = f"file-{len(self.places)}"
        # The settings list every file of the user's, which may be thousands.
        reserve = _RESERVE + repr(self.own).encode() * 2
        if self._image.fits({**self.files, name: file, "": reserve}):
            self.add(name, file, place)
        elif length <= self._image.largest_root_file:
            self.in_root.append(RootFile(f"{self._home}/{LARGE}{len(self.in_root) + 1}", file))
            self.places[self.in_root[-1].path] = place
        else:
            return False
        self._root_room -= length + unpacked
        return True
