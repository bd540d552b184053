"""Runs the user's own command on a board."""

import base64
from collections.abc import AsyncIterator
from typing import Any

from assets.core.asking import Asker, Nobody
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Event
from demos.board.fleet import reach_board
from demos.link.piping import run_piped
from dpudeck.verb import Request, Result

LONGEST_SCRIPT = 100_000
TIMEOUT = 600


class ShellRequest(Request, frozen=True):
    command: str
    board: str | None = None
    timeout: int = TIMEOUT
    # Emits the two outputs as they come. Otherwise the result has them, mixed in order.
    stream: bool = False


class Pipeline(Nobody):
    """The asker where a pipe stands in for the person. The command gets what it carries."""

    def __init__(self, input: AsyncIterator[bytes]) -> None:
        self.input = input


class Printed(Event, frozen=True):
    EVENT = "printed"

    data: bytes
    to_stderr: bool = False


class ShellResult(Result, frozen=True):
    # None if the command did not end.
    status: int | None
    output: bytes

    def fields(self) -> dict[str, Any]:
        text = self.output.decode(errors="replace")
        fields: dict[str, Any] = {} if self.status is None else {"status": self.status}
        fields["output"] = text
        if text.encode() != self.output:
            fields["output_base64"] = base64.b64encode(self.output).decode()
        return fields


def check_length(script: str) -> None:
    if len(script) > LONGEST_SCRIPT:
        message = f"A script may have {LONGEST_SCRIPT} characters at most."
        raise Misuse("usage", message, "See 'dpudeck shell --help'.")


async def shell(request: ShellRequest, emit: Emit, asker: Asker) -> ShellResult:
    """Emits the result however the command ends, since its output matters most after a failure."""
    check_length(request.command)
    status, collected = None, bytearray()
    stdin = asker.input if isinstance(asker, Pipeline) else None
    stdout = (lambda data: emit(Printed(data))) if request.stream else collected.extend
    stderr = (lambda data: emit(Printed(data, to_stderr=True))) if request.stream else None
    async with reach_board(request.board, asker, emit) as board:
        try:
            status = await run_piped(
                board.link,
                request.command,
                stdin,
                stdout,
                stderr,
                timeout=request.timeout,
                emit=emit,
            )
        finally:
            emit(result := ShellResult(status, bytes(collected)))
    if status:
        message = f"The command ended with status {status}."
        raise DeckError("command-failed", message, "See its output above.")
    return result
