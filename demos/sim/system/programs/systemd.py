"""systemctl, and as much of systemd as starts the units at boot."""

from __future__ import annotations

import glob
import os
import re
import shlex
import subprocess
import sys

from .board import RAM, ROOT, exists, fail, read, remove, say, write

UNITS = "/etc/systemd/system"
# There while the socket listens. The unit made of Dropbear's script conflicts with it.
SOCKET, DAEMON = f"{RAM}/dropbear.socket", "dropbear.service"


def _masked(unit: str) -> bool:
    return os.path.realpath(f"{ROOT}{UNITS}/{unit}") == os.devnull


def _control(action: str, unit: str) -> None:
    """Acts on a unit. A sysvinit script serves as the unit of its name."""
    script = f"{ROOT}/etc/init.d/{unit.rpartition('.')[0]}"
    command = re.search(r"^ExecStart=-?(.*)", read(f"{UNITS}/{unit}"), re.MULTILINE)
    if action != "stop" and _masked(unit):
        fail(f"Failed to {action} {unit}: Unit {unit} is masked.")
    if action != "stop" and "ConditionPathExists=!/" in read(f"{UNITS}/{unit}.d/dpudeck.conf"):
        return
    if unit == DAEMON and exists(SOCKET):
        if action == "stop":
            return
        remove(SOCKET)
    if os.path.exists(script):
        subprocess.run([script, action], stdin=subprocess.DEVNULL)
    elif command and action == "start":
        argv = shlex.split(command[1].replace("%%", "%").replace("$$", "$"))
        nowhere = subprocess.DEVNULL
        subprocess.Popen(
            argv, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
        )
    elif not command:
        fail(f"Failed to {action} {unit}: Unit {unit} not found.", 5)


def boot() -> None:
    root = glob.escape(ROOT)
    scripts = sorted(glob.glob(f"{root}/etc/rc5.d/S*"))
    wanted = sorted(glob.glob(f"{root}{UNITS}/multi-user.target.wants/*.service"))
    units = [f"{os.path.basename(path)[3:]}.service" for path in scripts]
    write(SOCKET, "")
    for unit in [*units, *map(os.path.basename, wanted)]:
        if unit != DAEMON and not _masked(unit):
            _control("start", unit)
            say(f"[  OK  ] Started {unit}.")


def systemctl() -> None:
    action, *units = [word for word in sys.argv[1:] if not word.startswith("-")] or [""]
    if action == "is-active":
        sys.exit(0 if read(f"{RAM}/tcp/{units[0].split('.')[0]}") else 3)
    if action == "disable":
        remove(f"{UNITS}/multi-user.target.wants/{units[0].split('.')[0]}.service")
        return
    if action not in ("start", "stop", "restart", "daemon-reload"):
        fail(f"Unknown command verb {action}.")
    for unit in units:
        _control(action, unit if unit.endswith((".service", ".socket")) else f"{unit}.service")


def run() -> None:
    """Stands in for systemd-run, and only runs the command."""
    command = sys.argv[1:]
    while command[0].startswith("-"):
        del command[0]
    os.execvp(command[0], command)
