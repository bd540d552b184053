"""Reads the date registers of an Ultra96-V2's power chips with Avnet's tool. It writes none."""

from __future__ import annotations

import glob
import os
import subprocess
from pathlib import Path

CHIPS = ("0x13", "0x14")
DAY, MONTH = "0x002A", "0x002B"


def _bus(prefix: str) -> str | None:
    """The chips are behind an I2C multiplexer, whose channels Linux numbers as it finds them."""
    for name in sorted(glob.glob(f"{glob.escape(prefix)}/sys/bus/i2c/devices/*-0043/name")):
        if Path(name).read_text().strip() == "irps5401":
            return Path(name).parent.name.partition("-")[0]
    return None


def main(prefix: str, tool: str) -> str:
    """Returns what the tool printed, or nothing if it or the chips are missing."""
    bus = _bus(prefix)
    if bus is None or not os.access(tool, os.X_OK):
        return ""
    # Even a read asks "Continue? [y/N]".
    runs = (
        subprocess.run([tool, "read", bus, chip, register], input=b"y\n", capture_output=True)
        for chip in CHIPS
        for register in (DAY, MONTH)
    )
    return "".join(run.stdout.decode(errors="replace") for run in runs)
