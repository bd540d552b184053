"""The runtime's log lines, and its ways of dying."""

from __future__ import annotations

import os
import resource
import signal
import time

from .board import complain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_preamble = ["WARNING: Logging before InitGoogleLogging() is written to STDERR"]


def prefix(level: str = "I") -> str:
    now = time.time()
    clock = time.strftime("%m%d %H:%M:%S", time.gmtime(now))
    return f"{level}{clock}.{int(now % 1 * 1e6):06d} {os.getpid():5d} "


def log(place: str, text: str, level: str = "I") -> None:
    if _preamble:
        complain(_preamble.pop())
    complain(f"{prefix(level)}{place}] {text}")


def die(number: int) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    os._exit(128 + number)


def fatal(place: str, text: str) -> NoReturn:
    log(place, text, "F")
    complain("*** Check failure stack trace: ***")
    die(signal.SIGABRT)
