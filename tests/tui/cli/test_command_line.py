"""What holds for every command."""

import os
import subprocess
import zipfile

import pytest

from assets.catalog.boards import board_model
from assets.core.events import Step
from demos.sim.image import make_image
from tests.support import DPUDECK, dpudeck, need
from tests.terminal import Terminal
from tui.cli.main import COMMANDS
from tui.cli.output import Output


@pytest.mark.slow
def test_every_command_loads_without_the_modules_that_windows_lacks():
    code = """
import asyncio, importlib, psutil, subprocess, sys, click, textual.app, asyncssh, filelock, serialx
for name in ("fcntl", "termios", "tty", "pty", "pwd", "grp", "resource", "pyudev"):
    sys.modules[name] = None
from tui.cli.main import COMMANDS, dpudeck
from tui.destinations import DESTINATIONS
for name in COMMANDS:
    dpudeck.get_command(click.Context(dpudeck), name)
for place in DESTINATIONS.values():
    importlib.import_module("tui.screens." + place.screen.rpartition(".")[0])
import demos.board.board, demos.link.console, demos.link.ssh, demos.show.controller
import flasher.source.fetch
"""
    python = os.path.join(os.path.dirname(DPUDECK), "python")
    done = subprocess.run([python, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("words", ["images", "boards", "cards", "status --board sim:uz3eg"])
def test_commands_run_without_pyudev(words, tmp_path):
    (tmp_path / "pyudev.py").write_text("raise ModuleNotFoundError(name=__name__)")
    assert dpudeck(*words.split(), "--json", env={"PYTHONPATH": str(tmp_path)}).result["ok"]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"zoo"}))
def test_a_wrong_option_is_status_2_with_a_json_result(name):
    run = dpudeck(name, "--no-such-option", "--json")
    assert (run.status, run.result["error"]["kind"]) == (2, "usage")
    assert f"dpudeck {name} --help" in run.result["error"]["fix"]


@pytest.mark.slow
def test_a_misspelt_command_gets_a_suggestion_and_the_app_needs_a_terminal():
    assert "flash" in dpudeck("flahs").err
    assert "needs a terminal" in dpudeck().err


def test_bash_completes_a_command():
    need("bash")
    script = """eval "$(dpudeck completion bash)"; COMP_WORDS=(dpudeck doc); COMP_CWORD=1
    _dpudeck_completion dpudeck; echo "${COMPREPLY[@]}" """
    env = {**os.environ, "PATH": f"{os.path.dirname(DPUDECK)}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "doctor\n"


@pytest.mark.slow
def test_an_archive_with_two_images_is_refused_on_a_terminal_too(tmp_path):
    image = make_image(board_model("u96v2"))
    with zipfile.ZipFile(archive := tmp_path / "two.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a.img", image)
        file.writestr("b.img", image)
    terminal = Terminal(DPUDECK, "flash", archive, "--to-file", tmp_path / "out.img")
    try:
        terminal.expect("--member")
        assert terminal.wait() == 3
    finally:
        terminal.close()


def test_a_step_is_named_once_and_json_has_no_nan(capsys):
    for detail in ("/dev/sdb is held.", "It is held."):
        Output(as_json=False).emit(Step("/dev/sdb", "failed", detail))
    (out := Output(as_json=True)).result(rates=[1.5, float("nan"), {"top": float("-inf")}])
    out.finish(None)
    printed = capsys.readouterr()
    assert printed.err == "✗ /dev/sdb is held.\n✗ /dev/sdb: It is held.\n"
    assert printed.out.endswith('"rates": [1.5, null, {"top": null}]}\n')
