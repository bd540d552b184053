"""The root password that dpudeck makes for this computer's boards, and what came with a booth."""

import secrets

from msgspec import Struct

from assets.events import Emit, Note
from assets.paths import config_dir
from assets.store import Store, Versioned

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
