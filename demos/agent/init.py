"""The two init systems: how each starts a program at boot, and controls the image's services."""

from __future__ import annotations

import contextlib
import os
import shlex
import subprocess
from pathlib import Path
from typing import Literal, Mapping, NamedTuple, Sequence

from .files import sync_folder, write

SCRIPT = """#!/bin/sh
# {about}
[ "$1" = start ] || exit 0
# The end of the boot scripts hangs up whatever has not yet left their session.
trap '' HUP
env {command} </dev/null >/dev/null 2>&1 &
"""
# RemainAfterExit spares what the command leaves running, and "-" does so even if it fails.
UNIT = """[Unit]
Description={about}
After={after}

[Service]
ExecStart=-/usr/bin/env {command}
RemainAfterExit=yes
StandardOutput=null
TimeoutStopSec=15

[Install]
WantedBy=multi-user.target
"""
UNITS = "/etc/systemd/system"
Action = Literal["start", "stop"]


class Hook(NamedTuple):
    """A command to run in the background at each boot. Only systemd heeds `after`."""

    name: str
    about: str
    argv: Sequence[str]
    env: Mapping[str, str] = {}
    after: Sequence[str] = ()

    @property
    def command(self) -> list[str]:
        """The arguments for env(1)."""
        return [*(f"{key}={value}" for key, value in self.env.items()), *self.argv]


class SysVinit:
    """Methods that change files raise OSError. Paths that they return lack the prefix."""

    HOOK_MODE = 0o755

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def hook_files(self, name: str) -> tuple[str, str]:
        """Returns the hook's own file, and the link that starts it."""
        return f"/etc/init.d/{name}", f"/etc/rc5.d/S99{name}"

    def hook_text(self, hook: Hook) -> str:
        return SCRIPT.format(about=hook.about, command=shlex.join(hook.command))

    def install_hook(self, hook: Hook) -> None:
        file, link = map(self._path, self.hook_files(hook.name))
        for path in (file, link):
            path.parent.mkdir(parents=True, exist_ok=True)
        write(file, self.hook_text(hook), self.HOOK_MODE)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(os.path.relpath(file, link.parent))
        sync_folder(link.parent)

    def remove_hook(self, name: str) -> None:
        for path in map(self._path, reversed(self.hook_files(name))):
            if os.path.lexists(path):
                path.unlink()
                sync_folder(path.parent)

    def has_hook(self, name: str) -> bool:
        return self._path(self.hook_files(name)[1]).exists()

    def services(self) -> list[str]:
        """Returns the names of the services that start at boot."""
        return sorted({link.name[3:] for link in self._links()})

    def disable(self, service: str, kept: Path) -> None:
        """Keeps it from starting at boot, but does not stop it. What is taken goes into `kept`."""
        for link in self._links():
            if link.name[3:] == service:
                _move(link, kept / "links" / link.parent.name / link.name)

    def restore(self, kept: Path) -> list[str]:
        """Undoes every `disable`, and returns those services. They are not started."""
        links = sorted(kept.glob("links/*/*"))
        for link in links:
            _move(link, self._path("/etc") / link.parent.name / link.name)
        return sorted({link.name[3:] for link in links})

    def control(self, action: Action, service: str) -> bool:
        return _succeeds("sh", str(self._path(f"/etc/init.d/{service}")), action)

    def _path(self, path: str) -> Path:
        return Path(self.prefix + path)

    def _links(self) -> list[Path]:
        return sorted(self._path("/etc").glob("rc[S2-5].d/S*"))


class Systemd(SysVinit):
    """A service is named without ".service". Other units, such as sockets, keep their ending."""

    HOOK_MODE = 0o644

    def hook_files(self, name: str) -> tuple[str, str]:
        return f"{UNITS}/{name}.service", f"{UNITS}/multi-user.target.wants/{name}.service"

    def hook_text(self, hook: Hook) -> str:
        command = " ".join(map(_unit_word, hook.command))
        after = " ".join(map(_unit, hook.after))
        return UNIT.format(about=hook.about, after=after, command=command)

    def services(self) -> list[str]:
        # At each boot systemd also makes a unit of every sysvinit script.
        names = {_without(name, ".sh") for name in super().services()}
        for folder in (UNITS, "/lib/systemd/system"):
            for pattern in ("*.wants/*.service", "*.wants/*.socket"):
                names |= {_without(p.name, ".service") for p in self._path(folder).glob(pattern)}
        return sorted(name for name in names if not self._masked(_unit(name)))

    def disable(self, service: str, kept: Path) -> None:
        """Masks it, which holds however the unit would have been started."""
        unit = _unit(service)
        if self._masked(unit):
            return
        (kept / "masked").mkdir(parents=True, exist_ok=True)
        (kept / "masked" / unit).touch()
        path = self._path(f"{UNITS}/{unit}")
        if os.path.lexists(path):
            _move(path, kept / "units" / unit)
        path.symlink_to(os.devnull)

    def restore(self, kept: Path) -> list[str]:
        records = sorted(kept.glob("masked/*"))
        for record in records:
            path = self._path(f"{UNITS}/{record.name}")
            if self._masked(record.name):
                path.unlink()
            if os.path.lexists(kept / "units" / record.name):
                _move(kept / "units" / record.name, path)
            record.unlink()
        _succeeds("systemctl", "daemon-reload")
        return [_without(record.name, ".service") for record in records]

    def control(self, action: Action, service: str) -> bool:
        return _succeeds("systemctl", action, _unit(service))

    def _masked(self, unit: str) -> bool:
        return os.path.realpath(self._path(f"{UNITS}/{unit}")) == os.devnull


INITS = {"sysvinit": SysVinit, "systemd": Systemd}


def running_init(prefix: str) -> SysVinit:
    """Tells the two apart as sd_booted(3) does."""
    return Systemd(prefix) if os.path.isdir(f"{prefix}/run/systemd/system") else SysVinit(prefix)


def _unit(service: str) -> str:
    return service if service.endswith((".socket", ".target")) else f"{service}.service"


def _unit_word(word: str) -> str:
    for special, escaped in {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%", "$": "$$"}.items():
        word = word.replace(special, escaped)
    return f'"{word}"'


def _without(name: str, ending: str) -> str:
    return name[: -len(ending)] if name.endswith(ending) else name


def _succeeds(*argv: str) -> bool:
    """Takes no output, as a server would hold the pipe open. It outlives the login, too."""
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
