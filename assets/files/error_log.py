"""Turns any exception into the one error type, and keeps unexpected tracebacks in a log file."""

import contextlib
import time
import traceback
from pathlib import Path

from assets.core.errors import DeckError
from assets.core.links import hide_secrets
from assets.files.paths import state_dir

LOG_LIMIT = 1_000_000


def log_path() -> Path:
    return state_dir() / "errors.log"


def log_error(error: BaseException) -> Path:
    return log_text("".join(traceback.format_exception(error)))


def log_text(text: str) -> Path:
    """Returns the log's path. A log that cannot be written is no further error."""
    log = log_path()
    with contextlib.suppress(OSError):
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch(0o600)
        with contextlib.suppress(PermissionError):
            log.chmod(0o600)
        full = log.stat().st_size > LOG_LIMIT
        with log.open("w" if full else "a", encoding="utf-8", errors="replace") as file:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), file=file)
            file.write(hide_secrets(text))
    return log


def as_deck_error(error: BaseException) -> DeckError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DeckError):
        return error
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":
        # Late, since the card writer logs errors too, and runs as root.
        from assets.files.store import not_utf8

        return not_utf8(error)
    log = log_error(error)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return DeckError(
            "system-error",
            f"{where}{error.strerror or hide_secrets(str(error))}.",
            f"Put that right and try again. The details are in {log}.",
        )
    return DeckError(
        "internal-error",
        f"dpudeck hit a fault of its own ({type(error).__name__}: {hide_secrets(str(error))}).",
        f"Please report it, with the details in {log}.",
    )
