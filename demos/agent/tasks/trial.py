"""Tries what the entries of a playlist need, without starting any of them."""

from __future__ import annotations

import ast
import itertools
import os
import re
import shutil
from typing import Any, Iterable

from .. import kria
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
sys.path[0] = sys.argv[1]
for name in sys.argv[2:]:
    if not importlib.util.find_spec(name):
        print("\\nmissing", name)
"""
RUNNER_MODULES = ("numpy", "cv2", "vart", "xir")
INTERPRETERS = re.compile(r"python[\d.]*|(ba)?sh")
ELF = b"\x7fELF"
ELF_MACHINE = slice(18, 20)


def main(prefix: str, demos: list[dict[str, Any]], seconds: float) -> list[dict[str, Any]]:
    if (machine := Machine(prefix)).is_kria_on_ubuntu:
        os.environ.update(kria.runtime(machine))
    # One at a time, since a bad clip may crash the decoder. An entry's path has the prefix.
    decodings = {clip: decode("", [clip], seconds) for clip in {it["clip"] for it in demos} - {""}}
    return [
        {
            "flaw": _flaw(from_wire(Entry, demo["entry"])),
            "decoding": decodings.get(demo["clip"]),
            "fingerprints": {path: fingerprint(prefix + path) for path in demo["xmodels"]},
            "cameras": machine.cameras(),
        }
        for demo in demos
    ]


def decode(prefix: str, clips: list[str], seconds: float) -> dict[str, Any] | None:
    if not clips:
        return None
    status, text = call("python3", "-c", DECODE, *(prefix + c for c in clips), timeout=seconds)
    decoded = {clips[int(number)] for number in re.findall(r"(?m)^decoded (\d+)$", text)}
    failed = [clip for clip in clips if clip not in decoded]
    return {"status": status, "text": text[-600:], "decoded": sorted(decoded), "failed": failed}


def fingerprint(path: str) -> int | None:
    """Returns None for a damaged file, or one with no part for a DPU."""
    try:
        return next((it.fingerprint for it in read_subgraphs(path) if it.device == "DPU"), None)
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
        return _missing_modules(entry, entry.folder, RUNNER_MODULES)
    if INTERPRETERS.fullmatch(os.path.basename(word)):
        options = list(itertools.takewhile(lambda it: it.startswith("-"), arguments))
        if {"-c", "-m"} & set(options) or options == arguments:
            return ""
        if not os.path.isfile(script := os.path.join(entry.folder, arguments[len(options)])):
            return f"the board has no {arguments[len(options)]}"
        return _python_flaw(entry, script) if "python" in word else ""
    with open(path, "rb") as file, open("/bin/sh", "rb") as shell:
        head, native = file.read(4096), shell.read(256)
    if head.startswith(b"#!"):
        line = head[2:].partition(b"\n")[0].decode(errors="replace")
        first, *others = [it for it in line.split() if not it.startswith("-")] or [""]
        interpreter = others[0] if others and first.endswith("/env") else first
        if not shutil.which(interpreter):
            return f"the board has no {interpreter} for {word}"
        return _python_flaw(entry, path) if "python3" in interpreter else ""
    if not head.startswith(ELF) or head[ELF_MACHINE] != native[ELF_MACHINE]:
        return f"{word} is no program for this board's processor"
    # This has the loader list the libraries and end, as ldd does, which not every image has.
    # A static program has no loader, and would run.
    listed = _call_as(entry, "LD_TRACE_LOADED_OBJECTS=1", word)[1] if b"/ld-linux" in head else ""
    missing = re.findall(r"(?m)^\s*(\S+) => not found", listed)
    return f"the board lacks {', '.join(missing)}, for {word}" if missing else ""


def _call_as(entry: Entry, *words: str) -> tuple[int, str]:
    """Runs the words in the entry's folder, with its variables."""
    settings = (f"{name}={value}" for name, value in entry.env.items())
    script = 'cd "$0" && exec env "$@"'
    return call("sh", "-c", script, entry.folder, *settings, *words, timeout=30)


def _python_flaw(entry: Entry, script: str) -> str:
    """Follows its imports through the modules that lie beside it."""
    folder, paths, modules = os.path.dirname(script), [script], set()
    for path in paths:
        try:
            modules |= _imports(path)
        except (OSError, SyntaxError, ValueError) as error:
            return f"the board's Python cannot read {os.path.basename(path)}: {error}"
        own = (f"{folder}/{name}.py" for name in sorted(modules))
        paths += [it for it in own if it not in paths and os.path.isfile(it)]
    return _missing_modules(entry, folder, modules)


def _imports(path: str) -> set[str]:
    with open(path, "rb") as file:
        body = ast.parse(file.read()).body
    modules: list[str] = []
    # An import inside a function or a `try` may be optional, and sys.path may lead anywhere.
    for node in itertools.takewhile(lambda node: "id='sys'" not in ast.dump(node), body):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.append(node.module)
    return {name.partition(".")[0] for name in modules}


def _missing_modules(entry: Entry, folder: str, names: Iterable[str]) -> str:
    status, text = _call_as(entry, "python3", "-c", FIND_MODULES, folder, *sorted(names))
    if status:
        return "I could not tell whether the board's Python has its modules"
    missing = re.findall(r"(?m)^missing (\S+)$", text)
    return f"the board's Python has no module {', '.join(missing)}" if missing else ""
