"""A playing show at one moment: all that staff and visitors are shown of it."""

from typing import Literal

from msgspec import Struct

from assets.catalog.demos import all_demos
from assets.core.events import Event
from demos.run.choice import Choice, title
from demos.run.status import Status
from demos.show.file import Role, ShowFile
from demos.show.tile import BoardSnapshot, Caption, Tile, playing

Phase = Literal["playing", "starting", "idle", "away"]


class Face(Struct, frozen=True):
    """What staff see of a board, on its tile."""

    board: BoardSnapshot
    title: str
    talk: str
    recent: tuple[float, ...]
    playlist: tuple[str, ...]
    playing: int | None

    @classmethod
    def of(cls, board: BoardSnapshot, tile: Tile) -> "Face":
        captions, index = tile.lineup.captions, playing(tile)
        caption = Caption(board.demo or "") if index is None else captions[index]
        recent = tile.status.recent if tile.status and not tile.off else ()
        titles = tuple(each.title for each in captions)
        return cls(board, caption.title, caption.talk, recent, titles, index)


class Stage(Struct, frozen=True):
    """What visitors see of a board. Nothing here is meant for staff."""

    name: str
    phase: Phase
    demos: tuple[Caption, ...]
    # The demo that is playing or starting, and its place among `demos` if it has one.
    caption: Caption | None = None
    place: int | None = None
    fps: float | None = None
    sentence: str = ""


class ShowSnapshot(Event, frozen=True):
    EVENT = "show"

    plan: ShowFile
    faces: tuple[Face, ...] = ()
    stages: tuple[Stage, ...] = ()
    # What visitors could get in by, if anything.
    warning: str = ""
    # The watch ends with this one.
    is_last: bool = False

    @property
    def boards(self) -> tuple[BoardSnapshot, ...]:
        return tuple(face.board for face in self.faces)


def stage(number: int, role: Role, board: BoardSnapshot, tile: Tile) -> Stage:
    """`number` names a board that has no name, since its address is not for visitors."""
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
