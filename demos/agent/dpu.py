"""The DPU: its bitstream, who holds it, and what `xdputil query` says of it.

The runtime finds the bitstream through /etc/vart.conf.
"""

from __future__ import annotations

import fcntl
import os
import re
import struct
import time
from typing import Any

from .commands import NOT_FOUND, call
from .machine import Machine, read

OVERRIDE = "XLNX_VART_FIRMWARE"
XCLBIN_PLACES = ("/media/*", "/run/media/*", "/boot", "/usr/lib")
# Under systemd the prompt may come before the boot has loaded or mounted the bitstream.
PATIENCE = 15.0
BOOT_ENDS_BY = 90.0
# The Kria apps that have no DPU.
IDLE_APPS = ("k26-starter-kits", "base")


def named_xclbin(machine: Machine) -> str:
    named = re.search(r"^firmware:\s*(\S+)", read(f"{machine.prefix}/etc/vart.conf"), re.MULTILINE)
    return named[1] if named else "/usr/lib/dpu.xclbin"


def other_xclbin(machine: Machine) -> str:
    """Returns the file to use in place of the named one, if that is missing and there is one."""
    if os.path.exists(machine.prefix + named_xclbin(machine)):
        return ""
    patterns = [f"{place}/dpu.xclbin" for place in XCLBIN_PLACES]
    if machine.platform.dpu_app:
        patterns.insert(0, f"/lib/firmware/xilinx/{machine.platform.dpu_app}/*.xclbin")
    found = [path[len(machine.prefix) :] for each in patterns for path in machine.find(each)]
    # Another disk may hold the bitstream of another design.
    disk = re.search(r"mmcblk\d", read(f"{machine.prefix}/proc/cmdline"))
    on_boot_disk = [path for path in found if disk and disk[0] in path]
    return next(iter(on_boot_disk + found), "")


def work_around_wrong_path(machine: Machine) -> str:
    """Points every program that this process starts at `other_xclbin`, which it returns."""
    path = other_xclbin(machine)
    if path:
        os.environ[OVERRIDE] = machine.prefix + path
    elif os.path.exists(machine.prefix + named_xclbin(machine)):
        os.environ.pop(OVERRIDE, None)
    return path


def await_bitstream(machine: Machine) -> None:
    """Gives up in silence: the query that follows says what is wrong."""
    if machine.platform.dpu_app:
        _ensure_app(machine)
    elif machine.platform.optimizes_at_boot:
        named = machine.prefix + named_xclbin(machine)
        machine.wait(lambda: os.path.exists(named) or other_xclbin(machine), PATIENCE, BOOT_ENDS_BY)


def _ensure_app(machine: Machine) -> None:
    """Leaves alone any app that the user has loaded."""
    if call("xmutil", "listapps", timeout=20)[0] == NOT_FOUND:
        return
    if not machine.wait(active_app, PATIENCE, BOOT_ENDS_BY):
        # Earlier images call it kv260-dpu.
        known = [app for app in apps() if app == machine.platform.dpu_app or "dpu" in app]
        if not known:
            return
        load_app(known[0])
    # The driver comes a few seconds after the app.
    machine.wait(machine.has_job_counter, PATIENCE)


def load_app(name: str) -> str:
    """Returns what xmutil said. Its exit status is 0 after a failure too."""
    call("xmutil", "unloadapp", timeout=30)
    return call("xmutil", "loadapp", name, timeout=30)[1]


def active_app() -> str:
    """Returns the app in the FPGA, unless that is an idle one."""
    return next((app for app, active in apps().items() if active and app not in IDLE_APPS), "")


def apps() -> dict[str, bool]:
    """Returns whether each Kria app is active.

    Its row then ends in "0," (a slot), or earlier in "1".
    """
    listing = call("xmutil", "listapps", timeout=20)[1]
    rows = re.findall(r"^ *(\S+) .* (-1|[\d,]+)\s*?$", listing, re.MULTILINE)
    return {app: slots == "1" or slots.endswith(",") for app, slots in rows}


# Linux's struct flock: type, whence, start, length and pid.
FLOCK = struct.Struct("hhqqi4x")
# Another query, or a demo that is ending, lets go within this many seconds.
HOLDER_PATIENCE = 2.0


def holder(machine: Machine) -> dict[str, Any] | None:
    """Returns the pid and command of the program that has the runtime's lock. It takes no lock."""
    for path in machine.find("/tmp/DPU_[0-9]*"):
        try:
            with open(path, "rb") as file:
                question = FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
                kind, *_, pid = FLOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, question))
        except OSError:
            continue
        if kind != fcntl.F_UNLCK:
            command = read(f"/proc/{pid}/cmdline").replace("\0", " ").replace(machine.prefix, "")
            return {"pid": pid, "command": command.strip()[:160]}
    return None


def lasting_holder(machine: Machine) -> dict[str, Any] | None:
    deadline = time.monotonic() + HOLDER_PATIENCE
    while (program := holder(machine)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return program


def busy(machine: Machine) -> dict[str, Any] | None:
    """Returns the answer to a query, if a program holds the DPU."""
    program = lasting_holder(machine)
    return program and {"status": 1, "text": "", "holder": program}


def query(machine: Machine, timeout: float) -> dict[str, Any]:
    """Runs `xdputil query`, unless a program holds the DPU: it would wait for that without end."""
    if answer := busy(machine):
        return answer
    xclbin = work_around_wrong_path(machine)
    status, text = call("xdputil", "query", timeout=timeout)
    return {"status": status, "text": text, "xclbin": xclbin}
