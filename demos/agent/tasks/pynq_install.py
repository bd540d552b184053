"""Starts Kria-PYNQ's installer as a job that needs no laptop, or only mends its numpy."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import TextIO

from .. import kria
from ..commands import call, leave_login
from ..files import write
from ..machine import Machine, remove, save
from ..protocol import VENV
from .lockdown import hold_jupyter
from .pynq_progress import FOLDER, LOCK, LOG, STATE, is_running

REPOSITORY = "https://github.com/Xilinx/Kria-PYNQ.git"
# Of July 2024. The tag v3.0 lacks its build dependencies and its pins.
COMMIT = "21bf5e18a6dba20babe99108ac697d2cdc49645f"
SITES = ("github.com", "pypi.org")
# Later releases of OpenCV need numpy 2, and of setuptools a newer `packaging` than Ubuntu's.
CONSTRAINTS = "numpy<2\nopencv-python<4.12\nsetuptools<71\n"
APT_SETTINGS = (
    'DPkg::Lock::Timeout "3600";\nDpkg::Options {"--force-confdef";"--force-confold";};\n'
)
TOOLS = ("git", "build-essential", "pkg-config", "python3-wheel")
UPDATERS = ("apt-daily.timer", "apt-daily-upgrade.timer", "unattended-upgrades.service")
APT_LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock")
# Seconds. apt refuses package lists that seem to come from the future.
CLOCK_SLACK = 300


class Installer:
    def __init__(self, prefix: str, log: TextIO, lock: TextIO) -> None:
        self._prefix, self._log, self._lock = prefix, log, lock
        self._checkout = f"{prefix}{FOLDER}/Kria-PYNQ"
        self._pip = f"{prefix}{VENV}/bin/python3", "-m", "pip"
        # Nobody is there to answer, and the installer gives its notebooks to LOGNAME.
        self._env = dict(os.environ, DEBIAN_FRONTEND="noninteractive", LC_ALL="C.UTF-8")
        self._env.update(HOME=f"{prefix}/root", LOGNAME="root", PYTHONUNBUFFERED="1")
        for name, text in {"PIP_CONSTRAINT": CONSTRAINTS, "APT_CONFIG": APT_SETTINGS}.items():
            self._env[name] = f"{prefix}{FOLDER}/{name.lower()}"
            write(Path(self._env[name]), text, 0o644)

    def _run(self, *words: str, check: bool = True, folder: str = "/") -> None:
        print("+", shlex.join(words), file=self._log, flush=True)
        # It shares the lock, so that no second job starts even if this process is killed.
        subprocess.run(
            words,
            cwd=folder,
            env=self._env,
            stdout=self._log,
            stderr=self._log,
            pass_fds=[self._lock.fileno()],
            check=check,
        )

    def install(self, board: str) -> None:
        with contextlib.ExitStack() as afterwards:
            afterwards.callback(shutil.rmtree, self._checkout, ignore_errors=True)
            if shutil.which("cloud-init"):
                self._run("cloud-init", "status", "--wait", check=False)
            self._pause_updates(afterwards)
            self._run("dpkg", "--configure", "--pending", "--force-confold", check=False)
            self._run("apt-get", "update")
            self._run("apt-get", "install", "--yes", *TOOLS)
            shutil.rmtree(self._checkout, ignore_errors=True)
            self._run("git", "clone", "--no-checkout", REPOSITORY, self._checkout)
            self._run("git", "checkout", "--quiet", COMMIT, folder=self._checkout)
            if os.path.exists(self._pip[0]):
                # Only building it fetches the runtime, and a failure of that goes unnoticed.
                self._run(*self._pip, "uninstall", "--yes", "pynq-dpu", check=False)
                self._run(*self._pip, "cache", "remove", "pynq_dpu", check=False)
            self._hold_jupyter(afterwards)
            # On a second run Jupyter asks a question, and fails if its input has ended.
            script = 'yes "" | bash install.sh -b "$0"'
            self._run("sh", "-c", script, board, check=False, folder=self._checkout)
            # Its status is 0 after some failures, and 1 after a success with no cable in eth0.
            # The last thing that it makes is this.
            if not os.access(f"{self._checkout}/selftest.sh", os.X_OK):
                raise RuntimeError("The installer stopped before its end.")

    def mend(self) -> None:
        self._run(*self._pip, "install", "numpy==1.26.4", "opencv-python")

    def _pause_updates(self, afterwards: contextlib.ExitStack) -> None:
        """Stopped in this way, an update first finishes the package that it has begun."""
        for unit in UPDATERS:
            if not _systemctl("is-active", unit):
                afterwards.callback(_systemctl, "start", unit)
        self._run("systemctl", "stop", *reversed(UPDATERS), check=False)
        while any(_is_locked(self._prefix + path) for path in APT_LOCKS):
            time.sleep(1)

    def _hold_jupyter(self, afterwards: contextlib.ExitStack) -> None:
        """Comes first, so that the server never listens, whatever cuts the job short."""
        hold = hold_jupyter(self._prefix)

        @afterwards.callback
        def switch_off() -> None:
            if not os.path.exists(f"{self._prefix}/lib/systemd/system/jupyter.service"):
                hold.unlink()
            for action in ("disable", "stop"):
                _systemctl(action, "jupyter")


def _systemctl(action: str, unit: str) -> int:
    return call("systemctl", action, unit, timeout=120)[0]


def _is_locked(path: str) -> bool:
    try:
        with open(path) as file:
            os.lockf(file.fileno(), os.F_TEST, 0)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


def _unreachable() -> str:
    """Checks no certificate, since the clock may be wrong. Status 8 is a server's own refusal."""
    for site in SITES:
        words = "wget", "--spider", "--no-check-certificate", "--tries=2", "--timeout=10"
        if call(*words, f"https://{site}/", timeout=30)[0] not in (0, 8):
            return site
    return ""


