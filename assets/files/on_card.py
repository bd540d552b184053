"""What `demos` puts on a ready card and `flasher` writes: plain data, and where its secrets lie."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from assets.core.errors import ErrorKind, Refused

FOLDER = "dpudeck"
"""Where a ready card's files lie on its FAT partition."""

RECORD = "changes.txt"
"""The file there in which `flasher` lists what it changed."""


class Found(NamedTuple):
    """A file or folder in an image's root filesystem. `data` is empty unless it was asked for."""

    is_folder: bool
    size: int
    data: bytes = b""


class RootFile(NamedTuple):
    """A file to add to a folder that exists. With `is_link`, `data` is the link's target."""

    path: str
    data: bytes | Path
    mode: int = 0o644
    is_link: bool = False


class CardFiles(NamedTuple):
    """What one card holds beyond its image. `boot` has the files of FOLDER by their names.

    `remove` has what goes from the root filesystem first, as paths whose last part is a glob
    pattern. A file of `root` in the place of one of those keeps its owner and mode. With any
    `remove`, all else that the image's filesystems have deleted is overwritten too.

    `seed` has files for the top of the FAT partition, which replace any of the same names.
    """

    root: Sequence[RootFile]
    boot: Mapping[str, bytes | Path]
    remove: Sequence[str] = ()
    seed: Mapping[str, bytes] = {}


class ImageContents(Protocol):
    """An image as far as those who fill a card need to know it. Room is in bytes."""

    name: str

    @property
    def root_room(self) -> int: ...

    @property
    def largest_root_file(self) -> int: ...

    def find(self, patterns: Sequence[str], read: Sequence[str] = ()) -> dict[str, Found]:
        """Returns what matches the glob patterns, by path.

        What matches `read` comes with its data.
        """

    def has_boot_file(self, name: str) -> bool:
        """Returns whether that lies at the top of the FAT partition."""

    def fits(self, boot: Mapping[str, bytes | Path]) -> bool:
        """Returns whether the FAT partition has room for these files."""


Fill = Callable[[ImageContents], Sequence[CardFiles]]
"""Looks at an image, and returns what each card is to hold."""


def cannot_be_ready(image: str, reason: str, kind: ErrorKind = "unknown-image") -> Refused:
    return Refused(
        kind,
        f"{image} cannot become a ready card: {reason}. No card was touched.",
        "Write it plain, then set the board up over a cable with 'dpudeck setup'.",
    )


ON_FAT = "secrets.json"
"""In a ready card's folder until its first boot: host keys, a password's hash, a Wi-Fi key."""

IN_SEED = "user-data"
"""At the top of an Ubuntu card's FAT partition. Until the first boot it has the password's hash."""

# These are glob patterns in the root filesystem, with ~ for the platform's home.
# Avnet's script copies the first to the second.
WIFI_KEYS = ("~/wpa_supplicant.conf", "/etc/wpa_supplicant.conf")
# chpasswd keeps the file that it replaces as shadow-, and a lock-down keeps the earlier hash.
PASSWORD_HASHES = ("/etc/shadow", "/etc/shadow-", "~/.dpudeck/lockdown-1/hash")
HOST_KEYS = ("/etc/ssh/ssh_host_*_key", "/etc/dropbear/dropbear_rsa_host_key")
SECRETS = (*WIFI_KEYS, *PASSWORD_HASHES, *HOST_KEYS)
SEED_COPIES = tuple(
    f"/var/lib/cloud/instances/dpudeck-*/{name}"
    for name in ("user-data*", "cloud-config*", "*.pkl")
)
"""Where cloud-init keeps a seed, with its hash, until the second boot."""

BEGINNING = re.compile(
    rb"(?s)ctrl_interface=|[\w.-]+:[^:\n]*:\d*:\d*:\d*:|\$\w\$|-----BEGIN |\0\0\0\x07ssh-rsa"
    rb"|#cloud-config|Content-Type: multipart/mixed|\x80.{12}cloudinit\."
)
"""How each of SECRETS and SEED_COPIES begins, by which a deleted copy is known.

Any account may come first in /etc/shadow.
"""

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
