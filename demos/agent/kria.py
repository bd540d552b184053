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
from .protocol import LOAD_TIME, PACKAGES, VENV, DpuTrouble

PYNQ_STATE = f"{PACKAGES}/pynq/pl_server/global_pl_state*.json"
# Where the runtime of DPU-PYNQ 2.5, and that of its 3.5 kit, put their Python modules.
BINDINGS = "/usr/lib/python3*/site-packages/vart*"
APPS = "/lib/firmware/xilinx"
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


UNKNOWN = Design("", "a design that neither PYNQ nor xmutil names")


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


def _in_pynq(machine: Machine, *argv: str) -> tuple[int, str]:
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
    return Design("xmutil", name, _with_dpu(machine.find(f"{APPS}/{name}/*.xclbin")))


def _overlay(path: str) -> Design:
    return Design("pynq", path, _with_dpu([f"{os.path.splitext(path)[0]}.xclbin"]))


def _fpga(machine: Machine, name: str) -> str:
    return read(f"{machine.prefix}/sys/class/fpga_manager/fpga0/{name}")


def _bitstreams(machine: Machine) -> list[str]:
    """Returns the stem of each that the kernel has loaded by name: PYNQ's, and fpgautil's."""
    names = re.findall(r"fpga0: writing (\S+) to", call("dmesg", timeout=20)[1])
    apps = {os.path.basename(path) for path in machine.find(f"{APPS}/*/*")}
    return [Path(name).stem for name in names if os.path.basename(name) not in apps]


def _pynq_record(machine: Machine) -> str:
    """Returns the overlay that PYNQ began to load last. That outlasts a failure, and a boot."""
    for path in machine.find(PYNQ_STATE):
        with contextlib.suppress(ValueError, KeyError):
            return str(json.loads(read(path))["bitfile_name"])
    return ""


def loaded_design(machine: Machine) -> Design | None:
    """Returns None if the FPGA is empty, or has only the idle app."""
    app, record, bitstreams = dpu.active_app(), _pynq_record(machine), _bitstreams(machine)
    if app and Path(record).stem in bitstreams:
        raise DpuTrouble("routes-mixed", app)
    if app:
        return _app(machine, app)
    # The device tree's part of a design: "full" is fpgautil's, and the others are xmutil's.
    parts = [os.path.basename(path) for path in machine.find(f"{OVERLAYS}/*")]
    if any(re.search("^full$|_image_", it) and not it.startswith(dpu.IDLE_APPS) for it in parts):
        return UNKNOWN
    # As PYNQ itself has it, this flag means that xmutil made the last load.
    if _fpga(machine, "state") == "operating" and not _fpga(machine, "flags").startswith("100"):
        if bitstreams[-1:] not in ([], [Path(record).stem]):
            return UNKNOWN
        has_driver = machine.find("/sys/bus/platform/devices/*zyxclmm_drm")
        has_cores = machine.cores() if machine.has_job_counter() else has_driver
        overlay = _overlay(record) if record else None
        if overlay and (has_cores or not overlay.xclbin):
            return overlay
    return UNKNOWN if dpu.holder(machine) else None


def installed_design(machine: Machine) -> Design:
    """Prefers PYNQ's overlay, and of the apps the one that is nothing but a DPU."""
    for path in machine.find(f"{PACKAGES}/pynq_dpu/dpu.bit"):
        if (design := _overlay(path)).xclbin:
            return design
    for name in sorted(dpu.apps(), key=lambda name: "benchmark" not in name):
        if (design := _app(machine, name)).xclbin:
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


def _failed_loads(machine: Machine) -> list[str]:
    """Returns what each of this boot's said. Raises if there must be no more."""
    if re.search(r"CmaTotal:\s+0 ", read(f"{machine.prefix}/proc/meminfo")):
        raise DpuTrouble("no-cma", "CmaTotal is 0")
    said: list[str] = load(f"{machine.ram}/failed-loads").get("said", [])
    if len(said) >= MOST_FAILED_LOADS:
        raise DpuTrouble("load-failed", said[-1])
    return said


