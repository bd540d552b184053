"""One SSH session: a command on pipes, or a shell on a pty."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable

from assets.system.ssh_library import asyncssh
from demos.sim.card import BASH, SHELL, SimulatedCard
from demos.sim.host import Processes
from demos.sim.terminal import BoardTty, Descriptor, Sink

Client = asyncssh.SSHServerProcess[bytes]


class BoardSessions:
    def __init__(
        self,
        card: SimulatedCard,
        processes: Processes,
        faults: set[str],
        on_use: Callable[[], None],
    ) -> None:
        self._card, self._processes, self._faults, self._on_use = card, processes, faults, on_use

    async def serve(self, client: Client) -> None:
        """Runs a client's command.

        As under OpenSSH, a lost client hangs up a pty, but only closes a command's pipes.
        """
        self._on_use()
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
            more["PATH"] = self._card.command_path()
        if client.term_type is None:
            return await self._on_pipes(client, command, self._card.environment(**more))
        pasting = "bracketed-paste" in self._faults
        environment = self._card.login_environment(client.term_type, bracketed_paste=pasting)
        columns, rows, *_ = client.term_size
        with contextlib.closing(BoardTty(rows, columns)) as terminal:
            ended = terminal.start(self._processes, command, environment | more, program=BASH)
            feeding = asyncio.create_task(self._feed(client, terminal, terminal.pid))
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
                streams = dict(
                    zip(("stdin", "stdout", "stderr"), (p[1] for p in pipes), strict=True)
                )
                pid, ended = self._processes.start(command, environment, executable=BASH, **streams)
            ours.callback(asyncio.create_task(self._feed(client, stdin, pid)).cancel)
            async with asyncio.TaskGroup() as group:
                group.create_task(stdout.pour(_into(client.stdout)))
                group.create_task(stderr.pour(_into(client.stderr)))
            return await ended

    async def _feed(self, client: Client, target: Descriptor, pid: int) -> None:
        while True:
            try:
                data = await client.stdin.read(1 << 16)
            except asyncssh.TerminalSizeChanged as change:
                if isinstance(target, BoardTty):
                    target.resize(change.height, change.width)
            except asyncssh.SignalReceived as received:
                with contextlib.suppress(KeyError, OSError):
                    os.killpg(pid, signal.Signals[f"SIG{received.signal}"])
            except asyncssh.BreakReceived:
                pass
            except (OSError, asyncssh.Error):
                break
            else:
                if not data:
                    break
                self._on_use()
                await target.write(data)
        if not isinstance(target, BoardTty):
            target.close()


def _into(writer: asyncssh.SSHWriter[bytes]) -> Sink:
    async def send(data: bytes) -> None:
        with contextlib.suppress(OSError, asyncssh.Error):
            writer.write(data)
            await writer.drain()

    return send
