"""Which benchmarks to run."""

import math
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.boards import board_model
from assets.catalog.demos import MOST_THREADS, Demo, Published, all_demos, find_demo
from assets.catalog.platforms import DEFAULT_PLATFORM, platforms
from assets.core.durations import CLOCK_STEP
from assets.core.errors import Misuse, Refused
from assets.system import command_line
from demos.own.model import OwnModel, read_model
from demos.run.choice import XDPUTIL, Choice, canonical, kind_of, with_own_model
from demos.run.inventory import Inventory

LONGEST = 3600


def parse_threads(text: str) -> list[int]:
    """Reads such as "1,2,4". Empty leaves each benchmark its usual count."""
    words = text.replace(",", " ").split()
    if not all(
        re.fullmatch("[0-9]{1,2}", word) and 0 < int(word) <= MOST_THREADS for word in words
    ):
        fix = f"Give numbers from 1 to {MOST_THREADS}, such as 1,2,4."
        raise Misuse("bad-threads", f"'{text}' is not a list of thread counts.", fix)
    return list(dict.fromkeys(map(int, words)))


def _check_names(models: Iterable[OwnModel]) -> None:
    """Figures go by a model's name, which only its builds for other DPUs may share."""
    seen: dict[tuple[str, int], OwnModel] = {}
    for model in models:
        first = seen.setdefault((model.name, model.fingerprint), model)
        if first.upload.build != model.upload.build:
            message = f"{first.xmodel} and {model.xmodel} would both be reported as {model.name}."
            raise Misuse("same-name", message, "Rename one of them, in Latin letters and digits.")


def benchmark_for(name: str) -> Choice:
    """Returns what measures a demo or a file: facedetect gives facedetect_benchmark."""
    if (kind := kind_of(name)) == "script":
        fix = f"'{command_line('dpudeck', 'run', name)}' shows its rate."
        raise Misuse("no-benchmark", "A script has no benchmark program.", fix)
    if kind == "model":
        model = read_model(name)
        return Choice(f"{XDPUTIL}:{model.name}", own=model)
    asked = canonical(with_own_model(Choice(name)))
    demo = find_demo(asked.id)
    if demo.benchmark:
        return canonical(replace(asked, demo=f"{demo.benchmark}:{asked.model}"))
    fix = f"'dpudeck run {demo.id}' shows its live rate."
    for stock in (*demo.models, *demo.needs):
        for other in all_demos().values():
            if other.is_benchmark and stock in other.models:
                short = other.id.removesuffix("_benchmark")
                fix = f"To measure its model, ask for '{short}:{stock}'."
    raise Misuse("no-benchmark", f"{demo.id} has no benchmark program.", fix)


def usual(platform: str = DEFAULT_PLATFORM) -> list[Choice]:
    """Returns those with a figure published for this platform or Avnet's, the quick ones first.

    On Ubuntu they are the models that have no program.
    """
    demos = sorted(all_demos().values(), key=lambda demo: demo.heavy)
    if platforms()[platform].ubuntu:
        return [Choice(demo.id) for demo in demos if demo.is_benchmark and demo.network]
    names = (
        f"{demo.id}:{figure.model}"
        for demo in demos
        for figure in demo.published
        if board_model(figure.board).platform in (platform, DEFAULT_PLATFORM)
    )
    return [benchmark_for(name) for name in dict.fromkeys(names)]


def offered(inventory: Inventory) -> list[Choice]:
    """Returns every benchmark and model that the board can run, the usual ones first."""
    rest = [
        Choice(f"{demo.id}:{model}".rstrip(":"))
        for demo in all_demos().values()
        if demo.is_benchmark
        for model in inventory.models(demo) or [""]
    ]
    choices = dict.fromkeys([*usual(inventory.platform.id), *rest])
    return [choice for choice in choices if not inventory.why_not(choice)]


class BenchOrder(Struct, frozen=True):
    """What the user asks to have measured, on any board."""

    # With none, each board gets its usual ones.
    wanted: Sequence[Choice]
    threads: Sequence[int]
    seconds: float
    all_models: bool = False
    min_fps: float | None = None

    def __post_init__(self) -> None:
        # xdputil, and dpudeck's own timer, keep to any time that they are given.
        exact = self.wanted and all(it.id == XDPUTIL or it.row.network for it in self.wanted)
        in_steps = self.seconds % CLOCK_STEP == 0
        if not (1 <= self.seconds <= LONGEST and (exact or in_steps)):
            raise Misuse(
                "bad-duration",
                f"Cannot measure for {self.seconds:g} s. The programs' clock runs on to the next "
                f"{CLOCK_STEP} s, so other times read too low.",
                f"Choose a multiple of {CLOCK_STEP}, up to {LONGEST}.",
            )
        _check_names(choice.own for choice in self.wanted if choice.own)
        if self.min_fps is not None:
            self._check_gate(self.min_fps)

    def _check_gate(self, min_fps: float) -> None:
        # Late, since it loads numpy.
        from demos.own.ends import find_ends

        if not 0 < min_fps < math.inf:
            raise Misuse("bad-number", f"{min_fps:g} FPS is no limit.", "Give a rate above zero.")
        for model in (choice.own for choice in self.wanted if choice.id == XDPUTIL):
            # A closing softmax or transposition is decoding, which xdputil never includes.
            if model and find_ends(model.subgraphs).whole_graph:
                fix = "'dpudeck run' gives the whole model's rate. Or measure it with no --min-fps."
                raise Refused("not-whole", f"--min-fps cannot be checked. {model.caveat}", fix)

    @property
    def caveats(self) -> list[str]:
        models = (choice.own for choice in self.wanted if choice.id == XDPUTIL)
        return list(dict.fromkeys(model.caveat for model in models if model and model.caveat))

    def trials(self, inventory: Inventory) -> list[Choice]:
        """Returns one for each benchmark, model and thread count."""
        wanted = self.wanted or usual(inventory.platform.id)
        found = (trial for choice in wanted for trial in self._trials_of(choice, inventory))
        return list(dict.fromkeys(found))

    def _trials_of(self, choice: Choice, inventory: Inventory) -> list[Choice]:
        if choice.id == XDPUTIL:
            return [replace(choice, threads=n, seconds=self.seconds) for n in self.threads or [1]]
        demo = find_demo(choice.id)
        every = inventory.models(demo) if self.all_models and not choice.model else []
        timed = self.seconds if "{seconds}" in demo.command else None
        counts = (self.threads or [demo.threads]) if demo.takes_threads else [None]
        return [
            replace(choice, demo=f"{demo.id}:{model}".rstrip(":"), threads=n, seconds=timed)
            for model in every or [inventory.model_for(choice)]
            for n in counts
        ]


def published(demo_id: str, model: str, threads: int) -> list[Published]:
    """Returns the figures of every board, those with this number of threads first."""
    demo = all_demos().get(demo_id)
    figures = [each for each in demo.published if model_of(demo, each) == model] if demo else []
    return sorted(figures, key=lambda figure: figure.threads != threads)


def model_of(demo: Demo, figure: Published) -> str:
    return figure.model or next(iter(demo.models), "")
