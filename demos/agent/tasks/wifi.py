"""Joins an Ultra96 to a Wi-Fi network with Avnet's script, or forgets the network."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

from ..commands import call, leave_login
from ..files import read, write, zeroed_afterwards
from ..init import Hook, running_init
from .lockdown import Lockdown

HOOK = "dpudeck-wifi"
# Avnet's script copies the settings here, and the image brings wlan0 up from the copy at boot.
SYSTEM_COPY = "/etc/wpa_supplicant.conf"
NO_NETWORK = "ctrl_interface=/var/run/wpa_supplicant\n"
# Holds "joined" or "failed", once a join has ended.
OUTCOME = "/run/dpudeck-wifi"
SECONDS_AT_BOOT = 60
# Avnet's script ends the access point, and then waits for DHCP without end. So a network that
# comes late is still joined. A fixed address is there with no network, hence the link's state.
JOIN = (
    'cd "$1$2" || exit; sh ./wifi.sh & for n in $(seq "$3"); do sleep 1; '
    'grep -qx up "$1/sys/class/net/wlan0/operstate" && ip -o -4 addr | grep -q "wlan0.*inet" && '
    'exit 0; done; sh "$1/etc/init.d/ultra96-ap-setup.sh" start; exit 1'
)


class Wifi:
    def __init__(self, prefix: str, home: str) -> None:
        self._prefix, self._home = prefix, home
        self._init = running_init(prefix)
        self._settings = Path(prefix + home, "wpa_supplicant.conf")

    def store(self, settings: str) -> None:
        self._allow_access_point()
        _replace_key(self._settings, settings)

    def join_at_boot(self) -> None:
        about = "Joins Wi-Fi at boot. 'dpudeck wifi --forget' removes this file."
        path = {"PATH": os.environ["PATH"]}
        self._init.install_hook(Hook(HOOK, about, self._command(SECONDS_AT_BOOT), path))

    def stored(self) -> str:
        return read(self._settings)

    def join(self, seconds: int) -> bool:
        """Returns whether the network gave an address in time. If not, the access point is up."""
        call("ip", "addr", "flush", "dev", "wlan0", timeout=10)
        return subprocess.run(self._command(seconds)).returncode == 0

    def go_back_to(self, settings: str) -> None:
        self.store(settings)
        _replace_key(Path(self._prefix + SYSTEM_COPY), settings)
        self.join_at_boot()
        self._init.control("start", HOOK)

    def forget(self) -> None:
        self._allow_access_point()
        self._init.remove_hook(HOOK)
        with zeroed_afterwards(self._settings):
            self._settings.unlink(missing_ok=True)
        copy = Path(self._prefix + SYSTEM_COPY)
        if read(copy):
            _replace_key(copy, NO_NETWORK)
        call("sync", timeout=50)

    def _command(self, seconds: int) -> list[str]:
        return ["sh", "-c", JOIN, HOOK, self._prefix, self._home, str(seconds)]

    def _allow_access_point(self) -> None:
        """It is the way in when there is no network, so a lock-down must not hold it closed."""
        Lockdown(self._prefix, self._home).switch_access_point(on=True)


def _replace_key(path: Path, settings: str) -> None:
    with zeroed_afterwards(path):
        write(path, settings)


def main(prefix: str, home: str, settings: str | None, seconds: int) -> None:
    """Joins the network in `settings`, or with none forgets it.

    Only a network that answers is joined at boot. Otherwise the earlier one is, if there was one.
    """
    wifi, init, outcome = Wifi(prefix, home), running_init(prefix), Path(prefix + OUTCOME)
    if settings is None:
        wifi.forget()
        return
    earlier = wifi.stored() if init.has_hook(HOOK) else ""
    outcome.unlink(missing_ok=True)
    init.remove_hook(HOOK)
    wifi.store(settings)
    if not os.fork():
        # Joining may cut the link.
        leave_login()
        # Time for the answer to reach the laptop.
        time.sleep(1)
        joined = wifi.join(seconds)
        if joined:
            wifi.join_at_boot()
        elif earlier:
            wifi.go_back_to(earlier)
        else:
            wifi.forget()
        write(outcome, "joined" if joined else "failed")
        os._exit(0)
