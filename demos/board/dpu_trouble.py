"""Puts into words why a Kria on Ubuntu has no DPU to run on."""

import re

from assets.core.errors import DeckError, ErrorKind
from assets.core.text import plain

REBOOT = "reboot with 'dpudeck poweroff --reboot'"
INSTALL = "'dpudeck setup' offers to"
# By the kind that the board gives. Its own words go in the braces.
TROUBLES: dict[str, tuple[ErrorKind, str, str]] = {
    "no-runtime": ("no-runtime", "The board has no DPU yet: {}.", f"{INSTALL} install one."),
    "broken-runtime": ("broken-runtime", "PYNQ cannot run a model: {}.", f"{INSTALL} mend that."),
    "design-in-use": (
        "design-in-use",
        "The FPGA holds {}, in which no DPU was found. It may be in use, so it stays.",
        f"If nobody needs it, {REBOOT}. For an app, 'sudo xmutil unloadapp' is enough.",
    ),
    "routes-mixed": (
        "routes-mixed",
        "This boot has had both a PYNQ overlay and the xmutil app {}, so a run could hang it.",
        f"Save your work there, and {REBOOT}.",
    ),
    "would-mix": (
        "routes-mixed",
        "The script loads a PYNQ overlay, which could hang the board while the FPGA holds {}.",
        f"Leave the overlay out of the script, and it gets the DPU that is there. Or {REBOOT}.",
    ),
    "dpu-busy": (
        "dpu-busy",
        "A program that dpudeck did not start is using the DPU: {}.",
        "If nobody needs it, end it. A notebook holds the DPU until its kernel is shut down.",
    ),
    "no-cma": (
        "no-cma",
        "The kernel has no memory set aside for the FPGA ({}), so no design can load.",
        "Check that /proc/cmdline has a 'cma=' that fits, such as cma=800M, and power-cycle it.",
    ),
    "load-failed": (
        "load-failed",
        "Could not load {}. More tries can hang the board, so this boot gets none.",
        f"Read 'dmesg' in 'dpudeck shell', then {REBOOT}.",
    ),
}


def trouble_in(line: str) -> DeckError | None:
    """Reads the text of the agent's `DpuTrouble`."""
    found = re.fullmatch(r"No DPU \(([a-z-]+)\): (.*)", plain(line))
    if not found or found[1] not in TROUBLES:
        return None
    kind, message, fix = TROUBLES[found[1]]
    return DeckError(kind, message.format(found[2]), fix)
