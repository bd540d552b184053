"""Turns any exception into the one error type, and keeps tracebacks in a log file."""

import contextlib
import time
import traceback

from assets.errors import DeckError
from assets.paths import state_dir

LOG_LIMIT = 1_000_000


def explain(error: BaseException) -> DeckError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DeckError):
        return error
    log = state_dir() / "errors.log"
    with contextlib.suppress(OSError):
        log.parent.mkdir(parents=True, exist_ok=True)
        full = log.exists() and log.stat().st_size > LOG_LIMIT
        with log.open("w" if full else "a", encoding="utf-8", errors="replace") as file:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), file=file)
            traceback.print_exception(error, file=file)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return DeckError(
            "system-error",
            f"{where}{error.strerror or error}.",
            f"Put that right and try again. The details are in {log}.",
        )
    return DeckError(
        "internal-error",
        f"dpudeck hit a fault of its own ({type(error).__name__}: {error}).",
        f"Please report it, with the details in {log}.",
    )
