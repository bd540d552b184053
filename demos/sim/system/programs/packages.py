"""Gives the board the laptop's numpy and Pillow, which its account may not be able to read."""

from __future__ import annotations

import importlib
import os
import sys
import time

from . import board

# Beside the board's root. The machine copies them there when they are first needed.
FOLDER = "packages"


def load(name: str) -> None:
    """Puts the real package in place of the module that calls this."""
    folder = os.path.join(os.path.dirname(board.ROOT), FOLDER)
    if not os.path.isdir(folder):
        board.tell_machine("packages")
        while not os.path.isdir(folder):
            time.sleep(0.02)
    sys.path.insert(0, folder)
    del sys.modules[name]
    importlib.import_module(name)
