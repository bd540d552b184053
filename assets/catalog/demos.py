"""The demos: `demos.toml` here, then the user's own in the config folder."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from assets.catalog.boards import board_model, board_models, find_model
from assets.catalog.loading import Catalogue, catalog_files
from assets.catalog.platforms import platforms
from assets.core.errors import Misuse
from assets.core.text import suggestion
from assets.files.tomlfile import Place, Table, mistake, read_toml

TUTORIAL = "Tutorial"
MOST_THREADS = 64
FOLDER_STARTS = ("/", "~/", "{vart}/", "{samples}/", "{notebooks}/")
# The first word of the command of a demo that has a `network`.
RUNNER = "dpudeck-runner"
SLOTS = (
    *("{model}", "{xmodel}", "{models}", "{xmodels}"),
    *("{source}", "{list}", "{threads}", "{seconds}"),
)

# With DEBUG_DEMO, test_video_* logs each frame, among lines about its queues and threads.
VIDEO_FIGURE = r"sorting queue size \d+\s+FPS: (\S+)"
VIDEO_NOISE = r"(decode|dpu|gui) queue size|\] (thread|waiting for) \["

Seconds = Annotated[float, Meta(gt=0, le=86400)]
Pixels = Annotated[int, Meta(ge=1)]
Threads = Annotated[int, Meta(ge=1, le=MOST_THREADS)]
Camera = Literal["never", "optional", "default"]


class Published(Table, frozen=True, kw_only=True):
    """Somebody else's measurement. The means are microseconds a frame."""

    board: str
    model: str = ""
    threads: Threads = 1
    fps: Annotated[float, Meta(gt=0, le=1e9)]
    e2e_mean: float | None = None
    dpu_mean: float | None = None
    # With as many threads as gave the most. Their number is not published.
    peak_fps: float | None = None
    source: str = "your catalogue"


class _Common(Table, frozen=True, kw_only=True):
    title: str = ""
    talking_point: str = ""
    group: str = "Your own"
    tutorial: bool = False
    models: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    model_type: str = ""
    clip: str = ""
    files: tuple[str, ...] = ()
    env: dict[str, str] = {}
    noise: str = ""
    # For a demo whose frames each take several DPU jobs, and always as many.
    jobs_per_frame: Annotated[int, Meta(ge=1)] | None = None
    heavy: bool = False
    # It holds each picture for a while, so its rate says nothing of the board.
    slide_show: bool = False
    startup: Seconds = 120
    pause: Seconds = 30
    published: tuple[Published, ...] = ()
    # Why the images cannot be expected to have it.
    unavailable: str = ""
    # The platforms whose images have it. Empty means all.
    platforms: tuple[str, ...] = ()


class BoardNetwork(Table, frozen=True, kw_only=True):
    """How dpudeck's own runner takes a model on the board. Its files lie in the demo's folder."""

    xmodel: str
    family: Literal["classifier", "yolov3"]
    # A file with one name a line. Without it, the classes are shown as numbers.
    labels: str = ""
    # What it is shown with no camera.
    pictures: str = ""
    # The model gets (pixel - mean) / deviation, in RGB.
    mean: tuple[float, ...] = (0,)
    deviation: tuple[float, ...] = (255,)


class Demo(_Common, frozen=True, kw_only=True):
    id: str
    folder: str
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    threads: Threads = 1
    camera: Camera = "never"
    display: bool = False
    frames: bool = False
    loops: bool = False
    figure: str = ""
    clip_size: tuple[Pixels, Pixels] | None = None
    benchmark: str = ""
    frames_a_thread: Annotated[int, Meta(ge=0)] = 0
    listed: bool = True
    network: BoardNetwork | None = None

    @property
    def takes_source(self) -> bool:
        return "{source}" in self.command

    @property
    def takes_camera(self) -> bool:
        return self.takes_source and self.camera != "never"

    @property
    def takes_threads(self) -> bool:
        return "{threads}" in self.command

    @property
    def is_local(self) -> bool:
        """Its folder lies on this computer, beside a show file."""
        return not f"{self.folder}/".startswith(FOLDER_STARTS)

    @property
    def is_benchmark(self) -> bool:
        """It ends by itself, and prints a final FPS."""
        return self.benchmark == self.id

    @property
    def uses_library(self) -> bool:
        """The Library finds a model by name, and wants a prototxt beside it."""
        return not {"{xmodel}", "{xmodels}"} & set(self.command)


