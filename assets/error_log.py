"""Keeps the tracebacks of errors that dpudeck did not expect."""

import contextlib
import time
import traceback
from pathlib import Path

from assets.links import hide_secrets
from assets.paths import state_dir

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
