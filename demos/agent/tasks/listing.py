"""Lists a file or a folder, for copying."""

from __future__ import annotations

import os
from typing import Any


def main(prefix: str, path: str) -> dict[str, Any]:
    """Names are relative to `path`, and "." is itself. A link to a folder is not followed."""
    top = prefix + path
    found: dict[str, Any] = {"folders": {}, "files": [], "others": []}

    def visit(name: str) -> None:
        place = top if name == "." else os.path.join(top, name)
        if os.path.isfile(place):
            details = os.stat(place)
            found["files"].append([name, details.st_size, details.st_mode & 0o777])
        elif os.path.isdir(place) and (name == "." or not os.path.islink(place)):
            found["folders"][name] = os.stat(place).st_mode & 0o777
            for child in sorted(os.listdir(place)):
                visit(os.path.normpath(os.path.join(name, child)).replace(os.sep, "/"))
        elif os.path.lexists(place):
            found["others"].append(name)

    visit(".")
    return found
