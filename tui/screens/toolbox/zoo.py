"""The Model Zoo: its list, with filters and ticks, and the forms that build and install."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Checkbox, DataTable, Input, Select

from assets.catalog.boards import all_releases
from assets.catalog.platforms import ZOO_RELEASE
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Event, ignore
from assets.core.text import plain, plural, size
from assets.files.paths import config_dir, typed_path
from assets.files.store import Store, Versioned
from dpudeck.zoo import (
    ZooBuildRequest,
    ZooBuildResult,
    ZooCleanRequest,
    ZooInstallRequest,
    ZooListRequest,
    build_models,
    clean_downloads,
    install_models,
    list_models,
)
from toolbox.zoo import container as engines
from toolbox.zoo.archives import downloads_size
from toolbox.zoo.listing import Zoo, ZooModel, own_clone
from toolbox.zoo.model_store import ModelStore
from tui.screens.base import DeckScreen
from tui.screens.dialogs import buttons
from tui.screens.toolbox.running import RunScreen, ScriptScreen
from tui.widgets.form import Field, FileField, path_in, text_in
from tui.widgets.plain import Plain, literal
from tui.work import as_work, start

DRY_RUN = Binding("f6", "go(True)", "Dry run", id="dry-run", tooltip="Show the commands")
CONNECTED, FILE = ":board", ":file"
NO_LIST = "Press o to fetch the list from Xilinx's repository,\nor to open a copy of your own."
ONLY_BUILDABLE = "Hide or show the models that cannot be built"
ANY_TASK, ANY_FRAMEWORK = ("Any task", ""), ("Any framework", "")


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
        count = len(self._models)
        what = plural(count, "model") if count > 1 else self._models[0].name
        yield Plain(f"Build {what}", classes="question")
        yield Field("For", self._dpu)
        yield FileField("arch.json", arch, [".json"], id="file-field")
        yield FileField("Output", output, folders=True)
        yield Field("Engine", self._engine)
        yield Field("Image", Input(engines.IMAGE, id="image"))
        yield Field("", self._again)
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
        request = ZooBuildRequest(
            names=tuple(model.name for model in self._models),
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
                if isinstance(event, ZooBuildResult) and event.summary:
                    screen.stopped = event.summary

            return (await build_models(request, follow, self.dialogs)).summary

        if dry_run:
            plan = await build_models(request, ignore, self.dialogs)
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
        request = ZooInstallRequest(
            names=names, board=board, folder=path_in(self, "from"), dry_run=dry_run
        )

        async def run(emit: Emit) -> str:
            await install_models(request, emit, self.dialogs)
            return f"The board has {'the models' if len(names) > 1 else 'the model'}."

        if dry_run:
            plan = await install_models(request, ignore, self.dialogs)
            self.app.push_screen(ScriptScreen("Dry run", plan.script))
        else:
            self.app.push_screen(RunScreen("Install models", "A model is being copied.", run))


class _Remembered(Versioned):
    repo: str = ""


class ZooScreen(DeckScreen):
    TITLE = "Model zoo"
    HELP = """Compile Xilinx's quantized models for a board's DPU, and install them. Build and
    Install act on the ticked models, or else on the one under the cursor. GOP is the cost:
    billions of operations per frame. An x marks a model that cannot be built for these boards."""
    AUTO_FOCUS = "DataTable"
    BINDINGS = [
        Binding("space", "tick", "Tick", id="tick", tooltip="Tick or untick the model"),
        Binding("a", "tick_all", "All", id="all", tooltip="Tick or untick all that are shown"),
        Binding("b", "build", "Build", id="build", tooltip="Compile the models"),
        Binding("i", "install", "Install", id="install", tooltip="Copy the models to a board"),
        Binding("o", "open", "Open", id="open", tooltip="Choose where the list comes from"),
        Binding("slash", "search", "Search", id="search", show=False, tooltip="Search"),
        Binding("u", "buildable", "Usable", id="usable", show=False, tooltip=ONLY_BUILDABLE),
        Binding("x", "clean", "Clean", id="clean", show=False, tooltip="Remove the downloads"),
    ]
    DEFAULT_CSS = """
    ZooScreen #filters { height: 1; margin-top: 1; }
    ZooScreen #filters > * { width: 1fr; margin-right: 1; }
    ZooScreen #filters > #cost { width: 11; margin-right: 0; }
    ZooScreen Select Static#label { text-wrap: nowrap; text-overflow: ellipsis; }
    ZooScreen DataTable { height: 1fr; overflow-x: hidden; }
    ZooScreen #about { height: 3; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ZooScreen #filters, ZooScreen DataTable, ZooScreen #about { display: none; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._store = Store(config_dir() / "zoo.json", _Remembered)
        self._zoo: Zoo | None = None
        self._shown: list[ZooModel] = []
        self._ticked: set[str] = set()
        self._buildable = False
        self._built: set[str] = set()
        self._words = Input(placeholder="/ Search", id="words")
        self._kind = Select([ANY_TASK], allow_blank=False, id="task")
        self._framework = Select([ANY_FRAMEWORK], allow_blank=False, id="framework")
        self._cost = Input(placeholder="Max GOP", id="cost")
        self._table: DataTable[Text] = DataTable(cursor_type="row")
        self._about = Plain(id="about")
        self._empty = Plain(classes="empty")

    def body(self) -> ComposeResult:
        yield Horizontal(self._words, self._kind, self._framework, self._cost, id="filters")
        self._table.border_subtitle = "u hides what cannot be built · x removes the downloads"
        yield self._table
        yield self._about
        yield self._empty

    def on_mount(self) -> None:
        async def reopen() -> None:
            repo = os.environ.get("DPUDECK_ZOO") or self._store.load().repo
            if repo or own_clone().present:
                await self._load(repo)
            else:
                self._empty.update(f"There is no list of models yet.\n\n{NO_LIST}")

        start(self, reopen(), on_error=self._no_list)

    def on_screen_resume(self) -> None:
        async def look() -> None:
            self._built = await asyncio.to_thread(ModelStore.built_anywhere)
            self._draw()

        start(self, look(), group="built", on_error=lambda error: self._about.update(error.message))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._zoo) or action not in ("tick", "tick_all", "build", "search", "buildable")

    def action_open(self) -> None:
        async def choose() -> None:
            question = (
                "A Vitis-AI 2.0 checkout, or a model-list folder. Leave it empty for dpudeck's "
                f"own small clone of {own_clone().url}."
            )
            repo = await self.dialogs.text("List of models", question, self._store.load().repo)
            if repo is not None:
                await self._load(repo.strip())
                with self._store.edit() as remembered:
                    remembered.repo = str(self._zoo.folder) if self._zoo and repo.strip() else ""

        start(self, choose(), on_error=self._no_list)

    def action_search(self) -> None:
        self._words.focus()

    def action_buildable(self) -> None:
        self._buildable = not self._buildable
        self._draw()

    def action_tick(self) -> None:
        if (model := self._current()) and model.build:
            self._ticked ^= {model.name}
            self._draw()

    on_data_table_row_selected = action_tick

    def action_tick_all(self) -> None:
        names = {model.name for model in self._shown if model.build}
        self._ticked = self._ticked - names if names <= self._ticked else self._ticked | names
        self._draw()

    @as_work("choose")
    async def action_build(self) -> None:
        if self._zoo and (names := self._chosen()):
            self.app.push_screen(BuildScreen(self._zoo.choose(names), self._zoo.folder))

    def action_install(self) -> None:
        self.app.push_screen(InstallScreen(self._chosen()))

    @as_work("choose")
    async def action_clean(self) -> None:
        text = f"They take {size(downloads_size())}. Compiled models stay."
        if await self.dialogs.agrees("Remove the downloads?", text, "Remove", danger=True):
            result = await clean_downloads(ZooCleanRequest(), ignore, self.dialogs)
            self.notify(f"Freed {size(result.freed)}.")

    def on_input_submitted(self) -> None:
        self._table.focus()

    def on_data_table_row_highlighted(self) -> None:
        if model := self._current():
            shape = f"; input {model.input_size}" if model.input_size else ""
            line = literal(f"Makes {', '.join(model.networks)}{shape}", "$text-muted")
            if model.why_not:
                line = literal(f"Cannot be built: {model.why_not}", "$text-warning")
            elif model.caution:
                line = literal(model.caution, "$text-warning")
            heading, text = literal(model.name, "bold"), literal(model.description)
            self._about.update(heading + "\n" + line + "\n" + text)

    async def _load(self, repo: str) -> None:
        self._show(
            None, "Reading the list…" if repo or own_clone().present else "Cloning the list…"
        )
        request = ZooListRequest(repo=typed_path(repo) if repo else None)
        result = await list_models(request, ignore, self.dialogs)
        for select, first, values in (
            (self._kind, ANY_TASK, {model.task for model in result.models}),
            (self._framework, ANY_FRAMEWORK, {model.framework for model in result.models}),
        ):
            select.set_options([first, *((literal(each), each) for each in sorted(values - {""}))])
        self._show(result.zoo)
        self._table.focus()

    def _no_list(self, error: DeckError) -> None:
        self._show(None, f"{error.message}\n{error.fix}\n\n{NO_LIST}")

    def _show(self, zoo: Zoo | None, text: str = "") -> None:
        self._zoo = zoo
        self._ticked.clear()
        self._empty.update(text)
        self._empty.display = not zoo
        self.query("#filters, DataTable, #about").set(display=bool(zoo))
        self.refresh_bindings()
        self._draw()

    def _current(self) -> ZooModel | None:
        row = self._table.cursor_row
        return self._shown[row] if self._zoo and row < len(self._shown) else None

    def _chosen(self) -> list[str]:
        current = self._current()
        return sorted(self._ticked) or ([current.name] if current else [])

    def _draw(self) -> None:
        if not self._zoo:
            return
        current, scrolled = self._current(), self._table.scroll_y
        problem = "No model fits these filters."
        filters = ZooListRequest(
            words=tuple(self._words.value.split()),
            task=str(self._kind.value),
            framework=str(self._framework.value),
            max_gops=self._cost.value,
            buildable=self._buildable,
        )
        try:
            self._shown = filters.matching(self._zoo)
        except DeckError as error:
            self._shown, problem = [], f"{error.message} {error.fix}"
        if not self._shown:
            self._about.update(problem)
        # On a narrow screen the last columns lie past the edge.
        widest = 56 if self.has_class("-wide") else 39
        self._table.clear(columns=True)
        self._table.add_columns(" ", "Model", "GOP", "Built", "Task", "Framework")
        self._table.add_rows(self._row(model, widest) for model in self._shown)
        if current in self._shown:
            self._table.move_cursor(row=self._shown.index(current))
            self._table.scroll_to(y=scrolled, animate=False)
        title = f"{len(self._shown)} of {plural(len(self._zoo.models), 'model')}"
        if self._ticked:
            title += f", {len(self._ticked)} ticked"
        self._table.border_title = title

    on_input_changed = on_select_changed = on_resize = _draw

    def _row(self, model: ZooModel, widest: int) -> list[Text]:
        tick = "✓" if model.name in self._ticked else ""
        mark, built = "x" if model.why_not else tick, "yes" if model.name in self._built else ""
        values = mark, model.name, model.cost, built, model.task, model.framework
        cells = [Text(plain(value), "" if model.build else "dim") for value in values]
        for cell in cells:
            cell.truncate(widest, overflow="ellipsis")
        return cells
