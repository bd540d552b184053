"""Which show to run: a recent one, a file, a new one, or a rehearsal."""

import asyncio
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from assets.core.errors import DeckError
from assets.core.events import Event, Note
from assets.core.text import plural
from assets.files.tomlfile import read_toml
from demos.show import recent
from demos.show.booth import load_booth
from demos.show.file import ShowFile
from dpudeck.show import CheckShowRequest, ManageShowRequest, check_show, plan_to_play
from tui.screens.dialogs import Dialog
from tui.screens.home import MenuScreen
from tui.screens.show.editor import ShowEditorScreen
from tui.screens.show.view import ShowScreen
from tui.widgets.plain import Plain, literal
from tui.work import as_work, start

STANDING = {
    "new": ("Build a new show", "Choose boards, and what each one plays"),
    "open": ("Open a show file", "One that you wrote or saved elsewhere"),
    "write": ("Write the cards", "Each board then boots straight into its demos"),
    "take_over": ("Take over a booth", "From the zip that a colleague handed over"),
    "rehearse": ("Rehearse", "Three simulated boards; needs no hardware"),
}
NEED_A_SHOW = ("edit", "check", "doctor", "try", "hand_over")
KEY_CHOICES = (
    "Without the key: the colleague needs root's password",
    "With dpudeck's private key, and the password it made",
)


