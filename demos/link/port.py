"""The one owner of a serial port. It reads all the time, so that no boot banner is missed."""

import asyncio
import contextlib
import errno
import hashlib
import os

import serialx
from filelock import FileLock, Timeout

from assets.core.errors import DeckError
from assets.core.events import Emit, Note
from assets.files.paths import state_dir
from assets.system import MACOS, WINDOWS, by_system, clock
from demos.link.address import Address
from demos.link.base import LinkDown

BAUD = 115200
BYTES_A_SECOND = BAUD / 10
KEPT = 1 << 16
# With no flow control, a longer burst can overrun the board's receiver.
BURST = 64
# Long enough for a set-up. A show or the app holds its port for good.
LOCK_PATIENCE = 60.0

_held_here: set[str] = set()


class Port(asyncio.Protocol):
    def __init__(self, address: Address) -> None:
        self.address = address
        self.heard = clock.now()
        # Writes since the board last sent anything.
        self.unanswered = 0
        self.burst = BURST
        self._transport: asyncio.Transport | None = None
        self._unread = bytearray()
        self._news = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._transport is not None

    async def open(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(15):
                self._transport, _ = await serialx.create_serial_connection(
                    loop, lambda: self, str(self.address), BAUD
                )
        except Exception as error:
            raise self._cannot_open(error) from error
        self._unread.clear()

    async def close(self) -> None:
        if self._transport:
            self._transport.close()
            # The port stays locked until the transport says that it has gone.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(3):
                    while self._transport:
                        self._news.clear()
                        await self._news.wait()
            self._transport = None

    def data_received(self, data: bytes) -> None:
        self.heard, self.unanswered = clock.now(), 0
        self._unread += data
        del self._unread[:-KEPT]
        self._news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._news.set()

    async def read(self, timeout: float | None) -> bytes:
        """Returns what has arrived since the last call, which is nothing after a timeout."""
        if not self._unread and self._transport:
            self._news.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._news.wait()
        data = bytes(self._unread)
        self._unread.clear()
        if not (data or self._transport):
            raise self._unplugged()
        return data

    def unread(self, data: bytes) -> None:
        self._unread[:0] = data

    async def write(self, data: bytes) -> None:
        self.unanswered += 1
        while data:
            if not self._transport:
                raise self._unplugged()
            burst, data = data[: self.burst], data[self.burst :]
            try:
                self._transport.write(burst)
            except OSError as error:
                # serialx knows of a pulled cable a moment before it calls `connection_lost`.
                await self.close()
                raise self._unplugged() from error
            if data:
                await asyncio.sleep(BURST / BYTES_A_SECOND)

    def _unplugged(self) -> LinkDown:
        # serialx reports bytes that another reader took as it does a pulled cable.
        fix = "Check the USB cable, and close any terminal program that has the port open."
        return LinkDown("lost", f"{self.address} has gone.", fix)

    def _cannot_open(self, error: BaseException) -> DeckError:
        number = getattr(error, "errno", None) or getattr(error.__cause__, "errno", None)
        denied = number in (errno.EACCES, errno.EPERM)
        # Windows has no permissions on a COM port, and denies access to one that is open.
        if number in (errno.EBUSY, errno.EAGAIN) or (denied and WINDOWS):
            programs = by_system(
                linux="screen, minicom, ModemManager",
                windows="PuTTY, Tera Term, a Vitis terminal",
                macos="screen, minicom",
            )
            return DeckError(
                "port-busy",
                f"Another program is using {self.address}.",
                f"Close it ({programs} or another dpudeck), and try again.",
            )
        if denied:
            fix = (
                "Join the port's group ('sudo usermod -aG dialout $USER'; uucp on Arch), "
                "then log out and in again."
            )
            if MACOS:
                fix = "Allow the accessory in System Settings, under Privacy & Security."
            return DeckError("port-denied", f"You may not open {self.address}.", fix)
        cause = getattr(error, "strerror", None) or str(error) or "no answer"
        return LinkDown(
            "lost",
            f"Cannot open {self.address}: {cause.rstrip('.')}.",
            "Check the cable. 'dpudeck boards' lists the serial ports.",
        )


class PortLock:
    """Lets two dpudeck commands take turns on one serial port."""

    def __init__(self, port: str) -> None:
        self._port = port
        device = os.path.realpath(port) if os.path.isabs(port) else port.upper()
        self._name = hashlib.sha256(os.fsencode(device)).hexdigest()[:16]
        self._lock = FileLock(state_dir() / "ports" / self._name, thread_local=False)

    async def take(self, emit: Emit) -> None:
        """Waits only for another process. Within this one, opening the port gives the error."""
        if self._name in _held_here or self._try():
            return
        emit(Note(f"Another dpudeck is using {self._port}. Waiting for it."))
        deadline = clock.now() + LOCK_PATIENCE
        while not self._try():
            if clock.now() > deadline:
                fix = "End that command or close the app, and try again."
                raise DeckError("port-busy", f"Another dpudeck is using {self._port}.", fix)
            await asyncio.sleep(0.1)

    def release(self) -> None:
        if self._lock.is_locked:
            _held_here.discard(self._name)
            self._lock.release()

    def _try(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        except OSError:
            # A read-only state folder must not keep anyone from a board.
            return True
        _held_here.add(self._name)
        return True
