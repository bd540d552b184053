"""Builds a show: its boards on the left, and the chosen board's demos on the right."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Checkbox, Input, OptionList

from assets.core.events import ignore
from demos.run.choice import Choice, check_demo, matches, menu_choices
from demos.show.booth import check_plan
from demos.show.file import Origin, Role, ShowFile, Turn, local_path, unmoved
from demos.show.turns import TurnReader
from dpudeck.show import ManageShowRequest, SaveShowRequest, plan_to_play, save_show
from tui.screens.base import DeckScreen
from tui.screens.dialogs import Search
from tui.screens.show.forms import RoleForm, TurnForm
from tui.screens.show.view import ShowScreen
from tui.widgets.form import Field, FileField
from tui.widgets.plain import literal
from tui.work import as_work, start

OWN_FILE = Choice("A model or a script of your own…")
# The show's keys that hold text, with a hint for each.
HINTS = {
    "title": "Shown above the boards",
    "subtitle": "Under the title, for visitors",
    "company": "For visitors, and on reports",
    "logo": "A picture, for pages and reports",
    "accent": "The stand's colour, such as #e4002b",
    "link": "Shown to visitors as a QR code",
}
LOGOS = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg"]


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
        self._boxes = {key: Input(getattr(plan, key), hint) for key, hint in HINTS.items()}
        self._resume = Checkbox("Play on by itself once the board has booted", plan.resume)
        self._watchdog = Checkbox(
            "Reboot after a kernel panic (not after a silent freeze)", plan.watchdog
        )
        self._boards = OptionList(id="boards", classes="one-line")
        self._demos = OptionList(id="demos", classes="one-line")

    def _begin_from(self, plan: ShowFile, path: Path | None, original: bytes) -> None:
        self._saved, self._path, self._original = plan, path, original
        self._roles, self._origins = list(plan.boards), unmoved(plan)

    def body(self) -> ComposeResult:
        for key, box in self._boxes.items():
            yield (
                FileField("Logo", box, LOGOS) if key == "logo" else Field(key.title(), box, id=key)
            )
        yield Field("Power cut", self._resume)
        yield Field("Watchdog", self._watchdog)
        self._boards.border_title = "Boards"
        yield Horizontal(self._boards, self._demos, id="lists")

    def on_mount(self) -> None:
        # The list's own message may come after the next key, which would act on the old demos.
        self.watch(self._boards, "highlighted", lambda: self._list_demos(0), init=False)
        self._list_boards(0)

    @property
    def _plan(self) -> ShowFile:
        plan = ShowFile(
            resume=self._resume.value, watchdog=self._watchdog.value, boards=(*self._roles,)
        )
        return replace(plan, **{key: box.value for key, box in self._boxes.items()})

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

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        # Later keys may have changed the lists since, so the event's row is not used.
        start(self, self._edit_role() if event.option_list is self._boards else self._edit_turn())

    async def _edit_role(self) -> None:
        place, form = self._place, RoleForm(self._role or Role(address="", demos=()))
        if role := await self.dialogs.show(form):
            if place == len(self._roles):
                self._origins.append(Origin())
            self._roles[place : place + 1] = [role]
            self._list_boards(place)
            if not role.demos:
                self.set_focus(self._demos)
                await self._edit_turn()

    async def _edit_turn(self) -> None:
        reader = await asyncio.to_thread(TurnReader, self._folder)
        if not (role := self._role):
            return
        turns, place = role.turns, self._demos.highlighted or 0
        if place >= len(turns):
            if demo := await self._pick_demo(reader):
                self._origins[self._place].demos.append(Origin())
                self._set_turns(role, [*turns, Turn(demo=demo)], len(turns) + 1)
            return
        # Less what the form is there to mend. A model's labels may settle what it is.
        turn, labels = turns[place], turns[place].labels
        labels = labels if labels and local_path(labels, reader.folder).is_file() else None
        only_demo = Turn(demo=turn.demo, words=turn.words, labels=labels)
        bare = await asyncio.to_thread(reader.read, only_demo, role)
        # A key may have changed the playlist, or gone to another board, while that was read.
        if role is not self._role:
            return
        if changed := await self.dialogs.show(TurnForm(turn, bare, role, reader)):
            turns[place] = changed
            self._set_turns(role, turns, place)

    async def _pick_demo(self, reader: TurnReader) -> str | None:
        own = {Choice(row.id): (row.title or row.id, row.id) for row in reader.rows.values()}
        names = own | {choice: (check_demo(choice).title, choice.demo) for choice in menu_choices()}
        names[OWN_FILE] = OWN_FILE.demo, ".xmodel or .py"

        def is_found(choice: Choice, search: str) -> bool:
            if choice in own:
                return search.strip().casefold() in " ".join(names[choice]).casefold()
            return choice is OWN_FILE or matches(choice, search)

        choice = await self.dialogs.show(Search("Add a demo", names, is_found))
        if choice is not OWN_FILE:
            return choice.demo if choice else None
        question = "Which model or script?"
        if not (
            path := await self.dialogs.path("Add a demo", question, suffixes=[".xmodel", ".py"])
        ):
            return None
        path = path.absolute()
        is_inside = path.is_relative_to(reader.folder)
        return (path.relative_to(reader.folder) if is_inside else path).as_posix()

    def action_remove(self) -> None:
        self._rearrange(_remove)

    def action_raise(self) -> None:
        self._rearrange(_raise)

    def _rearrange(self, change: Callable[[list[Any], int], int]) -> None:
        """Changes the list that has the focus, and its origins alike. `change` gives the place."""
        role, board, demo = self._role, self._place, self._demos.highlighted or 0
        if role and self._boards.has_focus:
            change(self._origins, board)
            self._list_boards(change(self._roles, board))
        elif role and self._demos.has_focus and demo < len(role.demos):
            change(self._origins[board].demos, demo)
            turns = role.turns
            place = change(turns, demo)
            self._set_turns(role, turns, place)

    @as_work()
    async def action_save(self, run: bool = False) -> None:
        plan, path = self._plan, self._path
        # A mistake is told before a name is asked for.
        await asyncio.to_thread(check_plan, plan, self._folder / "show.toml")
        if plan != self._saved or self._origins != unmoved(plan) or not path:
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
            self._boxes["logo"].value = saved.plan.logo
        if run:
            play = ManageShowRequest(file=path)
            self.app.switch_screen(ShowScreen(await asyncio.to_thread(plan_to_play, play), play))
        else:
            self.notify(f"Saved {path}")

    async def may_stop_work(self) -> bool:
        if self._plan == self._saved:
            return True
        return await self.dialogs.agrees("Leave?", "The show is not saved.", "Discard", danger=True)


def _remove(entries: list[Any], place: int) -> int:
    del entries[place]
    return place


def _raise(entries: list[Any], place: int) -> int:
    entries.insert(above := max(place - 1, 0), entries.pop(place))
    return above


def _row(name: str, *details: object) -> Content:
    words = ", ".join(str(detail) for detail in details if detail not in (None, ""))
    return literal(name, "bold") + literal(f"  {words}")
