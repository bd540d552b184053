"""Gets a show through a reboot: the hook that resumes it, and the reboot after a kernel panic."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

from .init import Hook
from .machine import Machine, load, read, remove, save
from .protocol import HOOK

# Serves the one reboot that the agent itself asks for, and is removed as it runs.
ONCE = f"{HOOK}-once"


def install_hook(machine: Machine, name: str = HOOK) -> None:
    """Tries to install a boot hook. Whether it worked is told by `has_hook`."""
    platform = machine.platform
    hook = Hook(
        name,
        "Resumes the dpudeck playlist. 'dpudeck setup --no-resume' removes this file.",
        [sys.executable, f"{machine.card}/agent.pyz", machine.prefix, "resume"],
        {"HOME": machine.prefix + platform.home, "PATH": os.environ["PATH"]},
        # PYNQ's service forgets which overlay is loaded.
        after=["dpu-auto-config", "dfx-mgr", "clear_pl_statefile", platform.display_service],
    )
    with contextlib.suppress(OSError):
        machine.init.install_hook(hook)


def has_hook(machine: Machine) -> bool:
    return machine.init.has_hook(HOOK)


# Files of /proc/sys/kernel: the seconds from a panic to the reboot, and that an oops is a panic.
ON_PANIC = {"panic": "10", "panic_on_oops": "1"}


class Watchdog:
    """Brings a board back after a kernel panic, for a show that asks for it.

    The hardware watchdog is fed too, where it is free, but is not counted on. On the Zynq
    UltraScale+ its expiry only tells the PMU firmware, which Avnet's images build without the part
    that would reset the board.
    """

    def __init__(self, machine: Machine) -> None:
        # Whether the kernel was seen to have taken the settings.
        self.armed = False
        self._prefix = machine.prefix
        # In RAM, so that an agent that follows a killed one can still put them back.
        self._originals = f"{machine.ram}/panic"
        self._changed = os.path.exists(self._originals)
        self._device: int | None = None

    def feed(self) -> None:
        if not self.armed:
            if not self._changed:
                save(self._originals, self._settings())
                self._changed = True
            self._set(ON_PANIC)
            self.armed = self._settings() == ON_PANIC
        with contextlib.suppress(OSError):
            if self._device is None:
                self._device = os.open(f"{self._prefix}/dev/watchdog", os.O_WRONLY)
            os.write(self._device, b".")

    def disarm(self) -> None:
        if self._changed:
            self._set(load(self._originals))
            remove(self._originals)
            self.armed = self._changed = False
        if self._device is not None:
            with contextlib.suppress(OSError):
                # Closing it without this character leaves it counting down.
                os.write(self._device, b"V")
            os.close(self._device)
            self._device = None

    def _settings(self) -> dict[str, str]:
        return {name: read(f"{self._prefix}/proc/sys/kernel/{name}") for name in ON_PANIC}

    def _set(self, settings: dict[str, str]) -> None:
        for name, value in settings.items():
            with contextlib.suppress(OSError):
                Path(f"{self._prefix}/proc/sys/kernel/{name}").write_text(f"{value}\n", "ascii")
