"""The questions that building a show asks: a board, a demo, and that demo's turn."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input, OptionList
from textual.widgets.option_list import Option

from assets.core.errors import DeckError
from demos.link.discovery import candidates, simulated_candidates
from demos.run.choice import Choice, check_demo, matches, menu_choices
from demos.show.file import DEFAULT_DURATION, Role, Turn, check_role, check_turn, known_addresses
from tui.screens.dialogs import Dialog, Dialogs, Search
from tui.widgets.file_field import CLIPS, FileField, PickerField
from tui.widgets.form import Field, whole_number
from tui.widgets.lists import move_highlight, named_rows
from tui.widgets.plain import Plain
from tui.work import start

Filled = TypeVar("Filled")


class Form(Dialog[Filled]):
    """Enter accepts. A mistake shows in place, and what was typed stays."""

    DEFAULT_CSS = """
    Form #dialog Field { margin-bottom: 0; }
    Form #fields { height: auto; margin-top: 1; }
    """

    def __init__(self, heading: str, text: str) -> None:
        super().__init__(heading, text)
        self.inputs: dict[str, Input] = {}
        self._mistake = Plain(classes="bad")

    def add(self, label: str, value: object, hint: str) -> None:
        self.inputs[label] = Input("" if value is None else str(value), placeholder=hint)

    def typed(self, label: str) -> str:
        return self.inputs[label].value.strip() if label in self.inputs else ""

    def field(self, label: str, box: Input) -> Field:
        return Field(label, box)

    def read(self) -> Filled:
        raise NotImplementedError

    def controls(self) -> ComposeResult:
        yield Container(*(self.field(*pair) for pair in self.inputs.items()), id="fields")
        yield self._mistake
        with Container(classes="buttons"):
            yield Button("OK (Enter)", variant="primary", action="screen.accept")

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            self.dismiss(self.read())
        except DeckError as error:
            self._mistake.update(f"\n{error.message} {error.fix}")


class PickAddress(Dialog[str]):
    """Offers the boards that this computer knows of, less those `taken`. It connects to none."""

    BINDINGS = [("up", "move(-1)"), ("down", "move(1)")]
    DEFAULT_CSS = "PickAddress OptionList { text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, heading: str, text: str, taken: Sequence[str] = ()) -> None:
        super().__init__(heading, text)
        self._taken = taken
        self._list = OptionList()

    def controls(self) -> ComposeResult:
        yield Input(placeholder="A saved name, a serial port or ssh://host; or choose with ↓")
        yield self._list

    def on_mount(self) -> None:
        start(self, self._fill())

    async def _fill(self) -> None:
        found = [*await asyncio.to_thread(candidates), *simulated_candidates()]
        free = [
            (c.address, c.about) for c in found if c.address not in self._taken or c.kind == "sim"
        ]
        self._list.set_options(map(Option, named_rows(free), (address for address, _ in free)))

    def action_move(self, step: int) -> None:
        move_highlight(self._list, step)

    def on_input_changed(self) -> None:
        self._list.highlighted = None

    def on_input_submitted(self, event: Input.Submitted) -> None:
        chosen = self._list.highlighted_option
        self.dismiss(chosen.id if chosen else event.value.strip())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)


class AddressField(PickerField):
    async def pick(self, typed: str) -> str | None:
        return await Dialogs(self.app).show(PickAddress("Address", "Which board?"))


class RoleForm(Form[Role]):
    def __init__(self, role: Role) -> None:
        super().__init__(
            "Board", "The address is a saved board's name, a serial port, ssh://host or sim:MODEL."
        )
        self._role = role
        known = known_addresses()
        self.add("Address", role.address, ", ".join(known))
        self.inputs["Address"].suggester = SuggestFromList(known, case_sensitive=False)
        self.add("Name", role.name, "What its tile is called")
        self.add("Each demo for", role.duration, DEFAULT_DURATION)
        self.add("Display mode", role.mode, "As set up, or such as 1280x720")

    def field(self, label: str, box: Input) -> Field:
        return AddressField(label, box) if label == "Address" else Field(label, box)

    def read(self) -> Role:
        role = Role(
            name=self.typed("Name"),
            address=self.typed("Address"),
            duration=self.typed("Each demo for") or DEFAULT_DURATION,
            mode=self.typed("Display mode") or None,
            demos=self._role.demos,
        )
        check_role(role)
        return role


class TurnForm(Form[Turn]):
    def __init__(self, turn: Turn, role: Role, folder: Path) -> None:
        demo = check_demo(Choice(turn.demo))
        super().__init__(demo.title, "Every field may stay empty.")
        self._turn, self._role, self._folder = turn, role, folder
        self.add("Duration", turn.duration, str(role.duration))
        if demo.takes_source:
            self.add("Video source", turn.source, "camera, or a clip here or on the board")
        if demo.takes_threads:
            self.add("Threads", turn.threads, "The demo's usual number")
        self.add("Display mode", turn.mode, role.mode or "As set up, or such as 1280x720")
        self.add("Talking point", turn.talk, demo.talking_point)

    def field(self, label: str, box: Input) -> Field:
        return FileField(label, box, CLIPS) if label == "Video source" else Field(label, box)

    def read(self) -> Turn:
        turn = Turn(
            demo=self._turn.demo,
            duration=self.typed("Duration") or None,
            source=self.typed("Video source") or None,
            threads=whole_number(self.typed("Threads")),
            mode=self.typed("Display mode") or None,
            talk=self.typed("Talking point"),
        )
        check_turn(turn, self._role, self._folder)
        return turn


def demo_search() -> Search[Choice]:
    choices = menu_choices()
    rows = named_rows([(check_demo(choice).title, choice.demo) for choice in choices])
    return Search("Add a demo", dict(zip(choices, rows, strict=True)), matches)
