"""Kria-PYNQ's installer, and the tools around it. None reaches a network or the host's clock."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import time

from .board import PYNQ_KIT, RAM, ROOT, VENV_PACKAGES, exists, fail, faulty, read, say, wait, write

APT_LOCK = "/var/lib/dpkg/lock-frontend"
STOP_UPDATES = f"{RAM}/stop-updates"
# Seconds that the board's clock is ahead, once it has been set.
CLOCK = f"{RAM}/clock"
BEHIND = -300 * 86400
# A line for each run of the installer.
RUNS = "/var/lib/standins/installs"
JUPYTER_CONFIG = "/root/.jupyter/jupyter_notebook_config.py"


def _clock_error() -> float:
    return float(read(CLOCK) or (BEHIND if faulty("wrong-clock") else 0))


def date() -> None:
    if sys.argv[1:2] == ["-s"]:
        write(CLOCK, str(float(sys.argv[2].lstrip("@")) - time.time()))
    form = next((word[1:] for word in sys.argv if word.startswith("+")), "%c")
    say(time.strftime(form, time.localtime(time.time() + _clock_error())))


def _go_online(status: int) -> None:
    if faulty("no-internet"):
        fail("Temporary failure in name resolution", status)


def wget() -> None:
    _go_online(4)


def apt_get() -> None:
    _go_online(100)
    if abs(_clock_error()) > 86400:
        fail("E: Release file for jammy-updates is not valid yet (invalid for another 300d).", 100)
    write(APT_LOCK, "", "a")
    try:
        os.lockf(os.open(ROOT + APT_LOCK, os.O_WRONLY), os.F_TLOCK, 0)
    except OSError:
        fail(f"E: Could not get lock {APT_LOCK}. It is held by unattended-upgr", 100)


def dpkg() -> None:
    if "--configure" not in sys.argv:
        fail("dpkg: the simulated board has no list of packages", 2)


def updates() -> None:
    """The service unattended-upgrades. Told to stop, it keeps apt's lock for one more package."""
    if sys.argv[1] == "stop":
        write(STOP_UPDATES, "")
    elif faulty("apt-locked") and not os.fork():
        os.setsid()
        os.closerange(0, 3)
        write(APT_LOCK, "", "a")
        os.lockf(os.open(ROOT + APT_LOCK, os.O_WRONLY), os.F_LOCK, 0)
        while not exists(STOP_UPDATES):
            time.sleep(0.1)
        time.sleep(1)


def git() -> None:
    if sys.argv[1] == "clone":
        _go_online(128)
        os.makedirs(sys.argv[-1])
    elif sys.argv[1] == "checkout":
        with open("install.sh", "w") as script:
            script.write(f'exec "{ROOT}/usr/libexec/install-pynq" "$@"\n')


def _set_numpy(version: str) -> None:
    folder = ROOT + VENV_PACKAGES
    old = next(name for name in os.listdir(folder) if name.startswith("numpy-"))
    os.rename(f"{folder}/{old}", f"{folder}/numpy-{version}.dist-info")


def pip() -> None:
    if "numpy==1.26.4" in sys.argv:
        _go_online(1)
        _set_numpy("1.26.4")


def _stage(line: str) -> None:
    _go_online(1)
    say(line)
    wait(10)


def _copy_kit(*but: str) -> None:
    # It reports the links that are there already, once it has copied all the rest.
    with contextlib.suppress(shutil.Error):
        ignored = shutil.ignore_patterns(*but)
        shutil.copytree(ROOT + PYNQ_KIT, ROOT, symlinks=True, ignore=ignored, dirs_exist_ok=True)


def install() -> None:
    """Prints one line for each stage of the real one, and has its ways to go wrong."""
    write(RUNS, f"{sys.argv[-1]}\n", "a")
    _stage("Warning: apt-key is deprecated.")
    apt_get()
    _stage("++ python3 -m venv")
    _stage("Collecting pynqmetadata")
    if exists(JUPYTER_CONFIG):
        input("Overwrite it with default config? [y/N]")
    write(JUPYTER_CONFIG, "")
    _copy_kit("pynq_dpu*", "jupyter_notebooks")
    _stage(f"{sys.argv[-1]} notebooks")
    while faulty("install-stalls"):
        time.sleep(0.1)
    if faulty("install-fails"):
        fail("error: invalid command 'bdist_wheel'")
    _stage("Collecting pynq-dpu==2.5")
    _copy_kit()
    _stage("The following notebooks modules will be delivered:")
    subprocess.run(["systemctl", "start", "jupyter.service"], check=True)
    _stage("Collecting opencv-python")
    if "PIP_CONSTRAINT" not in os.environ:
        _set_numpy("2.2.6")
    os.close(os.open("selftest.sh", os.O_CREAT, 0o755))
    # The real one ends by looking for an address on eth0, and a KR260's first socket is eth1.
    sys.exit(1 if sys.argv[-1] == "KR260" else 0)
