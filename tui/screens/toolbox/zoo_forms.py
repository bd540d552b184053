"""The forms for building models and for installing them."""

import asyncio
from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Button, Checkbox, Input, Select

from assets.catalog.boards import all_releases
from assets.catalog.platforms import ZOO_RELEASE
from assets.core.errors import Misuse
from assets.core.events import Emit
from assets.core.running import stoppable
from assets.core.text import plural
from toolbox.zoo import container as engines
from toolbox.zoo.arch import Arch, board_arch, named_arch
from toolbox.zoo.build import ModelBuilds
from toolbox.zoo.install import Installation
from toolbox.zoo.model import ZooModel
from toolbox.zoo.model_store import editions
from tui.screens.base import DeckScreen
from tui.screens.toolbox.running import RunScreen, ScriptScreen
from tui.widgets.file_field import FileField
from tui.widgets.form import Field, path_in
from tui.widgets.plain import Plain, literal
from tui.work import start

DRY_RUN = Binding("f6", "go(True)", "Dry run", id="dry-run", tooltip="Show the commands")


def buttons(verb: str) -> Container:
    go = Button(verb, "primary", action="screen.go(False)")
    return Container(go, Button("Dry run", action="screen.go(True)"), classes="buttons")


CONNECTED, FILE = ":board", ":file"


class BuildScreen(DeckScreen):
    TITLE = "Build models"
    HELP = """Downloads each model and compiles it in the Vitis-AI container, which needs Docker
    or Podman. A model runs only on the kind of DPU that it was compiled for, and these compilers
    suit only boards on Vitis-AI 2.0."""
    BINDINGS = [Binding("f5", "go(False)", "Build", id="build", tooltip="Start the work"), DRY_RUN]

    def __init__(self, models: Sequence[ZooModel], terms: str) -> None:
        super().__init__()
        self._models = models
        self._terms = terms

    def body(self) -> ComposeResult:
        fitting = (model for model in all_releases() if model.release == ZOO_RELEASE)
        boards = [(literal(model.title), model.id) for model in fitting]
        others = [(literal("The connected board"), CONNECTED), (literal("An arch.json"), FILE)]
        first = CONNECTED if self.session.board else [*boards, *others][0][1]
        self._dpu = Select([*boards, *others], allow_blank=False, value=first, id="dpu")
        self._file = Input(placeholder="its path", id="file")
        self._output = Input(placeholder="a folder for this DPU, kept by dpudeck", id="output")
        engine = engines.Container.choose().engine
        self._engine = Select.from_values(engines.ENGINES, allow_blank=False, value=engine)
        self._image = Input(engines.IMAGE, id="image")
        self._again = Checkbox("Also rebuild what is up to date")
        count = len(self._models)
        what = plural(count, "model") if count > 1 else self._models[0].name
        yield Plain(f"Build {what}", classes="question")
        yield Field("For", self._dpu)
        yield FileField("arch.json", self._file, [".json"], id="file-field")
        yield FileField("Output", self._output, folders=True)
        yield Field("Engine", self._engine)
        yield Field("Image", self._image)
        yield Field("", self._again)
        yield buttons("Build")

    def on_select_changed(self) -> None:
        self.query_one("#file-field").display = self._dpu.value == FILE

    def action_go(self, dry_run: bool) -> None:
        start(self, self._go(dry_run))

    async def _arch(self) -> Arch:
        if self._dpu.value == CONNECTED:
            return await board_arch(await self.need_board())
        word = self._file.value.strip() if self._dpu.value == FILE else str(self._dpu.value)
        return named_arch(word)

    async def _go(self, dry_run: bool) -> None:
        container = engines.Container.choose(str(self._engine.value), self._image.value.strip())
        arch, folder, again = await self._arch(), path_in(self, "output"), self._again.value
        batch = await asyncio.to_thread(
            ModelBuilds, self._models, arch, container, folder=folder, again=again
        )
        if dry_run:
            lines = [f"# Licence terms: {self._terms!r}", *batch.script()]
            self.app.push_screen(ScriptScreen("Dry run", lines))
            return
        if batch.needs_licence:
            question = container.licence_question(self._terms)
            if not await self.dialogs.agrees("Licence terms", question, "Accept", danger=True):
                return
            container.accept()

        async def run(emit: Emit) -> str:
            await stoppable(partial(batch.run, emit))
            return batch.summary()

        self.app.push_screen(
            RunScreen("Build models", "Models are being built.", run, batch.summary)
        )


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
