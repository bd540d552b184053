"""All that a rebuild needs of this computer, checked before hours are spent."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from assets.core.errors import DeckError
from assets.core.events import CancelFlag, ignore
from assets.core.text import size
from toolbox.programs import command, run
from toolbox.rebuild.steps import RELEASE

VITIS_FIX = f"source /tools/Xilinx/Vitis/{RELEASE}/settings64.sh"
PETALINUX_FIX = f"source settings.sh in the PetaLinux {RELEASE} folder"
# Each suite: the variable that its settings script sets, its programs, and its version command.
SUITES = (
    ("Vivado", "XILINX_VIVADO", ("vivado",), ("vivado", "-version"), VITIS_FIX),
    ("Vitis", "XILINX_VITIS", ("v++", "xsct"), ("v++", "--version"), VITIS_FIX),
    (
        "PetaLinux",
        "PETALINUX",
        ("petalinux-create", "petalinux-config", "petalinux-build", "petalinux-package"),
        (),
        PETALINUX_FIX,
    ),
)


class Shortfall(NamedTuple):
    problem: str
    fix: str


def shortfalls(folder: Path, needed: float, cancel: CancelFlag) -> list[Shortfall]:
    """Returns all that this computer lacks for a rebuild. `needed` is free space in bytes."""
    if not sys.platform.startswith("linux"):
        return [Shortfall("PetaLinux runs only on Linux", "use a Linux computer")]
    found = [*_tools(cancel)]
    # Neither Avnet's Makefiles nor BitBake quote their paths.
    real = folder.resolve()
    if odd := re.search(r"[^A-Za-z0-9_./-]", str(real)):
        found.append(
            Shortfall(f"the tools cannot work in a path with {odd[0]!r}", "choose another folder")
        )
    nearest = next(path for path in (real, *real.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        found.append(Shortfall(f"{nearest} is not a folder that you can write", "choose another"))
    elif (free := shutil.disk_usage(nearest).free) < needed:
        problem = f"{nearest} has {size(free)} free, and about {size(needed)} is needed"
        found.append(Shortfall(problem, "make room, choose another folder, or lower --min-free"))
    return found


def cautions() -> Iterator[str]:
    if sys.platform.startswith("linux"):
        if os.geteuid() == 0:
            yield "PetaLinux refuses to build as root. Use an ordinary account."
        if Path("/bin/sh").resolve().name != "bash":
            yield "PetaLinux asks for /bin/sh to be bash. On Ubuntu: sudo dpkg-reconfigure dash"


def _tools(cancel: CancelFlag) -> Iterator[Shortfall]:
    if absent := [name for name in ("git", "make", "bash") if not shutil.which(name)]:
        yield Shortfall(f"not installed: {', '.join(absent)}", "install with the system's packages")
    if "git" not in absent:
        said = run(command("git", "--version"), ignore, cancel).complaint
        if [*map(int, re.findall(r"\d+", said)[:2])] < [2, 25]:
            yield Shortfall(f"{said} cannot make sparse clones", "install git 2.25 or later")
    for suite, variable, programs, query, fix in SUITES:
        absent = [name for name in programs if not shutil.which(name)]
        if not os.environ.get(variable):
            absent.insert(0, f"${variable}")
        if absent:
            yield Shortfall(f"{suite} {RELEASE} is not set up (no {', '.join(absent)})", fix)
        elif (version := _version(query, cancel)) != RELEASE:
            yield Shortfall(f"{suite} is {version}, not {RELEASE}", fix)


def _version(query: tuple[str, ...], cancel: CancelFlag) -> str:
    if not query:
        return os.environ.get("PETALINUX_VER") or "of unknown version"
    try:
        ended = run(command(*query), ignore, cancel)
    except DeckError as error:
        if cancel.is_set():
            raise
        return f"broken ({error.message})"
    found = re.search(r"\bv(20\d\d\.\d)", "\n".join(ended.tail))
    return found[1] if found else f"of unknown version ({ended.complaint})"
