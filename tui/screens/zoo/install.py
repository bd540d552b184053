"""The options of an installation."""

import asyncio
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from assets.core.errors import Misuse
from assets.core.events import Emit
from toolbox.zoo.arch import board_arch
from toolbox.zoo.install import Installation
from toolbox.zoo.package import editions
from tui.screens.base import DeckScreen
from tui.screens.running import RunScreen, ScriptScreen
from tui.screens.zoo.controls import DRY_RUN, buttons
from tui.widgets.file_field import FileField
from tui.widgets.form import Field, path_in
from tui.widgets.plain import Plain
from tui.work import start


class InstallScreen(DeckScreen):
    TITLE = "Install models"
    HELP = """Copies compiled models to the board, which keeps those that they replace. Name
    models that were built here, with commas between, or folders NAME that hold NAME.xmodel."""
    BINDINGS = [
        Binding("f5", "go(False)", "Install", id="install", tooltip="Start the work"),
        DRY_RUN,
    ]

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._names = Input(", ".join(names), "names or folders, with commas between", id="names")
        self._from = Input(placeholder="the build's output, if you chose one", id="from")

    def body(self) -> ComposeResult:
        yield Plain("Copy compiled models to the board", classes="question")
        yield Field("Models", self._names)
        yield FileField("From", self._from, folders=True)
        yield buttons("Install")

    def on_input_submitted(self) -> None:
        self.action_go(False)

    def action_go(self, dry_run: bool) -> None:
        start(self, self._go(dry_run))

    async def _go(self, dry_run: bool) -> None:
        names = [name.strip() for name in self._names.value.split(",") if name.strip()]
        if not names:
            raise Misuse("usage", "No model is named.", "Type a model's name, or its folder.")
        wanted = [await asyncio.to_thread(editions, name, path_in(self, "from")) for name in names]
        board = await self.need_board()
        arch = await board_arch(board)
        work = [Installation(board, arch, each) for each in wanted]

        async def run(emit: Emit) -> str:
            for each in work:
                await each.run(emit)
            return f"The board has {'the models' if len(work) > 1 else 'the model'}."

        if dry_run:
            lines = [line for each in work for line in each.script()]
            self.app.push_screen(ScriptScreen("Dry run", lines))
        else:
            self.app.push_screen(RunScreen("Install models", "A model is being copied.", run))
