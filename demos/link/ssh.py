"""The link over SSH: one connection, and a channel for each command."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any

from assets.errors import DeckError
from assets.events import Note
from assets.ssh_library import asyncssh
from demos.link.address import Address
from demos.link.base import IF_SILENT, SLOW_CARD, Answer, Link, LinkDown, Sink, Terminal, too_slow
from demos.link.keys import key_file, private_key
from demos.link.login import Login
from demos.link.ssh_config import Route, find_route, open_jump_hosts, own_keys
from demos.link.trust import Pins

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
# OpenSSH allows ten sessions on a connection.
CHANNELS = 8
# OpenSSH hangs up at the sixth failure.
KEYS_A_CONNECTION = 5

Keys = Sequence[asyncssh.SSHKeyPair]


class _Client(asyncssh.SSHClient):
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


class SshLink(Link):
    serial = False
    piece = 1 << 20

    def __init__(self, address: Address, pins: Pins) -> None:
        super().__init__(str(address))
        self.pins = pins
        self.host_key = ""
        self._where = address
        self._route = Route(address.place, address.port)
        self._user = address.user
        # Whether it was one of the user's own keys that logged in last.
        self._by_own_key = False
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client = _Client([])
        self._channels = asyncio.Semaphore(CHANNELS)

    async def connect(self, login: Login) -> None:
        """Logs in.

        No connection waits for a person: OpenSSH allows one six failures and two minutes.
        """
        await self.close()
        try:
            self._route = find_route(self._where)
        except DeckError as error:
            login.emit(Note(f"{error.message} Going on without it.", "warning"))
        self._user = login.user = self._where.user or self._route.user or login.user
        stored = login.stored()
        if self._by_own_key and await self._try_own_keys(login):
            return
        if await self._try(login, stored):
            return
        takes_password = self._client.password_wanted
        if await self._try_own_keys(login):
            return
        if takes_password:
            async for password in login.typed(self.address):
                if await self._try(login, [password]):
                    return
        raise login.refused(self.address)

    async def _try_own_keys(self, login: Login) -> bool:
        self._by_own_key = False
        async with own_keys(self._where) as keys:
            while keys and not self._by_own_key:
                self._by_own_key = await self._try(login, [], keys[:KEYS_A_CONNECTION])
                del keys[:KEYS_A_CONNECTION]
        return self._by_own_key

    async def _try(self, login: Login, passwords: list[str], keys: Keys = ()) -> bool:
        """Returns whether the board took one of them. With no `keys`, dpudeck's own is tried."""
        while not self._connection:
            client = self._client = _Client(self.pins.accepted(), passwords)
            try:
                self._connection = await self._open(client, login.patience, keys)
            except asyncssh.HostKeyNotVerifiable:
                await self.pins.settle(client.key, login)
            except asyncssh.PermissionDenied:
                return False
        self.host_key = client.key
        login.known = client.password or login.known
        return True

    async def accepts_key(self) -> bool:
        try:
            (await self._open(_Client(self.pins.accepted()), HANDSHAKE)).close()
        except (asyncssh.PermissionDenied, asyncssh.HostKeyNotVerifiable):
            return False
        return True

    async def presented_key(self) -> str:
        client = _Client([])
        with contextlib.suppress(asyncssh.HostKeyNotVerifiable):
            await self._open(client, HANDSHAKE)
        return client.key

    def expect_host_keys(self, keys: list[str]) -> None:
        self.pins.pin([self.host_key, *keys], instead_of=[])

    async def settle_host_keys(self, keys: list[str], expected: list[str]) -> None:
        if await self.presented_key() in keys:
            self.pins.pin(keys, instead_of=[self.host_key, *expected])

    async def _open(
        self, client: _Client, patience: float, keys: Keys = ()
    ) -> asyncssh.SSHClientConnection:
        opening = asyncio.ensure_future(self._dial(client, patience, keys))
        greeting = asyncio.ensure_future(client.greeted.wait())
        try:
            # asyncssh times the login itself, which each wrong password draws out.
            done, _ = await asyncio.wait(
                [opening, greeting], timeout=patience + HANDSHAKE, return_when="FIRST_COMPLETED"
            )
            if not done:
                raise self._hung()
            return await opening
        except (asyncssh.PermissionDenied, asyncssh.HostKeyNotVerifiable):
            raise
        except asyncssh.KeyExchangeFailed as error:
            fix = "Connect over serial."
            raise DeckError("ssh-failed", f"SSH to {self.address}: {error}.", fix) from error
        except (OSError, asyncssh.Error) as error:
            raise self._unreachable(error) from error
        finally:
            opening.cancel()
            greeting.cancel()

    async def _dial(
        self, client: _Client, patience: float, keys: Keys
    ) -> asyncssh.SSHClientConnection:
        route, timeout = self._route, min(patience, 8)
        if route.jump_hosts:
            jump = await open_jump_hosts(route, timeout + HANDSHAKE)
            try:
                connection = await self._shake_hands(client, keys, tunnel=jump)
            except BaseException:
                jump.close()
                raise
            # Closing the connection now closes the jump host's too.
            connection.set_tunnel(jump)
            return connection
        if route.proxy_command:
            return await self._shake_hands(client, keys, proxy_command=route.proxy_command)
        sock = await asyncio.to_thread(socket.create_connection, (route.host, route.port), timeout)
        return await self._shake_hands(client, keys, sock=sock)

    async def _shake_hands(
        self, client: _Client, keys: Keys, **transport: Any
    ) -> asyncssh.SSHClientConnection:
        own = [private_key()] if key_file().exists() else None
        return await asyncssh.connect(
            self._route.host,
            self._route.port,
            **transport,
            client_factory=lambda: client,
            username=self._user,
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

    async def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    async def exchange(self, script: str, stdin: bytes, timeout: float) -> tuple[int, bytes]:
        return await self._execute(script, [stdin], timeout)

    async def _send(self, pieces: Iterator[bytes], total: int, draft: str) -> Answer:
        """Sends it all to one command, which sums it on the way and removes a draft cut short."""
        whole = f'[ "$(wc -c <{draft})" -eq {total} ] || {{ rm -f {draft}; exit 1; }}'
        script = f"trap '' PIPE HUP; tee {draft} | md5sum; {whole}"
        status, output = await self._execute(script, pieces, SLOW_CARD)
        return Answer(status, output.decode(errors="replace"))

    async def _execute(
        self, script: str, pieces: Iterable[bytes], timeout: float
    ) -> tuple[int, bytes]:
        """Runs a script. The timeout starts again with each piece of input that the board takes."""
        async with self._process(f"exec 2>&1\n{script}", timeout) as (process, deadline):
            # A command may end without reading its input.
            with contextlib.suppress(BrokenPipeError):
                for piece in pieces:
                    await process.stdin.drain()
                    process.stdin.write(piece)
                    deadline.reschedule(asyncio.get_running_loop().time() + timeout)
                process.stdin.write_eof()
            output = await process.stdout.read()
            return await self._exit_status(process), output

    async def pipe(
        self, script: str, stdin: AsyncIterator[bytes], stdout: Sink, stderr: Sink, timeout: float
    ) -> int:
        async def send() -> None:
            with contextlib.suppress(OSError, asyncssh.Error):
                async for piece in stdin:
                    process.stdin.write(piece)
                    await process.stdin.drain()
                process.stdin.write_eof()

        async def receive(stream: "asyncssh.SSHReader[bytes]", sink: Sink) -> OSError | None:
            while data := await stream.read(1 << 16):
                try:
                    sink(data)
                except OSError as error:
                    # This computer's trouble, which must not pass for the link's.
                    process.close()
                    return error
            return None

        async with self._process(script, timeout) as (process, _):
            sending = asyncio.create_task(send())
            try:
                receiving = receive(process.stdout, stdout), receive(process.stderr, stderr)
                errors = [error for error in await asyncio.gather(*receiving) if error]
            finally:
                sending.cancel()
            if not errors:
                return await self._exit_status(process)
        raise errors[0]

    @contextlib.asynccontextmanager
    async def _process(
        self, script: str, timeout: float
    ) -> AsyncIterator[tuple["asyncssh.SSHClientProcess[bytes]", asyncio.Timeout]]:
        try:
            async with self._channels, asyncio.timeout(timeout) as deadline:
                process: asyncssh.SSHClientProcess[bytes]
                process = await self._open_connection().create_process(script, encoding=None)
                with contextlib.closing(process):
                    yield process, deadline
        except TimeoutError:
            raise too_slow(timeout) from None
        except (OSError, asyncssh.Error) as error:
            raise self._dropped() from error

    async def _exit_status(self, process: "asyncssh.SSHClientProcess[bytes]") -> int:
        await process.wait_closed()
        if process.returncode is None:
            raise self._dropped()
        return process.returncode

    @contextlib.asynccontextmanager
    async def terminal(self, size: os.terminal_size) -> AsyncIterator[Terminal]:
        async def write(data: bytes) -> None:
            shell.stdin.write(data)

        try:
            shell: asyncssh.SSHClientProcess[bytes] = await self._open_connection().create_process(
                term_type="xterm", term_size=(size.columns, size.lines), encoding=None
            )
            with contextlib.closing(shell):
                yield Terminal(
                    lambda: shell.stdout.read(4096),
                    write,
                    lambda size: shell.change_terminal_size(size.columns, size.lines),
                )
        except (BrokenPipeError, asyncssh.Error) as error:
            raise self._dropped() from error

    def _open_connection(self) -> asyncssh.SSHClientConnection:
        if not self._connection or self._connection.is_closed():
            raise self._dropped()
        return self._connection

    def _dropped(self) -> LinkDown:
        if self._client.fell_silent:
            return self._hung()
        fix = "Check the board's power and network, and try again."
        return LinkDown("lost", f"The connection to {self.address} was closed.", fix)

    def _hung(self) -> LinkDown:
        return LinkDown("hung", f"{self.address} has stopped answering.", IF_SILENT)

    def _unreachable(self, error: Exception) -> LinkDown:
        cause = getattr(error, "strerror", None) or str(error) or "no answer"
        return LinkDown(
            "lost",
            f"Cannot reach {self.address}: {cause}.",
            "Check that the board has finished booting, and that this computer is on its network. "
            "Over serial, 'dpudeck boards --board DEVICE' tells its address.",
        )
