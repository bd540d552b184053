"""Pipes and ptys under asyncio."""

import asyncio
import contextlib
import fcntl
import os
import struct
import termios
from collections.abc import Awaitable, Callable, Mapping, Sequence

from demos.sim.host import Processes, hand_over

Sink = Callable[[bytes], Awaitable[None]]


class Descriptor:
    """Owns a file descriptor. Closing it ends a read or a write that is waiting."""

    def __init__(self, number: int) -> None:
        os.set_blocking(number, False)
        self.number = number
        self._loop = asyncio.get_running_loop()
        self._readable, self._writable = asyncio.Event(), asyncio.Event()

    def read_now(self, limit: int = 1 << 16) -> bytes | None:
        """Returns what has arrived: empty at the end, and None when there is nothing yet."""
        try:
            return os.read(self.number, limit)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    async def read(self, limit: int = 1 << 16) -> bytes:
        while (data := self.read_now(limit)) is None:
            await self.readable()
        return data

    async def readable(self) -> None:
        await self._wait(self._readable, self._loop.add_reader, self._loop.remove_reader)

    def write_now(self, data: bytes) -> None:
        """Writes what fits, and drops the rest."""
        with contextlib.suppress(OSError):
            os.write(self.number, data)

    async def write(self, data: bytes) -> None:
        """Writes it all, unless nobody will ever read it."""
        while data:
            try:
                data = data[os.write(self.number, data) :]
            except BlockingIOError:
                await self._wait(self._writable, self._loop.add_writer, self._loop.remove_writer)
            except OSError:
                return

    async def pour(self, sink: Sink, limit: int = 1 << 16) -> None:
        while data := await self.read(limit):
            await sink(data)
            # A source that never runs dry must not starve the rest.
            await asyncio.sleep(0)

    def close(self) -> None:
        if self.number >= 0:
            self._loop.remove_reader(self.number)
            self._loop.remove_writer(self.number)
            os.close(self.number)
            self.number = -1
            self._readable.set()
            self._writable.set()

    async def _wait(
        self, ready: asyncio.Event, watch: Callable[..., None], unwatch: Callable[[int], bool]
    ) -> None:
        if self.number < 0:
            return
        ready.clear()
        watch(self.number, ready.set)
        try:
            await ready.wait()
        finally:
            if self.number >= 0:
                unwatch(self.number)


class BoardTty(Descriptor):
    """A tty on the board, seen from outside. Closing it hangs up on its shell."""

    def __init__(self, rows: int, columns: int) -> None:
        master, self._slave = os.openpty()
        super().__init__(master)
        self.pid = 0
        self.resize(rows, columns)
        hand_over(os.ttyname(self._slave))

    def resize(self, rows: int, columns: int) -> None:
        size = struct.pack("4H", min(rows, 0xFFFF), min(columns, 0xFFFF), 0, 0)
        with contextlib.suppress(OSError, ValueError):
            fcntl.ioctl(self.number, termios.TIOCSWINSZ, size)

    def start(
        self,
        processes: Processes,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        controlling: bool = True,
    ) -> asyncio.Future[int]:
        self.pid, ended = processes.start(
            command,
            environment,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            preexec_fn=_take_control if controlling else None,
        )
        return ended

    async def pour_until(self, ended: asyncio.Future[int], sink: Sink, limit: int = 4096) -> int:
        """Passes on the output, to the last byte that the program wrote. Returns its status."""
        ended.add_done_callback(lambda _: self._readable.set())
        # The limit is for a background job that goes on writing.
        after_end = 1 << 16
        while after_end > 0:
            over = ended.done()
            if data := self.read_now(limit):
                after_end -= len(data) if over else 0
                await sink(data)
                await asyncio.sleep(0)
            elif over or data is not None:
                break
            else:
                await self.readable()
        return await ended

    def close(self) -> None:
        if self.number >= 0:
            os.close(self._slave)
        super().close()


def _take_control() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
