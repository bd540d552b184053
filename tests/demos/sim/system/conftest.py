import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from assets.catalog.boards import board_model
from demos.sim import system


@dataclass
class Shell:
    root: Path

    def start(self, script, **options):
        env = {**system.environment(self.root), "DISPLAY": ":0.0"}
        pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = ["bash", "-c", f"cd; {script}"]
        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, **pipe, **options)

    def __call__(self, script):
        """The exit status as a shell gives it, and the output."""
        with self.start(f"{script}; exit $?") as child:
            output = child.stdout.read()
        return child.returncode, output


@pytest.fixture
def booted(tmp_path):
    def boot(*faults, model="u96v2"):
        root = tmp_path / "a board"
        (root / "usr/bin").mkdir(parents=True)
        (root / "usr/bin/python3").symlink_to(sys.executable)
        system.build(root, board_model(model), faults)
        system.boot(root)
        system.tune(root, clip=0.3, clock=0.02, pace=0.002, startup=0)
        return Shell(root)

    return boot
