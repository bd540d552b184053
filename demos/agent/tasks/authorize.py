"""Lets an SSH key log in. The files stay their account's, or sshd could not read them."""

from __future__ import annotations

import os
from pathlib import Path

from ..files import read, write

KEYS = ".ssh/authorized_keys"


def store(keys: Path, text: str) -> None:
    """A file that exists keeps its owner and mode, and a link to it stays a link."""
    if keys.exists():
        write(keys.resolve(), text, keys.stat().st_mode & 0o777, keys.stat())
        return
    home = keys.parents[1].stat()
    if not keys.parent.exists():
        keys.parent.mkdir(0o700)
        os.chown(keys.parent, home.st_uid, home.st_gid)
    write(keys, text, owner=home)


def main(prefix: str, home: str, key: str) -> bool:
    """Returns whether the key was new."""
    keys = Path(prefix + home, KEYS)
    if key.split()[1] in read(keys).split():
        return False
    store(keys, "".join(f"{line}\n" for line in (*read(keys).splitlines(), key)))
    return True