def _load(machine: Machine) -> Design:
    design, failures = installed_design(machine), f"{machine.ram}/failed-loads"
    _check_runtime(machine, design)
    while True:
        said, name = _failed_loads(machine), _name(machine, design)
        # Counted first, in case this process is ended meanwhile.
        save(failures, {"said": [*said, f"{name} (it was interrupted)"]})
        if design.route == "pynq":
            status, text = _in_pynq(machine, "python3", "-c", LOAD_OVERLAY, design.name)
        else:
            text = dpu.load_app(design.name)
            status = int(not dpu.apps().get(design.name))
        save(failures, {"said": [*said, f"{name} ({_last_line(text)})"] if status else said})
        if not status:
            # The driver comes a few seconds after the design.
            machine.wait(machine.has_job_counter, dpu.PATIENCE)
            return design


def allow_overlay(machine: Machine) -> None:
    """Raises unless a script may load an overlay of its own now, and gives it PYNQ's driver."""
    design = loaded_design(machine)
    if design and design.route != "pynq":
        raise DpuTrouble("would-mix", _name(machine, design))
    # One that lies among dpudeck's files was loaded by such a script.
    if design and not (design.xclbin or design.name.startswith(machine.card)):
        raise DpuTrouble("design-in-use", _name(machine, design))
    if "error" in (state := _fpga(machine, "state")):
        said = [*_failed_loads(machine), f"the script's overlay ({state})"]
        save(f"{machine.ram}/failed-loads", {"said": said})
    _failed_loads(machine)
    _in_pynq(machine, "true")


def _fingerprints(machine: Machine, design: Design) -> str:
    """Returns what names each core's fingerprint, or "" if nothing does."""
    env = {**runtime(machine), dpu.OVERRIDE: design.xclbin}
    if design.route == "pynq":
        # Only here: under an app, the driver may still have the cores of an earlier design.
        cores = machine.cores()
        commands = [["python3", "-c", READ_FINGERPRINTS, *cores]] if cores else []
    else:
        # These two would wait for a program that holds the DPU. Some builds of them crash.
        commands = [] if dpu.holder(machine) else [["xdputil", "query"], ["show_dpu"]]
    for command in commands:
        status, text = call(*command, timeout=60, env=env)
        if not status and "fingerprint" in text:
            return text
    return ""


def _stamp(machine: Machine) -> list[str]:
    """Returns what changes with the design, and is far quicker to read than xmutil's list."""
    files = map(read, [*machine.find("/etc/vart.conf"), *machine.find(PYNQ_STATE)])
    fpga = (_fpga(machine, name) for name in ("state", "flags"))
    return [*files, *fpga, *_bitstreams(machine), *machine.find(f"{OVERLAYS}/*")]


def ensure_loaded(machine: Machine) -> dict[str, Any]:
    """Returns the `design`'s name, its `xclbin`, and the `text` that has its fingerprints."""
    os.makedirs(machine.ram, mode=0o700, exist_ok=True)
    # The agent and a laptop's task may both be here.
    with open(f"{machine.ram}/design.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        known = load(f"{machine.ram}/design")
        if known.get("stamp") == _stamp(machine):
            return known
        if not known:
            # The prompt can come before xmutil's service has loaded the first app.
            machine.wait(lambda: any(dpu.apps().values()), dpu.PATIENCE, dpu.BOOT_ENDS_BY)
        replace(f"{machine.ram}/query", "")
        design = loaded_design(machine) or _load(machine)
        if not design.xclbin:
            raise DpuTrouble("design-in-use", _name(machine, design))
        text = _fingerprints(machine, design)
        known = {"design": _name(machine, design), "xclbin": design.xclbin, "text": text}
        # Once a program has let go of the DPU, it is worth asking again.
        stamp = _stamp(machine) if text or not dpu.holder(machine) else None
        save(f"{machine.ram}/design", {**known, "stamp": stamp})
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
