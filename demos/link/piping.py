"""Runs a user's command on a board, joined to this computer's input and output."""

import asyncio
import base64
from collections.abc import AsyncIterator
from shlex import quote

from assets.core.errors import DeckError, Refused
from assets.core.events import Emit, Note
from assets.core.text import duration, size
from demos.link.base import Link, Sink, TooSlow

# The command is the first line of the input, so that it shows in no process list.
_READ_COMMAND = quote('read -r __command; eval "$(echo "$__command" | base64 -d)"')
_RUN = f"command -v bash >/dev/null && exec bash --norc -c {_READ_COMMAND}; eval {_READ_COMMAND}"
# A console takes all of a command's input before it runs it.
MOST_SERIAL_INPUT = 1_000_000
SERIAL_INPUT_PATIENCE = 2.0


async def run_piped(
    link: Link,
    command: str,
    stdin: AsyncIterator[bytes] | None,
    stdout: Sink,
    stderr: Sink | None,
    *,
    timeout: float,
    emit: Emit,
) -> int:
    """Returns the exit status. With no `stderr`, errors are mixed into `stdout`, in order."""

    async def pieces() -> AsyncIterator[bytes]:
        data = await _gathered(stdin, emit) if stdin and link.serial else b""
        # Input that is late must not pass for an empty one, so reading it fails.
        whole = command if data is not None else f"exec 0>/dev/null; {command}"
        yield base64.b64encode(whole.encode(errors="surrogateescape")) + b"\n" + (data or b"")
        if stdin and not link.serial:
            async for piece in stdin:
                yield piece

    script = _RUN if stderr else f"exec 2>&1; {_RUN}"
    try:
        return await link.pipe(script, pieces(), stdout, stderr or stdout, timeout)
    except TooSlow as error:
        outcome = "It, or a program that it left in the background, may still be running."
        if error.ended:
            outcome = "It was ended, with all that it started."
        message = f"The command's time ran out after {duration(timeout)}. {outcome}"
        fix = "Give it longer with --timeout. To leave a program running, add '>/dev/null 2>&1 &'."
        raise DeckError(error.kind, message, fix) from error


async def _gathered(stdin: AsyncIterator[bytes], emit: Emit) -> bytes | None:
    """Reads the input that is to be sent. Returns None if none begins in time.

    A script may leave its own input open for ever, with no thought of sending any.
    """
    try:
        async with asyncio.timeout(SERIAL_INPUT_PATIENCE):
            data = await anext(stdin, b"")
    except TimeoutError:
        silence = duration(SERIAL_INPUT_PATIENCE)
        emit(Note(f"No input came within {silence}, so the command cannot read any.", "warning"))
        return None
    async for piece in stdin:
        data += piece
        if len(data) > MOST_SERIAL_INPUT:
            message = f"Over serial, a command takes {size(MOST_SERIAL_INPUT)} of input at most."
            raise Refused("too-much-input", message, "Use SSH, or copy it with 'dpudeck put'.")
    return data