class ShowStartScreen(MenuScreen):
    TITLE = "Show"
    HELP = """A show is a small file that names boards and the demos that each one plays in turn.
    The boards restart and rotate their demos by themselves, and play on when the laptop goes."""
    BINDINGS = [
        Binding("e", "edit", "Edit", id="edit", tooltip="Change the highlighted show"),
        Binding("c", "check", "Check", id="check", tooltip="Check the file and its clips"),
        Binding("d", "doctor", "Doctor", id="doctor", tooltip="Check that it plays on its boards"),
        Binding("r", "try", "Rehearse", id="rehearse", tooltip="Play it on simulated boards"),
        Binding("n", "new", "New", id="new", show=False, tooltip="Build a new show"),
        Binding("o", "open", "Open", id="open", show=False, tooltip="Open a show file"),
        Binding("w", "write", "Cards", id="write", tooltip="Write the show's cards"),
        Binding("h", "hand_over", "Hand over", id="hand-over", tooltip="Pack it for a colleague"),
    ]
    DEFAULT_CSS = "ShowStartScreen #body OptionList { max-width: 110; }"

    def __init__(self) -> None:
        super().__init__()
        # None for one that has a mistake.
        self._recent: dict[Path, ShowFile | None] = {}
        self._menu = OptionList(classes="one-line")

    def body(self) -> ComposeResult:
        yield Plain("Which show?", classes="question")
        yield self._menu

    @as_work("list")
    async def on_screen_resume(self) -> None:
        if not self._menu.option_count:
            self._fill([])
        found = await asyncio.to_thread(lambda: {it: _plan_of(it) for it in recent.recent_shows()})
        self._fill([*map(_describe, found, found.values())], [*found] == [*self._recent])
        self._recent = found
        self.refresh_bindings()

    def _fill(self, recent: list[tuple[str, str]], keep_place: bool = False) -> None:
        place = self._menu.highlighted if keep_place else None
        files = [_option(*words) for words in recent]
        standing = [_option(*words, name) for name, words in STANDING.items()]
        # None draws a rule.
        self._menu.set_options([*files, None, *standing] if files else standing)
        self._menu.highlighted = place or 0

    def on_option_list_option_highlighted(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in NEED_A_SHOW or bool(self._highlighted) or None

    @property
    def _highlighted(self) -> Path | None:
        place = self._menu.highlighted or 0
        return [*self._recent][place] if place < len(self._recent) else None

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_id:
            self.call_next(self.run_action, event.option_id)
        elif path := self._highlighted:
            start(self, self._run(path))

    def action_new(self) -> None:
        self.app.push_screen(ShowEditorScreen(ShowFile(), None))

    @as_work()
    async def action_edit(self) -> None:
        if path := self._highlighted:
            # Not checked, since the editor is where a wrong name gets mended.
            plan = await asyncio.to_thread(read_toml, path, ShowFile)
            original = await asyncio.to_thread(path.read_bytes)
            self.app.push_screen(ShowEditorScreen(plan, path, original))

    @as_work()
    async def action_open(self) -> None:
        question = "Where is the show file?"
        if path := await self.dialogs.path("Open a show", question, suffixes=[".toml"]):
            if path.is_file():
                await asyncio.to_thread(recent.remember, path)
            await self._run(path)

    def action_write(self) -> None:
        from tui.screens.ready import ReadyCardsScreen

        if self.session.simulated:
            self.notify("Ready cards need a real image. Start dpudeck without --sim.")
        else:
            show = self._highlighted
            plan = self._recent[show] if show else None
            # With no image, each card gets that of its role's model.
            has_models = plan and any(role.model for role in plan.boards)
            image = "" if has_models else self.session.settings.model
            self.app.push_screen(ReadyCardsScreen(image, show))

    def action_doctor(self) -> None:
        from tui.screens.doctor import OverviewScreen

        if self._highlighted:
            self.app.push_screen(OverviewScreen(self._highlighted))

    @as_work()
    async def action_try(self) -> None:
        if self._highlighted:
            await self._run(self._highlighted, rehearse=True)

    @as_work()
    async def action_check(self) -> None:
        if path := self._highlighted:
            events: list[Event] = []
            result = await check_show(CheckShowRequest(file=path), events.append, self.dialogs)
            await self._tell("Checked", result.verdict, events)

    @as_work()
    async def action_hand_over(self) -> None:
        from dpudeck.handover import ExportBoothRequest, export_booth

        if not (show := self._highlighted):
            return
        dialogs, usual = self.dialogs, show.with_suffix(".zip")
        choice = await dialogs.choose("Pack the show, its files and the saved boards.", KEY_CHOICES)
        if choice is None:
            return
        if target := await dialogs.path("Hand over", "Save as", usual, suffixes=[".zip"]):
            request = ExportBoothRequest(show=show, output=target, with_key=bool(choice))
            events: list[Event] = []
            packed = await export_booth(request, events.append, dialogs)
            await self._tell("Packed", f"{target} holds {packed.summary}.", events)

    async def _tell(self, heading: str, outcome: str, events: list[Event]) -> None:
        notes = (event.text for event in events if isinstance(event, Note))
        await self.dialogs.show(Dialog(heading, "\n\n".join((outcome, *notes))))

    @as_work()
    async def action_take_over(self) -> None:
        from dpudeck.handover import ImportBoothRequest, import_booth

        dialogs, heading = self.dialogs, "Take over a booth"
        if not (file := await dialogs.path(heading, "Where is the zip?", suffixes=[".zip"])):
            return
        usual = file.with_suffix("")
        if folder := await dialogs.path(heading, "Unpack it as this new folder", usual):
            request = ImportBoothRequest(file=file, folder=folder)
            events: list[Event] = []
            taken = await import_booth(request, events.append, dialogs)
            await self._tell("Taken over", f"Took over {taken.summary}.", events)
            self.on_screen_resume()

    @as_work()
    async def action_rehearse(self) -> None:
        await self._run(await asyncio.to_thread(recent.rehearsal))

    async def _run(self, path: Path, *, rehearse: bool = False) -> None:
        request = ManageShowRequest(file=path, rehearse=rehearse)
        self.app.push_screen(ShowScreen(await asyncio.to_thread(plan_to_play, request), request))


def _plan_of(path: Path) -> ShowFile | None:
    try:
        return load_booth(path).plan
    except DeckError:
        return None


def _describe(path: Path, plan: ShowFile | None) -> tuple[str, str]:
    if not plan:
        return path.stem, f"has a mistake · {path}"
    return plan.title or path.stem, f"{plural(len(plan.boards), 'board')} · {path}"


def _option(title: str, summary: str, name: str | None = None) -> Option:
    heading = literal(" ".join(title.split()), "bold").truncate(22, ellipsis=True, pad=True)
    return Option(literal(" ") + heading + literal(f"  {summary}"), id=name)
