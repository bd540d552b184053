"""Uses of dependencies that no other quick test has, for `make test-floors`."""

import subprocess
import sys
from pathlib import Path

import pytest
from textual.geometry import Size

from flasher.host.sysfs import Sysfs
from tests.support import need
from tui.widgets.canvas import Canvas

IMPORT_ALL = """
import importlib, pkgutil
for package in ("assets", "demos", "dpudeck", "flasher", "toolbox", "tui", "webui"):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        # The runner needs a board's OpenCV and VART.
        is_runner = module.name.startswith("demos.inference.")
        if not (is_runner or module.name.endswith(("__main__", "windows_console"))):
            importlib.import_module(module.name)
"""


@pytest.mark.slow
def test_every_module_loads():
    subprocess.run([sys.executable, "-c", IMPORT_ALL], check=True)


@pytest.mark.timeout(20)
def test_text_may_start_with_a_combining_mark():
    canvas = Canvas(Size(4, 1))
    canvas.write(0, 0, "\u0301ab", "text")
    assert "ab" in "".join(canvas.characters[0])


def test_udev_describes_a_device(tmp_path):
    need("udevadm")
    (tmp_path / "run/udev/data").mkdir(parents=True)
    null = Path("/sys/devices/virtual/mem/null")
    assert Sysfs(tmp_path).properties(null)["DEVNAME"] == "/dev/null"
