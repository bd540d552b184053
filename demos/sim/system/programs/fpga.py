"""A Kria's xmutil, and its FPGA on Ubuntu. What has hung a real board hangs this one.

A design is the text of its bitstream and xclbin: a name and, with a DPU, its arch and fingerprint.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
from typing import NoReturn

from . import board
from .board import LOADED_APP, RAM, ROOT, fail, faulty, say

APPS, STARTER_KIT = "/lib/firmware/xilinx", "k26-starter-kits"
OVERLAYS = "/sys/kernel/config/device-tree/overlays"
MANAGER = "/sys/class/fpga_manager/fpga0"
ZOCL = "/sys/bus/platform/devices/axi:zyxclmm_drm"
CORE = 0x80010000
DESIGN, FAILURES = f"{RAM}/design", f"{RAM}/failed-loads"
# These two outlast a boot.
LOADS, HANG = "/var/lib/standins/loads", "/var/lib/standins/hang"
MOST_FAILURES = 3


def hang(reason: str) -> NoReturn:
    board.write(HANG, f"{reason}\n")
    board.tell_machine("hang")
    while True:
        signal.pause()


def loaded_dpu() -> dict[str, str | int]:
    words = board.read(DESIGN).split()
    is_dpu = len(words) == 3 and words[1].startswith("DPU")
    return {"arch": words[1], "fingerprint": int(words[2], 16)} if is_dpu else {}


def has_dpu_app() -> bool:
    return board.read(LOADED_APP) not in ("", STARTER_KIT)


def _show(design: str) -> None:
    import fcntl  # Late, since Windows loads this file before it refuses the simulator.

    with open(f"{ROOT}/tmp/DPU_0", "a") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            hang("the design was replaced while a program used its DPU")
    board.write(DESIGN, design)
    shutil.rmtree(ROOT + ZOCL, ignore_errors=True)
    # PYNQ's device-tree overlay brings the driver, even with no design.
    if (dpu := loaded_dpu()) or board.exists(f"{OVERLAYS}/pynq"):
        board.write(f"{ZOCL}/kds_numcus", "1\n" if dpu else "0\n")
        row = f"0,DPUCZDX8G:DPUCZDX8G_1,{CORE:#x},0x4,0\n"
        board.write(f"{ZOCL}/kds_custat_raw", row if dpu else "")


def load(name: str, design: str) -> bool:
    """Returns whether it worked. An empty design never does."""
    worked = design and not any(map(faulty, ("load-fails", "load-fails-once", "no-cma")))
    board.remove(f"{board.FLAGS}/load-fails-once")
    board.write(LOADS, f"{name}\n" if worked else f"{name} failed\n", "a")
    board.write(f"{MANAGER}/state", "operating\n" if worked else "write error\n")
    # xmutil passes its bitstream in memory, and the kernel then names none.
    board.write(f"{MANAGER}/flags", "0\n" if name.endswith(".bit") else "100\n")
    if name.endswith(".bit"):
        line = f"fpga_manager fpga0: writing {name[:-4]}.bin to Xilinx ZynqMP FPGA Manager\n"
        board.write(f"{RAM}/dmesg", line, "a")
    if worked:
        board.wait(2)
        _show(design)
    return bool(worked)


def _load_app(app: str) -> None:
    stem = f"{APPS}/{app}/{app}"
    design = "" if board.read(LOADED_APP) else board.read(f"{stem}.bit.bin")
    if design and app != STARTER_KIT and board.read(DESIGN) not in ("", STARTER_KIT):
        hang("an app with a DPU was loaded over PYNQ's overlay")
    if not load(app, design):
        board.write(FAILURES, "x", "a")
        if len(board.read(FAILURES)) > MOST_FAILURES:
            hang("loadapp failed too often")
        # With status 0, as dfx-mgr-client has it.
        say(f"{app}: load Error: -1")
        return
    board.write(LOADED_APP, app)
    board.write(f"{OVERLAYS}/{app}_image_1/status", "applied\n")
    if board.exists(f"{stem}.xclbin"):
        board.write("/etc/vart.conf", f"firmware: {stem}.xclbin\n")
    say(f"{app}: loaded to slot 0")


def _load_app_on_petalinux(app: str) -> None:
    if board.read(LOADED_APP) or not board.exists(f"{APPS}/{app}"):
        fail("load Error: -1")
    board.write(LOADED_APP, app)
    if app != STARTER_KIT:
        # The driver appears after the app is listed as active.
        board.wait(3)
        board.write(board.COUNTER, "")


def xmutil(carrier: str, ubuntu: bool) -> None:
    if not board.is_root():
        fail("xmutil should be called with root privileges. Please try again using 'sudo'.")
    action, *words = sys.argv[1:] or [""]
    active, row = board.read(LOADED_APP), "{:>32}{:>20}{:>32}{:>20}{:>20}{:>20}".format
    if action == "boardid":
        for product in ("SMK-K26-XCL2G", f"SCK-{carrier}-G"):
            say(f"\n  FRU Board Manufacturer: XILINX\n  FRU Board Product Name: {product}")
    elif action == "listapps":
        titles = "Accelerator Accel_type Base Base_type #slots(PL+AIE) Active_slot"
        say(row(*titles.split()), end="\n\n")
        for app in sorted(os.listdir(ROOT + APPS)):
            say(row(app, "XRT_FLAT", app, "XRT_FLAT", "(0+0)", "0," if app == active else "-1"))
    elif action == "unloadapp":
        if has_dpu_app():
            _show("")
        board.remove(LOADED_APP)
        board.remove(board.COUNTER)
        shutil.rmtree(f"{ROOT}{OVERLAYS}/{active}_image_1", ignore_errors=True)
        say(f"remove from slot 0 returns: {'0 (Ok)' if active else '-1 (Error)'}")
    elif action == "loadapp" and words:
        (_load_app if ubuntu else _load_app_on_petalinux)(words[0])
    else:
        fail("usage: xmutil [-h] {boardid,listapps,loadapp,unloadapp} ...", 2)
