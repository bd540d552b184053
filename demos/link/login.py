"""Who logs in, with which key and passwords, and who is asked when none works."""

import asyncio
import itertools
import os
import re
import secrets
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assets.catalog.boards import BoardModel
from assets.core.asking import NOBODY, Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Note, Step, ignore
from assets.core.text import plain
from assets.files.paths import config_dir
from assets.files.store import Store, Versioned, write_whole
from assets.system import clock
from demos.link.address import Address

if TYPE_CHECKING:
    from asyncssh import SSHKey

PASSWORD_VARIABLE = "DPUDECK_PASSWORD"
PROMPTS = 3
# How PAM and `nologin` tell that the password is not the trouble.
BARRED = re.compile(r"(?i).*account (has |is )?(currently )?(expired|locked|not available).*")
# What systemd has PAM say to every account but root, for a part of each boot and shutdown.
NOT_YET = re.compile(r"System is (booting up|going down)")
NEW_PASSWORD_VARIABLE = "DPUDECK_NEW_PASSWORD"
# Ubuntu locks root. This is its stock account, and that account's first password.
UBUNTU = "ubuntu"
# Seconds by which a new card's login prompt may come before cloud-init sets that password.
FIRST_BOOT, RETRY_EVERY = 180.0, 5.0
# Nothing that looks like another character, or needs Shift.
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


def password_in(variable: str) -> str | None:
    """Drops the line end that a variable gets from a file with Windows' line ends."""
    password = os.environ.get(variable)
    return password and typable(password.rstrip("\r\n"), f"The password in {variable}")


def typable(password: str, which: str = "That password") -> str:
    """A board's terminal acts on a control character, and would get another password."""
    if re.search(r"[\0-\x08\n-\x1f\x7f\ud800-\udfff]", password):
        message = f"{which} holds a control character, or bytes that are not UTF-8."
        raise Misuse("bad-password", message, "Give one that can be typed on one line.")
    return password


def key_file() -> Path:
    """dpudeck's own SSH key, which a lock-down installs."""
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
    emit(
        Note(f"dpudeck's own password for boards is kept in {file.path}, which only you can read.")
    )
    return password


@dataclass
class Login:
    user: str = "root"
    default: str = field(default="root", repr=False)
    # The one that worked last, kept in memory for reconnecting.
    known: str | None = field(default=None, repr=False)
    asker: Asker = NOBODY
    emit: Emit = ignore
    # Seconds to wait for the first sign of life.
    patience: float = 8
    # Where it is known beforehand, for its account and for advice.
    model: BoardModel | None = None
    # Whether the user chose the account.
    named: bool = False

    def choose(self, named: str) -> None:
        """Takes the account that the user named, if any, and otherwise the model's."""
        self.named = bool(named)
        self.use(named or (self.model.user if self.model and self.user == "root" else self.user))

    def use(self, user: str) -> None:
        self.user = user
        if self.model and user == self.model.user:
            self.default = self.model.password
        elif user == UBUNTU:
            self.default = UBUNTU

    @property
    def guessing_root(self) -> bool:
        """Whether a sign of Ubuntu should change the account."""
        return self.user == "root" and not self.named

    def stored(self) -> list[str]:
        found = dict.fromkeys((self.known, password_in(PASSWORD_VARIABLE), self.default))
        return [password for password in found if password is not None]

    async def passwords(self, address: Address, booted: Callable[[], bool]) -> AsyncIterator[str]:
        """Yields the passwords for a console twice, as it can lose a byte, then asks.

        Only a console gets those that a lock-down sets. Over SSH dpudeck's key does their job, and
        the host may be anyone's. `booted` tells whether the board has only just come up.
        """
        stored = self.stored()
        for password in stored:
            yield password
        ours = password_in(NEW_PASSWORD_VARIABLE), *self._kept()
        kept = [password for password in ours if password and password not in stored]
        for password in kept + stored + kept:
            yield password
        if self.user == UBUNTU and booted() and await self._waits_for_first_boot():
            deadline = clock.now() + FIRST_BOOT
            for password in itertools.cycle(stored + kept):
                if clock.now() > deadline:
                    break
                await asyncio.sleep(RETRY_EVERY)
                yield password
        async for password in self.typed(address):
            yield password

    async def _waits_for_first_boot(self) -> bool:
        question = f"The board refuses the password for {self.user}. A new card may do so at first."
        options = "The card is new: keep trying", "Type the password, or use another account"
        if waits := await self.asker.choose(question, options) != 1:
            self.emit(Step("Boot", "running", "waiting for Ubuntu to set its account up"))
        return waits

    async def own_passwords(self, address: Address) -> AsyncIterator[str]:
        """Yields those for an account that has logged in. Root's default is no other's."""
        for password in self.stored():
            if password != "root" or "root" in (self.user, self.known):
                yield password
        async for password in self.typed(address):
            yield password

    def _kept(self) -> list[str]:
        try:
            return password_file().load().every()
        except DeckError as error:
            self.emit(Note(f"{error.message} Going on without it.", "warning"))
            return []

    async def typed(self, address: Address) -> AsyncIterator[str]:
        guessed = self.user == UBUNTU and not self.named
        hint = "To use another account, give no password.\n" if guessed else ""
        question = f"{hint}Password for {self.user} at {address}"
        for attempt in range(PROMPTS):
            refusal = "That password was refused.\n" if attempt else ""
            typed = await self.asker.password(refusal + question)
            if typed is None or (guessed and not typed):
                return
            yield typable(typed)

    def refused(self, address: Address, said: str = "") -> DeckError:
        """A board refuses a barred or locked root exactly as it does a wrong password."""
        message = f"The board at {address} refused the password for {self.user}."
        fix = f"Try again and type the right one, or in a script set {PASSWORD_VARIABLE}."
        if reason := BARRED.search(plain(said)):
            message = f"The board at {address} refused {self.user}: {reason[0].strip()[:200]}"
            fix = other_account(address)
        elif self.user == "root":
            ssh = address.kind == "ssh"
            barred = "not allow root over SSH" if ssh else "have root locked"
            fix += f" If it was right, the image may {barred}. {other_account(address)}"
            fix += " The serial console may let root in." if ssh else ""
        elif self.user == UBUNTU:
            fix += " A new card may need a few minutes before it takes any."
            fix += f" For another account, use the address {address._replace(user='USER')}."
        return DeckError("login-refused", message, fix)


def other_account(address: Address) -> str:
    named = address._replace(user="USER")
    return (
        f"Use another account that has sudo, such as petalinux or ubuntu, by the address {named}."
    )
