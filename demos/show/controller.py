"""A whole show, and the things that are done to all of its boards at once."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Note, Step, ignore
from assets.core.running import blocking
from assets.core.text import plural
from assets.report.export import check_export_name, export
from assets.report.page import is_page
from assets.system import clock
from assets.system.awake import awake
from demos.board import fleet, lockdown
from demos.board.board import Board, open_board
from demos.board.facts import probe
from demos.board.journal import JournalEntry
from demos.link.credentials import given_keys_folder, key_file
from demos.run.runner import Runner
from demos.show import lineup, report, tile
from demos.show.board_keeper import BoardKeeper
from demos.show.file import Role, ShowFile, amend, check_show, load_show
from demos.show.logbook import Logbook
from demos.show.report_page import save_report

Result = TypeVar("Result")
# Returns a few words on how it went.
Action = Callable[[BoardKeeper, Board], Awaitable[str]]
# Seconds between two looks at the boards for the logbook, and between two saves of it.
LOOK_EVERY, SAVE_EVERY = 1.0, 30.0
# How long a board that is being swapped out gets to hand over its journal.
LAST_JOURNAL_PATIENCE = 5.0
# How long each board gets to say whether it is locked down.
LOCKED_PATIENCE = 15.0
WATCHDOG_LIMIT = "The watchdog reboots after a kernel panic. A silent freeze needs a power cycle."


def check_exports(summary: Path | None, history: Path | None) -> None:
    if summary and not is_page(summary) and summary.suffix.lower() not in (".csv", ".json"):
        message = f"Cannot tell the format of {summary}."
        raise Misuse("unknown-format", message, "End the name in .html, .csv or .json.")
    if history:
        check_export_name(history)
    if summary and history and summary.resolve() == history.resolve():
        raise Misuse("usage", "--export and --journal name the same file.", "Give each its own.")


_playing: dict[Path, "Show"] = {}


async def open_show(path: Path) -> "Show":
    """Returns the show of this file: the live one, if this process is playing it."""
    return _playing.get(path.resolve()) or Show(await blocking(lambda: load_show(path)), path)


class Show:
    """Outside `playing`, an action connects to each board for as long as it takes."""

    def __init__(self, plan: ShowFile, path: Path, emit: Emit = ignore) -> None:
        self.plan = plan
        self.path = path
        self.emit = emit
        self._logbook = Logbook(path)
        self.keepers = [self._keeper(role, plan) for role in plan.boards]
        # Of the latest action on all boards.
        self.outcomes: fleet.Outcomes = {}
        self._playing = False

    @property
    def title(self) -> str:
        return " ".join(self.plan.title.split()) or self.path.stem

    @property
    def preparing(self) -> bool:
        """Whether letting go now would leave a board that has answered without its playlist."""
        return any(keeper.tile.preparing for keeper in self.keepers)

    def _keeper(self, role: Role, plan: ShowFile) -> BoardKeeper:
        return BoardKeeper(role, plan, self.path.parent, self.emit, self._logbook)

    @contextlib.asynccontextmanager
    async def playing(self) -> AsyncIterator[None]:
        """Plays the show. Leaving lets go of the boards, which play on."""
        self._playing = True
        _playing[place := self.path.resolve()] = self
        for keeper in self.keepers:
            keeper.start()
        if self.plan.watchdog:
            self.emit(Note(WATCHDOG_LIMIT))
        logging = asyncio.create_task(self._keep_logbook())
        try:
            with awake(screen=True):
                yield
        finally:
            self._playing = False
            _playing.pop(place, None)
            logging.cancel()
            await asyncio.gather(*(keeper.release() for keeper in self.keepers))
            self._look()
            await self._save_logbook()

    async def _keep_logbook(self) -> None:
        saved = clock.now()
        while True:
            self._look()
            if clock.now() - saved > SAVE_EVERY:
                saved = clock.now()
                await self._save_logbook()
            await asyncio.sleep(LOOK_EVERY)

    def _look(self, now: float | None = None) -> None:
        now = now or time.time()
        for keeper in self.keepers:
            state = tile.logged_state(keeper.tile, clock.now())
            self._logbook.note_state(keeper.role.label, state, now)

    async def _save_logbook(self) -> None:
        try:
            await asyncio.to_thread(self._logbook.save)
        except DeckError as error:
            # A full disk must not stop the show. The report will say that it has no record.
            self.emit(Note(f"The day report will have a gap. {error.message}", "warning"))

    def boards(self) -> list[tile.BoardSnapshot]:
        now = clock.now()
        return [tile.summarise(keeper.role.label, keeper.tile, now) for keeper in self.keepers]

    def not_playing(self) -> DeckError | None:
        """Returns an error if any board is not playing, or would not resume as the file asks.

        A board that is starting, or has played and is on its way back, counts as playing.
        """
        lines = [
            f"{board.name}: {board.needs_person or ' '.join(board.notes) or f'{board.state}.'}"
            for keeper, board in zip(self.keepers, self.boards(), strict=True)
            if board.needs_person
            or board.state in ("connecting", "lost", "hung", "stopped")
            or tile.has_only_failed(keeper.tile)
            or keeper.tile.lineup.cannot_resume
        ]
        fix = "See to that, then run the show again. Boards that are playing are not disturbed."
        return DeckError("needs-person", "\n  ".join(lines), fix) if lines else None

    def warning(self) -> str:
        """Returns what visitors could get in by, if anything."""
        keepers = [keeper for keeper in self.keepers if keeper.exposed and not keeper.tile.off]
        who = keepers[0].role.label if len(keepers) == 1 else plural(len(keepers), "board")
        doors = list(dict.fromkeys(door for keeper in keepers for door in keeper.exposed))
        return lockdown.warning(who, doors) if doors else ""

    async def swap(self, index: int, address: str, asker: Asker) -> None:
        """Gives a role to another board, locked down if the booth is.

        The file changes only once that board has answered.
        """
        old = self.keepers[index]
        role = replace(old.role, address=address.strip())
        plan = self.plan.with_role(index, role)
        check_show(plan, self.path.parent)
        with contextlib.suppress(DeckError, TimeoutError):
            async with asyncio.timeout(LAST_JOURNAL_PATIENCE):
                await self._on_board(old, self._read_journal)
        locked = await self._is_locked()
        # The spare may be on the cable that the old board had.
        await old.release()
        try:
            async with open_board(role.address, asker=asker, emit=self.emit) as board:
                if locked:
                    outcome = await lockdown.lock_down_unasked(board, self.emit)
                    self.emit(Note(f"The spare joins a locked booth, so it is {outcome}."))
                started = await lineup.begin(Runner(board), role, plan, self.path.parent)
                await self._note_board(role, board)
            self._adopt(plan, "address", role.address)
            self.keepers[index] = self._keeper(role, plan)
        finally:
            if self._playing:
                self.keepers[index].start()
        await self._save_logbook()
        self.emit(Step(old.role.label, "done", f"now played by {role.address}"))
        self._tell_left_out(role, started)
        if started.cannot_resume:
            raise started.cannot_resume

    async def _is_locked(self) -> bool:
        """Whether any board is locked down. If none answers, whether this computer has a key."""

        async def ask(keeper: BoardKeeper) -> bool | None:
            with contextlib.suppress(DeckError, TimeoutError):
                async with asyncio.timeout(LOCKED_PATIENCE):
                    return await self._on_board(keeper, lambda _, board: lockdown.is_locked(board))
            return None

        answers = set(await asyncio.gather(*map(ask, self.keepers))) - {None}
        return any(answers) if answers else key_file().exists() or given_keys_folder().exists()

    def _tell_left_out(self, role: Role, started: tile.Lineup) -> None:
        for reason in started.skipped:
            self.emit(Note(f"{role.label}: {reason}", "warning"))
        if started.waits_for_clips:
            self.emit(Note("A clip of up to 5 MB is sent while this computer runs the show."))

    async def set_resume(self, resume: bool) -> None:
        """Sets `resume` on the boards, and in the file, or the next start would undo it."""

        async def switch(keeper: BoardKeeper, board: Board) -> str:
            if not resume:
                await board.remove_resume()
                return "does not resume after a power cut"
            started = await lineup.begin(Runner(board), keeper.role, self.plan, self.path.parent)
            self._tell_left_out(keeper.role, started)
            await self._note_board(keeper.role, board)
            await self._save_logbook()
            if started.cannot_resume:
                raise started.cannot_resume
            if board.facts.model and board.facts.model.power_button:
                return "resumes after a power cut, once its power button is pressed"
            return "resumes after a power cut"

        if resume != self.plan.resume:
            self._adopt(replace(self.plan, resume=resume), "resume", resume)
        await self._each(switch)

    async def stop(self) -> None:
        async def stop(keeper: BoardKeeper, board: Board) -> str:
            keeper.stop_sending_clips()
            await Runner(board).stop(end_show=True)
            return "stopped"

        await self._each(stop)

    async def shut_down(self) -> None:
        async def shut_down(keeper: BoardKeeper, board: Board) -> str:
            keeper.stop_sending_clips()
            await (keeper.shut_down() if self._playing else board.poweroff())
            return fleet.SHUTTING_DOWN

        await self._each(shut_down, [keeper for keeper in self.keepers if not keeper.tile.off])

    async def on_each_board(
        self, action: Callable[[Board], Awaitable[str]], emit: Emit
    ) -> fleet.Outcomes:
        """Emits a step for each board's action, which returns a few words on how it went."""
        work = {
            keeper.role.label: self._on_board(keeper, lambda _, board: action(board))
            for keeper in self.keepers
        }
        return await fleet.for_each_board(work, emit)

    async def lock_down(self, password: str | None) -> None:
        """Locks every board down, or with no password undoes that."""

        async def change(keeper: BoardKeeper, board: Board) -> str:
            if password is not None:
                return await lockdown.lock_down(board, password)
            await lockdown.undo(board)
            return "as it was before the lock-down"

        await self._each(change)

    async def end_day(
        self, summary: Path | None, history: Path | None, *, stop: bool, poweroff: bool
    ) -> None:
        """Does each part whatever became of the one before, and then raises the first error.

        A shutdown stops the demos itself, and keeps the show for the morning.
        """
        parts = (
            (summary or history, partial(self.export, summary, history)),
            (stop and not poweroff, self.stop),
            (poweroff, self.shut_down),
        )
        errors = []
        for wanted, part in parts:
            try:
                if wanted:
                    await part()
            except DeckError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    async def export(self, summary: Path | None, history: Path | None) -> None:
        """Saves the reports.

        A board that does not answer is an error, after the others have been saved.
        """
        journals: dict[BoardKeeper, list[report.Row]] = {}

        async def read(keeper: BoardKeeper, board: Board) -> str:
            entries = await self._read_journal(keeper, board)
            label, simulated = keeper.role.label, board.facts.simulated
            journals[keeper] = report.history_rows(label, simulated, entries)
            return f"{plural(sum(entry.restarts for entry in entries), 'restart')} on record"

        now = time.time()
        if self._playing:
            self._look(now)
        failure = await self._try_each(read, self.keepers)
        if history and journals:
            rows = [row for keeper in self.keepers for row in journals.get(keeper, [])]
            export(history, report.HISTORY, rows)
            self.emit(Step("Saved", "done", str(history)))
        if summary:
            away = [keeper.role.label for keeper in self.keepers if keeper not in journals]
            await asyncio.to_thread(self._save_summary, summary, away, now)
            self.emit(Step("Saved", "done", str(summary)))
        if failure:
            raise failure

    def _save_summary(self, path: Path, away: list[str], now: float) -> None:
        log, labels = self._logbook.save(), [keeper.role.label for keeper in self.keepers]
        days = report.days(log, labels, now)
        if is_page(path):
            save_report(path, self.title, log, labels, days, away)
        else:
            export(path, report.SUMMARY, report.summary_rows(log, labels, days))

    async def _note_board(self, role: Role, board: Board) -> None:
        facts = await probe(board.link)
        self._logbook.note_board(role, facts, facts.uptime, time.time())

    async def _read_journal(self, keeper: BoardKeeper, board: Board) -> list[JournalEntry]:
        await self._note_board(keeper.role, board)
        entries = await board.history()
        self._logbook.note_journal(keeper.role.label, board.facts.id, entries, time.time())
        return entries

    def _adopt(self, plan: ShowFile, key: str, value: str | bool) -> None:
        amend(self.path, plan, key, value)
        self.plan = plan
        for keeper in self.keepers:
            keeper.show = plan

    async def _each(self, action: Action, keepers: list[BoardKeeper] | None = None) -> None:
        if failure := await self._try_each(action, self.keepers if keepers is None else keepers):
            raise failure

    async def _try_each(self, action: Action, keepers: list[BoardKeeper]) -> DeckError | None:
        work = {keeper.role.label: self._on_board(keeper, action) for keeper in keepers}
        self.outcomes = await fleet.for_each_board(work, self.emit)
        return fleet.failure(self.outcomes)

    async def _on_board(
        self, keeper: BoardKeeper, action: Callable[[BoardKeeper, Board], Awaitable[Result]]
    ) -> Result:
        if self._playing:
            return await action(keeper, keeper.connected())
        async with open_board(keeper.role.address) as board:
            return await action(keeper, board)
