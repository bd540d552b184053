"""Checks, plays, manages and saves a show.

A show that this process is playing is acted on live, over the connections that it holds.
"""

import asyncio
import time
from pathlib import Path

from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Note, Step
from assets.core.running import blocking
from assets.core.text import plural
from assets.files.store import would_replace
from assets.report.export import check_export_name, export
from assets.report.page import is_page
from assets.system import command_line
from demos.board import fleet
from demos.board.picture_file import picture_path
from demos.link.address import parse_address
from demos.link.saved import book
from demos.run.status import Status
from demos.show import booth, recent, report
from demos.show.controller import WATCHDOG_LIMIT, Show, open_show
from demos.show.file import Origin, ShowFile
from demos.show.rehearsal import Rehearsal
from demos.show.swap import swap
from demos.show.tile import BoardSnapshot
from dpudeck.look import LookResult, save_picture
from dpudeck.verb import Request, Result, confirm_replacing

SNAPSHOT_EVERY = 0.5


class CheckShowRequest(Request, frozen=True):
    file: Path


class CheckShowResult(Result, frozen=True):
    boards: list[dict[str, str]]
    verdict: str
    NOT_IN_JSON = ("verdict",)


class ManageShowRequest(Request, frozen=True):
    """What to do to a show, in this order. With nothing, it is watched until cancelled."""

    file: Path
    # On simulated boards, of which some may boot from these ready cards.
    rehearse: bool = False
    cards: tuple[Path, ...] = ()
    # A role's name.
    reboot: str | None = None
    # A role's name, and the address of its spare.
    swap: tuple[str, str] | None = None
    resume: bool | None = None
    # How long to play and watch it.
    seconds: float | None = None
    export: Path | None = None
    journal: Path | None = None
    stop: bool = False
    poweroff: bool = False

    @property
    def only_plays(self) -> bool:
        return self == ManageShowRequest(self.file, self.rehearse, self.cards, seconds=self.seconds)

    @property
    def needs_demos(self) -> bool:
        """Stopping a show, or reading its boards, works even if a demo's files are gone."""
        return bool(self.only_plays or self.seconds or self.swap or self.resume is not None)


class ChooseDemoRequest(Request, frozen=True):
    file: Path
    # Both count from 1. Visitors are not told a board's address, which may be its only name.
    board: int
    demo: int
    visitor: bool = False


class LookAtShowRequest(Request, frozen=True):
    file: Path
    board: int


class ShowLogRequest(Request, frozen=True):
    file: Path
    board: int


class ShowLogResult(Result, frozen=True):
    lines: list[str]


class WatchShowPictureRequest(Request, frozen=True):
    file: Path
    board: int
    large: bool = False


class ShowResult(Result, frozen=True):
    boards: tuple[BoardSnapshot, ...] = ()
    # The day report, or the journals if only they were asked for.
    path: Path | None = None
    journal: Path | None = None


class SaveShowRequest(Request, frozen=True):
    file: Path
    plan: ShowFile
    # The folder that the names of its clips count from.
    folder: Path
    # The file as it was opened, and where the plan's boards and demos stood in it.
    original: bytes = b""
    origins: tuple[Origin, ...] = ()


class SaveShowResult(Result, frozen=True):
    plan: ShowFile
    contents: bytes


async def check_show(request: CheckShowRequest, emit: Emit, asker: Asker) -> CheckShowResult:
    plan, doubts = await blocking(lambda: _check(request.file, emit))
    if plan.watchdog:
        emit(Note(WATCHDOG_LIMIT))
    boards = [{"name": role.label, "address": role.address} for role in plan.boards]
    count, missing = plural(len(boards), "board"), plural(len(doubts), "clip")
    what = f"show for {count}, with {missing} not found" if doubts else f"good show for {count}"
    doctor = command_line("dpudeck", "doctor", "--show", request.file)
    verdict = f"{request.file} is a {what}. No board was asked whether it plays: {doctor}"
    return CheckShowResult(boards, verdict)


