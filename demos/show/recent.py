"""The show files that this user has opened lately, and one to rehearse with."""

import contextlib
from pathlib import Path

from assets.core.errors import DeckError
from assets.files.paths import state_dir
from assets.files.store import Store, Versioned, write_whole
from assets.files.tomlfile import read_toml
from demos.link.saved import book, saving_command
from demos.show.file import ShowFile

MOST_RECENT = 12
REHEARSAL = """\
title = "Rehearsal"

[[boards]]
name = "Left"
address = "sim:u96v2"
duration = "1 min"
demos = ["facedetect", "ppdemo"]

[[boards]]
name = "Middle"
address = "sim:uz7ev"
duration = "1 min"
demos = ["adas_detection", "segmentation", "video_analysis"]

[[boards]]
name = "Right"
address = "sim:uz3eg"
duration = "1 min"
demos = ["pose_detection", "facedetect:densebox_320_320"]
"""


class RecentShows(Versioned):
    # Newest first.
    files: list[str] = []


def _store() -> Store[RecentShows]:
    return Store(state_dir() / "shows.json", RecentShows)


def remembered() -> list[Path]:
    return [*map(Path, _store().load().files)]


def recent_shows() -> list[Path]:
    return [path for path in remembered() if path.is_file()]


def recent_plans() -> dict[Path, ShowFile]:
    """Returns those that can be read, unchecked."""
    plans = {}
    for path in recent_shows():
        with contextlib.suppress(DeckError):
            plans[path] = read_toml(path, ShowFile)
    return plans


def cost_of_forgetting(name: str) -> str:
    """Returns a warning if a recent show names this saved board, and how to put that right."""
    board = book().load().find(name)
    if not board:
        return ""
    shows = [
        str(path)
        for path, plan in recent_plans().items()
        if board.name.casefold() in (role.address.strip().casefold() for role in plan.boards)
    ]
    if not shows:
        return ""
    return (
        f"{', '.join(shows)} will not start until a board is saved as '{board.name}' again: "
        f"{saving_command(board.address, board.name)}"
    )


def remember(path: Path) -> None:
    name = str(path.absolute())
    # A list that cannot be kept is no reason to hold up a show.
    with contextlib.suppress(DeckError, UnicodeError), _store().edit() as recent:
        recent.files = [name, *(other for other in recent.files if other != name)][:MOST_RECENT]


def rehearsal() -> Path:
    """Returns a show of three simulated boards. The user's changes to it are kept."""
    path = state_dir() / "rehearsal.toml"
    if not path.exists():
        write_whole(path, REHEARSAL.encode())
    return path
