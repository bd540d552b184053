"""`dpudeck show`."""

import asyncio
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from assets.core.errors import Misuse
from tui.cli.command import reporting
from tui.cli.options import FILE, replace_option, seconds_option
from tui.cli.output import Output

if TYPE_CHECKING:
    from demos.show.controller import Show
    from demos.show.tile import BoardSnapshot

# Seconds between two reports of a board on which nothing but the figures has changed.
JSON_PERIOD, TEXT_PERIOD = 1, 30


@click.command()
@click.argument("file", type=FILE)
@click.option("--check", is_flag=True, help="Only check the file and its clips.")
@click.option("--headless", is_flag=True, help="Print lines, as when there is no terminal.")
@seconds_option("Watch headless for this long.")
@click.option("--kiosk", is_flag=True, help="Open the visitor's menu, locked with a code.")
@replace_option
@click.option("--swap", metavar="NAME=ADDRESS", help="Give a board's role to a spare.")
@click.option("--resume/--no-resume", default=None, help="Play on after a power cut, or not.")
@click.option("--export", type=FILE, help="Save the day report, as .html, .csv or .json.")
@click.option("--journal", type=FILE, help="Save the boards' journals, as .csv or .json.")
@click.option("--stop", is_flag=True, help="End the show on all boards.")
@click.option("--poweroff", is_flag=True, help="Shut all boards down. They keep the show.")
@reporting
def show(
    out: Output,
    file: Path,
    check: bool,
    headless: bool,
    seconds: float | None,
    kiosk: bool,
    yes: bool,
    swap: str | None,
    resume: bool | None,
    export: Path | None,
    journal: Path | None,
    stop: bool,
    poweroff: bool,
) -> None:
    """Run a playlist on one or more boards. They play on when this ends.

    The options from --swap down do their job and exit. With --seconds, the last four come after
    the watch.
    """
    from assets.core import running as loop
    from assets.core.events import Note
    from assets.core.text import plural
    from demos.show.controller import WATCHDOG_LIMIT, Show, check_exports
    from demos.show.file import check_clips, load_show
    from demos.show.recent import remember

    plan = load_show(file)
    remember(file)
    check_exports(export, journal)
    if check:
        doubts = check_clips(plan, file.parent)
        for doubt in doubts:
            out.emit(Note(doubt, "warning"))
        if plan.watchdog:
            out.emit(Note(WATCHDOG_LIMIT))
        boards = plural(len(plan.boards), "board")
        if doubts:
            out.say(f"{file} is a show for {boards}, with {plural(len(doubts), 'clip')} not found.")
        else:
            out.say(f"{file} is a good show for {boards}.")
        out.result(boards=[{"name": role.label, "address": role.address} for role in plan.boards])
        return
    one_job = bool(swap or resume is not None or export or journal or stop or poweroff)
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if terminal and not (headless or seconds or one_job or out.as_json):
        from tui.launch import launch
        from tui.screens.show.view import ShowScreen

        launch(first=ShowScreen(plan, file, kiosk=kiosk))
        return
    if kiosk:
        fix = "Run it on a terminal, with no other option."
        raise Misuse("usage", "--kiosk needs the full-screen view.", fix)
    for path in filter(None, (export, journal)):
        out.confirm_replacing(path, yes)
    running = Show(plan, file, out.emit)

    async def run() -> None:
        if swap:
            name, _, address = swap.partition("=")
            if not address:
                raise Misuse("usage", "--swap needs NAME=ADDRESS.", "Such as --swap Left=spare.")
            await running.swap(plan.find(name), address, out)
        if resume is not None:
            await running.set_resume(resume)
        if one_job and not seconds:
            await running.end_day(export, journal, stop=stop, poweroff=poweroff)
            return
        async with running.playing():
            await _watch(out, running, seconds)
            trouble = running.not_playing()
            await running.end_day(export, journal, stop=stop, poweroff=poweroff)
        if trouble:
            raise trouble

    loop.run_loop(run())


async def _watch(out: Output, running: "Show", seconds: float | None) -> None:
    period = JSON_PERIOD if out.as_json else TEXT_PERIOD
    began = time.monotonic()
    told: dict[str, tuple[object, float]] = {}
    while True:
        boards, now = running.boards(), time.monotonic()
        out.result(boards=boards)
        over = seconds is not None and now - began >= seconds and not running.preparing
        for board in boards:
            trouble = board.stale, board.restarts, board.needs_person, board.notes
            news = board.state, board.demo, board.rate is None, trouble
            before, then = told.get(board.name, (None, now))
            if news != before or now - then >= period or over:
                told[board.name] = news, now
                out.emit(board)
                out.say(f"{time.strftime('%H:%M:%S')}  {_describe(board)}")
        if over:
            return
        await asyncio.sleep(0.25)


def _describe(board: "BoardSnapshot") -> str:
    from assets.core.text import plural
    from demos.run.status import rate_words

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
