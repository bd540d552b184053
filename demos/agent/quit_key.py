"""The key that ends a demo at the board itself."""

from __future__ import annotations

import contextlib
import glob
import os
import struct

# Linux's input_event: a time, which is skipped, then the type, code and value.
EVENT = struct.Struct(f"{struct.calcsize('2l')}xHHi")
Q_PRESSED = (1, 16, 1)


class QuitKey:
    """Notices `q` on the board's own keyboard, which ends a VART sample.

    adas_detection usually crashes on its way out, and only the key tells that from any other crash.
    X gets every key as before, and nothing is kept but the time of the last `q`.
    """

    def __init__(self, prefix: str) -> None:
        self.pressed: float | None = None
        self._pattern = f"{glob.escape(prefix)}/dev/input/event*"
        self._devices: dict[str, int] = {}

    def look(self, now: float) -> None:
        for path in set(glob.glob(self._pattern)) - set(self._devices):
            with contextlib.suppress(OSError):
                self._devices[path] = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        for path, device in list(self._devices.items()):
            try:
                if Q_PRESSED in EVENT.iter_unpack(os.read(device, 1024 * EVENT.size)):
                    self.pressed = now
            except BlockingIOError:
                pass
            except OSError:
                # It was unplugged. Another may take its name.
                os.close(self._devices.pop(path))

    def close(self) -> None:
        while self._devices:
            os.close(self._devices.popitem()[1])
