"""The board as its files show it: clock, DPU counter, sensors, camera and monitor."""

from __future__ import annotations

import contextlib
import glob
import json
import math
import os
import re
import time
from typing import Any, Callable

from .init import running_init
from .protocol import (
    BOOT_ID_LENGTH,
    CARD,
    FORMAT,
    KRIA_APP,
    PLATFORM_FILE,
    RAM,
    StoredPlatform,
    checksum,
    from_wire,
    seal,
    ubuntu_on_kria,
)


def read(path: str) -> str:
    """Returns a file's text, or "" if it is missing, as any may be on a given image."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def replace(path: str, text: str, durable: bool = False) -> None:
    """A reader sees the old text or the new. A full disk must not stop the demo."""
    with contextlib.suppress(OSError):
        with open(f"{path}.new", "w", encoding="utf-8") as file:
            file.write(text)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(f"{path}.new", path)


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def save(path: str, fields: dict[str, Any]) -> None:
    text = json.dumps({**fields, "format": FORMAT})
    if text != read(path):
        replace(path, text, durable=True)


def load(path: str) -> dict[str, Any]:
    """Returns a stored file's values, or none if it is missing, damaged or of another format."""
    with contextlib.suppress(ValueError, AttributeError):
        fields: dict[str, Any] = json.loads(read(path))
        if fields.pop("format", None) == FORMAT:
            return fields
    return {}


class Machine:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.ram = prefix + RAM
        self.card = prefix + CARD
        self.init = running_init(prefix)
        self.platform = from_wire(StoredPlatform, load(prefix + PLATFORM_FILE))
        self.boot = read(f"{prefix}/proc/sys/kernel/random/boot_id")[:BOOT_ID_LENGTH]
        uptime = read(f"{prefix}/proc/uptime").partition(" ")[0]
        self._booted = time.monotonic() - float(uptime or 0)
        self._counter = ""
        system, model = read(f"{prefix}/etc/os-release"), read(f"{prefix}/proc/device-tree/model")
        self.is_kria_on_ubuntu = bool(ubuntu_on_kria(system, model, bool(self.find(KRIA_APP))))

    def uptime(self) -> float:
        """Returns seconds since boot. The board has no battery, so its date means nothing."""
        return time.monotonic() - self._booted

    def wait(
        self, done: Callable[[], object], seconds: float, latest_uptime: float = math.inf
    ) -> bool:
        """Returns whether it was done in time."""
        deadline = min(self.uptime() + seconds, latest_uptime)
        while not done():
            if self.uptime() > deadline:
                return False
            time.sleep(0.5)
        return True

    def find(self, pattern: str) -> list[str]:
        return sorted(glob.glob(glob.escape(self.prefix) + pattern))

    def has_job_counter(self) -> bool:
        if not self._counter:
            found = self.find("/sys/bus/platform/devices/*zyxclmm_drm/kds_custat_raw")
            found += self.find("/sys/class/drm/renderD*/device/kds_custat_raw")
            self._counter = found[0] if found else ""
        return bool(self._counter)

    def jobs(self) -> int | None:
        """Jobs given to all DPU cores. The file is empty until an xclbin has been loaded."""
        # Later XRT releases put another field in front, so count from the end.
        rows = [row for row in read(self._counter).splitlines() if "DPU" in row]
        try:
            return sum(int(row.rpartition(",")[2]) for row in rows) if rows else None
        except ValueError:
            return None

    def cores(self) -> list[str]:
        """Returns the address of each DPU core that the driver has."""
        rows = read(self._counter) if self.has_job_counter() else ""
        return re.findall(r"DPU[^,]*,(0x\w+)", rows)

    def temperature(self) -> float | None:
        """Returns the hottest of the die's sensors, in Celsius."""
        readings = []
        for raw in self.find("/sys/bus/iio/devices/iio:device*/in_temp*_raw"):
            stem = raw[: -len("raw")]
            with contextlib.suppress(ValueError):
                counts = float(read(raw)) + float(read(f"{stem}offset") or 0)
                readings.append(round(counts * float(read(f"{stem}scale")) / 1000, 1))
        # Ubuntu has them as a hwmon chip.
        for chip in [] if readings else self._chips("ams"):
            values = map(read, glob.glob(f"{glob.escape(chip)}/temp*_input"))
            readings += [round(int(value) / 1000, 1) for value in values if value.isdigit()]
        return max(readings, default=None)

    def _chips(self, name: str) -> list[str]:
        """The kernel may add a chip's place on the board to its name, as in ina226_u79."""
        paths = self.find("/sys/class/hwmon/hwmon*/name")
        return [os.path.dirname(path) for path in paths if f"{read(path)}_".startswith(f"{name}_")]

    def power(self, rail: str) -> float | None:
        """Watts on a rail: an hwmon chip's name, or BUS-ADDRESS/LABEL such as 6-0043/pout4."""
        for path in self._power_files(rail):
            with contextlib.suppress(ValueError):
                return round(int(read(path)) / 1e6, 2)
        return None

    def _power_files(self, rail: str) -> list[str]:
        device, _, label = rail.partition("/")
        if not label:
            return [f"{chip}/power1_input" for chip in self._chips(rail) if rail]
        # Linux numbers the buses as it finds them, so the given one is only the first guess.
        return [
            path[: -len("label")] + "input"
            for pattern in (device, f"*-{device.rpartition('-')[2]}")
            for path in self.find(f"/sys/bus/i2c/devices/{pattern}/hwmon/hwmon*/power*_label")
            if read(path) == label
        ]

    def cameras(self) -> list[str]:
        """Numbers of the capture devices, USB ones first. A replugged camera may be renumbered."""
        # A webcam has a second node for metadata, whose index is not 0.
        nodes = self.find("/sys/class/video4linux/video*")
        nodes = [node for node in nodes if read(f"{node}/index") in ("0", "")]
        nodes.sort(key=lambda node: "/usb" not in os.path.realpath(node))
        return [node.rpartition("video")[2] for node in nodes]

    def access(self) -> str:
        """Returns a value that changes whenever the ways into the board may have changed."""
        sockets = read(f"{self.prefix}/proc/net/tcp") + "\n" + read(f"{self.prefix}/proc/net/tcp6")
        rows = (row.split() for row in sockets.splitlines())
        signs = sorted(row[1] for row in rows if row[3:4] == ["0A"])
        signs.append(read(f"{self.prefix}/sys/class/net/p2p0/operstate"))
        with contextlib.suppress(OSError):
            signs.append(str(os.stat(f"{self.prefix}/etc/shadow").st_mtime_ns))
        return checksum(seal(signs))

    def monitor(self) -> bool | None:
        states = [read(path) for path in self.find("/sys/class/drm/*/status")]
        return "connected" in states if states else None
