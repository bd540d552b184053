"""Finds what is open to visitors, and closes it.

What each step replaces is kept under KEPT before the change is made, so that `undo` also mends
a lock-down that was cut short.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, Container

from ..files import read, write
from ..init import running_init
from ..protocol import HOLD_JUPYTER
from . import authorize

KEPT = ".dpudeck/lockdown-1"
PORTS = {
    21: "ftp",
    23: "telnet",
    80: "web app",
    1534: "tcf-agent",
    5006: "dashboard",
    8888: "JupyterLab",
}
# Parts of the names of the services that listen there.
SERVICES = re.compile(
    "inetd|telnet|ftp|tcf-agent|ultra96-startup-page|python-webserver|jupyter|(som|kria)-dashboard"
)
ACCESS_POINT = "access point"
# The access point's init script also loads and unloads the Wi-Fi driver, which a link over
# wlan0 needs. So the script stays, and its network is switched off in these files.
AP_FILES = "usr/share/wpa_ap/wpa_ap*.conf"
AP_OFF = "\n\tdisabled=1"

SUDOERS, SUDO_RULE = "/etc/sudoers.d/dpudeck", "{} ALL=(ALL) NOPASSWD:ALL\n"
# Kria-PYNQ's service, which runs as root. The salt is that of its published password's hash.
JUPYTER, JUPYTER_PORT, JUPYTER_SALT = "jupyter", 9090, "46c5ef4fa52f"
JUPYTER_SETTINGS = "root/.jupyter/jupyter_notebook_config"
# Disabling is not enough, as PYNQ's clear_pl_statefile requires it at each boot. A mask would fail
# that and the installer, while a unit whose condition is false counts as started.
NEVER_STARTS = """# Kria-PYNQ runs JupyterLab as root, on port 9090, with a well-known password.
# To use it, change that password, delete this file, and enable the service.
[Unit]
ConditionPathExists=!/
"""


class Lockdown:
    # Whose password the image publishes.
    account = "root"

    def __init__(self, prefix: str, home: str) -> None:
        """`home` is that of the account that gets the key."""
        self.root = Path(prefix or "/")
        self._prefix, self._home = prefix, home
        self.kept = Path(prefix + home, KEPT)
        self._keys = Path(prefix + home, authorize.KEYS)
        self._init = running_init(prefix)

    def survey(self, stock: str) -> dict[str, Any]:
        return {
            "stock_password": self._password_is(stock),
            "open": self.doors(),
            "locked": self.kept.exists(),
        }

    def doors(self) -> list[str]:
        found = [PORTS[port] for port in sorted(set(self._listeners().values()))]
        return [ACCESS_POINT, *found] if self._broadcasting() else found

    def add_key(self, key: str) -> None:
        if not self.kept.exists():
            self.kept.mkdir(0o700, parents=True)
            write(self.kept / "earlier-keys", read(self._keys))
        # Another laptop's key may be noted already.
        noted = read(self.kept / "key").splitlines()
        write(self.kept / "key", "\n".join(dict.fromkeys([*noted, key])))
        authorize.main(self._prefix, self._home, key)

    def set_password(self, password: str, hashed: bool = False) -> None:
        if not (self.kept / "hash").exists():
            write(self.kept / "hash", self._hash())
        before = self._hash()
        _chpasswd(self.account, password, hashed)
        if self._hash() == before != password:
            raise OSError("chpasswd left the password as it was")

    def close(self, keep_access_point: bool) -> None:
        for service in filter(SERVICES.search, self._init.services()):
            self._init.disable(service, self.kept)
            self._init.control("stop", service)
        # UltraZed's script stops the wrong program, and its web server lives on.
        self._end_listeners()
        if not keep_access_point:
            self.switch_access_point(on=False)
        deadline = time.monotonic() + 10
        while time.monotonic() < deadline and (
            self._listeners() or (self._broadcasting() and not keep_access_point)
        ):
            time.sleep(0.1)

    def undo(self, own_key: str) -> None:
        if (self.kept / "hash").exists():
            _chpasswd(self.account, read(self.kept / "hash"), hashed=True)
        self.switch_access_point(on=True)
        for service in self._init.restore(self.kept):
            self._init.control("start", service)
        ours = {
            line.split()[1] for line in (*read(self.kept / "key").splitlines(), own_key) if line
        }
        # A key from before may be all that a show has to log in with.
        ours -= set(read(self.kept / "earlier-keys").split())
        lines = read(self._keys).splitlines(keepends=True)
        others = [line for line in lines if not ours & set(line.split())]
        if others != lines:
            authorize.store(self._keys, "".join(others))
        shutil.rmtree(self.kept)

    def _hash(self) -> str:
        found = re.search(rf"(?m)^{self.account}:([^:]*):", read(self.root / "etc/shadow"))
        if not found:
            raise OSError(f"/etc/shadow has no line for {self.account}")
        return found[1]

    def _password_is(self, stock: str) -> bool:
        try:
            crypt = __import__("crypt").crypt
            return self._hash() in ("", crypt(stock, self._hash() or "xx"))
        except (ImportError, OSError):
            return not (self.kept / "hash").exists()

    def _listeners(self, wanted: Container[int] = PORTS) -> dict[str, int]:
        """Returns the inode and port of each socket that listens on one of those ports."""
        tables = read(self.root / "proc/net/tcp") + read(self.root / "proc/net/tcp6")
        rows = (row.split() for row in tables.splitlines())
        ports = {row[9]: int(row[1][-4:], 16) for row in rows if row[3:4] == ["0A"]}
        return {inode: port for inode, port in ports.items() if port in wanted}

    def _end_listeners(self) -> None:
        sockets = {f"socket:[{inode}]" for inode in self._listeners()}
        for path in glob.glob(f"{glob.escape(str(self.root))}/proc/[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                process = int(Path(path).parts[-3])
                # systemd itself holds the socket of a service that it starts on demand.
                if process != 1 and os.readlink(path) in sockets:
                    os.kill(process, signal.SIGTERM)

    def _broadcasting(self) -> bool:
        return read(self.root / "sys/class/net/p2p0/operstate").strip() == "up"

    def switch_access_point(self, on: bool) -> None:
        changed = False
        for path in self.root.glob(AP_FILES):
            before = read(path)
            after = before.replace(AP_OFF, "")
            if not on:
                after = after.replace("network={", "network={" + AP_OFF)
            if after != before:
                write(path, after, 0o644)
                changed = True
        pid = read(self.root / "var/run/wpa_p2p0.pid").strip()
        if changed and pid.isdigit():
            # On this signal wpa_supplicant reads its file again.
            with contextlib.suppress(OSError):
                os.kill(int(pid), signal.SIGHUP)


class UbuntuLockdown(Lockdown):
    """Its owner's machine. Whatever else listens is theirs, and is neither reported nor stopped."""

    def __init__(self, prefix: str, home: str, account: str) -> None:
        super().__init__(prefix, home)
        # Not in the account's home, where it could choose the hash that `undo` sets.
        self.account, self.kept = account, self.root / "home/root" / KEPT
        self._sudoers, self._hold = Path(prefix + SUDOERS), Path(prefix + HOLD_JUPYTER)

    def doors(self) -> list[str]:
        # Others use that port too, such as ROS's bridge.
        is_open = self._has_stock_jupyter() and self._listeners([JUPYTER_PORT])
        return ["JupyterLab"] if is_open else []

    def allow_sudo(self) -> None:
        """Lets the key do the whole job of a password that dpudeck never sends over SSH."""
        if not self._sudoers.exists():
            write(self.kept / "sudo", "")
        self.write_sudo_rule()

    def write_sudo_rule(self) -> None:
        write(self._sudoers, SUDO_RULE.format(self.account), 0o440)

    def assume_earlier(self, password_hash: str) -> None:
        """For a ready card, whose seed changed the password before a lock-down could note it."""
        self.kept.mkdir(0o700, parents=True, exist_ok=True)
        write(self.kept / "earlier-keys", read(self._keys))
        write(self.kept / "hash", password_hash)

    def close(self, keep_access_point: bool) -> None:
        if self._has_stock_jupyter():
            if not self._hold.exists():
                write(self.kept / JUPYTER, "")
            hold_jupyter(self._prefix)
            self._init.control("stop", JUPYTER)

    def undo(self, own_key: str) -> None:
        if (self.kept / "sudo").exists():
            self._sudoers.unlink(missing_ok=True)
        if (self.kept / JUPYTER).exists():
            self._hold.unlink(missing_ok=True)
            subprocess.run(["systemctl", "daemon-reload"], check=True)
            self._init.control("start", JUPYTER)
        super().undo(own_key)

    def _password_is(self, stock: str) -> bool:
        # The owner may have locked or deleted the account.
        can_log_in = re.search(rf"(?m)^{self.account}:[^!*]", read(self.root / "etc/shadow"))
        return bool(can_log_in) and super()._password_is(stock)

    def _has_stock_jupyter(self) -> bool:
        """Returns whether it runs, or starts at boot, and has no password of the owner's."""
        runs = (self.root / f"sys/fs/cgroup/system.slice/{JUPYTER}.service").exists()
        # `jupyter notebook password` writes the second, which overrides the first.
        settings = [read(self.root / f"{JUPYTER_SETTINGS}.{ending}") for ending in ("py", "json")]
        hashes = re.findall(
            r"""(?m)^[^#\n]*password"? *[=:] *u?['"](.*?)['"]""", "\n".join(settings)
        )
        is_own = hashes and hashes[-1] and JUPYTER_SALT not in hashes[-1]
        starts = JUPYTER in self._init.services() and not self._hold.exists()
        return (runs or starts) and not is_own


def hold_jupyter(prefix: str) -> Path:
    """Keeps it from starting, and returns the file that does so."""
    hold = Path(prefix + HOLD_JUPYTER)
    hold.parent.mkdir(parents=True, exist_ok=True)
    write(hold, NEVER_STARTS, 0o644)
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    return hold


def _chpasswd(account: str, secret: str, hashed: bool) -> None:
    line, options = f"{account}:{secret}\n".encode(), ["-e"] if hashed else []
    done = subprocess.run(["chpasswd", *options], input=line, capture_output=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip() or "chpasswd failed")


def main(prefix: str, home: str, account: str, action: str, arguments: list[Any]) -> object:
    """`account` is the stock one of an Ubuntu image, and empty on any other."""
    lockdown = UbuntuLockdown(prefix, home, account) if account else Lockdown(prefix, home)
    try:
        return getattr(lockdown, action)(*arguments)
    finally:
        if action != "survey":
            # Booths are switched off at the wall.
            subprocess.run(["sync"])
