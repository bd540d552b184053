"""The files of a card that hold the secrets which dpudeck puts there.

Those of the root filesystem are glob patterns, with ~ for the platform's home.
"""

import re
from collections.abc import Iterable

ON_FAT = "secrets.json"
"""In a ready card's folder until its first boot: host keys, a password's hash, a Wi-Fi key."""

# Avnet's script copies the first to the second.
WIFI_KEYS = ("~/wpa_supplicant.conf", "/etc/wpa_supplicant.conf")
# chpasswd keeps the file that it replaces as shadow-, and a lock-down keeps the earlier hash.
PASSWORD_HASHES = ("/etc/shadow", "/etc/shadow-", "~/.dpudeck/lockdown-1/hash")
HOST_KEYS = ("/etc/ssh/ssh_host_*_key", "/etc/dropbear/dropbear_rsa_host_key")
SECRETS = (*WIFI_KEYS, *PASSWORD_HASHES, *HOST_KEYS)

BEGINNING = re.compile(rb"ctrl_interface=|root:|\$\w\$|-----BEGIN |\0\0\0\x07ssh-rsa")
"""How each of SECRETS begins, by which a deleted copy is known."""

LOGIN_KEYS = (
    "~/.ssh/authorized_keys",
    "~/.dpudeck/lockdown-1/key",
    "~/.dpudeck/lockdown-1/earlier-keys",
)
"""Public keys, and so no secret. But whoever holds their other halves can log in."""


def with_drafts(patterns: Iterable[str]) -> list[str]:
    """Adds each file's draft, which a power cut during the agent's write leaves beside it."""
    places = [pattern.rpartition("/") for pattern in patterns]
    return [f"{folder}/{each}" for folder, _, name in places for each in (name, f".{name}.new")]
