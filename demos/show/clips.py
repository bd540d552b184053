"""Checks the clips that a show names, as far as that can be done with no board at hand."""

import os
import re
from pathlib import Path

from assets.core.errors import Misuse
from assets.core.text import suggestion
from assets.files.store import unreadable
from assets.files.tomlfile import BACKSLASHES
from demos.run.inventory import local_file
from demos.show.file import ShowFile, choices

# No clip on a board is named like this.
ON_THIS_COMPUTER = re.compile(r"\.\.?/|[A-Za-z]:/|.*\\")


def check_clips(show: ShowFile, folder: Path) -> list[str]:
    """Raises for a clip that cannot play. Returns a warning for each that only a board can have."""
    warnings = []
    for role in show.boards:
        for choice in choices(role, folder):
            if not choice.source or choice.camera:
                continue
            who = f"{role.label}, {choice.demo}"
            if file := local_file(choice.source):
                _check_contents(file, who)
                continue
            if re.search(r"[\b\t\n\f\r]", choice.source):
                raise Misuse("bad-source", f"{who}: {choice.source!r} is no path.", BACKSLASHES)
            wanted = folder / choice.source
            near = suggestion(wanted.name, (clip.name for clip in wanted.parent.glob("*")))
            missing = f"{who}: there is no file '{choice.source}' here."
            if ON_THIS_COMPUTER.match(choice.source) or os.path.isdir(wanted):
                fix = f"{near}A clip's path counts from {folder.absolute()}."
                raise Misuse("bad-source", missing, fix)
            warnings.append(f"{missing} {near}Unless the board has it, that demo is left out.")
    return warnings


def _check_contents(file: Path, who: str) -> None:
    try:
        with file.open("rb") as stream:
            start = stream.read(4096)
    except OSError as error:
        raise unreadable(file, error) from error
    # Such as a web page or a Git LFS pointer that was saved in the clip's place.
    if b"\0" not in start:
        what = "text, and not a video" if start else "empty"
        raise Misuse("bad-source", f"{who}: {file} is {what}.", "Copy the clip again.")
