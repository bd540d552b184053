"""Reads the public halves of the board's SSH host keys."""

from __future__ import annotations

import base64
import glob
from pathlib import Path

DROPBEAR_KEY = "/etc/dropbear/dropbear_rsa_host_key"


def _public_part(dropbear_key: bytes) -> bytes:
    """The file begins as a public key does: the type, e and n, each after its length."""
    end = 0
    for _ in range(3):
        end += 4 + int.from_bytes(dropbear_key[end : end + 4], "big")
    return dropbear_key[:end]


def main(prefix: str) -> dict[str, str]:
    """Returns base64 by the private key's path. It is empty for a key that is still to be made."""
    found = {}
    for path in sorted(glob.glob(f"{glob.escape(prefix)}/etc/ssh/ssh_host_*_key.pub")):
        found[path[len(prefix) : -len(".pub")]] = "".join(Path(path).read_text().split()[1:2])
    dropbear = Path(prefix + DROPBEAR_KEY)
    if dropbear.parent.is_dir():
        # Dropbear's key is made at the first connection.
        key = dropbear.read_bytes() if dropbear.exists() else b""
        found[DROPBEAR_KEY] = base64.b64encode(_public_part(key)).decode()
    return found
