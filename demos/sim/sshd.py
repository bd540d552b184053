"""The board's SSH server, on loopback. It offers no SFTP and no forwarding."""

import asyncio
import contextlib
import hashlib
import os
import signal
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from assets.catalog.boards import platform_of
from assets.system.ssh_library import asyncssh
from demos.sim.card import SHELL, SimulatedCard
from demos.sim.host import Processes, write_file
from demos.sim.system.tree import Tree
from demos.sim.system.ubuntu import EXPIRED, must_change_at_login
from demos.sim.terminal import BoardTty, Descriptor, Sink

ALGORITHMS = {"ed25519": "ssh-ed25519", "ecdsa": "ecdsa-sha2-nistp256", "rsa": "ssh-rsa"}
CLONED_PRIMES = (3 << 1022) + 1037, (7 << 1021) + 309


class HostKeys:
    """The host keys, in OpenSSH's files or in Dropbear's."""

    def __init__(self, card: SimulatedCard) -> None:
        platform = platform_of(card.model)
        self.dropbear = platform.ssh_server == "dropbear"
        self.made_at_connection = self.dropbear and platform.init == "systemd"
        self.read_once = self.dropbear and not self.made_at_connection
        self._root = card.root
        self._kinds = ("rsa",) if self.dropbear else ("ed25519", "ecdsa")

    def make(self, *, cloned: bool, renew: bool) -> None:
        """Makes those that are missing, or all with `renew`."""
        for kind in self._kinds:
            if self._file(kind).exists() and not renew:
                continue
            key = _cloned_key(kind) if cloned else asyncssh.generate_private_key(ALGORITHMS[kind])
            if self.dropbear:
                write_file(self._file(kind), _to_dropbear(key), 0o600)
            else:
                write_file(self._file(kind), key.export_private_key(), 0o600)
                write_file(self._file(kind).with_suffix(".pub"), key.export_public_key())

    def read(self) -> list[asyncssh.SSHKey]:
        decode = _from_dropbear if self.dropbear else asyncssh.import_private_key
        keys = []
        for kind in self._kinds:
            with contextlib.suppress(OSError, ValueError):
                keys.append(decode(self._file(kind).read_bytes()))
        return keys

    def _file(self, kind: str) -> Path:
        if self.dropbear:
            return self._root / f"etc/dropbear/dropbear_{kind}_host_key"
        return self._root / f"etc/ssh/ssh_host_{kind}_key"


def _to_dropbear(key: asyncssh.SSHKey) -> bytes:
    secret = cast(rsa.RSAPrivateKey, key.pyca_key).private_numbers()
    return key.public_data + b"".join(map(asyncssh.packet.MPInt, (secret.d, secret.p, secret.q)))


def _from_dropbear(data: bytes) -> asyncssh.SSHKey:
    packet = asyncssh.packet.SSHPacket(data)
    packet.get_string()
    e, _, _, p, q = (packet.get_mpint() for _ in range(5))
    return _rsa_key(e, p, q)


