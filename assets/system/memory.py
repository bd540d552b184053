"""Keeps the process's memory from growing with its number of threads."""

import contextlib
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call this before any thread starts, since the heaps that exist stay in use.

    glibc gives each thread a heap, which stays near its peak: 80 MB more for xz on 8 cores.
    """
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, AttributeError):  # musl has no mallopt
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
