"""The drives of this computer, as the kernel describes them."""

import functools
import os
import re
import stat
import struct
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import Struct

from assets.core.errors import Refused
from assets.core.events import CancelFlag
from assets.core.text import plain, size, suggestion
from flasher.host.sysfs import Sysfs, Usage, attribute


@functools.lru_cache(maxsize=64)
def read_labels(path: str, edition: str) -> tuple[str, ...]:
    """Reads FAT and ext labels off the drive, if that is allowed, for where no udev daemon does.

    It is read again when `edition` changes.
    """
    try:
        with open(path, "rb", buffering=0) as drive:
            table = _sectors(drive, 0)
            starts = struct.unpack_from("<8xI4x8xI4x8xI4x8xI4x", table, 446)
            volumes = [table]
            if table[510:512] == b"\x55\xaa":
                volumes += [_sectors(drive, start) for start in starts if start]
    except OSError:
        return ()
    labels = (_label(head).split(b"\0")[0].decode(errors="replace").strip() for head in volumes)
    return tuple(label for label in labels if label not in ("", "NO NAME"))


def _sectors(drive: BinaryIO, first: int) -> bytes:
    within = first * 512 < drive.seek(0, 2)
    drive.seek(first * 512 if within else 0)
    return drive.read(2048 if within else 0).ljust(2048, b"\0")


def _label(head: bytes) -> bytes:
    if head[1080:1082] == b"\x53\xef":
        return head[1144:1160]
    if head[82:87] == b"FAT32":
        return head[71:82]
    return head[43:54] if head[54:57] == b"FAT" else b""


Kind = Literal["sd", "removable", "external", "loop", "internal", "emmc", "virtual", "file"]

WRITES_CARDS = sys.platform == "linux"
POLL_SECONDS = 1.0
_VIRTUAL = re.compile(r"(ram|zram|dm-|md|nbd|zd|sr|fd|mtdblock)\d.*|mmcblk\d+(boot\d|rpmb|gp\d)")


class Drive(Struct, frozen=True):
    """`identity` changes when the card or its reader does. `use` says why the system needs it."""

    path: str
    size: int
    model: str
    kind: Kind
    identity: str
    labels: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()
    locked: bool = False
    use: str = ""
    backing_file: str = ""

    @property
    def name(self) -> str:
        return os.path.basename(self.path) if self.kind == "file" else self.path

    @property
    def summary(self) -> str:
        labels = f", labelled {', '.join(self.labels)}" if self.labels else ""
        return f"{self.model}, {size(self.size)}{labels}"


def file_drive(path: Path | str) -> Drive:
    """Returns an existing file as a card. Only the simulator offers one."""
    status = os.stat(path)
    identity = f"{status.st_dev}:{status.st_ino}"
    labels = read_labels(str(path), str(status.st_mtime_ns))
    return Drive(
        str(path),
        status.st_size,
        "Simulated card",
        "file",
        identity,
        labels,
        backing_file=str(path),
    )


def list_drives(machine: Sysfs | None = None, *, loop_labels: bool = False) -> list[Drive]:
    """Returns every disk and card slot, cards first.

    Virtual devices and idle loops are left out.
    """
    machine = machine or this_machine()
    usage = Usage(machine)
    disks = (disk for disk in machine.disks() if not _VIRTUAL.fullmatch(disk.name))
    drives = (_describe(machine, usage, disk, loop_labels) for disk in disks)
    shown = [drive for drive in drives if drive.size or drive.kind == "removable"]
    return sorted(shown, key=lambda d: (d.kind not in ("sd", "removable"), len(d.path), d.path))


def find_drive(path: str) -> Drive:
    """Returns the whole drive behind a device path or a link to one."""
    machine = this_machine()
    try:
        status = os.stat(path)
    except OSError as error:
        drives = list_drives()
        near = suggestion(path, (d.path for d in drives if d.kind in ("sd", "removable")))
        fix = wsl_advice(drives) or f"{near}Put the card in, and see 'dpudeck cards' for its name."
        raise Refused("no-such-device", f"There is no device {path}.", fix) from error
    if not stat.S_ISBLK(status.st_mode):
        stray = " A tool may have made it while no card was in: if so, delete it."
        fix = f"See 'dpudeck cards' for the card's name.{stray if path.startswith('/dev/') else ''}"
        what = "an ordinary file, not a drive" if stat.S_ISREG(status.st_mode) else "not a drive"
        raise Refused("not-a-device", f"{path} is {what}.", wsl_advice(list_drives()) or fix)
    node = machine.node(f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}")
    if not node.exists():
        raise Refused("no-such-device", f"Nothing is behind {path}.", "See 'dpudeck cards'.")
    if (node / "partition").exists():
        fix = f"Name the whole drive: /dev/{node.parent.name}."
        raise Refused("partition", f"{path} is one partition of a drive.", fix)
    return _describe(machine, Usage(machine), node, loop_labels=True)


