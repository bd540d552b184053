"""Tells what is in the places that a copy is to fill."""

from __future__ import annotations

import os
import stat


def main(prefix: str, path: str, names: list[str]) -> dict[str, dict[str, object]]:
    """Describes each name's place under `path`, with every link followed."""
    top = prefix + path
    return {name: _describe(top if name == "." else os.path.join(top, name)) for name in names}


def _describe(place: str) -> dict[str, object]:
    mode = os.stat(place).st_mode if os.path.exists(place) else 0
    kind = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}.get(stat.S_IFMT(mode), "other")
    real = os.path.realpath(place)
    # On Windows `islink` does not know a junction.
    beside = os.path.join(os.path.realpath(os.path.dirname(place)), os.path.basename(place))
    linked = os.path.normcase(real) != os.path.normcase(os.path.normpath(beside))
    return {
        "kind": kind if os.path.lexists(place) else "nothing",
        "mode": mode & 0o777,
        "real": real,
        "linked": linked,
    }
