"""What a visitor is told of a board. Nothing here is meant for staff."""

from typing import Literal, NamedTuple

from assets.catalog.demos import all_demos
from demos.run.choice import Choice, title
from demos.run.status import Status
from demos.show.file import Role
from demos.show.tile import BoardSnapshot, Caption, Tile, playing

Phase = Literal["playing", "starting", "idle", "away"]


class Stage(NamedTuple):
    name: str
    phase: Phase
    demos: tuple[Caption, ...]
    # The demo that is playing or starting, and its place among `demos` if it has one.
    caption: Caption | None = None
    place: int | None = None
    fps: float | None = None
    sentence: str = ""


def stage(number: int, role: Role, board: BoardSnapshot, tile: Tile) -> Stage:
    """Returns what visitors see of a board.

    `number` names a board that has no name, since its address is not for visitors.
    """
    name, demos = role.name.strip() or f"Board {number}", tile.lineup.captions
    status, phase = tile.status or Status(), _phase(board, tile)
    if phase == "away" or (phase == "idle" and tile.chosen is None):
        return Stage(name, phase, demos)
    index = playing(tile)
    if tile.chosen is not None and tile.chosen != index and tile.chosen < len(demos):
        phase, index = "starting", tile.chosen
    caption = _unlisted(status) if index is None else demos[index]
    if phase != "playing" or not caption:
        return Stage(name, "starting", demos, caption, index)
    jobs = 1 if board.unit == "fps" else caption.jobs_per_frame
    if not board.rate or board.stale or not jobs:
        return Stage(name, phase, demos, caption, index, sentence=_sentence(caption, tile, None))
    fps = board.rate / jobs
    return Stage(name, phase, demos, caption, index, fps, _sentence(caption, tile, fps))


def _phase(board: BoardSnapshot, tile: Tile) -> Phase:
    if board.needs_person or tile.error or (tile.status and tile.status.used_by_staff):
        return "away"
    match board.state:
        case "running":
            return "playing"
        case "starting" | "connecting":
            return "starting"
        case "stopped":
            return "idle"
    return "away"


def _unlisted(status: Status) -> Caption | None:
    """Returns a caption for the demo that stands in for those set aside."""
    if not status.running:
        return None
    choice = Choice(status.running)
    return Caption(title(choice) if choice.id in all_demos() else "A demo")


def _sentence(caption: Caption, tile: Tile, fps: float | None) -> str:
    board = f"This {tile.model.name}" if tile.model else "This board"
    if len(caption.models) == 1:
        models = f"the {caption.models[0]} model"
    else:
        models = f"{len(caption.models)} AI models" if caption.models else "its AI model"
    if fps is None:
        return f"{board} is running {models}, live."
    pace = f"{fps:.0f} pictures a second" if fps >= 1.5 else f"a picture every {1 / fps:.1f} s"
    sentence = f"{board} runs {models} on {pace}"
    if (status := tile.status) and status.power:
        watts = f"{status.power_label} power".strip()
        return f"{sentence}: {fps / status.power:.1f} FPS per watt of {watts}."
    return f"{sentence}."
