"""Gives the board the laptop's numpy and Pillow, which its account may not be able to read."""

from __future__ import annotations

import importlib
import os
import sys

from . import board

# Beside the board's root. The machine copies them there when they are first needed.
FOLDER = "packages"


def load(name: str) -> None:
    """Puts the real package in place of the module that calls this."""
    board.ask_machine("packages", f"/../{FOLDER}")
    sys.path.insert(0, os.path.join(os.path.dirname(board.ROOT), FOLDER))
    del sys.modules[name]
    importlib.import_module(name)
