"""The DPU of a Kria on Ubuntu, which is a PYNQ overlay or an xmutil app.

A design is loaded only over the idle one that the board boots with. Mixing the two routes, and
repeating a load that fails, have each hung a board.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from . import dpu
from .commands import call
from .machine import Machine, load, read, replace, save
from .protocol import LOAD_TIME, DpuTrouble

VENV = "/usr/local/share/pynq-venv"
PACKAGES = f"{VENV}/lib/python3*/site-packages"
PYNQ_STATE = f"{PACKAGES}/pynq/pl_server/global_pl_state*.json"
# Where the runtime of DPU-PYNQ 2.5, and that of its 3.5 kit, put their Python modules.
BINDINGS = "/usr/lib/python3*/site-packages/vart*"
FPGA = "/sys/class/fpga_manager/fpga0"
OVERLAYS = "/sys/kernel/config/device-tree/overlays"
# In one boot. A first failure of xmutil's may clear on a second try.
MOST_FAILED_LOADS = 2
LOAD_OVERLAY = "import sys, pynq_dpu; pynq_dpu.DpuOverlay(sys.argv[1])"
# The two registers that VART reads, for a board that has none of its tools.
READ_FINGERPRINTS = """
import sys, pynq
for address in sys.argv[1:]:
    core = pynq.MMIO(int(address, 16), 0x200)
    print("fingerprint =", hex(core.read(0x1F4) << 32 | core.read(0x1F0)))
"""
TRY_IMPORTS = "import numpy; print('numpy', numpy.__version__); import xir, vart"


class Design(NamedTuple):
    # "pynq" or "xmutil". Empty if something else loaded it.
    route: str
    # An app's name, or an overlay's file.
    name: str
    # With the prefix. Empty if the design has no DPU.
    xclbin: str = ""


def runtime(machine: Machine) -> dict[str, str]:
    """Returns the variables with which `python3` has VART.

    PYNQ's profile is not sourced for them, since it also adds its driver to the device tree.
    """
    # Root must leave no __pycache__ among the owner's files.
    prefix, env = machine.prefix, {"PYTHONDONTWRITEBYTECODE": "1"}
    if os.path.isdir(f"{prefix}{VENV}/bin"):
        env["PATH"] = f"{prefix}{VENV}/bin:{os.environ['PATH']}"
        env.update(VIRTUAL_ENV=prefix + VENV, XILINX_XRT=f"{prefix}/usr")
        env["BOARD"] = read(f"{prefix}/etc/xocl.txt")
    # A versioned folder is the 3.5 kit's, which is installed over 2.5.
    for path in sorted(machine.find(BINDINGS), key=lambda path: "/python3." in path)[-1:]:
        folder = os.path.dirname(path)
        env["PYTHONPATH"] = ":".join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        if "/python3." in folder[len(prefix) :]:
            env["LD_LIBRARY_PATH"] = f"{prefix}/usr/lib"
    return env


def in_pynq(machine: Machine, *argv: str) -> tuple[int, str]:
    """Runs a command after PYNQ's profile."""
    profile = f"{machine.prefix}/etc/profile.d/pynq_venv.sh"
    words = "bash", "-c", '. "$0"; exec "$@"', profile, *argv
    return call(*words, timeout=LOAD_TIME / 2, folder="/", env=runtime(machine))


def _with_dpu(xclbins: list[str]) -> str:
    for path in xclbins:
        with contextlib.suppress(OSError):
            if b"DPUCZDX8G" in Path(path).read_bytes():
                return path
    return ""


def _app(machine: Machine, name: str) -> Design:
    return Design("xmutil", name, _with_dpu(machine.find(f"/lib/firmware/xilinx/{name}/*.xclbin")))


def _overlay(path: str) -> Design:
    return Design("pynq", path, _with_dpu([f"{os.path.splitext(path)[0]}.xclbin"]))


def _loaded_by_pynq(machine: Machine) -> Design | None:
    """PYNQ's record outlasts a boot, and xmutil. PYNQ itself doubts it by these two files."""
    state, flags = (read(f"{machine.prefix}{FPGA}/{name}") for name in ("state", "flags"))
    if state == "unknown" or flags.startswith("100"):
        return None
    for path in machine.find(PYNQ_STATE):
        with contextlib.suppress(ValueError, KeyError):
            design = _overlay(json.loads(read(path))["bitfile_name"])
            has_driver = machine.find("/sys/bus/platform/devices/*zyxclmm_drm")
            has_cores = machine.cores() if machine.has_job_counter() else has_driver
            return design if has_cores or not design.xclbin else None
    return None


def loaded_design(machine: Machine) -> Design | None:
    """Returns None if the FPGA is empty, or has only the idle app."""
    active = [name for name, is_active in dpu.apps().items() if is_active]
    app = next((name for name in active if name not in dpu.IDLE_APPS), "")
    overlay = _loaded_by_pynq(machine)
    if app and overlay:
        raise DpuTrouble("routes-mixed", app)
    if app or overlay:
        return overlay or _app(machine, app)
    # fpgautil calls its part of the device tree "full".
    is_taken = dpu.holder(machine) or machine.find(f"{OVERLAYS}/full")
    return Design("", "a design that neither PYNQ nor xmutil names") if is_taken else None


def installed_design(machine: Machine) -> Design:
    """Prefers PYNQ's overlay, and of the apps the one that is nothing but a DPU."""
    overlays = map(_overlay, machine.find(f"{PACKAGES}/pynq_dpu/dpu.bit"))
    names = sorted(dpu.apps(), key=lambda name: "benchmark" not in name)
    for design in (*overlays, *(_app(machine, name) for name in names)):
        if design.xclbin:
            return design
    raise DpuTrouble("no-runtime", "neither DPU-PYNQ nor an xmutil app with a DPU is installed")


