"""What start-up and Windows may load. The layers are import-linter's, in pyproject.toml."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("assets", "demos", "dpudeck", "flasher", "toolbox", "tui", "webui")
HEAVY = {"asyncssh", "serialx", "requests", "numpy", "yaml", "isal", "pyudev", "psutil"}


def loaded_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    done = subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.split(".")[0] for name in done.stderr.split()}


def test_nothing_that_windows_loads_needs_a_unix_module():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    # The simulator is refused there before its modules load.
    for name in graph.find_descendants("demos.sim"):
        graph.remove_module(name)
    loaded = graph.find_upstream_modules("tui", as_package=True) | graph.find_descendants("tui")
    assert "demos.agent.tasks.first_boot" in loaded
    unix = re.compile(r"^(?:import|from) (?:fcntl|grp|pty|pwd|resource|termios|tty)\b", re.M)
    files = [ROOT / f"{name.replace('.', '/')}.py" for name in loaded]
    assert [file for file in files if file.exists() and unix.search(file.read_text("utf-8"))] == []


def test_no_two_public_classes_have_one_name():
    sources = [file.read_text("utf-8") for name in PACKAGES for file in (ROOT / name).rglob("*.py")]
    names = Counter(re.findall(r"^class ([A-Z]\w*)", "\n".join(sources), re.MULTILINE))
    assert "DeckError" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_help_loads_nothing_but_click():
    loaded = loaded_by("sys.argv[1:] = ['--help']; from tui.cli.main import main; main()")
    assert "click" in loaded
    assert not loaded & {*HEAVY, "textual", "msgspec", "asyncio"}


@pytest.mark.slow
def test_the_first_screen_loads_no_heavy_library():
    loaded = loaded_by("import tui.launch, tui.screens.wizard.screen")
    assert "textual" in loaded
    assert not loaded & HEAVY


@pytest.mark.slow
def test_a_stock_demo_loads_no_numpy():
    assert "numpy" not in loaded_by("import tui.cli.run, tui.cli.bench, tui.screens.demo_menu")


def test_importing_the_ssh_link_starts_no_compiler():
    watch = "lambda event, details: event == 'subprocess.Popen' and print(details[1])"
    code = f"import sys; sys.addaudithook({watch}); import demos.link.ssh, demos.sim.serve"
    started = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "oqs" not in started and "nettle-" not in started
