"""A whole show, and the things that are done to all of its boards at once."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from assets.core.asking import NOBODY
from assets.core.errors import DeckError, Misuse
from assets.core.events import Emit, Note, Step, ignore
from assets.core.running import blocking
from assets.core.text import plural
from assets.report.export import export
from assets.report.page import is_page
from assets.system import clock
from assets.system.awake import awake
from demos.board import fleet, lockdown
from demos.board.board import Board
from demos.board.picture import PictureFeed
from demos.board.shell import Shell
from demos.show import causes, report, report_page, swapped_out, tile
from demos.show.board_keeper import BoardKeeper
from demos.show.booth import Booth, changes, read_booth
from demos.show.file import Role, ShowFile, destination
from demos.show.logbook import Logbook
from demos.show.rehearsal import Rehearsal

Action = Callable[[BoardKeeper, Board], Awaitable[str]]
# Seconds between two looks at the boards for the logbook, and between two saves of it.
LOOK_EVERY, SAVE_EVERY = 1.0, 30.0
WATCHDOG_LIMIT = "The watchdog reboots after a kernel panic. A silent freeze needs a power cycle."
# The shows that this process is playing, by their files.
_playing: dict[Path, "Show"] = {}


async def open_show(path: Path, rehearsal: Rehearsal | None = None) -> "Show":
    """Returns the show of this file: the live one, if this process is playing it."""
    return _playing.get(path.resolve()) or Show(await blocking(lambda: read_booth(path)), rehearsal)


class Show:
    """Outside `playing`, an action connects to each board for as long as it takes."""

    def __init__(self, booth: Booth, rehearsal: Rehearsal | None = None) -> None:
        self.booth, self.path, self.rehearsal = booth, booth.path, rehearsal
        self.is_playing = False
        self.logbook = Logbook(rehearsal.scratch_file if rehearsal else booth.path)
        self.logbook.labels = [role.label for role in self.plan.boards]
        self.keepers = [self._new_keeper(booth, role) for role in self.plan.boards]
        # Held while the show's boards or its file are being changed.
        self.changing = asyncio.Lock()
        # By place, so that a spare's picture follows that of the board which it replaces.
        self._pictures: dict[int, PictureFeed] = {}
        self._mistake = ""

    @property
    def plan(self) -> ShowFile:
        return self.booth.plan

    def _address(self, role: Role) -> str:
        return self.rehearsal.address(role) if self.rehearsal else role.address

    def _new_keeper(self, booth: Booth, role: Role) -> BoardKeeper:
        turns = booth.turns_of(role)
        return BoardKeeper(role, turns, booth.plan, self.logbook, self._address(role))

    @property
    def preparing(self) -> bool:
        """Whether letting go now would leave a board that has answered without its playlist."""
        tiles = [keeper.tile for keeper in self.keepers]
        is_booting = self.rehearsal and any(not (each.status or each.error) for each in tiles)
        return bool(is_booting) or any(each.preparing for each in tiles)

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
        chores = self._keep_logbook(emit), self._follow_files(emit), self._read_swapped_out()
        tasks = [*map(asyncio.create_task, chores)]
        try:
            with awake(screen=True):
                yield
        finally:
            self.is_playing = False
            _playing.pop(place, None)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(*(feed.close() for feed in self._pictures.values()))
            await asyncio.gather(*(keeper.release() for keeper in self.keepers))
            self.look()
            await self.save_logbook(emit)

    async def _keep_logbook(self, emit: Emit) -> None:
        saved = clock.now()
        while True:
            self.look()
            if clock.now() - saved > SAVE_EVERY or self.logbook.has_news:
                saved = clock.now()
                await self.save_logbook(emit)
            await asyncio.sleep(LOOK_EVERY)

    def look(self) -> float:
        """Notes what each board is doing. Returns the time."""
        now = time.time()
        for keeper in self.keepers:
            state, status = tile.logged_state(keeper.tile, clock.now()), keeper.tile.status
            self.logbook.note_state(keeper.role.label, state, now)
            cause = causes.from_status(status, now) if status and state == "down" else None
            self.logbook.note_cause(keeper.role.label, cause)
        return now

    async def save_logbook(self, emit: Emit) -> None:
        try:
            await asyncio.to_thread(self.logbook.save)
        except DeckError as error:
            # A full disk must not stop the show. The report will say that it has no record.
            emit(Note(f"The day report will have a gap. {error.message}", "warning"))

    async def _read_swapped_out(self) -> None:
        while not self.rehearsal:
            await asyncio.sleep(SAVE_EVERY)
            # Staff may be using the cable of a board that they are mending.
            await swapped_out.read_journals(self.logbook, self.plan, over_cables=False)

    async def _follow_files(self, emit: Emit) -> None:
        """Takes up each saved change. While the files are bad, the last good ones play on."""
        async for found in changes(lambda: self.booth, is_rehearsed=bool(self.rehearsal)):
            if isinstance(found, DeckError):
                text = f"The change is not taken up. {found.message} {found.fix}"
                if text != self._mistake:
                    emit(Note(text, "warning"))
                self._mistake = text
            elif not self.changing.locked():
                async with self.changing:
                    if found != self.booth or self._mistake:
                        emit(Note(f"{self.path.name} has changed, and is taken up."))
                    self._mistake = ""
                    await self.take_up(found, emit)

    async def take_up(self, booth: Booth, emit: Emit) -> None:
        """Gives each board its role in a changed show. One that has none is let go."""

        def place(role: Role, address: str) -> tuple[str, ...]:
            found = destination(address)
            return (found,) if found else (address, role.label)

        old = {place(keeper.role, keeper.address): keeper for keeper in self.keepers}
        kept = [old.pop(place(role, self._address(role)), None) for role in booth.plan.boards]
        # First, since a new board may be on the cable of one that goes.
        for gone in old.values():
            await gone.release()
            emit(Note(f"{gone.role.label} at {gone.address} has left the show, and plays on."))
        before, labels = self.logbook.labels, [role.label for role in booth.plan.boards]
        keepers = []
        for role, keeper in zip(booth.plan.boards, kept, strict=True):
            if keeper and keeper.role.label not in labels and role.label not in before:
                self.logbook.note_renaming(keeper.role.label, role.label)
            if keeper:
                keeper.change(role, booth.turns_of(role), booth.plan)
            else:
                keeper = self._new_keeper(booth, role)
                if self.is_playing:
                    keeper.start(emit)
            keepers.append(keeper)
        # A picture follows a closed connection by itself, but these stay open.
        for index, (was, now) in enumerate(zip(self.keepers, keepers, strict=False)):
            if was is not now and index in self._pictures:
                self._pictures[index].start_again()
        self.booth, self.keepers, self.logbook.labels = booth, keepers, labels

    def keeper(self, number: int) -> BoardKeeper:
        """Returns a board of the playing show. `number` counts from 1."""
        if not self.is_playing:
            raise DeckError("not-connected", f"{self.path} is not playing here.", "Run the show.")
        if not 1 <= number <= len(self.keepers):
            message = f"The show has {plural(len(self.keepers), 'board')}."
            raise Misuse("unknown-role", message, "Try a lower number.")
        return self.keepers[number - 1]

    def picture(self, number: int) -> PictureFeed:
        self.keeper(number)
        return self._pictures.setdefault(number - 1, PictureFeed(partial(self._shell, number)))

    def _shell(self, number: int) -> Shell:
        return self.keeper(number).connected().shell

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
        brand, warning = self.booth.brand, self.warning()
        return tile.ShowSnapshot(
            self.plan, tuple(faces), tuple(stages), warning, is_last, brand, self._mistake
        )

    async def set_resume(self, resume: bool, emit: Emit) -> None:
        """Sets `resume` on the boards, and in the file, or the next start would undo it."""

        async def switch(keeper: BoardKeeper, board: Board) -> str:
            if not resume:
                await board.remove_resume()
                return "does not resume after a power cut"
            await keeper.begin(board)
            await keeper.note_board(board)
            await self.save_logbook(emit)
            keeper.check_lineup(emit)
            if board.facts.model and board.facts.model.power_button:
                return "resumes after a power cut, once its power button is pressed"
            return "resumes after a power cut"

        if resume != self.plan.resume:
            async with self.changing:
                await self.save_change(lambda plan: replace(plan, resume=resume))
                await self.take_up(
                    replace(self.booth, plan=replace(self.plan, resume=resume)), emit
                )
        _check(await self.on_each_board(switch, emit))

    async def end(self, emit: Emit, *, poweroff: bool) -> None:
        """A shutdown stops the demos itself, and keeps the show for the morning."""
        action = BoardKeeper.shut_down if poweroff else BoardKeeper.stop
        keepers = [keeper for keeper in self.keepers if not (poweroff and keeper.tile.off)]
        _check(await self.on_each_board(action, emit, keepers))

    async def reboot(self, name: str, emit: Emit) -> None:
        keeper = self.keepers[self.plan.find(name)]
        _check(await self.on_each_board(BoardKeeper.reboot, emit, [keeper]))

    async def on_each_board(
        self, action: Action, emit: Emit, only: list[BoardKeeper] | None = None
    ) -> fleet.Outcomes:
        """Emits a step for each board's action, which returns a few words on how it went."""

        keepers = {each.role.label: each for each in (self.keepers if only is None else only)}

        async def act(name: str, board: Board) -> None:
            emit(Step(name, "done", await action(keepers[name], board)))

        for name in keepers:
            emit(Step(name, "running"))
        reach = {name: partial(self.board, keeper) for name, keeper in keepers.items()}
        outcomes = await fleet.on_boards([*keepers], act, NOBODY, emit, reach)
        fleet.tell_failures(outcomes, emit)
        return outcomes

    async def read_journals(self, emit: Emit) -> tuple[list[report.Row], fleet.Outcomes]:
        """Brings the logbook up to date. Returns the rows of the boards that have answered."""
        journals: dict[BoardKeeper, list[report.Row]] = {}

        async def read(keeper: BoardKeeper, board: Board) -> str:
            entries = await keeper.read_journal(board)
            label, simulated = keeper.role.label, board.facts.simulated
            journals[keeper] = report.history_rows(label, simulated, entries)
            return f"{plural(sum(entry.restarts for entry in entries), 'restart')} on record"

        outcomes = await self.on_each_board(read, emit)
        await self.save_logbook(emit)
        if not self.rehearsal:
            await swapped_out.read_journals(self.logbook, self.plan, over_cables=True)
        return [row for keeper in self.keepers for row in journals.get(keeper, [])], outcomes

    def save_report(self, path: Path, away: list[str], now: float) -> None:
        """`away` are the boards whose journals could not be read just now."""
        log, labels = self.logbook.save(), [role.label for role in self.plan.boards]
        days = report.days(log, labels, now)
        if is_page(path):
            report_page.save_report(path, self.plan, self.booth.brand, log, days, away)
        else:
            export(path, report.SUMMARY, report.summary_rows(log, labels, days))

    async def save_change(self, change: Callable[[ShowFile], ShowFile]) -> None:
        """A rehearsal leaves the file as it is."""
        from demos.show.saving import save_change

        if not self.rehearsal:
            await blocking(lambda: save_change(self.path, self.plan, change))

    def board(self, keeper: BoardKeeper) -> contextlib.AbstractAsyncContextManager[Board]:
        return contextlib.nullcontext(keeper.connected()) if self.is_playing else keeper.open()


def _check(outcomes: fleet.Outcomes) -> None:
    if failure := fleet.failure(outcomes):
        raise failure