def _check_runtime(machine: Machine, design: Design) -> None:
    status, text = call("python3", "-c", TRY_IMPORTS, timeout=60, env=runtime(machine))
    is_pynq = design.route == "pynq"
    if is_pynq and (numpy := re.search(r"(?m)^numpy ([2-9]\S+)", text)):
        raise DpuTrouble("broken-runtime", f"it has numpy {numpy[1]}, and needs one below 2")
    if status:
        said = f"Python cannot import VART ({_last_line(text)})"
        raise DpuTrouble("broken-runtime" if is_pynq else "no-runtime", said)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][-200:] or "it printed nothing"


def _name(machine: Machine, design: Design) -> str:
    if design.route == "pynq":
        is_packaged = design.name.endswith("/pynq_dpu/dpu.bit")
        path = design.name.replace(machine.prefix, "", 1)
        return "DPU-PYNQ's overlay" if is_packaged else f"the PYNQ overlay {path}"
    return f"the xmutil app {design.name}" if design.route else design.name


def look(machine: Machine) -> dict[str, Any]:
    """Says which design a run would use, and loads nothing."""
    try:
        loaded = loaded_design(machine)
        design = loaded if loaded and loaded.xclbin else installed_design(machine)
        _check_runtime(machine, design)
    except DpuTrouble as trouble:
        return {"status": 1, "trouble": str(trouble)}
    found = {"status": 0, "design": _name(machine, design), "is_loaded": design is loaded}
    if loaded and not loaded.xclbin:
        found["trouble"] = str(DpuTrouble("design-in-use", _name(machine, loaded)))
    return found


def _load(machine: Machine) -> Design:
    design, failures = installed_design(machine), f"{machine.ram}/failed-loads"
    _check_runtime(machine, design)
    if re.search(r"CmaTotal:\s+0 ", read(f"{machine.prefix}/proc/meminfo")):
        raise DpuTrouble("no-cma", "CmaTotal is 0")
    while len(said := load(failures).get("said", [])) < MOST_FAILED_LOADS:
        # Counted first, in case this process is ended meanwhile.
        save(failures, {"said": [*said, "it was interrupted"]})
        if design.route == "pynq":
            status, text = in_pynq(machine, "python3", "-c", LOAD_OVERLAY, design.name)
        else:
            call("xmutil", "unloadapp", timeout=30)
            text = call("xmutil", "loadapp", design.name, timeout=30)[1]
            # Its exit status is 0 after a failure too.
            status = int(not dpu.apps().get(design.name))
        save(failures, {"said": [*said, _last_line(text)] if status else said})
        if not status:
            # The driver comes a few seconds after the design.
            dpu.wait(machine, machine.has_job_counter, machine.uptime() + dpu.PATIENCE)
            return design
    raise DpuTrouble("load-failed", f"{_name(machine, design)} ({said[-1]})")


def _fingerprints(machine: Machine, design: Design) -> str:
    """Returns what names each core's fingerprint, or "" if nothing does."""
    env = {**runtime(machine), dpu.OVERRIDE: design.xclbin}
    # These two would wait for a program that holds the DPU. Some builds of them crash.
    tools = [["xdputil", "query"], ["show_dpu"]]
    commands = [] if design.route == "pynq" or dpu.holder(machine) else tools
    if cores := machine.cores():
        commands.append(["python3", "-c", READ_FINGERPRINTS, *cores])
    for command in commands:
        status, text = call(*command, timeout=60, env=env)
        if not status and "fingerprint" in text:
            return text
    return ""


def _stamp(machine: Machine) -> list[str]:
    """Returns what changes with the design, and is far quicker to read than xmutil's list."""
    files = [*machine.find(f"{FPGA}/[sf][tl]a*"), *machine.find("/etc/vart.conf")]
    return [*map(read, files + machine.find(PYNQ_STATE)), *machine.find(f"{OVERLAYS}/*")]


def ensure_loaded(machine: Machine) -> dict[str, Any]:
    """Returns the `design`'s name, its `xclbin`, and the `text` that has its fingerprints."""
    os.makedirs(machine.ram, mode=0o700, exist_ok=True)
    # The agent and a laptop's task may both be here.
    with open(f"{machine.ram}/design.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        known = load(f"{machine.ram}/design")
        if known.get("text") and known["stamp"] == _stamp(machine):
            return known
        if not known:
            # The prompt can come before xmutil's service has loaded the first app.
            dpu.wait(machine, lambda: any(dpu.apps().values()), dpu.BOOT_ENDS_BY)
        replace(f"{machine.ram}/query", "")
        design = loaded_design(machine) or _load(machine)
        if not design.xclbin:
            raise DpuTrouble("design-in-use", _name(machine, design))
        text = _fingerprints(machine, design)
        known = {"design": _name(machine, design), "xclbin": design.xclbin, "text": text}
        save(f"{machine.ram}/design", {**known, "stamp": _stamp(machine)})
        replace(f"{machine.ram}/query", text)
        return known


def query(machine: Machine) -> dict[str, Any]:
    """Answers as `dpu.query` does, and likewise points this process's programs at the design."""
    try:
        known = ensure_loaded(machine)
    except DpuTrouble as trouble:
        return {"status": 1, "trouble": str(trouble)}
    os.environ[dpu.OVERRIDE] = known["xclbin"]
    return {"status": 0, "text": known["text"], "design": known["design"]}
