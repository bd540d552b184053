"""Getting through a reboot: the sysvinit hook and the hardware watchdog."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys

from .machine import Machine, remove, replace
from .protocol import HOOK, hook_files

# Serves the one reboot that the agent itself asks for, and is removed as it runs.
ONCE = f"{HOOK}-once"

SCRIPT = """#!/bin/sh
# Resumes the dpudeck playlist at boot. 'dpudeck setup --no-resume' removes this file.
[ "$1" = start ] || exit 0
export HOME={home} PATH={path}
# The end of the boot scripts hangs up whatever has not yet left their session.
trap '' HUP
{command} </dev/null >/dev/null 2>&1 &
"""


def install_hook(machine: Machine, name: str = HOOK) -> None:
    script, link = (machine.prefix + path for path in hook_files(name))
    command = [sys.executable, f"{machine.card}/agent.pyz", machine.prefix, "resume"]
    text = SCRIPT.format(
        home=shlex.quote(f"{machine.prefix}/home/root"),
        path=shlex.quote(os.environ.get("PATH", os.defpath)),
        command=shlex.join(command),
    )
    with contextlib.suppress(OSError):
        for path in (script, link):
            os.makedirs(os.path.dirname(path), exist_ok=True)
        replace(script, text, durable=True)
        os.chmod(script, 0o755)
        os.symlink(f"../init.d/{name}", link)
        folder = os.open(os.path.dirname(link), os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def remove_hook(machine: Machine, name: str) -> None:
    for path in hook_files(name):
        remove(machine.prefix + path)


def has_hook(machine: Machine) -> bool:
    return os.path.exists(machine.prefix + hook_files(HOOK)[1])


class Watchdog:
    """While armed, the hardware resets the board unless `feed` is called every few seconds."""

    def __init__(self, machine: Machine) -> None:
        self._path = f"{machine.prefix}/dev/watchdog"
        self._device: int | None = None

    @property
    def armed(self) -> bool:
        return self._device is not None

    def feed(self) -> None:
        with contextlib.suppress(OSError):
            if self._device is None:
                self._device = os.open(self._path, os.O_WRONLY)
            os.write(self._device, b".")

    def disarm(self) -> None:
        if self._device is not None:
            with contextlib.suppress(OSError):
                # Closing it without this character leaves it counting down.
                os.write(self._device, b"V")
            os.close(self._device)
            self._device = None
