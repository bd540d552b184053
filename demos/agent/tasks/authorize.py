"""Lets an SSH key log in."""

from __future__ import annotations

from pathlib import Path

from ..files import read, write


def main(prefix: str, home: str, key: str) -> bool:
    """Returns whether the key was new."""
    keys = Path(f"{prefix}{home}/.ssh/authorized_keys")
    if key.split()[1] in read(keys).split():
        return False
    keys.parent.mkdir(0o700, exist_ok=True)
    write(keys, "".join(f"{line}\n" for line in (*read(keys).splitlines(), key)))
    return True
