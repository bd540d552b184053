"""Rebuilding a platform: the form and the run."""

import asyncio
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.widgets import Button, Input, Select

from assets.catalog.boards import board_model, board_models
from assets.core.errors import DeckError
from assets.core.events import Emit
from assets.core.running import stoppable
from flasher.host.drives import WRITES_CARDS
from toolbox.rebuild.run import Rebuild
from toolbox.rebuild.steps import DEFAULT_FOLDER, SourceTree, next_steps
from tui.screens.base import DeckScreen
from tui.screens.toolbox.running import RunScreen, ScriptScreen
from tui.screens.write_image import WriteImageScreen
from tui.text.legend import MARKS
from tui.widgets.file_field import FileField
from tui.widgets.form import Field, number_in, path_in
from tui.widgets.plain import Plain, literal
from tui.work import start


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
    DEFAULT_CSS = """
    RebuildScreen #steps { height: auto; max-height: 1fr; max-width: 100; margin-top: 1; }
    """

    def body(self) -> ComposeResult:
        models = [model for model in board_models() if model.make_target]
        names = [(literal(model.name), model.id) for model in models]
        steps = [(stage.name, stage.name) for stage in SourceTree(models[0]).stages()]
        self._board = Select(names, allow_blank=False, id="board")
        self._folder = Input(str(DEFAULT_FOLDER), id="folder")
        self._redo = Select([("only what is left", ""), *steps], allow_blank=False, id="redo")
        self._free = Input(placeholder="an estimate for the steps that are left", id="free")
        self._steps = Plain(id="steps", classes="panel")
        self._steps.border_title = "Steps"
        yield Plain("Build a board's platform and card image from source", classes="question")
        yield Field("Board", self._board)
        yield FileField("Folder", self._folder, folders=True)
        yield Field("Redo from", self._redo)
        yield Field("Min. free GB", self._free)
        with Container(classes="buttons"):
            yield Button("Build", "primary", action="screen.build")
            yield Button("Dry run", action="screen.dry_run")
            yield Button("Check tools", action="screen.check")
        yield self._steps

    def on_screen_resume(self) -> None:
        start(self, self._draw_steps(), group="steps", on_error=self._cannot_draw)

    on_select_changed = on_input_changed = on_screen_resume

    def action_build(self) -> None:
        start(self, self._open("build"))

    def action_dry_run(self) -> None:
        start(self, self._open("dry run"))

    def action_check(self) -> None:
        start(self, self._open("check"))

    async def _plan(self) -> Rebuild:
        tree = SourceTree(board_model(str(self._board.value)), path_in(self, "folder"))
        redo, least = str(self._redo.value), number_in(self, "free")
        return await asyncio.to_thread(Rebuild, tree, redo=redo, min_free=least)

    async def _draw_steps(self) -> None:
        work = await self._plan()
        rows = (
            literal(f"{MARKS['done']} {name:8} {summary}", "$text-success")
            if work.outcomes[name].state == "skipped"
            else literal(f"· {name:8} {summary}")
            for name, summary in work.summaries.items()
        )
        self._steps.update(Content("\n").join(rows))

    def _cannot_draw(self, error: DeckError) -> None:
        self._steps.update(f"{error.message}\n{error.fix}")

    async def _open(self, what: str) -> None:
        work = await self._plan()

        async def check(emit: Emit) -> str:
            await stoppable(partial(work.check, emit))
            return "This computer is ready to rebuild."

        if what == "build":
            self.app.push_screen(RebuildRunScreen(work))
        elif what == "check":
            self.app.push_screen(RunScreen("Check", "Checking.", check, lambda: "Not ready."))
        else:
            self.app.push_screen(ScriptScreen("Dry run", work.script()))


class RebuildRunScreen(RunScreen):
    BINDINGS = [
        Binding("w", "write", "Write a card", id="write", tooltip="Write the new image to a card"),
        Binding(
            "n", "next", "Next steps", id="next", tooltip="Add the runtime, samples and models"
        ),
    ]

    def __init__(self, work: Rebuild) -> None:
        async def run(emit: Emit) -> str:
            await stoppable(partial(work.run, emit))
            return "sd_card.img is built. Press w to write it to a card, then n for what it lacks."

        self._sources = work.tree
        super().__init__("Rebuild", f"The {work.tree.model.name} platform is being built.", run)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "write":
            return self.succeeded and WRITES_CARDS
        return self.succeeded or action != "next"

    def action_write(self) -> None:
        self.app.push_screen(WriteImageScreen(self._sources.image))

    def action_next(self) -> None:
        self.app.push_screen(ScriptScreen("Next steps", next_steps(self._sources)))
