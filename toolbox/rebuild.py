"""Rebuilds a board's platform and card image from Avnet's sources.

Each step is judged by the files that it leaves, and a rebuild remembers where it stopped.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import Literal, NamedTuple

from msgspec import Struct, field

from assets.catalog.boards import BoardModel, board_models
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Note, Step, ignore
from assets.core.text import duration, size, suggestion
from assets.files.store import Store, Versioned
from toolbox.clone import VITIS_AI, Clone
from toolbox.programs import Command, alone_in, run

RELEASE = "2021.2"
AVNET = "https://github.com/Avnet"
DEFAULT_FOLDER = Path(f"~/avnet-{RELEASE}")
RECIPES = "tools/Vitis-AI-Recipes/recipes-vitis-ai"
# What Avnet's dpu and zoo steps copy, then what a board with the new image still needs.
VITIS_AI_PARTS = (
    *("dsa/DPU-TRD", "models/AI-Model-Zoo/model-list", "setup/docker"),
    *("setup/mpsoc", "demo/VART", "demo/Vitis-AI-Library"),
)


class RebuildStep(NamedTuple):
    """One step of a rebuild.

    `reset` removes what would make Avnet's Makefile skip the step. `gigabytes` is an estimate.
    """

    name: str
    summary: str
    gigabytes: int
    commands: list[Command]
    outputs: list[Path]
    reset: list[Command]
    newer_than: Path | None = None

    def missing_output(self) -> str | None:
        """Returns what is wrong with the outputs, if anything."""
        for path in self.outputs:
            if not _has_contents(path):
                return f"there is no {path}"
            source = self.newer_than
            if source and not (source.exists() and path.stat().st_mtime >= source.stat().st_mtime):
                return f"{path} is not newer than {source.name}"
        return None


def _has_contents(path: Path) -> bool:
    if path.is_dir():
        return any(path.iterdir())
    return path.exists() and path.stat().st_size > 0


class SourceTree:
    """Where everything stands under the folder that holds the four repositories."""

    def __init__(self, model: BoardModel, folder: Path | None = None) -> None:
        if not model.make_target:
            ids = ", ".join(each.id for each in board_models() if each.make_target)
            message = f"{model.name} has no make_target in boards.toml."
            raise Refused("no-make-target", message, f"Add Avnet's name for it, or choose {ids}.")
        self._target = model.make_target
        self.folder = Path(os.path.expanduser(folder or DEFAULT_FOLDER)).absolute()
        self.vitis = self.folder / "vitis"
        self.vitis_ai = self.vitis / "projects/cache/Vitis-AI-v2.0"
        self.logs = self.folder / "logs" / model.id
        self._platform = f"{model.make_target}_base"
        self._project = f"{self._platform}_{RELEASE.replace('.', '_')}"
        self._recipes = self.folder / "Vitis-AI-recipes"
        linked = self.vitis / f"projects/{self._project}_dpu/prj/Vitis/binary_container_1"
        self.image = linked / "sd_card.img"
        self.arch = linked / "sd_card/arch.json"

    def clones(self) -> list[Clone]:
        return [
            Clone(f"{AVNET}/bdf", self.folder / "bdf"),
            *(
                Clone(f"{AVNET}/{n}", self.folder / n, RELEASE)
                for n in ("hdl", "petalinux", "vitis")
            ),
            # The Makefile would clone all of it, and mistakes a broken-off clone for a whole one.
            Clone(VITIS_AI, self.vitis_ai, "v2.0", VITIS_AI_PARTS),
            # At the tag, the recipes fetch from a host inside Xilinx. On the branch they do not.
            Clone(VITIS_AI, self._recipes, "2.0", (RECIPES,)),
        ]

    def stages(self) -> list[RebuildStep]:
        """Returns the steps that follow the clone, in order."""
        platform, project, target = self._platform, self._project, self._target
        petalinux = self.folder / "petalinux/projects" / project
        layer = petalinux / "project-spec/meta-user"
        sysroot = self.vitis / f"pfm_def/{target}/consolidated/sysroot/sysroots"
        zoo_script = self.vitis / f"projects/{project}_zoo/compile_modelzoo.sh"

        def make(step: str) -> Command:
            # The recipes use `source` and `echo -e`, but name no shell.
            return Command("make", target, f"step={step}", "SHELL=/bin/bash", folder=self.vitis)

        xsa = self.folder / f"hdl/projects/{project}/{platform}.xsa"
        # What people edit by hand, and Avnet's clean steps delete.
        edited = {"xsa": xsa.parent, "plnx": petalinux / "project-spec"}

        def made(name: str, summary: str, gigabytes: int, *outputs: Path) -> RebuildStep:
            # cleandpu and cleanzoo would also delete the user's own work, such as compiled models.
            reset = (
                Command("rm", "-f", *outputs) if name in ("dpu", "zoo") else make(f"clean{name}")
            )
            keep = []
            if name in edited and edited[name].exists():
                earlier = self.logs / f"{name}-earlier"
                keep = [Command("mv", "--backup=numbered", "-T", edited[name], earlier)]
            return RebuildStep(
                name, summary, gigabytes, [make(name)], list(outputs), [*keep, reset]
            )

        recipes = [
            Command("cp", "-Ru", self._recipes / RECIPES, layer),
            Command("petalinux-build", "-c", "avnet-image-full", folder=petalinux),
        ]
        xpfm = self.vitis / f"platform_repo/{platform}/{platform}.xpfm"
        return [
            made("xsa", "Vivado hardware design", 5, xsa),
            made("plnx", "PetaLinux project", 100, petalinux.with_name(f"{project}.bsp")),
            RebuildStep(
                "recipes",
                "Vitis-AI 2.0 in the root filesystem",
                20,
                recipes,
                [petalinux / "images/linux/rootfs.ext4"],
                [],
                newer_than=layer / "recipes-vitis-ai/vart/vart_2.0.bb",
            ),
            made("sysroot", "Cross-compiler", 25, sysroot / "cortexa72-cortexa53-xilinx-linux"),
            made("pfm", "Vitis platform", 20, xpfm),
            made("dpu", "DPU design and card image", 20, self.image, self.arch),
            made("zoo", "Model Zoo project", 0, zoo_script),
        ]


DOWNLOADS = "https://www.xilinx.com/bin/public/openDownload?filename="
MEDIA = (
    ("vitis_ai_runtime_r2.0.0_image_video.tar.gz", "VART"),
    ("vitis_ai_library_r2.0.0_images.tar.gz", "Vitis-AI-Library"),
    ("vitis_ai_library_r2.0.0_video.tar.gz", "Vitis-AI-Library"),
)


def next_steps(tree: SourceTree) -> list[str]:
    """Returns the lines of shell that add what a rebuilt image still lacks."""
    board = "root@$BOARD"
    return [
        "# The new image has no samples or models. Boot it, then from this computer:",
        "BOARD=ADDRESS_OF_THE_BOARD",
        f"cd {quote(str(tree.vitis_ai))}",
        "# 1. The runtime, and the DPU optimize script",
        f"scp -r setup/mpsoc dsa/DPU-TRD/app/dpu_sw_optimize.tar.gz {board}:",
        f"ssh {board} tar -xzf dpu_sw_optimize.tar.gz",
        f"ssh {board} 'cd mpsoc/VART && bash target_vart_setup.sh'",
        "# 2. The samples, with their pictures and clips",
        f"ssh {board} mkdir -p Vitis-AI/demo",
        f"scp -r demo/VART demo/Vitis-AI-Library {board}:Vitis-AI/demo",
        *(
            f"curl -fL '{DOWNLOADS}{name}' | ssh {board} tar -xzf - -C Vitis-AI/demo/{folder}"
            for name, folder in MEDIA
        ),
        "# Each sample that you want is compiled on the board",
        f"ssh {board} 'cd Vitis-AI/demo/Vitis-AI-Library/samples/facedetect && bash build.sh'",
        "# 3. The models that those samples use",
        f"dpudeck zoo build densebox_640_360 --arch {quote(str(tree.arch))}",
        f"dpudeck zoo install densebox_640_360 --board ssh://{board}",
        "# 4. See what is still missing",
        f"dpudeck doctor --board ssh://{board}",
    ]


CLONE_GIGABYTES = 3


class _Record(Versioned):
    """The steps that broke off, or were built on outputs that have been replaced since."""

    stale: list[str] = field(default_factory=list, name="spoilt")


class StepOutcome(Struct, frozen=True):
    name: str
    state: Literal["done", "skipped", "failed", "pending"]
    seconds: float = 0
    log: str | None = None


class Rebuild:
    """Runs the steps that are left. Outputs made by hand count. `steps` stays current."""

    def __init__(self, tree: SourceTree, redo: str) -> None:
        self._tree = tree
        self._store = Store(tree.logs / "progress.json", _Record)
        self._stages = tree.stages()
        names = [stage.name for stage in self._stages]
        if (redo := redo.lower()) and redo not in names:
            fix = f"{suggestion(redo, names)}The steps are {', '.join(names)}."
            raise Misuse("unknown-step", f"There is no step '{redo}' to redo.", fix)
        self._redo = redo
        self._find_steps_left()

    def _find_steps_left(self) -> None:
        self._clones = [clone for clone in self._tree.clones() if not clone.present]
        self._stale = {*self._store.load().stale}
        self._left: dict[str, RebuildStep] = {}
        self._outcomes = {"clone": StepOutcome("clone", "pending" if self._clones else "skipped")}
        for stage in self._stages:
            name, missing = stage.name, stage.missing_output()
            if self._left or missing or name in (self._redo, *self._stale):
                self._left[name] = stage
                if not missing or stage.outputs[0].exists():
                    self._stale.add(name)
            self._outcomes[name] = StepOutcome(name, "pending" if name in self._left else "skipped")

    @property
    def finished(self) -> bool:
        return all(each.state in ("done", "skipped") for each in self._outcomes.values())

    def steps(self) -> list[StepOutcome]:
        return list(self._outcomes.values())

    def script(self) -> list[str]:
        """Returns the commands that `run` would run."""
        lines = ["# clone" if self._clones else "# clone: done already"]
        lines += [str(each) for clone in self._clones for each in clone.commands()]
        for stage in self._stages:
            if stage.name in self._left:
                lines += [f"# {stage.name}: {stage.summary}", *map(str, self._commands(stage))]
            else:
                lines.append(f"# {stage.name}: done already")
        return lines

    def gigabytes(self) -> float:
        """Estimates the room that is needed. A step that broke off has taken much of its own."""
        fresh = (stage.gigabytes for name, stage in self._left.items() if name not in self._stale)
        return sum(fresh) + (CLONE_GIGABYTES if self._clones else 0)

    def run(self, emit: Emit, cancel: CancelFlag) -> None:
        with alone_in(self._tree.folder):
            self._find_steps_left()
            for name, outcome in self._outcomes.items():
                if outcome.state == "skipped":
                    emit(Step(name, "skipped", "done already"))
                else:
                    self._step(name, emit, cancel)

    def _step(self, name: str, emit: Emit, cancel: CancelFlag) -> None:
        log, began = self._tree.logs / f"{name}.log", time.monotonic()
        summary = "Sources" if name == "clone" else self._left[name].summary
        emit(Step(name, "running", summary))
        state: Literal["done", "failed"] = "failed"
        try:
            if name == "clone":
                for clone in self._clones:
                    clone.fetch(emit, cancel, log)
            else:
                self._build(self._left[name], log, emit, cancel)
            state = "done"
        finally:
            seconds = round(time.monotonic() - began, 1)
            self._outcomes[name] = StepOutcome(name, state, seconds, str(log))
            emit(Step(name, state, f"{summary}, {duration(seconds)}"))

    def _build(self, stage: RebuildStep, log: Path, emit: Emit, cancel: CancelFlag) -> None:
        commands = self._commands(stage)
        self._remember(self._stale | {stage.name})
        for program in commands:
            if (ended := run(program, emit, cancel, log)).status:
                problem = f"{program.words[0]} ended with status {ended.status}"
                break
        else:
            if not (missing := stage.missing_output()):
                self._remember(self._stale - {stage.name})
                return
            problem = f"it reported success, but {missing}"
        raise DeckError(
            "step-failed",
            f"The {stage.name} step failed: {problem}.\n  {ended.complaint}",
            f"Read {log}. The next run starts at this step.",
        )

    def _commands(self, stage: RebuildStep) -> list[Command]:
        return stage.reset + stage.commands if stage.name in self._stale else stage.commands

    def _remember(self, stale: set[str]) -> None:
        self._stale = stale
        with self._store.edit() as record:
            record.stale = sorted(stale)


VITIS_FIX = f"source /tools/Xilinx/Vitis/{RELEASE}/settings64.sh"
PETALINUX_FIX = f"source settings.sh in the PetaLinux {RELEASE} folder"
# Each suite: the variable that its settings script sets, its programs, and its version command.
SUITES = (
    ("Vivado", "XILINX_VIVADO", ("vivado",), ("vivado", "-version"), VITIS_FIX),
    ("Vitis", "XILINX_VITIS", ("v++", "xsct"), ("v++", "--version"), VITIS_FIX),
    (
        "PetaLinux",
        "PETALINUX",
        ("petalinux-create", "petalinux-config", "petalinux-build", "petalinux-package"),
        (),
        PETALINUX_FIX,
    ),
)


def check_computer(tree: SourceTree, gigabytes: float, emit: Emit, cancel: CancelFlag) -> None:
    """Names all that is missing in one refusal, each as "problem: fix"."""
    emit(Step("check", "running", "tools and disk space"))
    if sys.platform.startswith("linux"):
        found = [*_tool_problems(cancel), *_folder_problems(tree, gigabytes * 1e9)]
    else:
        found = ["PetaLinux runs only on Linux: use a Linux computer"]
    if found:
        rows = "".join(f"\n  - {each}" for each in found)
        fix = "Then try again. The tools must be set up in the shell that starts dpudeck."
        raise Refused("not-ready", f"This computer cannot rebuild yet:{rows}", fix)
    emit(Step("check", "done", "tools and disk space"))
    if sys.platform.startswith("linux") and os.geteuid() == 0:
        emit(Note("PetaLinux refuses to build as root. Use an ordinary account.", "warning"))
    if Path("/bin/sh").resolve().name != "bash":
        text = "PetaLinux asks for /bin/sh to be bash. On Ubuntu: sudo dpkg-reconfigure dash"
        emit(Note(text, "warning"))


def _folder_problems(tree: SourceTree, needed: float) -> Iterator[str]:
    # Neither Avnet's Makefiles nor BitBake quote their paths.
    real = tree.folder.resolve()
    if odd := re.search(r"[^A-Za-z0-9_./-]", str(real)):
        yield f"the tools cannot work in a path with {odd[0]!r}: choose another folder"
    nearest = next(path for path in (real, *real.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield f"{nearest} is not a folder that you can write: choose another"
    elif (free := shutil.disk_usage(nearest).free) < needed:
        problem = f"{nearest} has {size(free)} free, and about {size(needed)} is needed"
        yield f"{problem}: make room, choose another folder, or lower --min-free"
    for clone in tree.clones():
        if not clone.present and clone.folder.is_dir() and any(clone.folder.iterdir()):
            yield f"{clone.folder} is not a git clone: move it away"


def _tool_problems(cancel: CancelFlag) -> Iterator[str]:
    if absent := [name for name in ("git", "make", "bash") if not shutil.which(name)]:
        yield f"not installed: {', '.join(absent)}: install with the system's packages"
    if "git" not in absent:
        said = run(Command("git", "--version"), ignore, cancel).complaint
        if [*map(int, re.findall(r"\d+", said)[:2])] < [2, 25]:
            yield f"{said} cannot make sparse clones: install git 2.25 or later"
    for suite, variable, programs, query, fix in SUITES:
        absent = [name for name in programs if not shutil.which(name)]
        if not os.environ.get(variable):
            absent.insert(0, f"${variable}")
        if absent:
            yield f"{suite} {RELEASE} is not set up (no {', '.join(absent)}): {fix}"
        elif (version := _version(query, cancel)) != RELEASE:
            yield f"{suite} is {version}, not {RELEASE}: {fix}"


def _version(query: tuple[str, ...], cancel: CancelFlag) -> str:
    if not query:
        return os.environ.get("PETALINUX_VER") or "of unknown version"
    try:
        ended = run(Command(*query), ignore, cancel)
    except DeckError as error:
        if cancel.is_set():
            raise
        return f"broken ({error.message})"
    found = re.search(r"\bv(20\d\d\.\d)", "\n".join(ended.tail))
    return found[1] if found else f"of unknown version ({ended.complaint})"
