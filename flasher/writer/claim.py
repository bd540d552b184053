"""Taking a drive for oneself, and letting it go. Both run in the writer, with its privileges."""

import contextlib
import errno
import os
import subprocess
import time

from assets.core.errors import Refused
from flasher.host.drives import Drive, file_drive, find_drive
from flasher.host.safety import Policy, Unfit, locked, refusal

# udev holds a drive for a moment while it probes one that has just come or been closed.
BUSY_SECONDS = 3
_SYSTEM_PATH = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin:/run/current-system/sw/bin", "LC_ALL": "C"}
_SCSI_DOOR_UNLOCK, _EJECT = 0x5381, 0x5309


def claim(drive: Drive, policy: Policy, *, reading: bool, elevated: bool) -> int:
    """Returns an exclusive descriptor on the very drive that was chosen, or raises `Refused`."""
    # A simulated card is the user's own file. With borrowed privileges, it could be anyone's.
    if elevated and drive.kind == "file":
        raise Unfit("not-a-device", drive, "is an ordinary file, not a drive", "Choose a card.")
    now = _same(drive)
    if now.kind == "file" and not os.path.isfile(now.path):
        raise _changed(drive)
    if unfit := refusal(now, policy, reading=reading):
        raise unfit
    _unmount(now)
    descriptor = _open(now, os.O_RDONLY if reading else os.O_RDWR)
    try:
        if _same(drive).size != os.lseek(descriptor, 0, os.SEEK_END) or not os.path.samestat(
            os.fstat(descriptor), os.stat(now.path)
        ):
            raise _changed(drive)
        os.lseek(descriptor, 0, os.SEEK_SET)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def eject(drive: Drive) -> str:
    """Unmounts and ejects a card whose descriptor is closed. Returns what went wrong, if any."""
    import fcntl

    if drive.kind == "file":
        return ""
    # Closing makes udev probe the card, and a desktop then mounts what it finds.
    if os.path.exists("/run/udev/control"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(["udevadm", "settle", "--timeout=3"], env=_SYSTEM_PATH, timeout=5)
    try:
        now = _same(drive)
        _unmount(now)
        # An exclusive open fails while anything has the card mounted.
        descriptor = _open(now, os.O_RDONLY)
        try:
            if now.kind == "removable":
                # Only a SCSI reader has a door to unlock.
                with contextlib.suppress(OSError):
                    fcntl.ioctl(descriptor, _SCSI_DOOR_UNLOCK)
                fcntl.ioctl(descriptor, _EJECT)
        finally:
            os.close(descriptor)
    except Unfit as unfit:
        return f"it {unfit.reason}"
    except OSError as error:
        return f"the system answered '{error.strerror}'"
    return ""


def _same(drive: Drive) -> Drive:
    try:
        now = file_drive(drive.path) if drive.kind == "file" else find_drive(drive.path)
    except (OSError, Refused) as error:
        raise _changed(drive) from error
    if now.identity != drive.identity:
        raise _changed(drive)
    return now


def _changed(drive: Drive) -> Unfit:
    reason = "is no longer the card that was chosen: it was removed or swapped"
    return Unfit("changed", drive, reason, "Put the card in and choose it again.")


def _unmount(drive: Drive) -> None:
    """Unmounts it. Lazily or by force would leave a live filesystem under the write."""
    for point in reversed(drive.mounts):
        done = subprocess.run(
            ["umount", point],
            env=_SYSTEM_PATH,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode and point in _same(drive).mounts:
            why = done.stderr.rpartition(": ")[2].strip(". \n")
            fix = f"Close {_users(point) or 'whatever is using it'}, then try again."
            raise Unfit("busy", drive, f"cannot be unmounted from {point}: {why}", fix)


def _users(point: str) -> str:
    import psutil

    def uses(process: psutil.Process) -> bool:
        paths = [process.info["cwd"], *(file.path for file in process.info["open_files"] or ())]
        return any(f"{path}/".startswith(f"{point}/") for path in paths)

    users = filter(uses, psutil.process_iter(["name", "cwd", "open_files"]))
    return ", ".join(f"{user.info['name']} (process {user.pid})" for user in users)


def _open(drive: Drive, access: int) -> int:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return _open_locked(drive, access)
        except OSError as error:
            if error.errno == errno.EROFS:
                raise locked(drive) from error
            if error.errno not in (errno.EBUSY, errno.EWOULDBLOCK):
                reason = f"cannot be opened: {error.strerror}"
                fix = "Reinsert the card and try again."
                raise Unfit("cannot-open", drive, reason, fix) from error
            if time.monotonic() > deadline:
                fix = "Close that program, or wait for it to finish."
                raise Unfit("busy", drive, "is held by another program", fix) from error
        time.sleep(0.1)


def _open_locked(drive: Drive, access: int) -> int:
    import fcntl

    exclusive = 0 if drive.kind == "file" else os.O_EXCL | os.O_DIRECT
    descriptor = os.open(drive.path, access | exclusive)
    try:
        # systemd's convention: udev leaves a locked disk unprobed.
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
