"""Tells how far the job that `pynq_install` started has come, or how it ended."""

from __future__ import annotations

import os
import re
from typing import Any

from ..commands import call
from ..machine import Machine, load, read
from ..protocol import HOLD_JUPYTER, PACKAGES

FOLDER = "/var/lib/dpudeck-pynq"
# The state is there from the job's start until an inference has run.
LOG, STATE, LOCK = f"{FOLDER}/install.log", f"{FOLDER}/state", f"{FOLDER}/lock"
# In order, each with what the log has when it begins. A "+" is the job's, before each command.
STAGES = {
    "waiting for Ubuntu's first-boot set-up": r"^",
    "waiting for Ubuntu's own updates to stop": r"^\+ systemctl stop",
    "installing the build tools": r"^\+ dpkg --configure",
    "fetching Kria-PYNQ": r"^\+ git clone",
    "downloading PYNQ": r"^\+ .* install\.sh",
    "installing Ubuntu's packages": r"apt-key is deprecated",
    "building Python's packages": r"python3 -m venv",
    "installing PYNQ": r"pynqmetadata",
    "installing the overlays": r"^K[VR]260 notebooks",
    "installing the DPU and its runtime": r"pynq-dpu==",
    "fetching the models": r"notebooks modules will be delivered",
    "installing OpenCV": r"(Collecting|satisfied:) opencv-python",
    "checking numpy": r"^\+ .* numpy==",
}


def is_running(prefix: str) -> bool:
    import fcntl  # Late, since a Windows laptop imports this file for its constants.

    try:
        with open(prefix + LOCK) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def stage_in(log: str) -> int:
    return max(n for n, sign in enumerate(STAGES.values()) if re.search(sign, log, re.MULTILINE))


def main(prefix: str) -> dict[str, Any]:
    machine = Machine(prefix)
    # In this order, since the job stores its outcome before it lets go.
    running, state = is_running(prefix), load(prefix + STATE)
    found: dict[str, Any] = {
        "numpy_2": bool(machine.find(f"{PACKAGES}/numpy-[2-9]*.dist-info")),
        "has_overlay": bool(machine.find(f"{PACKAGES}/pynq_dpu/dpu.bit")),
    }
    if not state:
        return found
    log = read(prefix + LOG)
    found.update(outcome="running", stage=stage_in(log))
    if state["outcome"] or not running:
        cut_short = "ended" if state["boot"] == machine.boot else "rebooted"
        found["outcome"] = state["outcome"] or cut_short
        found["last_lines"] = [line[:300] for line in log.splitlines()[-60:]]
        if os.path.exists(prefix + HOLD_JUPYTER):
            found["jupyter_runs"] = not call("systemctl", "is-active", "jupyter", timeout=20)[0]
    return found
