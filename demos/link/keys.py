"""dpudeck's own SSH key, which a lock-down installs on a board."""

from pathlib import Path
from typing import TYPE_CHECKING

from assets.errors import DeckError
from assets.paths import config_dir
from assets.store import write_whole

if TYPE_CHECKING:
    from asyncssh import SSHKey


def key_file() -> Path:
    return config_dir() / "id_ed25519"


def given_keys_folder() -> Path:
    """Holds the keys that came with a booth from another laptop."""
    return config_dir() / "keys"


def public_key() -> str:
    """Returns a line for authorized_keys. Makes the key on first use."""
    from assets.ssh_library import asyncssh

    if not key_file().exists():
        new = asyncssh.generate_private_key("ssh-ed25519", "dpudeck")
        write_whole(key_file(), new.export_private_key(), private=True)
    return private_key().export_public_key().decode().strip()


def private_key() -> "SSHKey":
    from assets.ssh_library import asyncssh

    try:
        return asyncssh.read_private_key(key_file())
    except (OSError, asyncssh.KeyImportError) as error:
        raise DeckError(
            "damaged-file",
            f"Cannot read {key_file()}: {error}.",
            "Restore it from a backup, or move it away to get a new key.",
        ) from error
