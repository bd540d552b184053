"""Whether this computer has the memory that a packing's window needs."""

import contextlib
from pathlib import Path

from assets.core.errors import Refused
from assets.core.text import size

_SMALL = 16 << 20


def memory_at_hand() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *_container_limits()])


def keep_freed_memory() -> None:
    """Stops glibc from giving each freed MiB back to Linux, only to fault it in again.

    It keeps twice the size of the largest block that it has seen freed.
    """
    bytes(8 << 20)


def require_memory(name: str, window: int) -> None:
    """Refuses a window larger than the free memory.

    Linux grants more memory than it has, and kills the process later, so ask first.
    """
    if window > _SMALL and window > memory_at_hand():
        raise out_of_memory(name, window)


def out_of_memory(name: str, window: int = 0) -> Refused:
    needs = f"a window of {size(window)}" if window else "a large window"
    return Refused(
        "out-of-memory",
        f"{name} was packed with {needs}, and unpacking it needs more memory than is at hand.",
        "Close other programs, or unpack it on a computer with more memory and choose the image.",
    )


def _container_limits() -> list[int]:
    """Returns the limits of this process's control group and its parents, where Linux sets any."""
    limits = []
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition("::/")[2])
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return limits
