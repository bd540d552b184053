"""What Linux says of its block devices and their use: sysfs, procfs and udev's database."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_LIVE = re.compile(r"/(cdrom|isodevice|lib/live|run/(live|initramfs|archiso|miso))(/.*)?", re.S)
_SYSTEM = re.compile(
    r"/|/(tmp|root|home(/[^/]+)?)"
    r"|/(boot|efi|usr|var|etc|opt|srv|nix|snap|sysroot|run(?!/(media|user)/))(/.*)?",
    re.S,
)


def attribute(path: Path) -> str:
    """Returns a sysfs file's text, or "" if it is missing: a drive may vanish at any time."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


class Sysfs:
    """A node is the sysfs folder of a disk or of a partition."""

    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root

    def disks(self) -> list[Path]:
        links = children(self.root / "sys/block")
        return [link.resolve() for link in links if attribute(link / "hidden") != "1"]

    def node(self, number: str) -> Path:
        return (self.root / "sys/dev/block" / number).resolve()

    def with_partitions(self, disk: Path) -> list[Path]:
        inside = (child for child in children(disk) if child.name.startswith(disk.name))
        return [disk, *(child for child in inside if attribute(child / "partition"))]

    def table(self, name: str) -> list[list[str]]:
        """The rows of a file such as mountinfo or fstab, which write a space as \\040."""
        return [
            [
                re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)
                for field in re.findall(r"[^ \t]+", line)
            ]
            for line in attribute(self.root / name).split("\n")
            if line.strip() and not line.lstrip().startswith("#")
        ]

    def properties(self, node: Path) -> dict[str, str]:
        """Returns what udev has found out about a node."""
        if not (self.root / "run/udev/data").exists():
            return {}
        with contextlib.suppress(ImportError, OSError):
            import pyudev

            with contextlib.suppress(pyudev.DeviceNotFoundError):
                return dict(pyudev.Devices.from_sys_path(pyudev.Context(), str(node)).properties)
        return {}


class Usage:
    """One look at the mounts, swap areas and loop devices, through any layers on top of a disk."""

    def __init__(self, machine: Sysfs) -> None:
        self._machine = machine
        self._mounts = machine.table("proc/self/mountinfo")
        self._swaps = [row[0] for row in machine.table("proc/swaps")[1:]]
        self._at_boot = {
            row[1].rstrip("/")
            for row in machine.table("etc/fstab")
            if len(row) > 3 and "noauto" not in row[3].split(",")
        }
        files = ((disk.name, attribute(disk / "loop/backing_file")) for disk in machine.disks())
        self._loops = {name: file for name, file in files if file}

    def mounts(self, disk: Path) -> tuple[str, ...]:
        """Returns the disk's mount points, in the order they were mounted."""
        nodes = list(self._stack(disk))
        numbers, paths = {attribute(node / "dev") for node in nodes}, _device_paths(nodes)
        # btrfs and FUSE mounts have a made-up device number, so the source counts too.
        return tuple(
            point
            for _, _, number, _, point, *_, source, _ in self._mounts
            if number in numbers or self._device(source) in paths
        )

    def purposes(self, disk: Path) -> Iterator[str]:
        """Yields why the disk cannot be spared, to follow "it". Nothing if unmounting frees it."""
        nodes, points = list(self._stack(disk)), self.mounts(disk)
        paths = _device_paths(nodes)

        def on_disk(path: str) -> bool:
            return self._device(path) in paths or lies_under(path, points)

        for point in sorted(points, key=len):
            if _LIVE.fullmatch(point):
                yield f"is the live system's own drive ({point})"
            if _SYSTEM.fullmatch(point) or point in self._at_boot:
                yield f"holds the system's {point}"
        if any(map(on_disk, self._swaps)):
            yield "holds swap space"
        yield from (f"backs /dev/{loop}" for loop, file in self._loops.items() if on_disk(file))
        for volume in children(self._machine.root / "sys/fs/btrfs"):
            members = {member.name for member in children(volume / "devices")}
            if len(members) > 1 and members & {node.name for node in nodes}:
                yield "is part of a mounted btrfs volume"
        for node in nodes:
            if pool := self._imported_pool(node):
                yield f"is part of the ZFS pool {pool}"
            for holder in children(node / "holders"):
                name = attribute(holder / "dm/name") or holder.name
                yield f"is part of the active LVM, LUKS or RAID volume {name}"

    def _stack(self, disk: Path) -> Iterator[Path]:
        for node in self._machine.with_partitions(disk):
            yield node
            for holder in children(node / "holders"):
                yield from self._stack(holder.resolve())

    def _device(self, path: str) -> str:
        """Follows links such as /dev/disk/by-uuid/…, and touches nothing outside /dev."""
        if not path.startswith("/dev/"):
            return ""
        root = self._machine.root
        return "/" + os.path.relpath(os.path.realpath(root / path[1:]), root)

    def _imported_pool(self, node: Path) -> str:
        pools = {pool.name for pool in children(self._machine.root / "proc/spl/kstat/zfs")}
        found = self._machine.properties(node) if pools else {}
        pool = found.get("ID_FS_LABEL", "")
        return pool if found.get("ID_FS_TYPE") == "zfs_member" and pool in pools else ""


def lies_under(path: str, points: tuple[str, ...]) -> bool:
    return any(PurePosixPath(path).is_relative_to(point) for point in points)


def _device_paths(nodes: list[Path]) -> set[str]:
    mapped = filter(None, (attribute(node / "dm/name") for node in nodes))
    return {f"/dev/{node.name}" for node in nodes} | {f"/dev/mapper/{name}" for name in mapped}
