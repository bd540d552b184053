"""What a demo needs on Ubuntu before it starts: the DPU, the right Python, and a way to be seen."""

from __future__ import annotations

import glob
import os
import re
from concurrent.futures import Future, ThreadPoolExecutor

from . import dpu, kria
from .machine import Machine, read
from .protocol import WINDOWS_FOLDER, DpuTrouble, Entry

LOADS_OVERLAY = re.compile(r"(?s)\b(from|import) +pynq.*Overlay\(")
USES_DPU = re.compile(r"\b(vart|vitis_ai_library|pynq_dpu)\b")
FIRST_USER = 1000


def _python_text(entry: Entry) -> str:
    """A script's folder holds only what belongs to it. Another demo's may hold anything."""
    if entry.kind == "script":
        paths = glob.glob(f"{glob.escape(entry.folder)}/**/*.py", recursive=True)
    else:
        paths = [os.path.join(entry.folder, word) for word in entry.argv if word.endswith(".py")]
    return "\n".join(map(read, paths))


def desktop(machine: Machine) -> dict[str, str]:
    """Returns the display of whoever is logged in there. GDM's login screen lets no window in."""
    for folder in machine.find("/proc/[0-9]*"):
        owner = re.search(r"(?m)^Uid:\s+(\d+)", read(f"{folder}/status"))
        if owner and int(owner[1]) >= FIRST_USER:
            pairs = re.findall(r"(?:^|\0)(DISPLAY|XAUTHORITY)=([^\0]+)", read(f"{folder}/environ"))
            # A display that SSH forwards has a host's name in front.
            if len(found := dict(pairs)) == 2 and found["DISPLAY"].startswith(":"):
                return found
    return {"DISPLAY": ""}


def environment(machine: Machine, entry: Entry) -> dict[str, str]:
    text, env = _python_text(entry), {**kria.runtime(machine), **desktop(machine)}
    if "imshow" in text:
        folders = f"{machine.card}/agent.pyz/{WINDOWS_FOLDER}", env.get("PYTHONPATH")
        env["PYTHONPATH"] = ":".join(filter(None, folders))
    loads_overlay, uses_dpu = LOADS_OVERLAY.search(text), USES_DPU.search(text)
    if entry.kind == "script" and not (loads_overlay or uses_dpu):
        return env
    if holder := dpu.lasting_holder(machine):
        raise DpuTrouble("dpu-busy", "process {pid}, {command}".format(**holder))
    # In place of /etc/vart.conf, which stays as it is. One that names another design can hang.
    if not loads_overlay:
        return {**env, dpu.OVERRIDE: kria.ensure_loaded(machine)["xclbin"]}
    # Its text is no proof that it loads one, and VART may hang on an FPGA with no DPU.
    if uses_dpu and not kria.loaded_design(machine):
        kria.ensure_loaded(machine)
    kria.allow_overlay(machine)
    if "vart.conf" in text:
        return env
    return {**env, dpu.OVERRIDE: f"{machine.prefix}/usr/lib/dpu.xclbin"}


class Groundwork:
    """Works out `environment` on a thread, since a load takes many seconds."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._pool = ThreadPoolExecutor(1)
        self._due: tuple[Entry, Future[dict[str, str]]] | None = None

    def poll(self, entry: Entry) -> dict[str, str] | None:
        """Returns the entry's variables once it may start. Raises if it cannot."""
        if not self._machine.is_kria_on_ubuntu:
            return {}
        # By identity, so that an answer is not kept for a later plan with an equal entry.
        if not self._due or self._due[0] is not entry:
            self._due = entry, self._pool.submit(environment, self._machine, entry)
        if not (work := self._due[1]).done():
            return None
        self._due = None
        return work.result()