def _set_clock(prefix: str, now: float) -> bool:
    """Returns whether it did. A time server is believed before the laptop."""
    if os.path.exists(f"{prefix}/run/systemd/timesync/synchronized"):
        return False
    is_wrong = abs(int(call("date", "+%s", timeout=10)[1]) - now) > CLOCK_SLACK
    return is_wrong and not call("date", "-s", f"@{now:.0f}", timeout=10)[0]


def main(prefix: str, board: str, only_numpy: bool, now: float) -> dict[str, object]:
    """`board` is KV260 or KR260, and `now` the laptop's time."""
    machine = Machine(prefix)
    os.umask(0o022)
    os.makedirs(prefix + FOLDER, exist_ok=True)
    # Two laptops may ask at once.
    turn = os.open(prefix + FOLDER, os.O_RDONLY)
    fcntl.flock(turn, fcntl.LOCK_EX)
    if is_running(prefix):
        return {}
    # The installer adds PYNQ's driver to the device tree, beside that of any other design.
    if not only_numpy and (design := kria.loaded_design(machine)) and design.route != "pynq":
        return {"design": design.name}
    started = time.monotonic()
    if site := _unreachable():
        return {"unreachable": site}
    clock_set = _set_clock(prefix, now + time.monotonic() - started)
    with open(prefix + LOCK, "w") as lock, open(prefix + LOG, "w") as log:
        fcntl.flock(lock, fcntl.LOCK_EX)
        job, state = Installer(prefix, log, lock), {"boot": machine.boot, "outcome": ""}
        save(prefix + STATE, state)
        if os.fork():
            return {"clock_set": clock_set}
        try:
            os.close(turn)
            leave_login()
            state["outcome"] = "failed"
            if not only_numpy:
                job.install(board)
            job.mend()
            state["outcome"] = "finished"
        except Exception as error:
            print(error, file=log, flush=True)
        finally:
            call("sync", timeout=600)
            save(prefix + STATE, state)
            # A daemon that the installer left may hold this file's lock for ever.
            remove(prefix + LOCK)
            os._exit(0)
