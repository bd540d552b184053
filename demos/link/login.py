"""Who logs in, with which passwords, and who is asked when none works."""

import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from assets.asking import NOBODY, Asker
from assets.errors import DeckError
from assets.events import Emit, Note, ignore
from demos.link.passwords import NEW_PASSWORD_VARIABLE, password_file

PASSWORD_VARIABLE = "DPUDECK_PASSWORD"
PROMPTS = 3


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

    def stored(self) -> list[str]:
        found = dict.fromkeys((self.known, os.environ.get(PASSWORD_VARIABLE), self.default))
        return [password for password in found if password is not None]

    async def passwords(self, address: str, rounds: int) -> AsyncIterator[str]:
        """Yields the passwords for a console `rounds` times, as it can lose a byte, then asks.

        Only a console gets those that a lock-down sets. Over SSH dpudeck's key does their job, and
        the host may be anyone's.
        """
        stored = self.stored()
        for password in stored:
            yield password
        ours = os.environ.get(NEW_PASSWORD_VARIABLE), *self._kept()
        kept = [password for password in ours if password and password not in stored]
        for password in kept + (stored + kept) * (rounds - 1):
            yield password
        async for password in self.typed(address):
            yield password

    def _kept(self) -> list[str]:
        try:
            return password_file().load().every()
        except DeckError as error:
            self.emit(Note(f"{error.message} Going on without it.", "warning"))
            return []

    async def typed(self, address: str) -> AsyncIterator[str]:
        for _ in range(PROMPTS):
            typed = await self.asker.password(f"Password for {self.user} at {address}")
            if typed is None:
                return
            yield typed

    def refused(self, address: str) -> DeckError:
        return DeckError(
            "login-refused",
            f"The board at {address} refused the password for {self.user}.",
            f"Set {PASSWORD_VARIABLE} to the right one, or run this in a terminal to be asked.",
        )