def _rsa_key(e: int, p: int, q: int) -> asyncssh.SSHKey:
    d, public = pow(e, -1, (p - 1) * (q - 1)), rsa.RSAPublicNumbers(e, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    # Testing the primes would take most of a login's time.
    return _imported(numbers.private_key(unsafe_skip_rsa_key_validation=True))


def _cloned_key(kind: str) -> asyncssh.SSHKey:
    seed = hashlib.sha256(b"a card that was booted before it was copied").digest()
    if kind == "rsa":
        return _rsa_key(65537, *CLONED_PRIMES)
    if kind == "ed25519":
        return _imported(ed25519.Ed25519PrivateKey.from_private_bytes(seed))
    return _imported(ec.derive_private_key(int.from_bytes(seed[:31]), ec.SECP256R1()))


def _imported(key: PrivateKeyTypes) -> asyncssh.SSHKey:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    data = key.private_bytes(*form, serialization.NoEncryption())
    return asyncssh.import_private_key(data, unsafe_skip_rsa_key_validation=True)


Client = asyncssh.SSHServerProcess[bytes]


@dataclass
class BoardSessions:
    """Runs each SSH session: a command on pipes, or a shell on a pty."""

    card: SimulatedCard
    processes: Processes
    faults: set[str]
    on_use: Callable[[], None]

    async def serve(self, client: Client) -> None:
        """As under OpenSSH, a lost client hangs up a pty, but only closes a command's pipes."""
        self.on_use()
        if client.subsystem:
            client.exit(1)
            return
        work = asyncio.create_task(self._run(client))
        gone = asyncio.create_task(client.wait_closed())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            work.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            status = await work
            if status >= 0:
                client.exit(status)
            else:
                client.exit_with_signal(signal.Signals(-status).name.removeprefix("SIG"))

    async def _run(self, client: Client) -> int:
        ends = (*client.get_extra_info("peername"), *client.get_extra_info("sockname"))
        more = {"SSH_CONNECTION": " ".join(map(str, ends))}
        command: tuple[str, ...] = SHELL
        if client.command is not None:
            command = ("sh", *SHELL[1:], "-c", client.command)
            more["PATH"] = self.card.command_path()
        if must_change_at_login(tree := Tree(self.card.root)):
            command = ("sh", *SHELL[1:], "-c", 'exec "$0" sshd', str(tree / EXPIRED))
        if client.term_type is None:
            return await self._on_pipes(client, command, self.card.environment(**more))
        pasting = "bracketed-paste" in self.faults
        environment = self.card.login_environment(client.term_type, bracketed_paste=pasting)
        columns, rows, *_ = client.term_size
        with contextlib.closing(BoardTty(rows, columns)) as terminal:
            ended = terminal.start(self.processes, command, environment | more)
            feeding = asyncio.create_task(self._feed(client, terminal))
            try:
                return await terminal.pour_until(ended, _into(client.stdout))
            finally:
                feeding.cancel()

    async def _on_pipes(
        self, client: Client, command: tuple[str, ...], environment: dict[str, str]
    ) -> int:
        with contextlib.ExitStack() as ours:
            with contextlib.ExitStack() as theirs:
                pipes = [os.pipe()[::-1], os.pipe(), os.pipe()]
                stdin, stdout, stderr = (
                    ours.enter_context(contextlib.closing(Descriptor(near))) for near, _ in pipes
                )
                for _, far in pipes:
                    theirs.callback(os.close, far)
                    # Or the board's account could not open /dev/stdout.
                    with contextlib.suppress(OSError):
                        os.fchmod(far, 0o666)
                given = [far for _, far in pipes]
                _, ended = self.processes.start(
                    command, environment, stdin=given[0], stdout=given[1], stderr=given[2]
                )
            ours.callback(asyncio.create_task(self._feed(client, stdin)).cancel)
            async with asyncio.TaskGroup() as group:
                group.create_task(stdout.pour(_into(client.stdout)))
                group.create_task(stderr.pour(_into(client.stderr)))
            return await ended

    async def _feed(self, client: Client, target: Descriptor) -> None:
        while True:
            try:
                data = await client.stdin.read(1 << 16)
            except asyncssh.TerminalSizeChanged as change:
                if isinstance(target, BoardTty):
                    target.resize(change.height, change.width)
            except (asyncssh.SignalReceived, asyncssh.BreakReceived):
                pass
            except (OSError, asyncssh.Error):
                break
            else:
                if not data:
                    break
                self.on_use()
                await target.write(data)
        if not isinstance(target, BoardTty):
            target.close()


def _into(writer: asyncssh.SSHWriter[bytes]) -> Sink:
    async def send(data: bytes) -> None:
        with contextlib.suppress(OSError, asyncssh.Error):
            writer.write(data)
            await writer.drain()

    return send


class _Login(asyncssh.SSHServer):
    def __init__(self, server: "Sshd", card: SimulatedCard, line: socket.socket) -> None:
        self._server, self._card, self._line = server, card, line

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._server.connected(self._line, conn)

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.disconnected(self._line)

    def auth_completed(self) -> None:
        self._server.logins += 1

    def password_auth_supported(self) -> bool:
        return True

    def public_key_auth_supported(self) -> bool:
        return True

    def validate_password(self, username: str, password: str) -> bool:
        known = username == self._card.model.user
        return known and self._card.accepts(password, over_network=True)

    def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        path = Tree(self._card.root) / f"{platform_of(self._card.model).home}/.ssh/authorized_keys"
        try:
            # As OpenSSH's StrictModes.
            if any(part.stat().st_mode & 0o022 for part in (path, *path.parents[:2])):
                return False
            keys = asyncssh.import_authorized_keys(path.read_text("utf-8", "replace"))
        except (OSError, ValueError):
            return False
        return username == self._card.model.user and keys.validate(key, "", "127.0.0.1") is not None


class Sshd:
    """A dead board sends nothing, not even a close. So a twin holds each socket open."""

    def __init__(self, card: SimulatedCard, sessions: BoardSessions) -> None:
        self.logins = 0
        self._card, self._sessions = card, sessions
        self._keys = HostKeys(card)
        self._held_keys: list[asyncssh.SSHKey] = []
        # Bound for good, so that no other program gets the port while the board is down.
        self._keeper = socket.socket()
        self._keeper.bind(("127.0.0.1", 0))
        _share(self._keeper)
        self.port: int = self._keeper.getsockname()[1]
        self._listener: socket.socket | None = None
        self._live: dict[socket.socket, asyncssh.SSHServerConnection | None] = {}
        self._silent: list[socket.socket] = []
        self._greetings: set[asyncio.Task[None]] = set()

    def make_keys(self, *, cloned: bool, renew: bool = False) -> None:
        """Makes those that are missing, and the settings file."""
        # Dropbear has no such file, but nothing else could tell a client this port.
        config = self._card.root / "etc/ssh/sshd_config"
        root = "PermitRootLogin yes\n" if self._card.model.user == "root" else ""
        write_file(config, f"Port {self.port}\n{root}".encode())
        if self._keys.made_at_connection and not (cloned or renew):
            return
        self._keys.make(cloned=cloned, renew=renew)
        self._held_keys = self._keys.read() if self._keys.read_once else []

    def listen(self) -> None:
        if not self._listener:
            self._listener = socket.socket()
            _share(self._listener)
            self._listener.bind(("127.0.0.1", self.port))
            self._listener.listen()
            self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept, self._listener)

    def stop_answering(self) -> None:
        if self._listener:
            asyncio.get_running_loop().remove_reader(self._listener)

    def refuse(self) -> None:
        self.stop_answering()
        if self._listener:
            self._listener.close()
            self._listener = None

    def fall_silent(self) -> None:
        live, self._live = self._live, {}
        self._silent += live
        for connection in filter(None, live.values()):
            connection.abort()

    def reset_silent(self) -> None:
        while self._silent:
            with self._silent.pop() as line, contextlib.suppress(OSError):
                line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def close_all(self) -> None:
        for connection in filter(None, list(self._live.values())):
            connection.close()

    def connected(self, line: socket.socket, connection: asyncssh.SSHServerConnection) -> None:
        if line in self._live:
            self._live[line] = connection
        else:
            asyncio.get_running_loop().call_soon(connection.abort)

    def disconnected(self, line: socket.socket) -> None:
        if line in self._live:
            del self._live[line]
            line.close()

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            line = listener.accept()[0]
            self._live[line] = None
            greeting = asyncio.create_task(self._greet(line))
            self._greetings.add(greeting)
            greeting.add_done_callback(self._greetings.discard)

    async def _greet(self, line: socket.socket) -> None:
        # OpenSSH, too, reads its keys anew for each connection, as Dropbear does under systemd.
        if self._keys.made_at_connection:
            self._keys.make(cloned=False, renew=False)
        keys = self._held_keys or self._keys.read()
        ubuntu = platform_of(self._card.model).ubuntu
        openssh = "OpenSSH_8.9p1 Ubuntu-3" if ubuntu else "OpenSSH_8.3"
        try:
            if not keys:
                raise ConnectionError
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncssh.run_server(
                line.dup(),
                server_factory=lambda: _Login(self, self._card, line),
                server_host_keys=keys,
                server_version="dropbear_2020.81" if self._keys.dropbear else openssh,
                process_factory=self._sessions.serve,
                encoding=None,
                line_editor=False,
                agent_forwarding=False,
                kbdint_auth=False,
                gss_host=None,
                compression_algs=["none"],
                keepalive_interval=15,
                keepalive_count_max=4,
            )
        except (OSError, asyncssh.Error):
            self.disconnected(line)


def _share(bound: socket.socket) -> None:
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        bound.setsockopt(socket.SOL_SOCKET, option, 1)
