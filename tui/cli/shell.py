"""`dpudeck shell`."""

import sys

import click

from assets.core.asking import Asker
from assets.core.events import Event
from demos.board.board import open_board
from dpudeck import shell as verbs
from tui.cli.command import reporting
from tui.cli.options import board_option
from tui.cli.output import Output
from tui.relay import relay, standard_input, write_to


@click.command()
@board_option
@click.option("--command", "-c", metavar="TEXT", help="Run this and print its output instead.")
@click.option(
    "--timeout",
    type=click.IntRange(1),
    default=verbs.TIMEOUT,
    help="End it after this many seconds.",
)
@reporting
async def shell(out: Output, board: str | None, command: str | None, timeout: int) -> None:
    """Open a terminal on the board. Ctrl+] leaves it.

    With no terminal, runs the script on standard input. With -c, the command gets that input.
    """
    asker: Asker = out
    if command is None:
        if sys.stdin.isatty() and not out.as_json:
            async with open_board(board, asker=out, emit=out.emit) as opened:
                await relay(opened)
            return
        script = sys.stdin.read(verbs.LONGEST_SCRIPT + 1)
        # Before it gets shorter, since it may have been cut off.
        verbs.check_length(script)
        command = script.removeprefix("\ufeff").replace("\r\n", "\n")
    elif sys.stdin and not sys.stdin.isatty():
        asker = verbs.Pipeline(standard_input())

    def emit(event: Event) -> None:
        if isinstance(event, verbs.Printed):
            write_to(sys.stderr if event.to_stderr else sys.stdout, event.data)
            return
        out.emit(event)
        if isinstance(event, verbs.ShellResult) and event.output:
            out.say(event.output.decode(errors="replace").removesuffix("\n"))

    # A terminal gets plain text only. A file or a pipe gets the very bytes.
    stream = not (out.as_json or sys.stdout.isatty())
    request = verbs.ShellRequest(command=command, board=board, timeout=timeout, stream=stream)
    await verbs.shell(request, emit, asker)
