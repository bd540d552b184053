"""Builds a show: its boards on the left, and the chosen board's demos on the right."""

import asyncio
from pathlib import Path

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Checkbox, Input, OptionList

from assets.core.events import ignore
from demos.run.choice import Choice, check_demo, matches, menu_choices
from demos.show.file import (
    DEFAULT_DURATION,
    Origin,
    Role,
    ShowFile,
    Turn,
    check_plan,
    check_role,
    check_turn,
    known_addresses,
    load_show,
    unmoved,
)
from dpudeck.show import SaveShowRequest, save_show
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Dialogs, Search
from tui.screens.show.view import PickAddress, ShowScreen
from tui.widgets.form import CLIPS, Field, FileField, Form, PickerField, text_in, whole_number_in
from tui.widgets.plain import literal
from tui.work import as_work, start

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


class ShowEditorScreen(DeckScreen):
    TITLE = "Build a show"
    HELP = """Add a board, then its demos. Enter changes the highlighted board or demo: its
    duration, video source, display mode and talking point. Tab moves between the lists."""
    AUTO_FOCUS = "#boards"
    BINDINGS = [
        Binding("delete", "remove", "Remove", id="remove", tooltip="Remove the board or the demo"),
        Binding("u", "raise", "Up", id="raise", tooltip="Move the board or the demo up"),
        Binding("ctrl+s", "save", "Save", id="save", tooltip="Save the show"),
        Binding("ctrl+r", "save(True)", "Run", id="run", tooltip="Save the show and run it"),
    ]
    DEFAULT_CSS = """
    ShowEditorScreen.-short #title { margin-top: 1; }
    ShowEditorScreen #lists { height: 1fr; margin-top: 1; }
    ShowEditorScreen OptionList { height: 100%; max-height: 100%; }
    ShowEditorScreen #boards { width: 2fr; }
    ShowEditorScreen #demos { width: 3fr; }
    """

    def __init__(self, plan: ShowFile, path: Path | None, original: bytes = b"") -> None:
        """`original` is the file that `plan` was read from, whose comments are kept."""
        super().__init__()
        self._begin_from(plan, path, original)
        self._name_box = Input(plan.title, placeholder="Shown above the boards")
        self._subtitle = Input(plan.subtitle, placeholder="Under the title, for visitors")
        self._accent = Input(plan.accent, placeholder="The stand's colour, such as #e4002b")
        self._link = Input(plan.link, placeholder="Shown to visitors as a QR code")
        self._resume = Checkbox("Play on by itself once the board has booted", plan.resume)
        self._watchdog = Checkbox(
            "Reboot after a kernel panic (not after a silent freeze)", plan.watchdog
        )
        self._boards = OptionList(id="boards", classes="one-line")
        self._demos = OptionList(id="demos", classes="one-line")

    def _begin_from(self, plan: ShowFile, path: Path | None, original: bytes) -> None:
        self._saved, self._path, self._original = plan, path, original
        self._roles, self._origins = list(plan.boards), list(unmoved(plan))

    def body(self) -> ComposeResult:
        yield Field("Title", self._name_box, id="title")
        yield Field("Subtitle", self._subtitle)
        yield Field("Accent", self._accent)
        yield Field("Link", self._link)
        yield Field("Power cut", self._resume)
        yield Field("Watchdog", self._watchdog)
        self._boards.border_title = "Boards"
        yield Horizontal(self._boards, self._demos, id="lists")

    def on_mount(self) -> None:
        self._list_boards(0)

    @property
    def _plan(self) -> ShowFile:
        return ShowFile(
            title=self._name_box.value.strip(),
            subtitle=self._subtitle.value,
            accent=self._accent.value,
            link=self._link.value,
            resume=self._resume.value,
            watchdog=self._watchdog.value,
            boards=tuple(self._roles),
        )

    @property
    def _folder(self) -> Path:
        return self._path.parent if self._path else Path.cwd()

    @property
    def _place(self) -> int:
        return self._boards.highlighted or 0

    @property
    def _role(self) -> Role | None:
        return self._roles[self._place] if self._place < len(self._roles) else None

    def _list_boards(self, place: int) -> None:
        rows = [_row(role.label, role.address if role.name else "") for role in self._roles]
        self._boards.set_options([*rows, literal("+ Add a board", "bold")])
        self._boards.highlighted = place
        self._list_demos(0)

    def _list_demos(self, place: int) -> None:
        role = self._role
        self._demos.border_title = literal(f"Demos on {role.label}" if role else "Demos")
        self._demos.disabled = role is None
        if role is None:
            self._demos.set_options(["Each board plays its own demos in turn."])
            return
        rows = [
            _row(f"{n} {turn.demo}", turn.duration or role.duration, turn.source, turn.mode)
            for n, turn in enumerate(role.turns, 1)
        ]
        self._demos.set_options([*rows, literal("+ Add a demo", "bold")])
        self._demos.highlighted = place

    def _set_turns(self, role: Role, turns: list[Turn], place: int) -> None:
        self._roles[self._place] = role.with_turns(turns)
        self._list_demos(place)

    def _arrange_demos(self, role: Role, order: list[int], place: int) -> None:
        """`order` has the present places of the demos that stay."""
        origin = self._origins[self._place]
        self._origins[self._place] = replace(origin, demos=tuple(origin.demos[n] for n in order))
        self._set_turns(role, [role.turns[n] for n in order], place)

    def _arrange_boards(self, order: list[int], place: int) -> None:
        self._roles = [self._roles[n] for n in order]
        self._origins = [self._origins[n] for n in order]
        self._list_boards(place)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_list is self._boards and not self._demos.has_focus:
            self._list_demos(0)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_list is self._boards:
            start(self, self._edit_role(event.option_index))
        elif self._role:
            start(self, self._edit_turn(self._role, event.option_index))

    async def _edit_role(self, place: int) -> None:
        form = RoleForm(self._role or Role(address="", demos=()))
        if role := await self.dialogs.show(form):
            if place == len(self._roles):
                self._origins.append(Origin())
            self._roles[place : place + 1] = [role]
            self._list_boards(place)
            if not role.demos:
                self.set_focus(self._demos)
                await self._edit_turn(role, 0)

    async def _edit_turn(self, role: Role, place: int) -> None:
        turns = role.turns
        if place == len(turns):
            names = {choice: (check_demo(choice).title, choice.demo) for choice in menu_choices()}
            if choice := await self.dialogs.show(Search("Add a demo", names, matches)):
                origin = self._origins[self._place]
                self._origins[self._place] = replace(origin, demos=(*origin.demos, Origin()))
                self._set_turns(role, [*turns, Turn(demo=choice.demo)], place + 1)
        elif turn := await self.dialogs.show(TurnForm(turns[place], role, self._folder)):
            turns[place] = turn
            self._set_turns(role, turns, place)

    def action_remove(self) -> None:
        role, place = self._role, self._demos.highlighted or 0
        if role and self._demos.has_focus:
            self._arrange_demos(role, _without(place, len(role.demos)), place)
        elif role and self._boards.has_focus:
            self._arrange_boards(_without(self._place, len(self._roles)), self._place)

    def action_raise(self) -> None:
        role, place = self._role, self._demos.highlighted or 0
        if role and self._demos.has_focus and 0 < place < len(role.demos):
            self._arrange_demos(role, _raised(place, len(role.demos)), place - 1)
        elif role and self._boards.has_focus and self._place:
            self._arrange_boards(_raised(self._place, len(self._roles)), self._place - 1)

    @as_work()
    async def action_save(self, run: bool = False) -> None:
        plan, path = self._plan, self._path
        # A mistake is told before a name is asked for.
        await asyncio.to_thread(check_plan, plan, self._folder)
        if plan != self._saved or tuple(self._origins) != unmoved(plan) or not path:
            usual = path or self._folder / "show.toml"
            path = await self.dialogs.path("Save the show", "Save it as", usual, suffixes=[".toml"])
            if not path:
                return
            request = SaveShowRequest(
                file=path,
                plan=plan,
                folder=self._folder,
                original=self._original,
                origins=tuple(self._origins),
            )
            saved = await save_show(request, ignore, self.dialogs)
            self._begin_from(saved.plan, path, saved.contents)
        if run:
            self.app.switch_screen(ShowScreen(await asyncio.to_thread(load_show, path), path))
        else:
            self.notify(f"Saved {path}", markup=False)

    async def may_stop_work(self) -> bool:
        return self._plan == replace(self._saved, title=self._saved.title.strip()) or (
            await self.dialogs.agrees("Leave?", "The show is not saved.", "Discard", danger=True)
        )


def _without(place: int, count: int) -> list[int]:
    return [n for n in range(count) if n != place]


def _raised(place: int, count: int) -> list[int]:
    return [*range(place - 1), place, place - 1, *range(place + 1, count)]


def _row(name: str, *details: object) -> Content:
    words = ", ".join(str(detail) for detail in details if detail not in (None, ""))
    return literal(name, "bold") + literal(f"  {words}")
