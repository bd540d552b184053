"""The import rules between and inside the four packages, and what start-up may load."""

import ast
import functools
import graphlib
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "assets": {"flasher", "demos", "tui", "textual", "click"},
    "flasher": {"demos", "tui", "textual", "click"},
    "demos": {"flasher", "tui", "textual", "click"},
}
# Each part of `demos` imports only from the lines above it.
DEMOS = [
    "agent tensors",
    "results sim",
    "link",
    "board",
    "run",
    "zoo bench",
    "show",
    "doctor",
    "ready",
]
HEAVY = {"asyncssh", "serialx", "requests", "numpy", "yaml", "isal", "pyudev", "psutil"}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


@functools.cache
def import_graph():
    """For each of our modules, those that it imports: at the top, late, or only for types."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for package in (*FORBIDDEN, "tui")
        for path in (ROOT / package).rglob("*.py")
    }
    graph = {name: set() for name in files}
    for name, path in files.items():
        package = ".".join(path.parent.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & files.keys()
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                named = (f"{source}.{alias.name}" for alias in node.names)
                graph[name] |= {each if each in files else source for each in named} & files.keys()
    return graph


def loaded_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    done = subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.split(".")[0] for name in done.stderr.split()}


@pytest.mark.parametrize("package", FORBIDDEN)
def test_a_package_imports_only_what_lies_below_it(package):
    files = list((ROOT / package).rglob("*.py"))
    assert len(files) > 5
    assert [(f, n) for f in files for n in imported_by(f) if n in FORBIDDEN[package]] == []


def test_there_is_no_import_cycle():
    order = list(graphlib.TopologicalSorter(import_graph()).static_order())
    assert order.index("demos.link.base") < order.index("demos.board.board")


def test_a_part_of_demos_imports_only_what_lies_below_it():
    level = {part: number for number, line in enumerate(DEMOS) for part in line.split()}
    pairs = {
        (name.split(".")[1], other.split(".")[1]): (name, other)
        for name, imported in import_graph().items()
        for other in imported
        if name.startswith("demos.") and other.startswith("demos.")
    }
    assert ("run", "board") in pairs
    assert [where for (a, b), where in pairs.items() if a != b and level[a] <= level[b]] == []


def test_nothing_that_windows_loads_needs_a_unix_module():
    loaded, waiting = set(), [name for name in import_graph() if name.startswith("tui.")]
    while waiting:
        # The simulator is refused there before its modules load, and no card is written.
        if (name := waiting.pop()) not in loaded and not name.startswith("demos.sim."):
            loaded.add(name)
            waiting += import_graph()[name]
    assert "demos.agent.tasks.first_boot" in loaded
    unix = re.compile(r"^(?:import|from) (?:fcntl|grp|pty|pwd|resource|termios|tty)\b", re.M)
    files = [ROOT / f"{name.replace('.', '/')}.py" for name in loaded]
    assert [file for file in files if file.exists() and unix.search(file.read_text("utf-8"))] == []


def test_help_loads_nothing_but_click():
    loaded = loaded_by("sys.argv[1:] = ['--help']; from tui.cli.main import main; main()")
    assert "click" in loaded
    assert not loaded & {*HEAVY, "textual", "msgspec", "asyncio"}


def test_the_first_screen_loads_no_heavy_library():
    loaded = loaded_by("import tui.launch, tui.screens.wizard.screen")
    assert "textual" in loaded
    assert not loaded & HEAVY


def test_importing_the_ssh_link_starts_no_compiler():
    watch = "lambda event, details: event == 'subprocess.Popen' and print(details[1])"
    code = f"import sys; sys.addaudithook({watch}); import demos.link.ssh, demos.sim.serve"
    started = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "oqs" not in started and "nettle-" not in started
