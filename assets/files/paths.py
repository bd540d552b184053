"""Paths: where dpudeck keeps things, and those that users type.

The XDG variables are read at each call, on every system.
"""

import contextlib
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from assets.system import WINDOWS
from assets.system.files import for_other_programs


def config_dir() -> Path:
    return _stored_in("XDG_CONFIG_HOME", _usual(platformdirs.user_config_path("dpudeck")))


def cache_dir() -> Path:
    return _named_on_windows("XDG_CACHE_HOME") or _usual(platformdirs.user_cache_path("dpudeck"))


def state_dir() -> Path:
    return _stored_in("XDG_STATE_HOME", _usual(platformdirs.user_state_path("dpudeck")))


def _usual(folder: Path) -> Path:
    """Paths in these folders are shown to the user, and only one that exists can be resolved."""
    if not WINDOWS:
        return folder
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return for_other_programs(folder)


def _named_on_windows(variable: str) -> Path | None:
    """platformdirs reads these variables everywhere else."""
    folder = Path(os.environ.get(variable, ""))
    return folder / "dpudeck" if WINDOWS and folder.is_absolute() else None


def _stored_in(variable: str, usual: Path) -> Path:
    """Returns the folder that the variable names, or the usual one.

    Version 0.1 ignored the variable on Windows, so a new folder starts as a copy.
    """
    named = _named_on_windows(variable)
    if named and not named.exists():
        with contextlib.suppress(OSError):
            shutil.copytree(usual, named, ignore=shutil.ignore_patterns("Cache"))
    return named or usual


def typed_path(text: str) -> Path:
    """Reads a path as it is typed, pasted, or dropped on a terminal, which quotes it."""
    if not os.path.exists(text):
        text = re.sub(r"""^(['"])(.*)\1$""", r"\2", text.strip())
        if text.startswith("file://"):
            from urllib.request import url2pathname  # brings in all of HTTP and TLS

            text = url2pathname(urlsplit(text).path)
    return Path(os.path.expanduser(text)).absolute()
