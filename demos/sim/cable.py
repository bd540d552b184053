"""The serial cable: a pty that carries 115200 baud each way, and what faults do to its bytes."""

import asyncio
import contextlib
import fcntl
import os
import random
import select
import termios
import time
import tty
from collections.abc import Callable, Iterator
from pathlib import Path

from demos.sim.terminal import Descriptor

BYTES_PER_SECOND = 115200 / 10
SLICE = 96
# As much as a tty driver buffers. A writer that is further ahead has to wait.
BACKLOG = 4096


class Wire:
    """One direction. A byte arrives no sooner than the line could have carried it."""

    def __init__(self, deliver: Callable[[bytes], None]) -> None:
        self.carried = 0
        self.trickle = False
        self._deliver = deliver
        self._queue = bytearray()
        self._moved = asyncio.Event()
        self._busy_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def put(self, data: bytes) -> None:
        self._queue += data
        if self._queue and not self._timer:
            self._busy_until = time.monotonic()
            self._schedule()

    async def drain(self, backlog: int = 0) -> None:
        while len(self._queue) > backlog:
            self._moved.clear()
            await self._moved.wait()

    def discard(self) -> None:
        self._queue.clear()
        self._moved.set()

    def _schedule(self) -> None:
        count = 1 if self.trickle else min(SLICE, len(self._queue))
        self._busy_until += count / BYTES_PER_SECOND
        delay = max(self._busy_until - time.monotonic(), 0.0005 if self.trickle else 0)
        self._timer = asyncio.get_running_loop().call_later(delay, self._arrive, count)

    def _arrive(self, count: int) -> None:
        data = bytes(self._queue[:count])
        del self._queue[:count]
        self.carried += len(data)
        self._timer = None
        if self._queue:
            self._schedule()
        self._moved.set()
        if data:
            self._deliver(data)


class CablePort:
    """A device on the laptop, under a steady name. What comes while it is not open is lost."""

    def __init__(self, path: Path, receive: Callable[[bytes], None]) -> None:
        self.path = path
        self.inbound, self.outbound = Wire(receive), Wire(self._deliver)
        self._master: Descriptor | None = None
        self._device = ""
        self._spare = self._lock = -1
        self._reader: asyncio.Task[None] | None = None

    def plug(self) -> None:
        if self._master:
            return
        master, self._spare = os.openpty()
        tty.setraw(self._spare)
        self._master, self._device = Descriptor(master), os.ttyname(self._spare)
        # After a swap of cables the path lies in the folder of a board that may be gone.
        with contextlib.suppress(FileNotFoundError):
            self.path.symlink_to(self._device)
        self._reader = asyncio.create_task(self._read(self._master))

    def unplug(self) -> None:
        if self._master and self._reader:
            self.path.unlink(missing_ok=True)
            self._reader.cancel()
            self.restrict(busy=False, denied=False)
            self._let_go()
            self._master.close()
            self._master = None
            self.inbound.discard()

    def restrict(self, *, busy: bool, denied: bool) -> None:
        if not self._master:
            return
        os.chmod(self._device, 0o600)
        if busy and self._lock < 0:
            self._lock = os.open(self._device, os.O_RDWR | os.O_NOCTTY)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        elif not busy and self._lock >= 0:
            os.close(self._lock)
            self._lock = -1
        if denied:
            os.chmod(self._device, 0)

    def is_open(self) -> bool:
        if not self._master:
            return False
        self._let_go()
        hangups = select.poll()
        hangups.register(self._master.number, select.POLLHUP)
        if not hangups.poll(0):
            return True
        self._hold()
        return False

    def _deliver(self, data: bytes) -> None:
        if self._master and self.is_open():
            self._master.write_now(data)

    async def _read(self, master: Descriptor) -> None:
        while True:
            if data := await master.read(1024):
                self.inbound.put(data)
                await self.inbound.drain(BACKLOG)
            elif not self._hold():
                await asyncio.sleep(0.2)

    def _hold(self) -> bool:
        """Holds the pty open while no client does, as it would otherwise read as ended."""
        if self._spare < 0:
            with contextlib.suppress(OSError):
                self._spare = os.open(self._device, os.O_RDWR | os.O_NOCTTY)
                termios.tcflush(self._spare, termios.TCIFLUSH)
        return self._spare >= 0

    def _let_go(self) -> None:
        if self._spare >= 0:
            os.close(self._spare)
            self._spare = -1


