"""The Vitis-AI container, run through Docker or Podman.

Xilinx's docker_run.sh is not used: it needs a terminal, and splits its command on spaces.
"""

import contextlib
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from assets.catalog.platforms import ZOO_RELEASE
from assets.core.asking import Confirmation
from assets.core.errors import DeckError, Refused
from assets.core.events import CancelFlag, Emit, Step, ignore
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned
from assets.system import LINUX
from toolbox.programs import Command, run
from toolbox.zoo.arch import PRECOMPILED, Arch

ENGINES = ("docker", "podman")
IMAGE = "xilinx/vitis-ai-cpu:2.0.0.1103"
AVNET_IMAGE = "xilinx/vitis-ai:2.0.0.1103"
CONDA = "/opt/vitis_ai/conda/etc/profile.d/conda.sh"
# The image sets this only for interactive shells.
LIBRARIES = (
    "/opt/xilinx/xrt/lib:/usr/lib:/usr/lib/x86_64-linux-gnu:/usr/local/lib:"
    "/opt/vitis_ai/conda/envs/vitis-ai-tensorflow/lib"
)


class _Accepted(Versioned):
    images: list[str] = []


class Container(NamedTuple):
    engine: str
    image: str

    @classmethod
    def choose(cls, engine: str | None = None, image: str | None = None) -> "Container":
        installed = next(filter(shutil.which, ENGINES), ENGINES[0])
        return cls(engine or installed, image or IMAGE)

    @property
    def accepted(self) -> bool:
        return self.image in _licences().load().images

    def licence_question(self, terms: str) -> Confirmation:
        situation = (
            f"The container {self.image} holds software under Xilinx's and others' licence "
            f"terms. Read them here:\n  {terms}"
        )
        return Confirmation(situation, "Do you accept them?", "Accept", is_licence=True)

    def check_fits(self, arch: Arch) -> None:
        """Refuses a DPU that is too new. The compiler would take it, and misread its features."""
        if not (arch.is_newer_than_zoo and f":{ZOO_RELEASE}." in self.image):
            return
        raise Refused(
            "wrong-release",
            f"The Vitis-AI {ZOO_RELEASE} compiler lacks the instruction set of DPU {arch}.",
            f"{PRECOMPILED} To build here, the board needs its Vitis-AI {ZOO_RELEASE} image, "
            f"as in --arch BOARD@{ZOO_RELEASE}.",
        )

    def accept(self) -> None:
        with _licences().edit() as accepted:
            accepted.images = sorted({*accepted.images, self.image})

    def pull_command(self) -> Command:
        return Command(self.engine, "pull", self.image)

    def run_command(self, work: Path, environment: str, words: Sequence[str]) -> Command:
        # Engines map users differently, but under each the mount's owner is this user.
        script = (
            f"source {CONDA} && conda activate {environment} && {shlex.join(words)}; "
            "status=$?; chown -R --reference=. .; exit $status"
        )
        return Command(
            *(self.engine, "run", "--rm", "--name", _name(work), "--network", "none"),
            *("--volume", f"{work}:/workspace:z", "--workdir", "/workspace"),
            *("--env", f"LD_LIBRARY_PATH={LIBRARIES}", "--entrypoint", "bash"),
            *(self.image, "-c", script),
        )

    def check(self, cancel: CancelFlag) -> None:
        if not shutil.which(self.engine):
            message = f"The compilers run in a container, and {self.engine} is not installed."
            raise Refused("no-engine", message, "Install Docker or Podman.")
        if (ended := run(Command(self.engine, "info"), ignore, cancel)).status:
            raise Refused(
                "engine-down",
                f"{self.engine} does not answer: {ended.complaint}",
                "Start its service. For Docker, also join the docker group and log in again."
                if LINUX
                else "Start Docker Desktop, or Podman's machine.",
            )

    def pull(self, emit: Emit, cancel: CancelFlag) -> None:
        """Pulls the image, unless it is here already."""
        if not run(Command(self.engine, "image", "inspect", self.image), ignore, cancel).status:
            return
        emit(Step("Container", "running", f"pulling {self.image}"))
        if (ended := run(self.pull_command(), emit, cancel)).status:
            raise DeckError(
                "pull-failed",
                f"Cannot pull {self.image}: {ended.complaint}",
                f"Check the network, or name another image with --image: Avnet uses {AVNET_IMAGE}. "
                "Podman may need the registry's name in front.",
            )
        emit(Step("Container", "done", f"pulled {self.image}"))

    def remove(self, work: Path) -> None:
        """Ends the container, which would outlive the engine's client."""
        words = [self.engine, "rm", "--force", _name(work)]
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(words, capture_output=True, timeout=30, start_new_session=True)


def _name(work: Path) -> str:
    return f"dpudeck-{hashlib.sha256(os.fsencode(work)).hexdigest()[:12]}"


def _licences() -> Store[_Accepted]:
    return Store(config_dir() / "licences.json", _Accepted)