def wsl_advice(drives: Iterable[Drive], source: str = "SOURCE") -> str:
    """Returns what to do if this is WSL and no reader is attached, since no card would appear."""
    if not WRITES_CARDS or any(d.kind in ("sd", "removable", "external", "file") for d in drives):
        return ""
    release = attribute(this_machine().root / "proc/sys/kernel/osrelease")
    # A kernel that the user built may have any name, and sudo drops the variable.
    if "microsoft" not in release.lower() and "WSL_DISTRO_NAME" not in os.environ:
        return ""
    return (
        "WSL sees no card reader unless usbipd attaches one. Run dpudeck on Windows itself, or run "
        f"'dpudeck flash {source} --to-file card.img' in your folder under /mnt/c/Users, and write "
        "that file with balenaEtcher or Raspberry Pi Imager."
    )


def watch_drives(
    source: Callable[[], list[Drive]], changed: Callable[[list[Drive]], None], stop: CancelFlag
) -> None:
    """Reports the list at once and after each change, until `stop` is set."""
    wait = _udev_waiter(stop) or stop.wait
    last = None
    while not stop.is_set():
        if (drives := source()) != last:
            changed(last := drives)
        # udev only hastens the next look: it does not announce mounts, and may not be running.
        wait(POLL_SECONDS)


def this_machine() -> Sysfs:
    if not WRITES_CARDS:
        raise Refused(
            "linux-only",
            "dpudeck reads and writes cards only on Linux.",
            "The app's First boot and Images screens open Raspberry Pi Imager or balenaEtcher on a "
            "checked image. To write a card from a command, give flash --to-file card.img in place "
            "of --to, and open that file in one of them.",
        )
    return Sysfs()


def _udev_waiter(stop: CancelFlag) -> Callable[[float], object] | None:
    if not os.path.exists("/run/udev/control"):
        return None
    try:
        import pyudev

        monitor = pyudev.Monitor.from_netlink(pyudev.Context())
        monitor.filter_by("block")
        monitor.start()
    except (ImportError, OSError):
        return None

    def wait(seconds: float) -> None:
        try:
            monitor.poll(seconds)
        except OSError:
            # Once a burst of events has overflowed its socket, every poll fails at once.
            stop.wait(seconds)

    return wait


def _describe(machine: Sysfs, usage: Usage, disk: Path, loop_labels: bool) -> Drive:
    kind, path = _kind(disk), f"/dev/{disk.name}"
    sectors = int(attribute(disk / "size") or 0)
    backing_file = attribute(disk / "loop/backing_file")
    marks = ("dev", "diskseq", "size", "device/cid", "device/wwid")
    identity = ":".join([str(disk), *(attribute(disk / mark) for mark in marks)])
    found = [machine.properties(node) for node in machine.with_partitions(disk)]
    labels = tuple(filter(None, map(_udev_label, found)))
    plausible = kind in ("sd", "removable", "external") or (kind == "loop" and loop_labels)
    if sectors and plausible and "USEC_INITIALIZED" not in found[0]:
        sectors_written = "".join(attribute(disk / "stat").split()[6:7])
        labels = read_labels(str(machine.root / "dev" / disk.name), identity + sectors_written)
    return Drive(
        path=path,
        size=sectors * 512,
        model=_one_line(_model(disk, kind, backing_file)),
        kind=kind,
        identity=identity,
        labels=tuple(map(_one_line, labels)),
        mounts=usage.mounts(disk),
        locked=attribute(disk / "ro") == "1",
        use=next(usage.purposes(disk), ""),
        backing_file=backing_file,
    )


def _kind(disk: Path) -> Kind:
    if _VIRTUAL.fullmatch(disk.name):
        return "virtual"
    if disk.name.startswith("loop"):
        return "loop"
    if disk.name.startswith("mmcblk"):
        # A built-in reader says removable=0, just as soldered eMMC does.
        return "sd" if attribute(disk / "device/type") in ("SD", "SDcombo") else "emmc"
    # The bus decides, since a hot-plug SATA port says removable=1.
    if not any(re.fullmatch(r"usb\d+", part) for part in disk.parts):
        return "internal"
    return "removable" if attribute(disk / "removable") == "1" else "external"


def _model(disk: Path, kind: Kind, backing_file: str) -> str:
    if kind == "loop":
        return f"Loop device on {os.path.basename(backing_file)}"
    if kind in ("sd", "emmc"):
        return f"{'SD card' if kind == 'sd' else 'eMMC'} {attribute(disk / 'device/name')}"
    vendor, model = attribute(disk / "device/vendor"), attribute(disk / "device/model")
    return f"{'' if vendor == 'ATA' else vendor} {model}" if model else "Disk"


def _udev_label(properties: dict[str, str]) -> str:
    encoded = properties.get("ID_FS_LABEL_ENC", "")
    return re.sub(r"\\x([0-7][0-9a-f])", lambda code: chr(int(code[1], 16)), encoded)


def _one_line(text: str) -> str:
    return " ".join(plain(text).split())
