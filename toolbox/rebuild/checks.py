"""All that a rebuild needs of this computer, checked before hours are spent."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from assets.core.errors import DeckError, Refused
from assets.core.events import CancelFlag, Emit, Note, Step, ignore
from assets.core.text import size
from toolbox.programs import command, run
from toolbox.rebuild.steps import RELEASE, SourceTree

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


def check_computer(tree: SourceTree, gigabytes: float, emit: Emit, cancel: CancelFlag) -> None:
    """Names all that is missing in one refusal, each as "problem: fix"."""
    emit(Step("check", "running", "tools and disk space"))
    if sys.platform.startswith("linux"):
        found = [*_tool_problems(cancel), *_folder_problems(tree, gigabytes * 1e9)]
    else:
        found = ["PetaLinux runs only on Linux: use a Linux computer"]
    if found:
        rows = "".join(f"\n  - {each}" for each in found)
        fix = "Then try again. The tools must be set up in the shell that starts dpudeck."
        raise Refused("not-ready", f"This computer cannot rebuild yet:{rows}", fix)
    emit(Step("check", "done", "tools and disk space"))
    if sys.platform.startswith("linux") and os.geteuid() == 0:
        emit(Note("PetaLinux refuses to build as root. Use an ordinary account.", "warning"))
    if Path("/bin/sh").resolve().name != "bash":
        text = "PetaLinux asks for /bin/sh to be bash. On Ubuntu: sudo dpkg-reconfigure dash"
        emit(Note(text, "warning"))


def _folder_problems(tree: SourceTree, needed: float) -> Iterator[str]:
    # Neither Avnet's Makefiles nor BitBake quote their paths.
    real = tree.folder.resolve()
    if odd := re.search(r"[^A-Za-z0-9_./-]", str(real)):
        yield f"the tools cannot work in a path with {odd[0]!r}: choose another folder"
    nearest = next(path for path in (real, *real.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield f"{nearest} is not a folder that you can write: choose another"
    elif (free := shutil.disk_usage(nearest).free) < needed:
        problem = f"{nearest} has {size(free)} free, and about {size(needed)} is needed"
        yield f"{problem}: make room, choose another folder, or lower --min-free"
    for clone in tree.clones():
        if not clone.present and clone.folder.is_dir() and any(clone.folder.iterdir()):
            yield f"{clone.folder} is not a git clone: move it away"


def _tool_problems(cancel: CancelFlag) -> Iterator[str]:
    if absent := [name for name in ("git", "make", "bash") if not shutil.which(name)]:
        yield f"not installed: {', '.join(absent)}: install with the system's packages"
    if "git" not in absent:
        said = run(command("git", "--version"), ignore, cancel).complaint
        if [*map(int, re.findall(r"\d+", said)[:2])] < [2, 25]:
            yield f"{said} cannot make sparse clones: install git 2.25 or later"
    for suite, variable, programs, query, fix in SUITES:
        absent = [name for name in programs if not shutil.which(name)]
        if not os.environ.get(variable):
            absent.insert(0, f"${variable}")
        if absent:
            yield f"{suite} {RELEASE} is not set up (no {', '.join(absent)}): {fix}"
        elif (version := _version(query, cancel)) != RELEASE:
            yield f"{suite} is {version}, not {RELEASE}: {fix}"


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