LOSS_GAP = 2000
OVERRUN_RATE, OVERRUN_ROOM = 3200, 512


class Spots:
    """Picks places in a stream, `gap` bytes apart on average, however it is cut into chunks."""

    def __init__(self, seed: str, gap: int) -> None:
        self._random, self._gap = random.Random(seed), gap
        self._next = self._random.randrange(gap)

    def split(self, data: bytes) -> Iterator[bytes]:
        """Splits the data, so that every piece but the first starts at a picked byte."""
        start = 0
        while self._next < len(data):
            yield data[start : self._next]
            start = self._next
            self._next += self._random.randrange(1, 2 * self._gap)
        self._next -= len(data)
        yield data[start:]

    def drop(self, data: bytes) -> bytes:
        first, *rest = self.split(data)
        return first + b"".join(piece[1:] for piece in rest)

    def insert(self, data: bytes, text: bytes) -> bytes:
        return text.join(self.split(data))


class Noise:
    """Damages the bytes as the faults ask. The same seed hits the same places."""

    def __init__(self, faults: set[str], seed: int) -> None:
        self._faults = faults
        self._lost_in, self._lost_out = (Spots(f"{seed} {way}", LOSS_GAP) for way in ("in", "out"))
        self._kernel = Spots(f"{seed} kernel", 200)
        self._flood = Spots(f"{seed} flood", 1000)
        self._prompts = Spots(f"{seed} prompts", 4)
        self._typed = b""
        self._emptied_at = 0.0

    def to_board(self, data: bytes) -> bytes:
        if "lost-bytes" in self._faults:
            data = self._lost_in.drop(data)
        if "overrun" in self._faults:
            data = self._overrun(data)
        if "lost-silencing" in self._faults:
            data = self._misspell_dmesg(data)
        return data

    def from_board(self, data: bytes) -> bytes:
        return self._lost_out.drop(data) if "lost-bytes" in self._faults else data

    def from_shell(self, data: bytes, kernel_line: bytes, prompt: bytes, quiet: bool) -> bytes:
        if "false-prompts" in self._faults:
            *lines, last = data.split(b"\n")
            decoy = b"crc32 for 00000000 ... 000000ff ==> ZynqMP> \r\nlast seen: %s\r\n" % prompt
            ends = (b"\n" if self._prompts.drop(b"\n") else b"\n" + decoy for _ in lines)
            data = b"".join(line + end for line, end in zip(lines, ends, strict=True)) + last
        if "kernel-flood" in self._faults:
            return self._flood.insert(data, kernel_line)
        if "kernel-lines" in self._faults and not quiet:
            return self._kernel.insert(data, kernel_line)
        return data

    def _overrun(self, data: bytes) -> bytes:
        now = time.monotonic()
        self._emptied_at = max(self._emptied_at, now)
        data = data[: max(0, int(OVERRUN_ROOM - (self._emptied_at - now) * OVERRUN_RATE))]
        self._emptied_at += len(data) / OVERRUN_RATE
        return data

    def _misspell_dmesg(self, data: bytes) -> bytes:
        seen = self._typed + data
        at = seen.find(b"dmesg") + 4 - len(self._typed)
        self._typed = seen[-4:]
        if b"dmesg" not in seen:
            return data
        self._faults.discard("lost-silencing")
        self._typed = b""
        return data[:at] + data[at + 1 :]
