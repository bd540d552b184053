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
from typing import Any

from ..files import read, write
from ..init import running_init
from . import authorize

KEPT = ".dpudeck/lockdown-1"
KEYS = ".ssh/authorized_keys"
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


class Lockdown:
    def __init__(self, prefix: str, home: str) -> None:
        self.root = Path(prefix or "/")
        self._prefix, self._home = prefix, home
        self.kept = Path(prefix + home, KEPT)
        self._keys = Path(prefix + home, KEYS)
        self._init = running_init(prefix)

    def survey(self, stock: str) -> dict[str, Any]:
        found = [PORTS[port] for port in sorted(set(self._listeners().values()))]
        if self._broadcasting():
            found.insert(0, ACCESS_POINT)
        return {
            "stock_password": self._password_is(stock),
            "open": found,
            "locked": self.kept.exists(),
        }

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
        _chpasswd(password, hashed)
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
            _chpasswd(read(self.kept / "hash"), hashed=True)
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
            write(self._keys, "".join(others))
        shutil.rmtree(self.kept)

    def _hash(self) -> str:
        found = re.search(r"^root:([^:]*):", read(self.root / "etc/shadow"), re.MULTILINE)
        if not found:
            raise OSError("/etc/shadow has no line for root")
        return found[1]

    def _password_is(self, stock: str) -> bool:
        try:
            crypt = __import__("crypt").crypt
            return self._hash() in ("", crypt(stock, self._hash() or "xx"))
        except (ImportError, OSError):
            return not (self.kept / "hash").exists()

    def _listeners(self) -> dict[str, int]:
        """Returns the inode and port of each socket that listens on one of PORTS."""
        tables = read(self.root / "proc/net/tcp") + read(self.root / "proc/net/tcp6")
        rows = (row.split() for row in tables.splitlines())
        ports = {row[9]: int(row[1][-4:], 16) for row in rows if row[3:4] == ["0A"]}
        return {inode: port for inode, port in ports.items() if port in PORTS}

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


def _chpasswd(secret: str, hashed: bool) -> None:
    line, options = f"root:{secret}\n".encode(), ["-e"] if hashed else []
    done = subprocess.run(["chpasswd", *options], input=line, capture_output=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip() or "chpasswd failed")


def main(prefix: str, home: str, action: str, arguments: list[Any]) -> object:
    try:
        return getattr(Lockdown(prefix, home), action)(*arguments)
    finally:
        if action != "survey":
            # Booths are switched off at the wall.
            subprocess.run(["sync"])
