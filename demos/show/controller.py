"""A whole show, and the things that are done to all of its boards at once."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Note, Step, ignore
from assets.core.running import blocking
from assets.core.text import plural
from assets.report.export import export
from assets.report.page import is_page
from assets.system import clock
from assets.system.awake import awake
from demos.board import fleet, lockdown
from demos.board.board import Board, open_board
from demos.board.picture import PictureFeed
from demos.board.shell import Shell
from demos.link.login import given_keys_folder, key_file
from demos.show import report, tile
from demos.show.board_keeper import BoardKeeper
from demos.show.file import ShowFile, check_plan, load_show
from demos.show.logbook import Logbook

Action = Callable[[BoardKeeper, Board], Awaitable[str]]
# Seconds between two looks at the boards for the logbook, and between two saves of it.
LOOK_EVERY, SAVE_EVERY = 1.0, 30.0
# How long a board that is being swapped out gets to hand over its journal.
LAST_JOURNAL_PATIENCE = 5.0
# How long each board gets to say whether it is locked down.
LOCKED_PATIENCE = 15.0
WATCHDOG_LIMIT = "The watchdog reboots after a kernel panic. A silent freeze needs a power cycle."
# The shows that this process is playing, by their files.
_playing: dict[Path, "Show"] = {}


async def open_show(path: Path) -> "Show":
    """Returns the show of this file: the live one, if this process is playing it."""
    return _playing.get(path.resolve()) or Show(await blocking(lambda: load_show(path)), path)


class Show:
    """Outside `playing`, an action connects to each board for as long as it takes."""

    def __init__(self, plan: ShowFile, path: Path) -> None:
        self.plan = plan
        self.path = path
        self.is_playing = False
        self._logbook = Logbook(path)
        self.keepers = [BoardKeeper(role, plan, path.parent, self._logbook) for role in plan.boards]
        # By place, so that a spare's picture follows that of the board which it replaces.
        self._pictures = [PictureFeed(partial(self._shell, n)) for n in range(len(plan.boards))]

    @property
    def preparing(self) -> bool:
        """Whether letting go now would leave a board that has answered without its playlist."""
        return any(keeper.tile.preparing for keeper in self.keepers)

    @contextlib.asynccontextmanager
    async def playing(self, emit: Emit = ignore) -> AsyncIterator[None]:
        """Plays the show, unless it is playing. Leaving lets go of the boards, which play on."""
        if self.is_playing:
            yield
            return
        self.is_playing = True
        _playing[place := self.path.resolve()] = self
        for keeper in self.keepers:
            keeper.start(emit)
        if self.plan.watchdog:
            emit(Note(WATCHDOG_LIMIT))
        logging = asyncio.create_task(self._keep_logbook(emit))
        try:
            with awake(screen=True):
                yield
        finally:
            self.is_playing = False
            _playing.pop(place, None)
            logging.cancel()
            await asyncio.gather(*(feed.close() for feed in self._pictures))
            await asyncio.gather(*(keeper.release() for keeper in self.keepers))
            self.look()
            await self._save_logbook(emit)

    async def _keep_logbook(self, emit: Emit) -> None:
        saved = clock.now()
        while True:
            self.look()
            if clock.now() - saved > SAVE_EVERY:
                saved = clock.now()
                await self._save_logbook(emit)
            await asyncio.sleep(LOOK_EVERY)

    def look(self) -> float:
        """Notes what each board is doing. Returns the time."""
        now = time.time()
        for keeper in self.keepers:
            state = tile.logged_state(keeper.tile, clock.now())
            self._logbook.note_state(keeper.role.label, state, now)
        return now

    async def _save_logbook(self, emit: Emit) -> None:
        try:
            await asyncio.to_thread(self._logbook.save)
        except DeckError as error:
            # A full disk must not stop the show. The report will say that it has no record.
            emit(Note(f"The day report will have a gap. {error.message}", "warning"))

    def keeper(self, number: int) -> BoardKeeper:
        """Returns a board of the playing show. `number` counts from 1."""
        if not self.is_playing:
            raise DeckError("not-connected", f"{self.path} is not playing here.", "Run the show.")
        if not 1 <= number <= len(self.keepers):
            message = f"The show has {plural(len(self.keepers), 'board')}."
            raise Misuse("unknown-role", message, "Try a lower number.")
        return self.keepers[number - 1]

    def picture(self, number: int) -> PictureFeed:
        return self._pictures[self.keepers.index(self.keeper(number))]

    def _shell(self, index: int) -> Shell:
        return self.keepers[index].connected().shell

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

    def snapshot(self, *, is_last: bool = False) -> tile.ShowSnapshot:
        faces, stages = [], []
        for number, (keeper, board) in enumerate(zip(self.keepers, self.boards(), strict=True), 1):
            faces.append(tile.Face.of(board, keeper.tile))
            stages.append(tile.stage(number, keeper.role, board, keeper.tile))
        return tile.ShowSnapshot(self.plan, tuple(faces), tuple(stages), self.warning(), is_last)

    async def swap(self, name: str, address: str, emit: Emit, asker: Asker) -> None:
        """Gives a role to another board, locked down if the booth is.

        The file changes only once that board has answered.
        """

        def with_spare(plan: ShowFile) -> ShowFile:
            index = plan.find(name)
            return plan.with_role(index, replace(plan.boards[index], address=address.strip()))

        index, plan = self.plan.find(name), with_spare(self.plan)
        check_plan(plan, self.path.parent)
        old, role = self.keepers[index], plan.boards[index]
        spare = BoardKeeper(role, plan, self.path.parent, self._logbook)
        with contextlib.suppress(DeckError, TimeoutError):
            async with asyncio.timeout(LAST_JOURNAL_PATIENCE), self._board(old) as board:
                await old.read_journal(board)
        locked = await self._is_locked()
        # The spare may be on the cable that the old board had.
        await old.release()
        try:
            async with open_board(role.address, asker=asker, emit=emit) as board:
                if locked:
                    outcome = await lockdown.lock_down_unasked(board, emit)
                    emit(Note(f"The spare joins a locked booth, so it is {outcome}."))
                await spare.begin(board)
                await spare.note_board(board)
            await self._adopt(with_spare)
            self.keepers[index] = spare
        finally:
            if self.is_playing:
                self.keepers[index].start(old.emit)
        await self._save_logbook(emit)
        emit(Step(old.role.label, "done", f"now played by {role.address}"))
        _check_lineup(spare, emit)

    async def _is_locked(self) -> bool:
        """Whether any board is locked down. If none answers, whether this computer has a key."""

        async def ask(keeper: BoardKeeper) -> bool | None:
            with contextlib.suppress(DeckError, TimeoutError):
                async with asyncio.timeout(LOCKED_PATIENCE), self._board(keeper) as board:
                    return await lockdown.is_locked(board)
            return None

        answers = set(await asyncio.gather(*map(ask, self.keepers))) - {None}
        return any(answers) if answers else key_file().exists() or given_keys_folder().exists()

    async def set_resume(self, resume: bool, emit: Emit) -> None:
        """Sets `resume` on the boards, and in the file, or the next start would undo it."""

        async def switch(keeper: BoardKeeper, board: Board) -> str:
            if not resume:
                await board.remove_resume()
                return "does not resume after a power cut"
            await keeper.begin(board)
            await keeper.note_board(board)
            await self._save_logbook(emit)
            _check_lineup(keeper, emit)
            if board.facts.model and board.facts.model.power_button:
                return "resumes after a power cut, once its power button is pressed"
            return "resumes after a power cut"

        if resume != self.plan.resume:
            await self._adopt(lambda plan: replace(plan, resume=resume))
        _check(await self.on_each_board(switch, emit))

    async def end(self, emit: Emit, *, poweroff: bool) -> None:
        """A shutdown stops the demos itself, and keeps the show for the morning."""
        action = BoardKeeper.shut_down if poweroff else BoardKeeper.stop
        _check(await self.on_each_board(action, emit, skip_off=poweroff))

    async def on_each_board(
        self, action: Action, emit: Emit, *, skip_off: bool = False
    ) -> fleet.Outcomes:
        """Emits a step for each board's action, which returns a few words on how it went."""

        async def act(keeper: BoardKeeper) -> str:
            async with self._board(keeper) as board:
                return await action(keeper, board)

        keepers = [keeper for keeper in self.keepers if not (skip_off and keeper.tile.off)]
        return await fleet.for_each_board({each.role.label: act(each) for each in keepers}, emit)

    async def read_journals(self, emit: Emit) -> tuple[list[report.Row], fleet.Outcomes]:
        """Brings the logbook up to date. Returns the rows of the boards that have answered."""
        journals: dict[BoardKeeper, list[report.Row]] = {}

        async def read(keeper: BoardKeeper, board: Board) -> str:
            entries = await keeper.read_journal(board)
            label, simulated = keeper.role.label, board.facts.simulated
            journals[keeper] = report.history_rows(label, simulated, entries)
            return f"{plural(sum(entry.restarts for entry in entries), 'restart')} on record"

        outcomes = await self.on_each_board(read, emit)
        return [row for keeper in self.keepers for row in journals.get(keeper, [])], outcomes

    def save_report(self, path: Path, away: list[str], now: float) -> None:
        """`away` are the boards whose journals could not be read just now."""
        log, labels = self._logbook.save(), [role.label for role in self.plan.boards]
        days = report.days(log, labels, now)
        if is_page(path):
            report.save_report(path, self.plan.heading(self.path.stem), log, labels, days, away)
        else:
            export(path, report.SUMMARY, report.summary_rows(log, labels, days))

    async def _adopt(self, change: Callable[[ShowFile], ShowFile]) -> None:
        from demos.show.saving import save_change

        await blocking(lambda: save_change(self.path, self.plan, change))
        self.plan = change(self.plan)
        for keeper in self.keepers:
            keeper.show = self.plan

    def _board(self, keeper: BoardKeeper) -> contextlib.AbstractAsyncContextManager[Board]:
        if self.is_playing:
            return contextlib.nullcontext(keeper.connected())
        return open_board(keeper.role.address)


def _check(outcomes: fleet.Outcomes) -> None:
    if failure := fleet.failure(outcomes):
        raise failure


def _check_lineup(keeper: BoardKeeper, emit: Emit) -> None:
    """Tells what a board has left out, and raises if it would not resume."""
    lineup = keeper.tile.lineup
    for reason in lineup.skipped:
        emit(Note(f"{keeper.role.label}: {reason}", "warning"))
    if lineup.waits_for_clips:
        emit(Note("A clip of up to 5 MB is sent while this computer runs the show."))
    if lineup.cannot_resume:
        raise lineup.cannot_resume
