"""The one error type: what happened and why, and what to do next."""

from assets.core.error_kinds import ErrorKind


class DeckError(Exception):
    """A failure that the user can act on."""

    status = 1

    def __init__(self, kind: ErrorKind, message: str, fix: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.fix = fix

    def fields(self) -> dict[str, str]:
        return {"kind": self.kind, "message": self.message, "fix": self.fix}


class Misuse(DeckError):
    """The command itself is wrong: an unknown name, a malformed argument."""

    status = 2


class Refused(DeckError):
    """Declined before anything was changed."""

    status = 3


class Cancelled(DeckError):
    status = 130

    def __init__(
        self, message: str = "Interrupted.", fix: str = "Run it again when you are ready."
    ) -> None:
        super().__init__("interrupted", message, fix)