def _check(path: Path, emit: Emit) -> tuple[ShowFile, list[str]]:
    """Also returns a warning for each clip that is not here."""
    read, known = booth.load_booth(path), book().load()
    booth.check_names(read)
    roles = read.plan.boards
    waiting = [it for it in roles if not (parse_address(it.address) or known.find(it.address))]
    recent.remember(path)
    doubts = [doubt for role in roles for doubt in booth.check_clips(read, role)]
    for role in roles:
        booth.check_models(read, role, known)
    for note in (*booth.remarks(read), *(Note(doubt, "warning") for doubt in doubts)):
        emit(note)
    if waiting:
        emit(Note(f"Cards are still to be written for {', '.join(it.label for it in waiting)}."))
    return read.plan, doubts


async def manage_show(request: ManageShowRequest, emit: Emit, asker: Asker) -> ShowResult:
    """Emits a `ShowSnapshot` twice a second while it watches. The boards play on when it ends."""
    _check_options(request)
    show = await _open(request, emit)
    await confirm_replacing(request.export, asker)
    await confirm_replacing(request.journal, asker)
    if request.reboot is not None:
        await show.reboot(request.reboot, emit)
    if request.swap:
        await swap(show, *request.swap, emit, asker)
    if request.resume is not None:
        await show.set_resume(request.resume, emit)
    if not (request.seconds or request.only_plays):
        return await _end_day(show, request, emit)
    async with show.playing(emit):
        watched = await _watch(show, request.seconds, emit)
        trouble = show.not_playing()
        result = await _end_day(show, request, emit)
    if trouble:
        raise trouble
    return replace(result, boards=watched.boards)


async def choose_demo(request: ChooseDemoRequest, emit: Emit, asker: Asker) -> ShowResult:
    """Switches one board of a playing show, and emits a `ShowSnapshot`.

    A visitor's choice is in that snapshot at once, and goes to the board later.
    """
    show = await open_show(request.file)
    keeper = show.keeper(request.board)
    if request.visitor:
        keeper.choose(request.demo - 1)
    else:
        await keeper.jump(request.demo - 1)
    emit(snapshot := show.snapshot())
    return ShowResult(snapshot.boards)


async def look_at_show(request: LookAtShowRequest, emit: Emit, asker: Asker) -> LookResult:
    """Takes a picture of the screen of one board of a playing show."""
    board = (await open_show(request.file)).keeper(request.board).connected()
    return await save_picture(board, picture_path(), None, emit)


async def show_log(request: ShowLogRequest, emit: Emit, asker: Asker) -> ShowLogResult:
    """Returns what a board of a playing show printed last, also if it no longer answers."""
    tile = (await open_show(request.file)).keeper(request.board).tile
    status = tile.status or Status()
    lines = list(status.log) or ["Its demos have printed nothing."]
    for problem in filter(None, (status.fault, tile.error)):
        lines += ["", *filter(None, (problem.message, problem.line, problem.fix))]
    return ShowLogResult(lines)


async def watch_show_picture(request: WatchShowPictureRequest, emit: Emit, asker: Asker) -> Result:
    """Emits each `Picture` of one board of a playing show, until it is cancelled."""
    feed = (await open_show(request.file)).picture(request.board)
    await feed.watch("large" if request.large else "small", emit)
    return Result()


async def save_show(request: SaveShowRequest, emit: Emit, asker: Asker) -> SaveShowResult:
    """Asks before it replaces anything but the file as it was opened."""
    from demos.show import saving

    path, original = request.file, request.original
    read = await blocking(lambda: booth.check_plan(request.plan, request.folder / path.name))
    plan = await blocking(lambda: booth.moved(read, path))
    if await blocking(lambda: not _holds(path, original)):
        await confirm_replacing(path, asker)
    contents = await blocking(lambda: saving.save_show(path, plan, original, request.origins))
    await blocking(lambda: recent.remember(path))
    return SaveShowResult(plan, contents)


