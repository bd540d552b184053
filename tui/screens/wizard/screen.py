"""The wizard as its first frame needs it: the rail, what steps share, and the first step."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content
from textual.style import Style
from textual.widget import AwaitMount
from textual.widgets import Button, OptionList, Static
from textual.widgets.option_list import Option

from assets.catalog.boards import (
    BoardModel,
    board_models,
    find_model,
    platform_of,
    releases_of,
)
from tui.screens.base import DeckScreen
from tui.text.legend import MARKS, TERMS
from tui.widgets.plain import Plain, literal
from tui.work import as_work, stop

if TYPE_CHECKING:
    from tui.widgets.drive_picker import DrivePicker
    from tui.widgets.image_fetcher import ImageFetcher

STEPS = {
    "board": "Board",
    "image": "Image",
    "card": "Card",
    "write": "Write",
    "boot": "Boot",
    "connect": "Connect",
    "setup": "Set up",
    "demos": "Demos",
}
ORDER = list(STEPS)
# For the steps that share a module. The flasher and the links load only with a step that uses them.
MODULES = {"image": "card", "write": "card", "setup": "connect", "board": "screen"}
# Steps that act at once are never returned to: Esc and a restart go to the question before.
QUESTION_BEFORE = {"write": "card", "setup": "connect", "demos": "connect"}
ONLINE = " (the board needs the internet)"
BACK = {"image": "board", "card": "board", "write": "card", "boot": "card", "connect": "boot"}


@dataclass
class Journey:
    """What has been settled so far."""

    model: BoardModel | None = None
    image: "ImageFetcher.Ready | None" = None
    card: "DrivePicker.Chosen | None" = None
    written: bool = False
    # The user has just said that the board is on, so its console may be tried unasked.
    powered: bool = False
    # The wizard has seen the board start, so a demo may be started on it unasked.
    booted: bool = False


class WizardStep(Vertical):
    DEFAULT_CSS = "WizardStep > .buttons { dock: bottom; }"

    def __init__(self, journey: Journey, name: str) -> None:
        super().__init__(name=name)
        self.journey = journey

    @property
    def wizard(self) -> "WizardScreen":
        return cast(WizardScreen, self.screen)

    @property
    def model(self) -> BoardModel:
        assert self.journey.model, "the wizard asks for the board first"
        return self.journey.model

    def show(self) -> None:
        def drawn() -> None:
            # A quick key may have moved on by now.
            if self.display:
                self.shown()

        self.display = True
        self.call_after_refresh(drawn)

    def shown(self) -> None:
        """Called each time that the step comes into view."""

    def done(self) -> None:
        self.wizard.call_later(self.wizard.move_on, self.name)

    def offer(self, *buttons: Button) -> None:
        """Replaces the row of buttons at the foot of the step, and puts the focus on the first."""
        self.query(".buttons").remove()
        self.mount(Container(*buttons, classes="buttons"))
        if buttons and self.display:
            self.call_after_refresh(buttons[0].focus)


def jump(label: str, step: str, *, primary: bool = False) -> Button:
    return Button(label, "primary" if primary else "default", action=f"screen.step({step!r})")


def _option(model: BoardModel) -> Option:
    dpu = model.dpu
    size = next((part for part in dpu.arch.split("_") if part[1:].isdigit()), dpu.arch)
    facts = f"{dpu.cores} × {size} DPU at {dpu.mhz} MHz"
    about = " · ".join(filter(None, (model.summary, facts)))
    return Option(literal(model.title, "bold") + literal(f"\n{about}"))


class BoardStep(WizardStep):
    DEFAULT_CSS = "BoardStep OptionList { height: auto; max-height: 16; }"
    BINDINGS = [Binding("o", "release", "Other release", tooltip="Choose the board's release")]

    def compose(self) -> ComposeResult:
        yield Plain("Which board do you have?", classes="question")
        yield OptionList(*map(_option, board_models()))
        yield Plain(
            f"The DPU is {TERMS['DPU']}.\n"
            "Ubuntu, or an older release? Move to the board and press o.\n"
            "Card written? Press 5. Board running? Press 6. Menu: Esc.",
            classes="muted",
        )

    def on_mount(self) -> None:
        self.screen.set_focus(self.query_one(OptionList))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(board_models()[event.option_index])

    @as_work()
    async def action_release(self) -> None:
        releases = releases_of(board_models()[self.query_one(OptionList).highlighted or 0])
        platforms = map(platform_of, releases)
        lines = [each.title + (ONLINE if each.ubuntu else "") for each in platforms]
        lines[0] += " (the newest)"
        question = f"Which release for the {releases[0].name}?"
        if (index := await self.wizard.dialogs.choose(question, lines)) is not None:
            self._choose(releases[index])

    def _choose(self, model: BoardModel) -> None:
        journey = self.journey
        journey.model = model
        journey.image = journey.card = None
        journey.written = False
        self.done()


class WizardScreen(DeckScreen):
    TITLE = "First boot"
    HELP = """Takes a board from a blank SD card to a running demo. If part of that is done
    already, press a step's number or click it. You can quit at any time and carry on later."""
    AUTO_FOCUS = ""
    # Priority, or a key would be lost with the step that has the focus. Text fields keep digits.
    BINDINGS = [
        *(
            Binding(
                str(number),
                f"step({step!r})",
                "Step",
                show=number == 1,
                key_display="1-8",
                priority=True,
                tooltip="Go to that step",
            )
            for number, step in enumerate(ORDER, 1)
        ),
        Binding("r", "ready", "Ready card", tooltip="Put a name, Wi-Fi and a show on the card"),
    ]
    DEFAULT_CSS = """
    WizardScreen #rail {
        width: 15; height: 1fr; padding-top: 1; margin-right: 2; border-right: solid $panel;
        link-style: none; link-style-hover: bold; link-background-hover: $panel;
    }
    WizardScreen #stage { max-width: 110; max-height: 28; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.journey = Journey()
        self.step = ""
        self._done: set[str] = set()
        self._wanted = "card"
        self._rail = Static(id="rail")
        self._rail.auto_links = False
        self._stage = Vertical(id="stage")

    def body(self) -> ComposeResult:
        yield Horizontal(self._rail, self._stage)

    async def on_mount(self) -> None:
        settings = self.session.settings
        self.journey.model = find_model(settings.model) if settings.model else None
        step = QUESTION_BEFORE.get(settings.step, settings.step)
        resumed = step in STEPS and self.journey.model
        self._done = {"board"} if resumed else set()
        if resumed and step in ("image", "card"):
            self._open("image").display = False
        self._show(step if resumed else "board")
        # So that the first frame has the step in it.
        await AwaitMount(self._stage, self._stage.children)

    @as_work("leave")
    async def action_step(self, step: str) -> None:
        if await self.may_stop_work():
            await stop(self)
            self._show(step)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # The simulated image has no root filesystem to put the hook in.
        return action != "ready" or (self.step == "card" and not self.session.simulated)

    def action_ready(self) -> None:
        from tui.screens.ready import ReadyCardsScreen

        def written(verified: bool) -> None:
            self.journey.written = verified
            self._done |= {"card", "write"}
            self._show("boot")

        model = self.journey.model
        self.app.push_screen(ReadyCardsScreen(model.id if model else "", written=written))

    def action_back(self) -> None:
        if self.step == "board":
            self.session.remember(introduced=True)
            super().action_back()
        else:
            self.action_step(BACK.get(self.step, "connect") if self.journey.model else "board")

    async def move_on(self, step: str) -> None:
        if step == "board":
            self._done = {step}
            await self._stage.remove_children()
            wanted, self._wanted = self._wanted, "card"
            if wanted != "boot":
                self._open("image").display = False
            self._show(wanted)
            return
        self._done.add(step)
        if step != self.step:
            self._draw_rail()
        else:
            self._show("write" if step == "image" else ORDER[ORDER.index(step) + 1])

    def _needed_before(self, step: str) -> str:
        """Returns the step itself, or an earlier one whose answer it cannot do without."""
        journey = self.journey
        if step in ("image", "card", "write", "boot") and not journey.model:
            self._wanted = step
            return "board"
        if step == "write":
            return "image" if not journey.image else "card" if not journey.card else step
        return "connect" if step in ("setup", "demos") and not self.session.board else step

    def _show(self, wanted: str) -> None:
        step = self._needed_before(wanted)
        if step == "demos":
            self.session.remember(step="board", introduced=True)
            self._open_demos()
            return
        if step == "write":
            # An earlier card's verdict must not pass to one whose write fails or is stopped.
            self.journey.written = False
            self._done.discard(step)
        if self.step:
            model = self.journey.model
            self.session.remember(step=step, model=model.id if model else "")
        self.step = step
        # The image step stays, hidden, so that its download goes on while the card is chosen.
        for shown in self._stage.query_children(WizardStep):
            shown.display = False
            if shown.name != "image":
                shown.remove()
        self._open(step).show()
        self.refresh_bindings()
        self._draw_rail()

    def _open_demos(self) -> None:
        from tui.screens.demo_menu import DemoMenuScreen

        self.app.action_go("demos", instead=True)
        if isinstance(menu := self.app.screen, DemoMenuScreen):
            menu.starts_first = self.journey.booted

    def _open(self, step: str) -> WizardStep:
        for kept in self._stage.query_children(WizardStep):
            if kept.name == step == "image":
                return kept
        module = importlib.import_module(f"tui.screens.wizard.{MODULES.get(step, step)}")
        opened: WizardStep = getattr(module, f"{step.title()}Step")(self.journey, step)
        self._stage.mount(opened)
        return opened

    def _draw_rail(self) -> None:
        rows = []
        for number, (step, title) in enumerate(STEPS.items(), 1):
            if step == self.step:
                row = literal(f"▸ {number} {title}", "bold $text-primary")
            elif step in self._done or (step == "image" and self.journey.image):
                row = literal(MARKS["done"], "$text-success") + f" {number} {title}"
            else:
                row = literal(f"  {number} {title}", "$text-muted")
            rows.append(row.stylize(Style.from_meta({"@click": f"screen.step({step!r})"})))
        self._rail.update(Content("\n\n").join(rows))