class Sample(_Common, frozen=True, kw_only=True):
    """A Vitis-AI-Library sample, whose programs and arguments follow from its name."""

    name: str
    id: str | None = None
    folder: str = ""
    video: bool = True
    camera: Camera = "default"
    frames: bool = True
    # What follows the program's name. By default, the model, or else all that it needs.
    arguments: tuple[str, ...] | None = None

    def demos(self) -> list[Demo]:
        given = {key: getattr(self, key) for key in _Common.__struct_fields__}
        usual = ("{model}",) if self.models else ("{models}",) if self.needs else ()
        models = usual if self.arguments is None else self.arguments
        folder = self.folder or self.name
        name = self.id or self.name
        # Flags come last, since some programs read the argument after the models by position.
        flags = ("-t", "{threads}", "-s", "{seconds}")
        timed = Demo(
            **given,
            id=name,
            folder=folder if folder.startswith(("/", "~", "{", "./")) else f"{{samples}}/{folder}",
            command=(f"./test_performance_{self.name}", *models, "{list}", *flags),
            frames=self.frames and len(self.needs) < 2,
            benchmark=name,
        )
        if not self.video:
            return [timed]
        live = replace(
            timed,
            command=(f"./test_video_{self.name}", *models, "{source}", *flags[:2]),
            env={"DEBUG_DEMO": "1", **self.env},
            camera=self.camera,
            display=True,
            figure=VIDEO_FIGURE,
            noise="|".join(filter(None, [VIDEO_NOISE, self.noise])),
            benchmark=f"{name}_benchmark",
            published=(),
        )
        twin = replace(
            timed,
            id=live.benchmark,
            benchmark=live.benchmark,
            title=f"{self.title or name} benchmark",
            talking_point="The model's top speed, with no camera or screen to wait for.",
            listed=self.tutorial,
        )
        return [live, twin]


class BareModel(_Common, frozen=True, kw_only=True):
    """A model that is on the board with no program, and so gets dpudeck's runner and timer."""

    id: str
    folder: str
    network: BoardNetwork

    def demos(self) -> list[Demo]:
        xmodel = f"./{self.network.xmodel}"
        live = Demo(
            **asdict(replace(self, files=(self.network.xmodel, *self.files))),
            command=(RUNNER, xmodel, "{source}", "{threads}"),
            camera="default",
            display=True,
            frames=True,
            benchmark=f"{self.id}_benchmark",
        )
        twin = replace(
            live,
            id=live.benchmark,
            title=f"{self.title or self.id} benchmark",
            talking_point="The DPU's top speed with this model, on random input.",
            command=(RUNNER, xmodel, "{threads}", "-s", "{seconds}"),
            display=False,
            listed=False,
        )
        return [live, twin]


class _DemoFile(Table, frozen=True):
    format: int = 1
    demos: tuple[Demo, ...] = ()
    samples: tuple[Sample, ...] = ()
    models: tuple[BareModel, ...] = ()


class _FpsTable(Table, frozen=True):
    release: str
    source: str
    boards: tuple[str, ...]
    # By DEMO:MODEL, for each board: with one thread, and with many.
    fps: dict[str, tuple[tuple[float, float], ...]]


class _PublishedFile(Table, frozen=True):
    format: int
    tables: tuple[_FpsTable, ...]


def _amd_figures() -> dict[str, list[Published]]:
    """Returns AMD's figures by demo. A board that the user has replaced has none."""
    found: dict[str, list[Published]] = {}
    for table in read_toml(Path(__file__).with_name("published.toml"), _PublishedFile).tables:
        models = [find_model(f"{board}@{table.release}") for board in table.boards]
        for name, rates in table.fps.items():
            demo, _, network = name.partition(":")
            found.setdefault(demo, []).extend(
                Published(
                    board=model.id, model=network, fps=one, peak_fps=many, source=table.source
                )
                for model, (one, many) in zip(models, rates, strict=True)
                if model and model.has_releases
            )
    return found