def _holds(path: Path, contents: bytes) -> bool:
    is_same_size = would_replace(path) and path.stat().st_size == len(contents)
    return is_same_size and path.read_bytes() == contents


def plan_to_play(request: ManageShowRequest) -> ShowFile:
    """Raises what playing would, for a front end to tell before it opens a screen or a page."""
    _check_playable(read := booth.read_booth(request.file), request)
    return read.plan


def _check_playable(read: booth.Booth, request: ManageShowRequest) -> None:
    if not request.rehearse:
        booth.check_names(read)
    read.checked()


async def _open(request: ManageShowRequest, emit: Emit) -> Show:
    rehearsal = await blocking(lambda: Rehearsal(request.cards)) if request.rehearse else None
    show = await open_show(request.file, rehearsal)
    if request.needs_demos and not show.is_playing:
        _check_playable(show.booth, request)
        for note in booth.remarks(show.booth):
            emit(note)
    elif mistake := show.booth.mistake:
        emit(Note(f"The show could not play as it is. {mistake.message}", "warning"))
    for note in rehearsal.check(show.plan) if rehearsal else ():
        emit(note)
    await blocking(lambda: recent.remember(request.file))
    return show


def _check_options(request: ManageShowRequest) -> None:
    summary, journal = request.export, request.journal
    if summary and not is_page(summary) and summary.suffix.lower() not in (".csv", ".json"):
        message = f"Cannot tell the format of {summary}."
        raise Misuse("unknown-format", message, "End the name in .html, .csv or .json.")
    if journal:
        check_export_name(journal)
    if summary and journal and summary.resolve() == journal.resolve():
        raise Misuse("usage", "--export and --journal name the same file.", "Give each its own.")
    if request.cards and not request.rehearse:
        raise Misuse("usage", "--card is for a rehearsal.", "Add --rehearse.")
    if request.rehearse and not (request.only_plays or request.seconds):
        message = "A rehearsal's boards last only while it is watched."
        raise Misuse("usage", message, "Add --seconds, or leave the other options out.")
    if request.swap and not request.swap[1]:
        raise Misuse("usage", "--swap needs NAME=ADDRESS.", "Such as --swap Left=spare.")


async def _watch(show: Show, seconds: float | None, emit: Emit) -> ShowResult:
    began = time.monotonic()
    while True:
        over = seconds is not None and time.monotonic() - began >= seconds and not show.preparing
        emit(snapshot := show.snapshot(is_last=over))
        emit(result := ShowResult(snapshot.boards))
        if over:
            return result
        await asyncio.sleep(SNAPSHOT_EVERY)


async def _end_day(show: Show, request: ManageShowRequest, emit: Emit) -> ShowResult:
    """Does each part whatever became of the one before, and then raises the first error."""
    result, errors = ShowResult(), []
    try:
        if request.export or request.journal:
            result = await _export(show, request, emit)
    except DeckError as error:
        errors.append(error)
    try:
        if request.stop or request.poweroff:
            await show.end(emit, poweroff=request.poweroff)
    except DeckError as error:
        errors.append(error)
    if errors:
        raise errors[0]
    return result


async def _export(show: Show, request: ManageShowRequest, emit: Emit) -> ShowResult:
    """Saves the reports. A board that does not answer is an error, once the others are saved."""
    summary, journal, result = request.export, request.journal, ShowResult()
    now = show.look() if show.is_playing else time.time()
    rows, outcomes = await show.read_journals(emit)
    away = [name for name, error in outcomes.items() if error]
    if journal and len(away) < len(outcomes):
        await blocking(lambda: export(journal, report.HISTORY, rows))
        emit(Step("Saved", "done", str(journal)))
        emit(result := ShowResult(path=None if summary else journal, journal=journal))
    if summary:
        await blocking(lambda: show.save_report(summary, away, now))
        emit(Step("Saved", "done", str(summary)))
        emit(result := replace(result, path=summary))
    if failure := fleet.failure(outcomes):
        raise failure
    return result
