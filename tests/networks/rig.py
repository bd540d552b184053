"""A real SSH server in front of the images' own Python, numpy and OpenCV. Only VART is ours."""

import contextlib
import json
import os
import shutil
import struct
from pathlib import Path

import pytest

from demos.sim.system.xmodel import _field
from tests.demos.link.real_server import python38, real_server
from tests.demos.run.models import B4096, network

# A field that no xmodel has, and that its readers pass over.
SPARE_FIELD = 99


def prepared():
    """Returns the folder that `.ci/check-networks` has filled."""
    if not (folder := os.environ.get("DPUDECK_NETWORKS")):
        pytest.skip("needs 'make test-networks'")
    return Path(folder)


def pack(about, payload):
    """Returns an xmodel with these ends, which carries the network for the stand-in."""
    outputs = [(each["shape"][1:], each["fix_point"]) for each in about["outputs"]]
    graph = network(outputs, about["input_shape"][1:], about["input_fix_point"], fingerprint=B4096)
    words = json.dumps(about).encode()
    return graph + _field(
        SPARE_FIELD, payload + words + struct.pack("<II", len(payload), len(words))
    )


@contextlib.asynccontextmanager
async def board_with_opencv(display=""):
    """Gives its address and root. `display` replaces :0, which would be this computer's own."""
    async with real_server("sshd") as (address, root):
        stand_ins = shutil.copytree(Path(__file__).with_name("board"), root / "stand-ins")
        python = root / "usr/bin/python3"
        python.unlink()
        python.write_text(
            f"#!/bin/sh\nexport PYTHONPATH={stand_ins}:{prepared() / 'board'}\n"
            + (f'[ "$1" = ./runner.pyz ] && DISPLAY={display or "none"}\n')
            + f'exec {python38()} "$@"\n'
        )
        python.chmod(0o755)
        yield address, root
