"""The steps of a rebuild: their commands, the files that prove them done, and what follows."""

import os
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from assets.catalog.boards import BoardModel, board_models
from assets.core.errors import Refused
from toolbox.clone import VITIS_AI, Clone
from toolbox.programs import Command, command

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

    def summaries(self) -> dict[str, str]:
        return {"clone": "Sources", **{stage.name: stage.summary for stage in self.stages()}}

    def stages(self) -> list[RebuildStep]:
        """Returns the steps that follow the clone, in order."""
        platform, project, target = self._platform, self._project, self._target
        petalinux = self.folder / "petalinux/projects" / project
        layer = petalinux / "project-spec/meta-user"
        sysroot = self.vitis / f"pfm_def/{target}/consolidated/sysroot/sysroots"
        zoo_script = self.vitis / f"projects/{project}_zoo/compile_modelzoo.sh"

        def make(step: str) -> Command:
            # The recipes use `source` and `echo -e`, but name no shell.
            return command("make", target, f"step={step}", "SHELL=/bin/bash", folder=self.vitis)

        xsa = self.folder / f"hdl/projects/{project}/{platform}.xsa"
        # What people edit by hand, and Avnet's clean steps delete.
        edited = {"xsa": xsa.parent, "plnx": petalinux / "project-spec"}

        def made(name: str, summary: str, gigabytes: int, *outputs: Path) -> RebuildStep:
            # cleandpu and cleanzoo would also delete the user's own work, such as compiled models.
            reset = (
                command("rm", "-f", *outputs) if name in ("dpu", "zoo") else make(f"clean{name}")
            )
            keep = []
            if name in edited and edited[name].exists():
                earlier = self.logs / f"{name}-earlier"
                keep = [command("mv", "--backup=numbered", "-T", edited[name], earlier)]
            return RebuildStep(
                name, summary, gigabytes, [make(name)], list(outputs), [*keep, reset]
            )

        recipes = [
            command("cp", "-Ru", self._recipes / RECIPES, layer),
            command("petalinux-build", "-c", "avnet-image-full", folder=petalinux),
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
