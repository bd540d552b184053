"""Where dpudeck keeps things. The XDG variables are read at each call."""

from pathlib import Path

import platformdirs


def config_dir() -> Path:
    return platformdirs.user_config_path("dpudeck")


def cache_dir() -> Path:
    return platformdirs.user_cache_path("dpudeck")


def state_dir() -> Path:
    return platformdirs.user_state_path("dpudeck")
