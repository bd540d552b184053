"""Textual's private names stay in one file, and still exist."""

import ast
from pathlib import Path

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.widgets import Input, Log

TUI = Path(__file__).parents[2] / "tui"


def private_names(file):
    """Those that the file uses or defines, less those that it sets and so owns."""
    nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    names = {
        node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    names |= {node.attr for node in attributes}
    names -= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    return {name for name in names if name.startswith("_") and not name.startswith("__")}


def test_one_file_uses_textuals_private_names():
    theirs = {*dir(App()), *dir(Log), *(name for name in dir(Input) if name.startswith("_on_"))}
    theirs |= {name for name in dir(LinuxDriver) if name.startswith("_sig")}
    drawing = [file for file in TUI.rglob("*.py") if "from textual" in file.read_text("utf-8")]
    used = {file.name: names for file in drawing if (names := private_names(file) & theirs)}
    assert used == {"textual_fixes.py": private_names(TUI / "textual_fixes.py")}
