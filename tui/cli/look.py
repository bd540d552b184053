"""`dpudeck look`."""

import asyncio
import contextlib
import os
import shutil
import sys

import click

from assets.core.events import Event, Note
from assets.core.text import plural
from dpudeck import look as verbs
from dpudeck.run import FollowRequest, follow
from tui.cli.command import reporting
from tui.cli.options import board_option, output_option, seconds_option
from tui.cli.output import Output
from tui.cli.web import board_page, web_options
from tui.text.blocks import picture_cells


@click.command()
@board_option
@output_option("The file to write. Default: monitor-DATE-TIME.png here, or .gif.")
@seconds_option("Record a GIF, of 60 s at most; with --web, serve for this long.")
@web_options("the live picture")
@reporting
async def look(out: Output, request: verbs.LookRequest, web: bool, listen: str | None) -> None:
    """Take a picture of the board's screen, record it, or watch it live. It needs no monitor."""
    if web or listen is not None:
        await _serve(out, request, listen)
        return
    result = await out.call(verbs.look, request)
    if sys.stdout.isatty() and not (out.as_json or os.environ.get("NO_COLOR")):
        columns, lines = shutil.get_terminal_size()
        for row in picture_cells(result.jpeg, columns, max(1, lines - 3)):
            click.echo("".join(click.style("▀", fg=upper, bg=lower) for upper, lower in row))
    frames = f", {plural(result.frames, 'frame')}" if request.seconds else ""
    mark = ", SIMULATED" if result.simulated else ""
    out.say(f"Saved {result.path} ({result.width}x{result.height}{frames}{mark}).")


async def _serve(out: Output, request: verbs.LookRequest, listen: str | None) -> None:
    if request.output:
        raise click.UsageError("--web saves no file, so it takes no --output.")
    async with board_page(out, request.board, listen) as (board, to_page):

        def emit(event: Event) -> None:
            (out.emit if isinstance(event, Note) else to_page)(event)

        out.say("Ctrl+C ends the page, and leaves any demo running.")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(request.seconds):
                await follow(FollowRequest(board=board), emit, out)
