"""Lets two dpudeck commands take turns on one serial port."""

import asyncio
import hashlib
import os

from filelock import FileLock, Timeout

from assets.core.errors import DeckError
from assets.core.events import Emit, Note
from assets.files.paths import state_dir
from assets.system import clock

# Long enough for a set-up. A show or the app holds its port for good.
PATIENCE = 60.0

_held_here: set[str] = set()


class PortLock:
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
        deadline = clock.now() + PATIENCE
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
