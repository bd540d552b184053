"""One attempt to open an SSH connection: its route, its algorithms, and the answers to a login."""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from typing import Any

from assets.ssh_library import asyncssh
from demos.link.keys import key_file, private_key
from demos.link.ssh_config import Route, open_jump_hosts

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
    def __init__(self, accepted: list[str], passwords: Iterable[str] = ()) -> None:
        self._accepted, self._passwords = accepted, iter(passwords)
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

    def password_auth_requested(self) -> str | None:
        self.password, self.password_wanted = next(self._passwords, None), True
        return self.password

    def kbdint_auth_requested(self) -> str | None:
        """Accepts keyboard-interactive login, which is a hardened server's only way to ask."""
        return None if self.password_auth_requested() is None else ""

    def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        return [self.password or "" for _ in prompts]

    def connection_lost(self, exc: Exception | None) -> None:
        # Only this is sure to hear the cause: a channel that is still opening does not.
        self.fell_silent = "keepalive" in str(exc)


async def dial(
    route: Route, user: str, client: Client, patience: float, keys: Keys
) -> asyncssh.SSHClientConnection:
    timeout = min(patience, 8)
    if route.jump_hosts:
        jump = await open_jump_hosts(route, timeout + HANDSHAKE)
        try:
            connection = await _shake_hands(route, user, client, keys, tunnel=jump)
        except BaseException:
            jump.close()
            raise
        # Closing the connection now closes the jump host's too.
        connection.set_tunnel(jump)
        return connection
    if route.proxy_command:
        return await _shake_hands(route, user, client, keys, proxy_command=route.proxy_command)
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