def _faults(demo: Demo, beside_show: bool) -> Iterator[tuple[str, str, str]]:
    """Returns the key, the problem and the fix for what types alone cannot catch."""
    for key, names in (("id", [demo.id]), ("models", demo.models), ("needs", demo.needs)):
        for name in names:
            if not re.fullmatch(r"\w[\w.+-]*", name):
                yield key, f"'{name}' cannot be a name", "Use letters, digits, _ and -."
    if not demo.folder or (demo.is_local and not beside_show):
        fix = f"Begin it with one of: {' '.join(FOLDER_STARTS)}"
        yield "folder", "the folder is not a full path", fix
    for name in demo.platforms:
        if name not in platforms():
            fix = f"The platforms are {', '.join(platforms())}."
            yield "platforms", f"there is no platform '{name}'", fix
    for figure in demo.published:
        if not find_model(figure.board):
            fix = f"The models are {', '.join(model.board for model in board_models())}."
            yield "published", f"there is no board model '{figure.board}'", fix
    for word in demo.command:
        if re.search(r"(?<!\$)\{\w+\}", word) and word not in SLOTS:
            fix = f"{suggestion(word, SLOTS)}Each must be a word by itself: {', '.join(SLOTS)}."
            yield "command", f"'{word}' is not a placeholder", fix
    if " " in demo.command[0] and len(demo.command) == 1:
        yield "command", "the command is one long word", 'Split it up: ["./demo", "video.mp4"].'
    for key, slots in (("models", {"{model}", "{xmodel}"}), ("needs", {"{models}", "{xmodels}"})):
        if slots & set(demo.command) and not getattr(demo, key):
            yield "command", f"the command wants '{key}'", f'Add a line: {key} = ["NAME"]'
    for key, groups in (("figure", 1), ("noise", 0)):
        try:
            if (pattern := getattr(demo, key)) and re.compile(pattern).groups < groups:
                yield key, "the pattern has no group", "Put brackets around the number."
        except re.error as error:
            yield key, f"not a regular expression ({error})", "Correct the pattern."


def _placed(path: Path) -> Iterator[tuple[Place, Demo]]:
    file = read_toml(path, _DemoFile)
    for index, demo in enumerate(file.demos):
        yield ("demos", index), demo
    tables: dict[str, Iterable[Sample | BareModel]] = {
        "samples": file.samples,
        "models": file.models,
    }
    for key, rows in tables.items():
        for index, row in enumerate(rows):
            for demo in row.demos():
                yield (key, index), demo


def read_demos(path: Path, *, beside_show: bool = False) -> dict[str, tuple[Place, Demo]]:
    """Returns one file's demos with their places in it, by their ids in lower case."""
    found = {}
    for place, demo in _placed(path):
        for key, problem, fix in _faults(demo, beside_show):
            raise mistake(path, (*place, key), problem, fix)
        if demo.id.lower() in found:
            raise mistake(path, place, f"a second demo is called '{demo.id}'", "Rename one.")
        found[demo.id.lower()] = place, demo
    return found


def _load(files: list[Path]) -> dict[str, Demo]:
    found: dict[str, Demo] = {}
    places: dict[str, tuple[Path, Place]] = {}
    amd_figures = _amd_figures()
    for path in files:
        for name, (place, demo) in read_demos(path).items():
            places[name] = path, place
            group = TUTORIAL if demo.tutorial else demo.group
            figures = tuple(replace(f, board=board_model(f.board).id) for f in demo.published)
            if path == files[0]:
                figures += tuple(amd_figures.get(demo.id, ()))
            found[name] = replace(demo, title=demo.title or demo.id, group=group, published=figures)
    measures = [demo.id for demo in found.values() if demo.is_benchmark]
    for name, demo in found.items():
        if not demo.benchmark or demo.benchmark in measures:
            continue
        path, place = places[name]
        if path == files[-1]:
            near = suggestion(f"{demo.benchmark}_benchmark", measures)
            fix = f"{near}A benchmark gives its own id here."
            raise mistake(path, (*place, "benchmark"), f"'{demo.benchmark}' is no benchmark", fix)
        # The user has replaced this shipped demo's benchmark with something else.
        found[name] = replace(demo, benchmark="")
    groups = [TUTORIAL, *(demo.group for demo in found.values())]
    return {demo.id: demo for demo in sorted(found.values(), key=lambda d: groups.index(d.group))}


DEMOS = Catalogue("demos.toml", _load)


def all_demos() -> dict[str, Demo]:
    """Returns the demos by id: the tutorial's first, then by task."""
    return DEMOS.entries()


@functools.cache
def stock_models() -> set[str]:
    """Returns the models that the shipped demos name. Any other is taken for the user's own."""
    demos = (demo for _, demo in _placed(catalog_files("demos.toml")[0]))
    return {name for demo in demos for name in (*demo.models, *demo.needs)}


def find_demo(name: str, others: Iterable[str] = ()) -> Demo:
    """`others` are further names to suggest."""
    demos = all_demos()
    for demo in demos.values():
        if demo.id.lower() == name.strip().lower():
            return demo
    users = [demo.id for demo in demos.values() if name in demo.models]
    hint = suggestion(name, [*demos, *others])
    hint = f"That is a model: try '{users[0]}:{name}'. " if users else hint
    fix = f"{hint}'dpudeck demos' lists them."
    raise Misuse("unknown-demo", f"There is no demo '{name}'.", fix)
