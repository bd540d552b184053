"""The simulated board's files and programs, all in one folder that serves as its root."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from assets.catalog.boards import BoardModel
from demos.sim.system.faults import FAULTS, apply_fault
from demos.sim.system.kernel import show_devices, start_kernel
from demos.sim.system.linux import OFF_PATH, install_linux
from demos.sim.system.programs import fpga, shadow
from demos.sim.system.programs.board import FLAGS, RAM
from demos.sim.system.tree import HOST_PATH, Tree
from demos.sim.system.vitis import SITE_PACKAGES, install_vitis


def build(root: Path, model: BoardModel, faults: Iterable[str] = ()) -> None:
    """Makes the card's files. Faults that are not in FAULTS are the machine's own."""
    install_vitis(Tree(root), model)
    install_linux(Tree(root), model)
    for algorithm in ("md5", "sha256"):
        # macOS lacks them. A host's own are quicker.
        if not shutil.which(f"{algorithm}sum", path=HOST_PATH):
            Tree(root).program(f"/usr/bin/{algorithm}sum", "coreutils.checksum", algorithm)
    for fault in faults:
        if fault in FAULTS:
            apply_fault(Tree(root), fault)


def boot(root: Path) -> None:
    """Remakes everything that a power cut loses. The card and its faults stay."""
    start_kernel(Tree(root))


def environment(root: Path, *, sbin: bool = True) -> dict[str, str]:
    folders = (f"{root}/usr/bin", f"{root}{'/usr/sbin' if sbin else OFF_PATH}", HOST_PATH)
    if (root / "etc/lsb-release").exists():
        names = dict.fromkeys(("USER", "LOGNAME"), shadow.OWNER)
        return {"HOME": f"{root}/home/{shadow.OWNER}", "PATH": os.pathsep.join(folders), **names}
    return {
        "HOME": f"{root}/home/root",
        "PATH": os.pathsep.join(folders),
        "PYTHONPATH": f"{root}{SITE_PACKAGES}",
        "USER": "root",
    }


def mend(root: Path, fault: str) -> None:
    """Clears a fault. Files that the fault removed or changed stay as they are."""
    Tree(root).remove(f"{FLAGS}/{fault}")
    show_devices(Tree(root))


def tune(root: Path, **settings: float | None) -> None:
    """Changes the stand-ins' settings. A running program heeds only `rate`.

    `rate` is the frames a second of every demo. `startup` and `clip` are seconds. `pace` scales
    the waits that programs choose, and `clock` the times that they are given.
    """
    Tree(root).set(**settings)


def runs(root: Path) -> list[dict[str, Any]]:
    """Returns each program that has worked since boot, with its true rate and its start time."""
    record = Tree(root) / f"{RAM}/runs.jsonl"
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


def loads(root: Path) -> list[str]:
    """Returns each bitstream or app that a program has loaded on Ubuntu, or "NAME failed"."""
    record = Tree(root) / fpga.LOADS
    return record.read_text().splitlines() if record.exists() else []


def password_matches(root: Path, text: str) -> bool:
    return shadow.matches(str(root), text)


def set_password(root: Path, text: str) -> None:
    shadow.store(str(root), shadow.crypt(text))
