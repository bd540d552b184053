"""Where Linux describes its block devices: sysfs, procfs and udev's database."""

import contextlib
import os
import re
from pathlib import Path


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
