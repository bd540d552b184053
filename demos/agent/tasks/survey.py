"""Looks around the board for the doctor, and tries the DPU and the video decoder."""

from __future__ import annotations

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import dpu, kria
from ..commands import TIMED_OUT, call
from ..machine import Machine, load, read
from ..protocol import MODE, OWN, PACKAGES
from .trial import decode, fingerprint
from .xmodel import Damaged, read_subgraphs

# One thread for a third of a second is too light a load to trip a weak power supply.
# From Vitis-AI 2.5 on, xdputil compares results only if it is asked to.
BRIEFLY = ("env", "SLEEP_MS=300", "XLNX_DPU_TIMEOUT=2000", "ENABLE_MEMCMP=1")
USB3_SPEED = 5000


def main(
    prefix: str,
    xmodels: list[str],
    notebooks: str,
    clips: list[str],
    timer: list[str],
    seconds: float,
) -> dict[str, Any]:
    """With no `timer`, the DPU is left alone."""
    machine, query = Machine(prefix), None
    if machine.is_kria_on_ubuntu:
        os.environ.update(kria.runtime(machine))
        query = (dpu.busy(machine) or kria.query(machine)) if timer else None
        xmodels = _fitting(machine, notebooks, query.get("text", "")) if query else []
    deadline = time.monotonic() + seconds
    sizes = {path: os.path.getsize(prefix + path) for path in xmodels}
    smallest, subgraph = _dpu_work(prefix, sorted(filter(sizes.get, sizes), key=sizes.__getitem__))
    with ThreadPoolExecutor(1) as pool:
        decoding = pool.submit(decode, prefix, clips, seconds)
        query = query or (dpu.query(machine, seconds) if timer else None)
        can_infer = query and not query["status"] and smallest
        command = [*timer, prefix + smallest, "1", "-i", str(subgraph)]
        inferences = _infer(command, deadline) if can_infer else []
    named = dpu.named_xclbin(machine)
    free = re.search(r"(\d+)\s+\d+%", call("df", "-Pk", os.path.expanduser("~"), timeout=10)[1])
    return {
        "query": query,
        "holder": dpu.holder(machine),
        "xmodel": smallest,
        "subgraph": subgraph,
        "empty_xmodels": [path for path in sizes if not sizes[path]],
        "inferences": inferences,
        "decoding": decoding.result(),
        "xclbin": named,
        "xclbin_exists": os.path.exists(prefix + named),
        "other_xclbin": dpu.other_xclbin(machine),
        "xrandr": call("xrandr", timeout=10)[1].strip(),
        "has_xset": call("xset", "q", timeout=10)[0] == 0,
        "mode": str(load(f"{machine.card}/settings").get("mode", MODE)),
        "cameras": [_camera(prefix, number) for number in machine.cameras()],
        "free": 1024 * int(free[1]) if free else None,
        "temperature": machine.temperature(),
    }


def _fitting(machine: Machine, notebooks: str, query: str) -> list[str]:
    """Returns a model for the loaded design: one of DPU-PYNQ's, or else one of the user's."""
    for pattern in (notebooks, f"{PACKAGES}/pynq_dpu/tests/models", f"{OWN}/*", f"{OWN}/*/*"):
        for path in sorted(machine.find(f"{pattern}/*.xmodel"), key=os.path.getsize):
            if (found := fingerprint(path)) and (hex(found) in query or not query):
                return [path[len(machine.prefix) :]]
    return []


def _dpu_work(prefix: str, xmodels: list[str]) -> tuple[str, int]:
    """Returns the first model that has a DPU subgraph, and that subgraph's number.

    Left to itself, xdputil takes subgraph 1 even if that is the CPU's.
    """
    for path in xmodels:
        try:
            devices = [each.device for each in read_subgraphs(prefix + path)]
        except (OSError, Damaged):
            return path, 1  # xdputil will say what is wrong with it.
        if "DPU" in devices:
            return path, devices.index("DPU")
    return "", 0


def _infer(command: list[str], deadline: float) -> list[dict[str, Any]]:
    """Runs the model twice, because some faulty designs work once after each boot."""
    runs: list[dict[str, Any]] = []
    while len(runs) < 2:
        seconds = max(deadline - time.monotonic(), 0)
        status, text = call(*BRIEFLY, *command, timeout=seconds)
        if runs and status == TIMED_OUT and "timeout!" not in text:
            break  # A slow board has had time for only one.
        runs.append({"status": status, "text": text[-1500:]})
        if status or "Test Failed" in text:
            break
    return runs


def _camera(prefix: str, number: str) -> dict[str, Any]:
    node = f"{prefix}/sys/class/video4linux/video{number}"
    speed = read(f"{node}/device/../speed")
    return {"name": read(f"{node}/name"), "usb3": speed.isdigit() and int(speed) >= USB3_SPEED}
