"""Tries what the entries of a playlist need, without starting any of them."""

from __future__ import annotations

import ast
import os
import re
import shutil
from typing import Any, Iterable

from ..commands import call
from ..machine import Machine
from ..protocol import Entry, from_wire
from .xmodel import Damaged, read_subgraphs

# The demos read their clips through OpenCV, and the Python samples import it.
DECODE = """
import sys, cv2
for number, path in enumerate(sys.argv[1:]):
    if cv2.VideoCapture(path).read()[0]:
        print("\\ndecoded", number, flush=True)
"""
# Looks for each module as the program would, and runs none of them.
FIND_MODULES = """
import importlib.util, sys
for name in sys.argv[2:]:
    sys.path[0] = sys.argv[1]
    if not importlib.util.find_spec(name):
        print("\\nmissing", name)
"""
RUNNER_MODULES = ("numpy", "cv2", "vart", "xir")
ELF = b"\x7fELF"
ELF_MACHINE = slice(18, 20)


def main(
    prefix: str, entries: list[dict[str, Any]], clips: list[str], xmodels: list[str], seconds: float
) -> dict[str, Any]:
    return {
        "flaws": [_flaw(from_wire(Entry, entry)) for entry in entries],
        "decoding": decode(prefix, clips, seconds),
        "fingerprints": {path: _fingerprint(prefix + path) for path in xmodels},
        "cameras": Machine(prefix).cameras(),
    }


def decode(prefix: str, clips: list[str], seconds: float) -> dict[str, Any] | None:
    if not clips:
        return None
    status, text = call("python3", "-c", DECODE, *(prefix + c for c in clips), timeout=seconds)
    decoded = {clips[int(number)] for number in re.findall(r"(?m)^decoded (\d+)$", text)}
    failed = [clip for clip in clips if clip not in decoded]
    return {"status": status, "text": text[-600:], "decoded": sorted(decoded), "failed": failed}


def _fingerprint(path: str) -> int | None:
    """Returns None for a damaged file, and zero for one with no part for a DPU."""
    try:
        return next((it.fingerprint for it in read_subgraphs(path) if it.device == "DPU"), 0)
    except (OSError, Damaged):
        return None


def _flaw(entry: Entry) -> str:
    """Returns why the entry's program would not start, if that can be told."""
    word, *arguments = entry.argv
    path = os.path.join(entry.folder, word) if "/" in word else shutil.which(word)
    if not (path and os.path.isfile(path)):
        return f"the board has no program {word}"
    if not os.access(path, os.X_OK):
        return f"{word} is not marked as a program"
    if entry.kind == "model":
        return _missing_modules(entry.folder, RUNNER_MODULES)
    if word == "python3" and arguments and arguments[0].endswith(".py"):
        return _script_flaw(os.path.join(entry.folder, arguments[0]))
    with open(path, "rb") as file, open("/bin/sh", "rb") as shell:
        head, native = file.read(4096), shell.read(256)
    if head.startswith(b"#!"):
        interpreter = b"".join(head[2:].split()[:1]).decode(errors="replace")
        return "" if os.path.isfile(interpreter) else f"the board has no {interpreter} for {word}"
    if not head.startswith(ELF) or head[ELF_MACHINE] != native[ELF_MACHINE]:
        return f"{word} is no program for this board's processor"
    # This has the loader list the libraries and end, as ldd does, which not every image has.
    # A static program has no loader, and would run.
    if b"/ld-linux" in head:
        settings = [f"{name}={value}" for name, value in entry.env.items()]
        script = 'cd "$0" && exec env "$@"'
        words = *settings, "LD_TRACE_LOADED_OBJECTS=1", word
        listed = call("sh", "-c", script, entry.folder, *words, timeout=30)[1]
        missing = re.findall(r"(?m)^\s*(\S+) => not found", listed)
        return f"the board lacks {', '.join(missing)}, for {word}" if missing else ""
    return ""


def _script_flaw(path: str) -> str:
    name = os.path.basename(path)
    try:
        with open(path, "rb") as file:
            body = ast.parse(file.read()).body
    except OSError:
        return f"the board has no {name}"
    except (SyntaxError, ValueError) as error:
        return f"the board's Python cannot read {name}: {error}"
    # One inside a function or a `try` may well be optional.
    modules = [it.name for node in body if isinstance(node, ast.Import) for it in node.names]
    modules += [node.module or "" for node in body if isinstance(node, ast.ImportFrom)]
    return _missing_modules(os.path.dirname(path), {it.partition(".")[0] for it in modules if it})


def _missing_modules(folder: str, names: Iterable[str]) -> str:
    text = call("python3", "-c", FIND_MODULES, folder, *sorted(names), timeout=30)[1]
    missing = re.findall(r"(?m)^missing (\S+)$", text)
    return f"the board's Python has no module {', '.join(missing)}" if missing else ""
