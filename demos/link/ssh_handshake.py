"""One attempt to open an SSH connection: its route, its algorithms, and the answers to a login."""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from typing import Any

from assets.core.errors import DeckError
from assets.system.ssh_library import asyncssh
from demos.link.credentials import key_file, private_key
from demos.link.prompts import Prompts, question_in
from demos.link.ssh_config import Route, proxy

# Dropbear 2020.79 and 2020.80 discard any list of more than 20 names.
KEY_EXCHANGES = [
    "curve25519-sha256",
    "curve25519-sha256@libssh.org",
    "ecdh-sha2-nistp256",
    "diffie-hellman-group14-sha256",
]
# ssh-rsa signs with SHA-1. It comes last, for a Dropbear older than 2020.79.
HOST_KEYS = ["ssh-ed25519", "ecdsa-sha2-nistp256", "rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"]
CIPHERS = ["aes128-gcm@openssh.com", "chacha20-poly1305@openssh.com", "aes128-ctr"]
MACS = ["hmac-sha2-256-etm@openssh.com", "hmac-sha2-256"]
KEEPALIVE, MISSED_KEEPALIVES = 3, 3
HANDSHAKE = 20.0

Keys = Sequence[asyncssh.SSHKeyPair]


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

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.key = key.get_fingerprint()
        self.greeted.set()
        return self.key in self._accepted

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


async def dial(
    route: Route, user: str, client: Client, patience: float, keys: Keys
) -> asyncssh.SSHClientConnection:
    if route.jump_hosts or route.proxy_command:
        with proxy(route) as words:
            return await _shake_hands(route, user, client, keys, proxy_command=words)
    timeout = min(patience, 8)
    sock = await asyncio.to_thread(socket.create_connection, (route.host, route.port), timeout)
    return await _shake_hands(route, user, client, keys, sock=sock)


async def _shake_hands(
    route: Route, user: str, client: Client, keys: Keys, **transport: Any
) -> asyncssh.SSHClientConnection:
    own = [private_key()] if key_file().exists() else None
    return await asyncssh.connect(
        route.host,
        route.port,
        **transport,
        client_factory=lambda: client,
        username=user,
        # Empty lists, where None would switch checking off: every key goes to the client.
        known_hosts=([], [], []),
        client_keys=keys or own,
        config=None,
        agent_path=None,
        gss_host=None,
        x509_trusted_certs=None,
        preferred_auth="publickey,password,keyboard-interactive",
        kex_algs=KEY_EXCHANGES,
        server_host_key_algs=HOST_KEYS,
        encryption_algs=CIPHERS,
        mac_algs=MACS,
        compression_algs=None,
        keepalive_interval=KEEPALIVE,
        keepalive_count_max=MISSED_KEEPALIVES,
    )
