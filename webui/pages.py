"""What each page is told, and what it may do. Nothing else reaches a browser."""

import secrets
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import segno

from assets.catalog.demos import all_demos
from assets.core.asking import NOBODY
from assets.core.events import Emit, Event
from demos.board.board import Board
from demos.board.picture import WORDS, Picture
from demos.run.choice import Choice, title
from demos.run.status import Status, stage_words
from demos.run.watch import LINK_TROUBLE
from demos.show.file import accent_colour
from demos.show.tile import STATE_WORDS, UNTITLED, Caption, Face, ShowSnapshot, Stage
from dpudeck.look import WatchPictureRequest, watch_picture
from dpudeck.show import ChooseDemoRequest, WatchShowPictureRequest, choose_demo, watch_show_picture
from webui.rate_limit import RateLimit

# For each board, from all visitors together. A demo takes a few seconds to start.
MOST_CHOICES, CHOICE_PERIOD = 5, 10.0


class Page(ABC):
    """Boards and demos count from 1."""

    # What goes into `page.html`, below its header.
    file: str

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(16)
        self.state: dict[str, Any] = {}
        # The boards that it may watch just now, and those of them whose frames it does not get yet.
        self.visible: set[int] = set()
        self.withheld: set[int] = set()
        # One for each viewer, called when those have changed.
        self.listeners: set[Callable[[], None]] = set()

    def follow(self, event: Event) -> None:
        if self._take(event):
            for listener in self.listeners:
                listener()

    @abstractmethod
    def _take(self, event: Event) -> bool:
        """Returns whether the event was for this page."""

    @abstractmethod
    async def watch(self, board: int, large: bool, emit: Emit) -> None: ...

    def words(self, picture: Picture) -> str:
        return picture.words

    async def choose(self, board: int, demo: int) -> bool:
        """Returns whether the choice was taken."""
        return False


class BoardPage(Page):
    """For a board that its front end holds open, and follows."""

    file = "board.html"

    def __init__(self, board: Board) -> None:
        super().__init__()
        facts = board.facts
        self._board, self._model = board, facts.model.name if facts.model else facts.hostname
        self._take(Status(simulated=facts.simulated))
        self.state["title"] = "Getting the board ready…"

    def _take(self, event: Event) -> bool:
        if not isinstance(event, Status):
            return False
        choice, fault = Choice(event.running or ""), event.fault
        demo = all_demos().get(choice.id)
        trouble = event.alarm or LINK_TROUBLE.get(event.link), fault and fault.message, *event.notes
        self.visible = {1}
        self.state = {
            "title": title(choice) if demo else event.running or "No demo of dpudeck's is running",
            "subtitle": self._model,
            "talk": demo.talking_point if demo else event.found,
            "stages": stage_words(event),
            "simulated": event.simulated,
            "rate": event.rate,
            "temperature": None if event.stale else event.temperature,
            "power": None if event.stale else event.power,
            "power_label": event.power_label,
            "notes": [*filter(None, trouble)],
        }
        return True

    async def watch(self, board: int, large: bool, emit: Emit) -> None:
        await watch_picture(WatchPictureRequest(board=self._board.name, large=large), emit, NOBODY)


class _ShowPage(Page):
    """For a show that this process plays."""

    def __init__(self, show: Path) -> None:
        super().__init__()
        self._show = show

    def _take(self, event: Event) -> bool:
        if not isinstance(event, ShowSnapshot):
            return False
        self.state = {
            "title": event.plan.heading(UNTITLED),
            "subtitle": event.subtitle,
            "logo": event.brand.logo,
            "accent": accent_colour(event.plan),
            "simulated": any(board.simulated for board in event.boards),
        }
        self._describe(event)
        return True

    @abstractmethod
    def _describe(self, show: ShowSnapshot) -> None:
        """Adds to `state`, and sets `visible`."""

    async def watch(self, board: int, large: bool, emit: Emit) -> None:
        request = WatchShowPictureRequest(file=self._show, board=board, large=large)
        await watch_show_picture(request, emit, NOBODY)


class StaffPage(_ShowPage):
    file = "staff.html"

    def _describe(self, show: ShowSnapshot) -> None:
        self.visible = {n for n, board in enumerate(show.boards, 1) if board.state != "off"}
        self.state |= {"warning": show.warning, "boards": [*map(_tile, show.faces)]}


def _tile(face: Face) -> dict[str, object]:
    words = STATE_WORDS.get(face.board.state, face.board.state)
    return {"board": face.board, "title": face.title, "words": words}


class VisitorPage(_ShowPage):
    """Is told of no address, path, alarm or log."""

    file = "visitor.html"

    def __init__(self, show: Path) -> None:
        super().__init__(show)
        self._stages: tuple[Stage, ...] = ()
        self._choices = defaultdict[int, RateLimit](lambda: RateLimit(MOST_CHOICES, CHOICE_PERIOD))

    def _describe(self, show: ShowSnapshot) -> None:
        link, self._stages = show.plan.link.strip(), show.stages
        # Unless its demo plays, a board shows its desktop, or the staff's own work.
        phases = dict(enumerate((stage.phase for stage in show.stages), 1))
        self.withheld = {n for n, phase in phases.items() if phase == "starting"}
        self.visible = {n for n, phase in phases.items() if phase == "playing"} | self.withheld
        self.state |= {"link": link, "code": _qr_code(link), "boards": [*map(_stage, show.stages)]}

    def words(self, picture: Picture) -> str:
        return WORDS[picture.state]

    async def choose(self, board: int, demo: int) -> bool:
        if not (
            1 <= board <= len(self._stages) and 1 <= demo <= len(self._stages[board - 1].demos)
        ):
            return False
        if not self._choices[board].take():
            return False
        request = ChooseDemoRequest(file=self._show, board=board, demo=demo, visitor=True)
        await choose_demo(request, self.follow, NOBODY)
        return True


@lru_cache(1)
def _qr_code(link: str) -> str:
    return link and segno.make_qr(link).svg_data_uri(light="white", border=2, omitsize=True)


def _stage(stage: Stage) -> dict[str, object]:
    return {
        "name": stage.name,
        "phase": stage.phase,
        "demos": [*map(_caption, stage.demos)],
        "caption": stage.caption and _caption(stage.caption),
        "place": stage.place,
        "fps": stage.fps,
        "sentence": stage.sentence,
    }


def _caption(caption: Caption) -> dict[str, str]:
    return {"title": caption.title, "talk": caption.talk}
