"""Our side of one SSH login: which host key is accepted, and which passwords are given."""

import asyncio
from collections.abc import Iterable, Sequence

from assets.core.errors import DeckError
from assets.system.ssh_library import asyncssh
from demos.link.prompts import Prompts, question_in


class Client(asyncssh.SSHClient):
    def __init__(
        self, accepted: list[str], passwords: Iterable[str] = (), change: Prompts | None = None
    ) -> None:
        """`change` answers a server that demands a new password as a part of the login."""
        self._accepted, self._passwords, self._change = accepted, iter(passwords), change
        self.said = ""
        self.trouble: DeckError | None = None
        self.key = ""
        self.password: str | None = None
        self.password_wanted = False
        self.fell_silent = False
        self.greeted = asyncio.Event()
        # Ubuntu's server names itself before any login, so root need not be tried there.
        self.stops_at_ubuntu = self.stopped = False

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        self._connection = conn

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.key = key.get_fingerprint()
        self.greeted.set()
        server = self._connection.get_extra_info("server_version", "")
        self.stopped = self.stops_at_ubuntu and "Ubuntu" in server
        return self.key in self._accepted and not self.stopped

    def auth_banner_received(self, msg: str, lang: str) -> None:
        self.said += msg

    def password_auth_requested(self) -> str | None:
        self.password, self.password_wanted = next(self._passwords, None), True
        return self.password

    def kbdint_auth_requested(self) -> str | None:
        """Accepts keyboard-interactive login, which is a hardened server's only way to ask."""
        return None if self.password_auth_requested() is None else ""

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        try:
            return [await self._answer(f"{instructions}\n{prompt}") for prompt, _ in prompts]
        except DeckError as error:
            self.trouble, self._passwords = error, iter(())
            return None

    async def _answer(self, text: str) -> str:
        self.said += f"{text}\n"
        question = question_in(text)
        if not (self._change and question in ("new", "again")):
            return self.password or ""
        answer = await self._change.answer(question, text)
        self._change.mark_sent(question)
        return answer

    def connection_lost(self, exc: Exception | None) -> None:
        # Only this is sure to hear the cause: a channel that is still opening does not.
        self.fell_silent = "keepalive" in str(exc)
