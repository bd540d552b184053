"""Rebuilding a platform: the form and the run."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, Select

from assets.catalog.boards import board_model, board_models
from assets.core.events import Emit, ignore
from dpudeck.rebuild import RebuildRequest, RebuildResult, rebuild
from flasher.host.drives import WRITES_CARDS
from toolbox.rebuild import DEFAULT_FOLDER, SourceTree
from tui.screens.base import DeckScreen
from tui.screens.cards import CardsScreen
from tui.screens.dialogs import buttons
from tui.screens.toolbox.running import RunScreen, ScriptScreen
from tui.widgets.form import Field, FileField, number_in, path_in, text_in
from tui.widgets.plain import Plain, literal
from tui.work import as_work


class RebuildScreen(DeckScreen):
    TITLE = "Rebuild"
    HELP = """Builds the hardware design, Linux and a card image from Avnet's sources. It takes
    hours, and needs Vivado, Vitis and PetaLinux 2021.2 set up in the shell that started dpudeck.
    A stopped or failed rebuild resumes at the same step."""
    BINDINGS = [
        Binding("f5", "build", "Build", id="build", tooltip="Run the steps that are left"),
        Binding("f6", "dry_run", "Dry run", id="dry-run", tooltip="Show the commands"),
        Binding("f7", "check", "Check", id="check", tooltip="Check the tools and the disk"),
    ]

    def body(self) -> ComposeResult:
        models = [model for model in board_models() if model.make_target]
        names = [(literal(model.name), model.id) for model in models]
        stages = SourceTree(models[0]).stages()
        steps = [(f"{stage.name}: {stage.summary}", stage.name) for stage in stages]
        redo = Select([("only what is left", ""), *steps], allow_blank=False, id="redo")
        free = Input(placeholder="an estimate for the steps that are left", id="free")
        yield Plain("Build a board's platform and card image from source", classes="question")
        yield Field("Board", Select(names, allow_blank=False, id="board"))
        yield FileField("Folder", Input(str(DEFAULT_FOLDER), id="folder"), folders=True)
        yield Field("Redo from", redo)
        yield Field("Min. free GB", free)
        yield buttons({"Build": "build", "Dry run": "dry_run", "Check tools": "check"})

    @as_work()
    async def action_build(self) -> None:
        self.app.push_screen(RebuildRunScreen(self._request()))

    @as_work()
    async def action_dry_run(self) -> None:
        plan = await rebuild(self._request(dry_run=True), ignore, self.dialogs)
        self.app.push_screen(ScriptScreen("Dry run", plan.script))

    def action_check(self) -> None:
        async def check(emit: Emit) -> str:
            await rebuild(self._request(only_check=True), emit, self.dialogs)
            return "This computer is ready to rebuild."

        self.app.push_screen(RunScreen("Check", "Checking.", check, "Not ready."))

    def _request(self, *, only_check: bool = False, dry_run: bool = False) -> RebuildRequest:
        return RebuildRequest(
            model=text_in(self, "board"),
            folder=path_in(self, "folder"),
            redo=text_in(self, "redo"),
            min_free=number_in(self, "free"),
            only_check=only_check,
            dry_run=dry_run,
        )


class RebuildRunScreen(RunScreen):
    BINDINGS = [
        Binding("w", "write", "Write a card", id="write", tooltip="Write the new image to a card"),
        Binding(
            "n", "next", "Next steps", id="next", tooltip="Add the runtime, samples and models"
        ),
    ]

    def __init__(self, request: RebuildRequest) -> None:
        self._built: RebuildResult | None = None

        async def run(emit: Emit) -> str:
            self._built = await rebuild(request, emit, self.dialogs)
            self.refresh_bindings()
            return "sd_card.img is built. Press w to write it to a card, then n for what it lacks."

        guard = f"The {board_model(request.model).name} platform is being built."
        super().__init__("Rebuild", guard, run)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "write":
            return bool(self._built) and WRITES_CARDS
        return bool(self._built) or action != "next"

    def action_write(self) -> None:
        assert self._built and self._built.image
        self.app.push_screen(CardsScreen(str(self._built.image)))

    def action_next(self) -> None:
        assert self._built
        self.app.push_screen(ScriptScreen("Next steps", self._built.next_steps))
