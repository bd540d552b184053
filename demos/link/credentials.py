"""dpudeck's own SSH key and the root password that it makes, which a lock-down installs."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assets.core.errors import DeckError
from assets.core.events import Emit, Note
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned, write_whole

if TYPE_CHECKING:
    from asyncssh import SSHKey


def key_file() -> Path:
    return config_dir() / "id_ed25519"


def given_keys_folder() -> Path:
    """Holds the keys that came with a booth from another laptop."""
    return config_dir() / "keys"


def public_key() -> str:
    """Returns a line for authorized_keys. Makes the key on first use."""
    from assets.system.ssh_library import asyncssh

    if not key_file().exists():
        new = asyncssh.generate_private_key("ssh-ed25519", "dpudeck")
        write_whole(key_file(), new.export_private_key(), private=True)
    return private_key().export_public_key().decode().strip()


def private_key() -> "SSHKey":
    from assets.system.ssh_library import asyncssh

    try:
        return asyncssh.read_private_key(key_file())
    except (OSError, asyncssh.KeyImportError) as error:
        raise DeckError(
            "damaged-file",
            f"Cannot read {key_file()}: {error}.",
            "Restore it from a backup, or move it away to get a new key.",
        ) from error


NEW_PASSWORD_VARIABLE = "DPUDECK_NEW_PASSWORD"
# Nothing that looks like another character, or needs Shift.
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


class Given(Struct):
    """What a handover brought for these boards. `keys` are file names in `given_keys_folder`."""

    board_ids: list[str]
    keys: list[str]
    passwords: list[str]


class Passwords(Versioned):
    password: str = ""
    given: list[Given] = []

    def every(self) -> list[str]:
        given = (password for each in self.given for password in each.passwords)
        return [password for password in dict.fromkeys([self.password, *given]) if password]


def password_file() -> Store[Passwords]:
    return Store(config_dir() / "passwords.json", Passwords)


def kept_password(emit: Emit) -> str:
    """Makes it on first use, and says where it is. It is on the disk before a board can get it."""
    file = password_file()
    if not (password := file.load().password):
        groups = ("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(4))
        with file.edit() as kept:
            password = kept.password = kept.password or "-".join(groups)
    emit(Note(f"Root's new password is kept in {file.path}, which only you can read."))
    return password
