"""The forms for building models and for installing them."""

from collections.abc import Sequence
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Checkbox, Input, Select

from assets.catalog.boards import all_releases
from assets.catalog.platforms import ZOO_RELEASE
from assets.core.errors import Misuse
from assets.core.events import Emit, Event, ignore
from assets.core.text import plural
from dpudeck import zoo
from toolbox.zoo import container as engines
from toolbox.zoo.listing import ZooModel
from tui.screens.base import DeckScreen
from tui.screens.dialogs import buttons
from tui.screens.toolbox.running import RunScreen, ScriptScreen
from tui.widgets.file_field import FileField
from tui.widgets.form import Field, path_in, text_in
from tui.widgets.plain import Plain, literal
from tui.work import as_work

DRY_RUN = Binding("f6", "go(True)", "Dry run", id="dry-run", tooltip="Show the commands")
CONNECTED, FILE = ":board", ":file"


class BuildScreen(DeckScreen):
    TITLE = "Build models"
    HELP = """Downloads each model and compiles it in the Vitis-AI container, which needs Docker
    or Podman. A model runs only on the kind of DPU that it was compiled for, and these compilers
    suit only boards on Vitis-AI 2.0."""
    BINDINGS = [Binding("f5", "go(False)", "Build", id="build", tooltip="Start the work"), DRY_RUN]

    def __init__(self, models: Sequence[ZooModel], repo: Path) -> None:
        super().__init__()
        self._models = models
        self._repo = repo

    def body(self) -> ComposeResult:
        fitting = (model for model in all_releases() if model.release == ZOO_RELEASE)
        boards = [(literal(model.title), model.id) for model in fitting]
        others = [(literal("The connected board"), CONNECTED), (literal("An arch.json"), FILE)]
        first = CONNECTED if self.session.board else [*boards, *others][0][1]
        self._dpu = Select([*boards, *others], allow_blank=False, value=first, id="dpu")
        arch = Input(placeholder="its path", id="file")
        output = Input(placeholder="a folder for this DPU, kept by dpudeck", id="output")
        engine = engines.Container.choose().engine
        self._engine = Select.from_values(engines.ENGINES, allow_blank=False, value=engine)
        self._again = Checkbox("Also rebuild what is up to date")
        self._all = Checkbox("Instead, build every model that can be built", id="all")
        count = len(self._models)
        what = plural(count, "model") if count > 1 else self._models[0].name
        yield Plain(f"Build {what}", classes="question")
        yield Field("For", self._dpu)
        yield FileField("arch.json", arch, [".json"], id="file-field")
        yield FileField("Output", output, folders=True)
        yield Field("Engine", self._engine)
        yield Field("Image", Input(engines.IMAGE, id="image"))
        yield Field("", self._again)
        yield Field("", self._all)
        yield buttons({"Build": "go(False)", "Dry run": "go(True)"})

    def on_select_changed(self) -> None:
        self.query_one("#file-field").display = self._dpu.value == FILE

    @as_work()
    async def action_go(self, dry_run: bool) -> None:
        arch = board = None
        if self._dpu.value == CONNECTED:
            board = (await self.need_board()).name
        elif self._dpu.value != FILE:
            arch = str(self._dpu.value)
        elif not (arch := text_in(self, "file")):
            raise Misuse("no-file", "A file name is missing.", "Fill in 'arch.json'.")
        request = zoo.ZooBuildRequest(
            names=() if self._all.value else tuple(model.name for model in self._models),
            all_models=self._all.value,
            repo=self._repo,
            arch=arch,
            board=board,
            output=path_in(self, "output"),
            engine=str(self._engine.value),
            image=text_in(self, "image"),
            again=self._again.value,
            dry_run=dry_run,
        )

        async def run(emit: Emit) -> str:
            def follow(event: Event) -> None:
                emit(event)
                if isinstance(event, zoo.ZooBuildResult) and event.summary:
                    screen.stopped = event.summary

            return (await zoo.build_models(request, follow, self.dialogs)).summary

        if dry_run:
            plan = await zoo.build_models(request, ignore, self.dialogs)
            self.app.push_screen(ScriptScreen("Dry run", plan.script))
        else:
            screen = RunScreen("Build models", "Models are being built.", run)
            self.app.push_screen(screen)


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
        yield buttons({"Install": "go(False)", "Dry run": "go(True)"})

    def on_input_submitted(self) -> None:
        self.action_go(False)

    @as_work()
    async def action_go(self, dry_run: bool) -> None:
        names = tuple(name.strip() for name in self._names.value.split(",") if name.strip())
        # With no model named, the verb refuses before it needs a board.
        board = (await self.need_board()).name if names else None
        request = zoo.ZooInstallRequest(
            names=names, board=board, folder=path_in(self, "from"), dry_run=dry_run
        )

        async def run(emit: Emit) -> str:
            await zoo.install_models(request, emit, self.dialogs)
            return f"The board has {'the models' if len(names) > 1 else 'the model'}."

        if dry_run:
            plan = await zoo.install_models(request, ignore, self.dialogs)
            self.app.push_screen(ScriptScreen("Dry run", plan.script))
        else:
            self.app.push_screen(RunScreen("Install models", "A model is being copied.", run))
