"""The link over SSH: one connection, and a channel for each command."""

import asyncio
import contextlib
import errno
import functools
import os
import re
import secrets
import socket
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from shlex import quote

from assets.catalog.advice import use_ssh
from assets.core.errors import DeckError
from assets.core.events import Note
from assets.system import MACOS
from assets.system.ssh_library import asyncssh
from demos.link.address import Address
from demos.link.base import IF_SILENT, SLOW_CARD, Answer, Link, LinkDown, Sink, Terminal
from demos.link.login import (
    BARRED,
    NOT_YET,
    PASSWORD_VARIABLE,
    UBUNTU,
    Login,
    key_file,
    private_key,
)
from demos.link.prompts import Prompts, converse, last_words
from demos.link.saved import Pins
from demos.link.ssh_client import Client
from demos.link.ssh_config import Route, find_route, own_keys, proxy
from demos.link.ssh_sessions import ROOT_PROGRAM, NotDelivered, Sessions, as_terminal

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
# OpenSSH hangs up at the sixth failure.
KEYS_A_CONNECTION = 5

Keys = Sequence[asyncssh.SSHKeyPair]


async def _dial(
    route: Route, user: str, client: Client, patience: float, keys: Keys
) -> asyncssh.SSHClientConnection:
    own = [private_key()] if key_file().exists() else None
    connect = functools.partial(
        asyncssh.connect,
        route.host,
        route.port,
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
    if route.jump_hosts or route.proxy_command:
        with proxy(route) as words:
            return await connect(proxy_command=words)
    timeout = min(patience, 8)
    sock = await asyncio.to_thread(socket.create_connection, (route.host, route.port), timeout)
    return await connect(sock=sock)


class SshLink(Link):
    serial = False
    piece = 1 << 20
    root_program = ROOT_PROGRAM
    pins: Pins
    _sessions: Sessions

    def __init__(self, address: Address, pins: Pins) -> None:
        super().__init__(address)
        self.pins = pins
        self._route = Route(address.place, address.port)
        self._route_found = False
        self._user = address.user
        # Whether it was one of the user's own keys that logged in last.
        self._by_own_key = False
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client = Client([])

    async def connect(self, login: Login) -> None:
        """No connection waits for a person: OpenSSH allows one six failures and two minutes."""
        await self.close()
        try:
            # That starts `ssh` twice, and a board that is away is tried again and again.
            if not self._route_found:
                self._route = await asyncio.to_thread(find_route, self.where)
                self._route_found = True
        except DeckError as error:
            login.emit(Note(f"{error.message} Going on without it.", "warning"))
        login.choose(self.where.user or self._route.user)
        self._user = login.user
        if self._by_own_key and await self._try_own_keys(login):
            return
        if await self._try(login, None):
            return
        takes_password = self._client.password_wanted
        if await self._try_own_keys(login):
            return
        if takes_password:
            async for password in login.typed(self.where):
                if await self._try(login, [password]):
                    return
            raise login.refused(self.where, self._client.said)
        message = f"The board at {self.address} takes no password, and refused every key."
        fix = f"Add {self._user}'s key to your SSH agent, or use the serial console."
        raise DeckError("login-refused", message, fix)

    async def change_password(self, login: Login) -> None:
        """Given a terminal, OpenSSH runs `passwd` in place of the command, and then hangs up."""
        prompts = Prompts(login, self.where)
        while not await self._passwd(prompts):
            await self.connect(login)
        prompts.keep()
        await self.connect(login)

    async def _passwd(self, prompts: Prompts) -> bool:
        expired = f"The password of {self._user} has expired"
        async with self._open_sessions().on_terminal("exit") as process:
            try:
                said = await converse(as_terminal(process), prompts, "password updated")
            except DeckError as error:
                if error.kind != "login-refused":
                    raise
                fix = f"Put that in {PASSWORD_VARIABLE}, or run this in a terminal to be asked."
                message = f"{expired}, and changing it needs the old one."
                raise DeckError("password-change", message, fix) from None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait_closed(), HANDSHAKE)
            if process.returncode != 0 and not prompts.gave_up(said):
                message = f"{expired}, and was not changed. The board said: {last_words(said)}"
                fix = "Change it with 'ssh', or over the serial console."
                raise DeckError("password-change", message, fix)
            return process.returncode == 0

    def root_terminal(self, script: str) -> contextlib.AbstractAsyncContextManager[Terminal]:
        return self._open_sessions().root_terminal(script)

    async def _try_own_keys(self, login: Login) -> bool:
        self._by_own_key = False
        async with own_keys(self._route) as keys:
            while keys and not self._by_own_key:
                self._by_own_key = await self._try(login, [], keys[:KEYS_A_CONNECTION])
                del keys[:KEYS_A_CONNECTION]
        return self._by_own_key

    async def _try(self, login: Login, passwords: list[str] | None, keys: Keys = ()) -> bool:
        """Returns whether it got in. The defaults are the stored passwords and dpudeck's key."""
        while not self._connection:
            change = Prompts(login, self.where)
            offered = login.stored() if passwords is None else passwords
            client = self._client = Client(self.pins.accepted(), offered, change)
            client.stops_at_ubuntu = login.guessing_root
            try:
                self._connection = await self._open(client, login.patience, keys)
            except asyncssh.HostKeyNotVerifiable:
                if client.stopped:
                    login.use(UBUNTU)
                    self._user = UBUNTU
                else:
                    await self.pins.settle(client.key, login)
            except asyncssh.PermissionDenied:
                if client.trouble:
                    raise client.trouble from None
                return False
            except LinkDown:
                # OpenSSH tells of an account that PAM bars, and then hangs up.
                if BARRED.search(client.said):
                    raise login.refused(self.where, client.said) from None
                if state := NOT_YET.search(client.said):
                    message = f"The board at {self.address} is {state[1]}, and lets only root in."
                    raise LinkDown("rebooting", message, "Try again when it is up.") from None
                raise
        where = self.where._replace(user=self._user)
        self._sessions = Sessions(self._connection, where, self._dropped)
        self.host_key = client.key
        login.known = client.password or login.known
        change.keep()
        return True

    async def accepts_key(self) -> bool:
        try:
            (await self._open(Client(self.pins.accepted()), HANDSHAKE)).close()
        except (asyncssh.PermissionDenied, asyncssh.HostKeyNotVerifiable):
            return False
        return True

    async def presented_key(self) -> str:
        client = Client([])
        with contextlib.suppress(asyncssh.HostKeyNotVerifiable):
            await self._open(client, HANDSHAKE)
        return client.key

    async def _open(
        self, client: Client, patience: float, keys: Keys = ()
    ) -> asyncssh.SSHClientConnection:
        opening = asyncio.ensure_future(_dial(self._route, self._user, client, patience, keys))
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

    async def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    async def exchange(self, script: str, stdin: bytes, timeout: float) -> tuple[int, bytes]:
        return await self._execute(script, [stdin], timeout)

    async def _send(self, pieces: Iterator[bytes], total: int, draft: str) -> Answer:
        """Sends it all to one command, which sums it on the way and removes a draft cut short."""
        whole = f'[ "$(wc -c <{draft})" -eq {total} ] || {{ rm -f {draft}; exit 1; }}'
        script = f"trap '' PIPE HUP; umask 077; tee {draft} | md5sum; {whole}"
        status, output = await self._execute(script, pieces, SLOW_CARD)
        return Answer(status, output.decode(errors="replace"))

    async def _execute(
        self, script: str, pieces: Iterable[bytes], timeout: float
    ) -> tuple[int, bytes]:
        """Runs a script. The timeout starts again with each piece of input that the board takes."""
        # A job that the start-up files left running may print later, or hold the output open.
        mark = secrets.token_hex(8)
        script = f"(eval {quote(script)}) 2>&1; echo {mark}$?"
        end = re.compile(rf"{mark}(\d+)\n".encode())
        async with self._open_sessions().script(script, timeout) as (process, deadline):
            # A command may end without reading its input.
            with contextlib.suppress(BrokenPipeError):
                for piece in pieces:
                    await process.stdin.drain()
                    process.stdin.write(piece)
                    deadline.reschedule(asyncio.get_running_loop().time() + timeout)
                process.stdin.write_eof()
            output = bytearray()
            while data := await process.stdout.read(1 << 20):
                output += data
                if found := end.search(output, len(output) - len(data) - 32):
                    process.close()
                    await process.wait_closed()
                    return int(found[1]), bytes(output[: found.start()])
            return await self._sessions.exit_status(process), bytes(output)

    async def pipe(
        self, script: str, stdin: AsyncIterator[bytes], stdout: Sink, stderr: Sink, timeout: float
    ) -> int:
        async def send() -> None:
            with contextlib.suppress(OSError, asyncssh.Error):
                async for piece in stdin:
                    process.stdin.write(piece)
                    await process.stdin.drain()
                process.stdin.write_eof()

        async def receive(stream: "asyncssh.SSHReader[bytes]", sink: Sink) -> None:
            while data := await stream.read(1 << 16):
                try:
                    sink(data)
                except OSError as error:
                    raise NotDelivered(error) from error

        sessions = self._open_sessions()
        try:
            async with sessions.script(script, timeout, end_if_left=True) as (process, _):
                sending = asyncio.create_task(send())
                try:
                    await asyncio.gather(
                        receive(process.stdout, stdout), receive(process.stderr, stderr)
                    )
                finally:
                    sending.cancel()
                return await sessions.exit_status(process)
        except NotDelivered as trouble:
            raise trouble.args[0] from None

    @contextlib.asynccontextmanager
    async def terminal(self, size: os.terminal_size) -> AsyncIterator[Terminal]:
        async with self._open_sessions().on_terminal(None, tuple(size)) as process:
            yield as_terminal(process)

    def _open_sessions(self) -> Sessions:
        if not self._connection or self._connection.is_closed():
            raise self._dropped()
        self.require_login()
        return self._sessions

    def _dropped(self) -> LinkDown:
        if self._client.fell_silent:
            return self._hung()
        fix = "Check the board's power and network, and try again."
        return LinkDown("lost", f"The connection to {self.address} was closed.", fix)

    def _hung(self) -> LinkDown:
        return LinkDown("hung", f"{self.address} has stopped answering.", IF_SILENT)

    def _unreachable(self, error: Exception) -> LinkDown:
        cause = getattr(error, "strerror", None) or str(error) or "no answer"
        fix = "Check that the board has finished booting, and that this computer is on its network."
        if MACOS and getattr(error, "errno", None) == errno.EHOSTUNREACH:
            fix += (
                " macOS says the same until your terminal is allowed in System Settings, under "
                "Privacy & Security, Local Network."
            )
        fix += f" With a serial cable, {use_ssh('DEVICE')}"
        return LinkDown("lost", f"Cannot reach {self.address}: {cause}.", fix)
