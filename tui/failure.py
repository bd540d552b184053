"""Turns any exception into the one error type, and keeps tracebacks in a log file."""

from assets.error_log import log_error
from assets.errors import DeckError
from assets.links import hide_secrets
from assets.store import not_utf8


def as_deck_error(error: BaseException) -> DeckError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DeckError):
        return error
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":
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
