"""`dpudeck setup`, `status` and `stop`."""

import click

import dpudeck.setup
import dpudeck.status
from assets.core.events import Event
from dpudeck.each_board import Asked, BoardsResult, BoardsVerb
from tui.cli.command import reporting
from tui.cli.options import boards_option
from tui.cli.output import Output
from tui.text.legend import MARKS


async def report_boards(out: Output, verb: BoardsVerb[Asked], request: Asked) -> None:
    """Runs the verb, and prints one board's result or the table of several."""

    def emit(event: Event) -> None:
        out.emit(event)
        if isinstance(event, BoardsResult) and event.several and event.finished:
            cells = [(MARKS[r.state], r.name, r.model or "-", r.result) for r in event.rows]
            out.table(("", "BOARD", "MODEL", "RESULT"), cells)
            for row in event.rows:
                for line in row.trouble:
                    out.say(f"{row.name}: {line}")

    emit(result := await verb(request, emit, out))
    if not result.several:
        (row,) = result.rows
        for line in (row.result, *row.trouble, *row.facts):
            out.say(line)


@click.command()
@boards_option
@click.option("--mode", metavar="WxH", help="The monitor's mode from now on. At first 640x480.")
@click.option(
    "--kernel-messages/--no-kernel-messages",
    default=None,
    help="Show them on the serial console from now on. At first they are off.",
)
@click.option("--no-resume", is_flag=True, help="Do not resume a show after a power cut.")
@click.option("--no-clips", is_flag=True, help="Do not install the sample clips on an AMD image.")
@reporting
async def setup(out: Output, request: dpudeck.setup.SetupRequest) -> None:
    """Do the first-boot and per-boot steps. Starting a demo does them too, when they are due."""
    await report_boards(out, dpudeck.setup.setup, request)


@click.command()
@boards_option
@reporting
async def status(out: Output, request: dpudeck.status.StatusRequest) -> None:
    """Ask what is running. Changes nothing on the board."""
    await report_boards(out, dpudeck.status.status, request)


@click.command()
@boards_option
@reporting
async def stop(out: Output, request: dpudeck.status.StopRequest) -> None:
    """Stop the demo, or end the show, and wait until none of its processes is left.

    A demo that has paused a show is stopped alone, and the show plays on.
    """
    await report_boards(out, dpudeck.status.stop, request)
