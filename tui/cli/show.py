"""`dpudeck show`."""

import sys
import time
from contextlib import nullcontext
from functools import partial

import click

from assets.core.errors import Misuse
from assets.core.events import Emit, Event, ignore
from assets.core.text import plural
from demos.run.status import rate_words
from demos.show.tile import BoardSnapshot, ShowSnapshot
from dpudeck import show as verbs
from tui.cli.command import reporting
from tui.cli.options import FILE, replace_option, seconds_option
from tui.cli.output import Output
from tui.cli.web import pages, web_options

# Seconds between two reports of a board on which nothing but the figures has changed.
JSON_PERIOD, TEXT_PERIOD = 1, 30


@click.command()
@click.argument("file", type=FILE)
@click.option("--check", is_flag=True, help="Only check the file and what it names.")
@click.option("--rehearse", is_flag=True, help="Play it on simulated boards of its models.")
@click.option(
    "--card",
    "cards",
    type=FILE,
    multiple=True,
    help="In a rehearsal, boot this ready card's .img file.",
)
@click.option("--headless", is_flag=True, help="Print lines, as when there is no terminal.")
@seconds_option("Watch headless for this long.")
@click.option("--kiosk", is_flag=True, help="Open the visitor's menu, locked with a code.")
@web_options("a visitor's page and a staff page")
@replace_option
@click.option(
    "--swap",
    metavar="NAME=ADDRESS",
    callback=lambda _, __, text: text.partition("=")[::2] if text else None,
    help="Give a board's role to a spare.",
)
@click.option("--reboot", metavar="NAME", help="Reboot one board, and wait until it is back.")
@click.option("--resume/--no-resume", default=None, help="Play on after a power cut, or not.")
@click.option("--export", type=FILE, help="Save the day report, as .html, .csv or .json.")
@click.option("--journal", type=FILE, help="Save the boards' journals, as .csv or .json.")
@click.option("--stop", is_flag=True, help="End the show on all boards.")
@click.option("--poweroff", is_flag=True, help="Shut all boards down. They keep the show.")
@reporting
async def show(
    out: Output,
    request: verbs.ManageShowRequest,
    check: bool,
    headless: bool,
    kiosk: bool,
    web: bool,
    listen: str | None,
) -> None:
    """Run a playlist on one or more boards. They play on when this ends.

    The options from --swap down do their job and exit. With --seconds, the last four come after
    the watch.
    """
    file = request.file
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    web = web or listen is not None
    if web and (check or not (request.seconds or request.only_plays)):
        raise click.UsageError("--web needs a show that is being watched.")
    if check:
        out.say((await out.call(verbs.check_show, verbs.CheckShowRequest(file=file))).verdict)
    elif request.only_plays and terminal and not (headless or request.seconds or out.as_json):
        from tui.launch import launch
        from tui.screens.show.view import ShowScreen

        screen = ShowScreen(verbs.plan_to_play(request), request, kiosk=kiosk)
        if web:
            await screen.browser.serve(listen)
        await launch(first=screen)
    elif kiosk:
        fix = "Run it on a terminal, with no other option."
        raise Misuse("usage", "--kiosk needs the full-screen view.", fix)
    else:
        if web:
            # No link is printed for a file with a mistake.
            verbs.plan_to_play(request)
        async with pages(out, file, listen) if web else nullcontext(ignore) as to_pages:
            await out.call(verbs.manage_show, request, emit=partial(_draw, out, to_pages, {}))


def _draw(out: Output, to_pages: Emit, told: dict[str, tuple[object, float]], event: Event) -> None:
    """Prints the boards that have news. `told` has what was last told of each, and when."""
    to_pages(event)
    if not isinstance(event, ShowSnapshot):
        out.emit(event)
        return
    now, period = time.monotonic(), JSON_PERIOD if out.as_json else TEXT_PERIOD
    for board in event.boards:
        trouble = board.stale, board.restarts, board.needs_person, board.notes
        news = board.state, board.demo, board.rate is None, trouble
        before, then = told.get(board.name, (None, now))
        if news != before or now - then >= period or event.is_last:
            told[board.name] = news, now
            out.emit(board)
            out.say(f"{time.strftime('%H:%M:%S')}  {_describe(board)}")


def _describe(board: BoardSnapshot) -> str:
    rate = ""
    if board.rate is not None and board.unit and board.source:
        rate = rate_words(board.rate, board.unit, board.source, board.stale)
    power = f"{board.power:.1f} W {board.power_label}".strip() if board.power else ""
    parts = [
        " ".join(filter(None, (board.state, board.demo))),
        rate or ("no recent report" if board.stale else ""),
        f"{board.temperature:.0f} °C" if board.temperature and not board.stale else "",
        power if not board.stale else "",
        plural(board.restarts, "restart") if board.restarts else "",
        "SIMULATED" if board.simulated else "",
    ]
    alarm = f"  NEEDS A PERSON: {board.needs_person}" if board.needs_person else ""
    return "  ".join((f"{board.name}: {', '.join(filter(None, parts))}{alarm}", *board.notes))
