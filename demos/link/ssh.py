"""The link over SSH: one connection, and a channel for each command."""

import asyncio
import base64
import contextlib
import os
from collections.abc import AsyncIterator, Iterable, Iterator

from assets.errors import DeckError
from assets.events import Note
from assets.ssh_library import asyncssh
from demos.link import ending
from demos.link.address import Address
from demos.link.base import (
    IF_SILENT,
    SLOW_CARD,
    Answer,
    Link,
    LinkDown,
    Sink,
    Terminal,
    TooSlow,
    after_cancel,
)
from demos.link.login import Login
from demos.link.ssh_config import Route, find_route, own_keys
from demos.link.ssh_handshake import HANDSHAKE, Client, Keys, dial
from demos.link.trust import Pins

# OpenSSH allows ten sessions on a connection. The rest are for ending a command.
CHANNELS = 8
# OpenSSH hangs up at the sixth failure.
KEYS_A_CONNECTION = 5


class _NotDelivered(Exception):
    """Carries this computer's trouble with an output, which must not pass for the link's."""


def _as_utf8(script: str) -> str:
    """SSH takes a command in UTF-8, which a file's name need not be."""
    data = script.encode(errors="surrogateescape")
    if data.decode(errors="replace") == script:
        return script
    return f'eval "$(echo {base64.b64encode(data).decode()} | base64 -d)"'


async def _read_shell_id(process: "asyncssh.SSHClientProcess[bytes]") -> int:
    """Returns 0 if the account's shell never ran the script."""
    while line := await process.stderr.readline():
        if found := ending.SHELL_ID.search(line):
            return int(found[1])
    return 0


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
        self._client = Client([])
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
            client = self._client = Client(self.pins.accepted(), passwords)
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
            (await self._open(Client(self.pins.accepted()), HANDSHAKE)).close()
        except (asyncssh.PermissionDenied, asyncssh.HostKeyNotVerifiable):
            return False
        return True

    async def presented_key(self) -> str:
        client = Client([])
        with contextlib.suppress(asyncssh.HostKeyNotVerifiable):
            await self._open(client, HANDSHAKE)
        return client.key

    def expect_host_keys(self, keys: list[str]) -> None:
        self.pins.pin([self.host_key, *keys], instead_of=[])

    async def settle_host_keys(self, keys: list[str], expected: list[str]) -> None:
        if await self.presented_key() in keys:
            self.pins.pin(keys, instead_of=[self.host_key, *expected])

    async def _open(
        self, client: Client, patience: float, keys: Keys = ()
    ) -> asyncssh.SSHClientConnection:
        opening = asyncio.ensure_future(dial(self._route, self._user, client, patience, keys))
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

        async def receive(stream: "asyncssh.SSHReader[bytes]", sink: Sink) -> None:
            while data := await stream.read(1 << 16):
                try:
                    sink(data)
                except OSError as error:
                    raise _NotDelivered(error) from error

        try:
            async with self._process(script, timeout, end_if_left=True) as (process, _):
                sending = asyncio.create_task(send())
                try:
                    await asyncio.gather(
                        receive(process.stdout, stdout), receive(process.stderr, stderr)
                    )
                finally:
                    sending.cancel()
                return await self._exit_status(process)
        except _NotDelivered as trouble:
            raise trouble.args[0] from None

    @contextlib.asynccontextmanager
    async def _process(
        self, script: str, timeout: float, *, end_if_left: bool = False
    ) -> AsyncIterator[tuple["asyncssh.SSHClientProcess[bytes]", asyncio.Timeout]]:
        """Starts a script, which a timeout ends. With `end_if_left`, a cancel or an error does."""
        script = ending.announced(_as_utf8(script))
        shell_id = 0
        process: asyncssh.SSHClientProcess[bytes]
        async with contextlib.AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(timeout) as deadline:
                    await stack.enter_async_context(self._channels)
                    process = await self._open_connection().create_process(script, encoding=None)
                    stack.callback(process.close)
                    shell_id = await _read_shell_id(process)
                    yield process, deadline
            except TimeoutError:
                ended = bool(shell_id) and await self._end(process, shell_id)
                raise TooSlow(timeout, ended=ended) from None
            except (OSError, asyncssh.Error) as error:
                raise self._dropped() from error
            except (asyncio.CancelledError, _NotDelivered):
                if shell_id and end_if_left:
                    await after_cancel(self._end(process, shell_id))
                raise

    async def _end(self, process: "asyncssh.SSHClientProcess[bytes]", shell_id: int) -> bool:
        """Returns whether the command and all that it started are gone.

        SSH's own request for a signal will not do: servers differ in which processes get it, and
        none says whether they ended.
        """
        if process.returncode is not None:
            return False
        try:
            async with asyncio.timeout(ending.PATIENCE):
                done = await self._open_connection().run(
                    ending.end_command(shell_id), encoding=None
                )
        except (OSError, asyncssh.Error, LinkDown):
            return False
        return done.returncode == 0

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
