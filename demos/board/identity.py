"""Tells apart boards that came from one image: an id, and host keys of their own."""

import base64
import hashlib
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, cast

from demos.agent.journal import FILES
from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.board.facts import IDENTITY
from demos.board.shell import CARD_UNWRITABLE, Shell

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

# The algorithm of each private key's file.
KEY_FILES = {
    "/etc/ssh/ssh_host_ed25519_key": "ssh-ed25519",
    "/etc/ssh/ssh_host_ecdsa_key": "ecdsa-sha2-nistp256",
    "/etc/ssh/ssh_host_rsa_key": "ssh-rsa",
    DROPBEAR_KEY: "ssh-rsa",
}


class NewHostKeys(NamedTuple):
    # By their paths on the board.
    files: dict[str, bytes]
    fingerprints: list[str]


def make_host_keys(paths: Iterable[str]) -> NewHostKeys:
    """Makes them here, since a board that has just booted is short of entropy."""
    from assets.system.ssh_library import asyncssh

    keys = NewHostKeys({}, [])
    for path in paths:
        key = asyncssh.generate_private_key(KEY_FILES[path])
        keys.fingerprints.append(key.get_fingerprint())
        if path == DROPBEAR_KEY:
            rsa = cast("RSAPrivateKey", key.pyca_key).private_numbers()
            keys.files[path] = key.public_data + b"".join(
                map(asyncssh.packet.MPInt, (rsa.d, rsa.p, rsa.q))
            )
        else:
            keys.files[path] = key.export_private_key()
            keys.files[f"{path}.pub"] = key.export_public_key()
    return keys


async def host_keys(shell: Shell) -> list[str]:
    """Returns the fingerprints of the board's keys."""
    found = await shell.task("host_keys", {}, reply=dict[str, bytes])
    digests = (hashlib.sha256(key).digest() for key in found.values() if key)
    return [f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}" for digest in digests]


async def keys_to_renew(shell: Shell) -> list[str]:
    """Returns their paths. OpenSSH reads its keys at each connection, but Dropbear may not."""
    found = await shell.task("host_keys", {}, reply=dict[str, bytes])
    if found.get(DROPBEAR_KEY):
        del found[DROPBEAR_KEY]
    return [path for path in found if path in KEY_FILES]


async def give_id(shell: Shell, keys: NewHostKeys) -> str:
    """Installs the keys too. Returns the id."""
    request: dict[str, object] = {
        "path": IDENTITY,
        "board_id": secrets.token_hex(4),
        "card": shell.facts.card,
        "keys": keys.files,
        "stale": FILES if shell.facts.cloned else [],
    }
    return await shell.task("identity", request, reply=str, error=CARD_UNWRITABLE)
