"""`dpudeck shell`."""

import base64
import sys
from functools import partial

import click

from assets.core.errors import DeckError
from tui.cli.command import reporting
from tui.cli.options import board_option
from tui.cli.output import Output

LONGEST_SCRIPT = 100_000


@click.command()
@board_option
@click.option("--command", "-c", metavar="TEXT", help="Run this and print its output instead.")
@click.option(
    "--timeout", type=click.IntRange(1), default=600, help="End it after this many seconds."
)
@reporting
async def shell(out: Output, address: str | None, command: str | None, timeout: int) -> None:
    """Open a terminal on the board. Ctrl+] leaves it.

    With no terminal, runs the script on standard input. With -c, the command gets that input.
    """
    from demos.board.board import open_board
    from demos.link.base import Sink
    from demos.link.piping import run_piped
    from tui.relay import relay, standard_input, write_to

    _check_length(command or "")
    stdin = None
    if command is None and (out.as_json or not sys.stdin.isatty()):
        script = sys.stdin.read(LONGEST_SCRIPT + 1)
        command = script.removeprefix("\ufeff").replace("\r\n", "\n")
        _check_length(script)
    elif sys.stdin and not sys.stdin.isatty():
        stdin = standard_input()
    # A terminal gets plain text only. A file or a pipe gets the very bytes.
    collected = bytearray()
    if out.as_json or sys.stdout.isatty():
        sinks: tuple[Sink, Sink | None] = (collected.extend, None)
    else:
        sinks = (partial(write_to, sys.stdout), partial(write_to, sys.stderr))
    async with open_board(address, asker=out, emit=out.emit) as board:
        if command is None:
            await relay(board)
            return
        try:
            status = await run_piped(
                board.link, command, stdin, *sinks, timeout=timeout, emit=out.emit
            )
            out.result(status=status)
        finally:
            _show(out, bytes(collected))
    if status:
        message = f"The command ended with status {status}."
        raise DeckError("command-failed", message, "See its output above.")


def _show(out: Output, collected: bytes) -> None:
    output = collected.decode(errors="replace")
    out.result(output=output)
    if output.encode() != collected:
        out.result(output_base64=base64.b64encode(collected).decode())
    if output:
        out.say(output.removesuffix("\n"))


def _check_length(script: str) -> None:
    if len(script) > LONGEST_SCRIPT:
        raise click.UsageError(f"A script may have {LONGEST_SCRIPT} characters at most.")
