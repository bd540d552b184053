"""The plain data that passes between `demos`, which fills a ready card, and `flasher`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from assets.errors import Refused

FOLDER = "dpudeck"
"""Where a ready card's files lie on its FAT partition."""

RECORD = "changes.txt"
"""The file there in which `flasher` lists what it changed."""


class Found(NamedTuple):
    """A file or folder in an image's root filesystem. `data` is empty unless it was asked for."""

    is_folder: bool
    size: int
    data: bytes = b""


class RootFile(NamedTuple):
    """A small file to add to a folder that exists. With `is_link`, `data` is the link's target."""

    path: str
    data: bytes
    mode: int = 0o644
    is_link: bool = False


class CardFiles(NamedTuple):
    """What one card holds beyond its image. `boot` has the files of FOLDER by their names.

    `remove` has what goes from the root filesystem first, as paths whose last part is a glob
    pattern. A file of `root` in the place of one of those keeps its owner and mode. With any
    `remove`, all else that the image's filesystems have deleted is overwritten too.
    """

    root: Sequence[RootFile]
    boot: Mapping[str, bytes | Path]
    remove: Sequence[str] = ()


class ImageContents(Protocol):
    """An image as far as those who fill a card need to know it. Room is in bytes."""

    name: str

    @property
    def root_room(self) -> int: ...

    def find(self, patterns: Sequence[str], read: Sequence[str] = ()) -> dict[str, Found]:
        """Returns what matches the glob patterns, by path.

        What matches `read` comes with its data.
        """

    def fits(self, boot: Mapping[str, bytes | Path]) -> bool:
        """Returns whether the FAT partition has room for these files."""


Fill = Callable[[ImageContents], Sequence[CardFiles]]
"""Looks at an image, and returns what each card is to hold."""


def cannot_be_ready(image: str, reason: str, kind: str = "unknown-image") -> Refused:
    return Refused(
        kind,
        f"{image} cannot become a ready card: {reason}. No card was touched.",
        "Write it plain, then set the board up over a cable with 'dpudeck setup'.",
    )
