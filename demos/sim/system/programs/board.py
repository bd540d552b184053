"""What the stand-ins share: the board's files, its sensors, its faults and its kernel log."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

LIBRARY = "/usr/lib/standins"
FLAGS = "/var/lib/standins/faults"
SETTINGS = "/var/lib/standins/settings.json"
FAT = "/var/lib/standins/fat"
RAM = "/run/standins"
LOADED_APP = f"{RAM}/loaded-app"
# The id and the name of the program that last opened a window.
WINDOW = f"{RAM}/window"
FRAMES, FRAMES_A_SCENE = f"{RAM}/frames", 80
COUNTER = "/sys/bus/platform/devices/amba_pl@0:zyxclmm_drm/kds_custat_raw"
SENSORS = "/sys/bus/iio/devices/iio:device0"
MONITOR = "/sys/class/drm/card0-DP-1/status"
KEYBOARD = "/dev/input/event0"
X_SOCKET = "/tmp/.X11-unix/X0"
AMS = "/sys/class/hwmon/hwmon0"
VENV = "/usr/local/share/pynq-venv"
VENV_PACKAGES = f"{VENV}/lib/python3.10/site-packages"
# A root of its own, with all that Kria-PYNQ's installer adds. Copying it over / installs that.
PYNQ_KIT = "/var/lib/standins/pynq"
PYNQ_STATE = f"{VENV_PACKAGES}/pynq/pl_server/global_pl_state.json"

ROOT = os.path.dirname(os.path.realpath(__file__))[: -len(LIBRARY)]


def read(path: str) -> str:
    try:
        with open(ROOT + path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def write(path: str, text: str, mode: str = "w") -> None:
    os.makedirs(os.path.dirname(ROOT + path), exist_ok=True)
    with open(ROOT + path, mode, encoding="utf-8") as file:
        file.write(text)


def overwrite(path: str, text: str) -> None:
    """Rewrites a file without truncating it, as a reader of sysfs never finds one empty."""
    try:
        descriptor = os.open(ROOT + path, os.O_WRONLY)
    except OSError:
        return
    os.ftruncate(descriptor, os.write(descriptor, text.encode()))
    os.close(descriptor)


def remove(path: str) -> None:
    if exists(path):
        os.unlink(ROOT + path)


def exists(path: str) -> bool:
    return os.path.exists(ROOT + path)


def settings() -> dict[str, Any]:
    # Stand-ins import json and re late, as either takes longer than the rest of a short tool.
    import json

    found: dict[str, Any] = json.loads(read(SETTINGS))
    return found


def faulty(name: str) -> bool:
    return exists(f"{FLAGS}/{name}")


def wait(seconds: float) -> None:
    """Waits for what takes this long on hardware."""
    time.sleep(seconds * settings()["pace"])


def tell_machine(line: str) -> None:
    try:
        descriptor = os.open(f"{ROOT}/dev/machine", os.O_WRONLY | os.O_NONBLOCK)
        os.write(descriptor, f"{line}\n".encode())
        os.close(descriptor)
    except OSError:
        pass


def ask_machine(line: str, path: str) -> None:
    """Has the machine make `path`, unless that exists."""
    if not exists(path):
        tell_machine(line)
    while not exists(path):
        time.sleep(0.005)


def kernel(text: str) -> None:
    write(f"{RAM}/dmesg", f"{text}\n", "a")
    tell_machine(f"kernel {text}")


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, flush=True)


def complain(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def fail(text: str, status: int = 1) -> NoReturn:
    complain(text)
    sys.exit(status)


def is_root() -> bool:
    return os.environ.get("USER", "root") == "root"


def has_display() -> bool:
    found = os.environ.get("DISPLAY") in (":0", ":0.0") and exists(X_SOCKET)
    # GDM's login screen has a server, and lets nobody use it.
    if found and exists("/etc/gdm3"):
        complain("Authorization required, but no authorization protocol specified")
        return False
    return found


# The Zynq UltraScale+ system monitor's own constants.
OFFSET, SCALE = -36058, 7.771514892
CHANNELS = ("in_temp0_ps_temp", "in_temp1_remote_temp", "in_temp2_pl_temp")
IDLE_CELSIUS, IDLE_WATTS = 46.0, 0.6


def raw_temperature(celsius: float) -> str:
    return f"{round(celsius * 1000 / SCALE - OFFSET)}\n"


def power_file(rail: str) -> str:
    """Returns the reading of a rail named as DEVICE/LABEL, or by its chip."""
    device, _, label = rail.partition("/")
    if not label:
        return "/sys/class/hwmon/hwmon1/power1_input"
    return f"/sys/bus/i2c/devices/{device}/hwmon/hwmon1/power6_input"
