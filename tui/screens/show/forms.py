"""The questions that building a show asks: a board, a demo, and that demo's turn."""

from pathlib import Path

from textual.app import ComposeResult
from textual.suggester import SuggestFromList
from textual.widgets import Input

from demos.run.choice import Choice, check_demo, matches, menu_choices
from demos.show.file import DEFAULT_DURATION, Role, Turn, check_role, check_turn, known_addresses
from tui.screens.dialogs import Dialogs, Search
from tui.screens.show.view import PickAddress
from tui.widgets.file_field import CLIPS, FileField, PickerField
from tui.widgets.form import Field, Form, text_in, whole_number_in
from tui.widgets.plain import named_rows

ANY_MODE = "As set up, or such as 1280x720"


def _box(id: str, value: object, hint: str) -> Input:
    return Input("" if value is None else str(value), hint, id=id)


class AddressField(PickerField):
    async def pick(self, typed: str) -> str | None:
        return await Dialogs(self.app).show(PickAddress("Address", "Which board?"))


class RoleForm(Form[Role]):
    def __init__(self, role: Role) -> None:
        super().__init__(
            "Board", "The address is a saved board's name, a serial port, ssh://host or sim:MODEL."
        )
        self._role = role

    def fields(self) -> ComposeResult:
        role, known = self._role, known_addresses()
        address = _box("address", role.address, ", ".join(known))
        address.suggester = SuggestFromList(known, case_sensitive=False)
        yield AddressField("Address", address)
        yield Field("Name", _box("name", role.name, "What its tile is called"))
        yield Field("Each demo for", _box("duration", role.duration, DEFAULT_DURATION))
        yield Field("Display mode", _box("mode", role.mode, ANY_MODE))

    def read(self) -> Role:
        role = Role(
            name=text_in(self, "name"),
            address=text_in(self, "address"),
            duration=text_in(self, "duration") or DEFAULT_DURATION,
            mode=text_in(self, "mode") or None,
            demos=self._role.demos,
        )
        check_role(role)
        return role


class TurnForm(Form[Turn]):
    def __init__(self, turn: Turn, role: Role, folder: Path) -> None:
        self._demo = check_demo(Choice(turn.demo))
        super().__init__(self._demo.title, "Every field may stay empty.")
        self._turn, self._role, self._folder = turn, role, folder

    def fields(self) -> ComposeResult:
        demo, turn, role = self._demo, self._turn, self._role
        yield Field("Duration", _box("duration", turn.duration, str(role.duration)))
        if demo.takes_source:
            source = _box("source", turn.source, "camera, or a clip here or on the board")
            yield FileField("Video source", source, CLIPS)
        if demo.takes_threads:
            yield Field("Threads", _box("threads", turn.threads, "The demo's usual number"))
        yield Field("Display mode", _box("mode", turn.mode, role.mode or ANY_MODE))
        yield Field("Talking point", _box("talk", turn.talk, demo.talking_point))

    def read(self) -> Turn:
        turn = Turn(
            demo=self._turn.demo,
            duration=text_in(self, "duration") or None,
            source=text_in(self, "source") or None,
            threads=whole_number_in(self, "threads", None),
            mode=text_in(self, "mode") or None,
            talk=text_in(self, "talk"),
        )
        check_turn(turn, self._role, self._folder)
        return turn


def demo_search() -> Search[Choice]:
    choices = menu_choices()
    rows = named_rows([(check_demo(choice).title, choice.demo) for choice in choices])
    return Search("Add a demo", dict(zip(choices, rows, strict=True)), matches)
