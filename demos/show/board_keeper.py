"""One board of a running show: a task that keeps hold of it, and never asks a question."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from msgspec.structs import replace

from assets.core.errors import DeckError, Refused
from assets.core.events import Emit, Note, ignore
from assets.core.text import plural
from assets.files.error_log import as_deck_error, log_error
from assets.system import clock
from demos.agent.protocol import Entry
from demos.board import fleet, lockdown
from demos.board.board import REBOOT_TIME, Board, JournalEntry, open_board
from demos.board.facts import probe
from demos.link.base import LinkDown
from demos.run import launch
from demos.run.inventory import Inventory
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.show import playlist
from demos.show.file import Role, ShowFile, check_saved
from demos.show.log import VisitorChoice
from demos.show.logbook import Logbook
from demos.show.tile import Caption, Lineup, Tile, playing
from demos.show.turns import PlannedTurn

RETRY_AFTER, UPDATE_AGAIN_AFTER = 2.0, 30.0
# A visitor's choice is sent once no other has followed it for this long.
SETTLE = 0.5
# How long a choice that was sent may take to appear in the board's reports.
CONFIRM_WITHIN = 5.0
# Seconds that one upload on a serial line may hold up the other demos.
BRIEF_UPLOAD = 3.0
# Bytes of an upload between two polls: half a second of a serial line.
BACKGROUND_PIECE = 4096


class BoardKeeper:
    def __init__(
        self, role: Role, turns: Sequence[PlannedTurn], show: ShowFile, logbook: Logbook, at: str
    ) -> None:
        """`at` is the board's address, which in a rehearsal is not the role's."""
        self.role, self.turns, self.show, self.address = role, turns, show, at
        self.tile = Tile(clock.now(), lineup=self._planned_lineup())
        self.board: Board | None = None
        # What visitors could get in by.
        self.exposed: list[str] = []
        # The board's `access` when that was found out.
        self._access: str | None = None
        self._logbook = logbook
        # The show has changed since the board got its playlist.
        self._is_outdated = False
        # Gets what comes up while the show plays.
        self.emit: Emit = ignore
        # The boot that a person shut down. It still takes logins for a while.
        self._last_boot: str | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def _planned_lineup(self) -> Lineup:
        """Returns the lineup as the file has it, for until the board plays."""
        return Lineup(tuple(_caption(each, None) for each in self.turns))

    def change(self, role: Role, turns: Sequence[PlannedTurn], show: ShowFile) -> None:
        """Takes up a changed show. A board that is stopped stays so."""
        before = self.turns, self.show.resume, self.show.watchdog
        self.role, self.turns, self.show = role, turns, show
        if before != (turns, show.resume, show.watchdog):
            self._is_outdated = True
            self._stop_updating()
            if not self._has_playlist:
                self.tile.lineup = self._planned_lineup()

    @property
    def _has_playlist(self) -> bool:
        return bool(self.tile.status and (self.tile.status.playlist or self.tile.status.paused))

    def start(self, emit: Emit) -> None:
        self.emit = emit
        self._tasks["hold"] = asyncio.create_task(self._hold())

    async def release(self) -> None:
        """Lets go of the board, which plays on."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    @property
    def _is_rehearsed(self) -> bool:
        return self.address != self.role.address

    def open(self) -> contextlib.AbstractAsyncContextManager[Board]:
        if not self._is_rehearsed:
            check_saved(self.role)
        return open_board(self.address)

    def connected(self) -> Board:
        # With an error, the status is that of an earlier connection.
        status = None if self.tile.error else self.tile.status
        if not self.board or (status and status.link != "up"):
            message = f"{self.role.label} is not answering."
            if error := self.tile.error:
                raise DeckError("not-connected", f"{message} {error.message}", error.fix)
            raise DeckError("not-connected", message, "Check its power and cable.")
        return self.board

    async def jump(self, index: int, *, visitor: bool = False) -> None:
        """Plays that demo, once any benchmark has ended.

        A `visitor` waits for any run of the staff's, and restarts no demo that is playing already.
        """
        board, status = self.connected(), self.tile.status
        if not 0 <= index < len(self.tile.lineup.captions):
            demos = plural(len(self.tile.lineup.captions), "demo")
            raise Refused("no-such-turn", f"{self.role.label} has {demos}.", "Try a lower number.")
        if not (status and ((status.running and status.playlist) or (visitor and status.paused))):
            await self.begin(board, wait=visitor)
        await Runner(board).jump(index, restart=not visitor)

    async def begin(self, board: Board, *, wait: bool = False) -> None:
        """Starts at once, without the demos whose files are slow to send, if there are others.

        With `wait`, a demo that staff are running on the board may end first.
        """
        await board.get_ready(ignore)
        await self._play(Runner(board), BRIEF_UPLOAD, wait=wait)

    async def _play(self, runner: Runner, patience: float, *, wait: bool) -> None:
        """Sends the files, and plays all but the demos that this board cannot."""
        turns, show, board = self.turns, self.show, runner.board
        choices = [each.choice for each in turns]
        inventory = await runner.show_inventory(choices)
        dpu = await board.expected_dpu() if any(choice.own for choice in choices) else None
        fingerprint = dpu.fingerprint if dpu else 0
        outcomes = await playlist.send_demos(choices, board, inventory, fingerprint, patience)
        ready = [
            (each, it) for each, it in zip(turns, outcomes, strict=True) if isinstance(it, Entry)
        ]
        reasons = playlist.left_out(choices, outcomes)
        is_slow = any(isinstance(it, DeckError) and it.kind == "too-slow" for it in outcomes)
        waits = is_slow and patience < launch.SERIAL_PATIENCE
        if waits and not ready:
            await self._play(runner, launch.SERIAL_PATIENCE, wait=wait)
            return
        if not ready:
            fix = "Choose other demos for this board."
            raise DeckError("nothing-to-play", " ".join(reasons), fix)
        entries = [entry for _, entry in ready]
        error = await runner.play(entries, watchdog=show.watchdog, resume=show.resume, wait=wait)
        captions = tuple(_caption(each, inventory) for each, _ in ready)
        self.tile.lineup = Lineup(captions, tuple(reasons), waits, error)
        self._is_outdated = (turns, show) != (self.turns, self.show)
        self._note_titles()

    def _note_titles(self) -> None:
        """A board's journal tells demos apart, but not two turns of one."""
        titles: dict[str, dict[str, None]] = {}
        for each in self.turns:
            titles.setdefault(each.choice.demo, {})[each.title] = None
        joined = {demo: ", ".join(names) for demo, names in titles.items()}
        self._logbook.note_titles(self.role.label, joined)

    def check_lineup(self, emit: Emit) -> None:
        """Tells what the board has left out, and raises if it would not resume."""
        lineup = self.tile.lineup
        for reason in lineup.skipped:
            emit(Note(f"{self.role.label}: {reason}", "warning"))
        if lineup.waits_for_clips:
            emit(Note("Files of up to 5 MB are sent while this computer runs the show."))
        if lineup.cannot_resume:
            raise lineup.cannot_resume

    def choose(self, index: int) -> None:
        """Takes a visitor's choice, which the tile shows at once. Of several, the last counts."""
        if 0 <= index < len(self.tile.lineup.captions):
            self.tile.chosen = index
            if earlier := self._tasks.get("choice"):
                earlier.cancel()
            self._tasks["choice"] = asyncio.create_task(self._send_choice(index))

    async def _send_choice(self, index: int) -> None:
        caption = self.tile.lineup.captions[index]
        await asyncio.sleep(SETTLE)
        # The tile tells staff of a board that does not answer.
        with contextlib.suppress(DeckError, TimeoutError):
            await self.jump(index, visitor=True)
            self._logbook.note_choice(
                self.role.label, VisitorChoice(time.time(), caption.demo, caption.title)
            )
            async with asyncio.timeout(CONFIRM_WITHIN):
                while playing(self.tile) != index:
                    await asyncio.sleep(0.1)
        self.tile.chosen = None

    async def note_board(self, board: Board) -> None:
        facts = await probe(board.link)
        self._logbook.note_board(self.role, facts, facts.uptime, time.time())

    async def read_journal(self, board: Board) -> list[JournalEntry]:
        await self.note_board(board)
        self._note_titles()
        entries = await board.history()
        self._logbook.note_journal(self.role.label, board.facts.id, entries, time.time())
        return entries

    async def stop(self, board: Board) -> str:
        self._call_off_update()
        await Runner(board).stop(end_show=True)
        return "stopped"

    async def shut_down(self, board: Board) -> str:
        self._call_off_update()
        await board.poweroff()
        self._last_boot = board.facts.boot_id
        self.tile.off = True
        return fleet.SHUTTING_DOWN

    async def reboot(self, board: Board) -> str:
        if board is not self.board:
            await board.reboot()
            return "rebooted"
        boot, self.tile.rebooting = board.facts.boot_id, True
        try:
            await board.halt("reboot")
            # The task that follows the board also connects to it again.
            async with asyncio.timeout(REBOOT_TIME):
                while not (self.board and self.board.facts.boot_id != boot):
                    await asyncio.sleep(0.2)
        except TimeoutError:
            message = f"{self.role.label} has not come back."
            raise DeckError("no-reboot", message, "Power-cycle it.") from None
        finally:
            self.tile.rebooting = False
        return "rebooted"

    def _call_off_update(self) -> None:
        """After an update the playlist would start again, and undo a stop."""
        self._stop_updating()
        self._is_outdated = False
        self.tile.lineup = replace(self.tile.lineup, waits_for_clips=False)

    def _stop_updating(self) -> None:
        if updating := self._tasks.get("update"):
            updating.cancel()

    async def _hold(self) -> None:
        while True:
            began = clock.now()
            try:
                async with self.open() as board:
                    await self._follow(board)
            except DeckError as error:
                self.tile.take_error(error)
            except Exception as error:
                # Whatever one board provokes, the others must play on.
                fix = f"dpudeck tries again by itself. The details are in {log_error(error)}."
                self.tile.take_error(DeckError("unexpected", f"Unexpected error: {error!r}.", fix))
            finally:
                self.board = None
                self._stop_updating()
            await asyncio.sleep(max(RETRY_AFTER, min(10, clock.now() - began)))

    async def _follow(self, board: Board) -> None:
        while board.facts.boot_id != self._last_boot:
            try:
                await self._join(board)
                break
            except DeckError as error:
                if isinstance(error, LinkDown):
                    raise
                # The connection stays, so that staff can run the doctor or reboot the board.
                self.tile.take_error(error)
                await asyncio.sleep(2 * RETRY_AFTER)
                if (await probe(board.link)).boot_id != board.facts.boot_id:
                    return
        async for status in watch(Runner(board)):
            has_changed = status.access != self._access
            if has_changed and not (self._is_rehearsed or status.stale or self.tile.off):
                await self._check_exposure(board, status.access)
            self.tile.take_status(status, clock.now())
            if self.tile.off and board.facts.boot_id != self._last_boot:
                await self._join(board)
            elif not status.stale:
                self._logbook.note_board(self.role, board.facts, status.uptime, time.time())
                updating = self._tasks.get("update")
                if self._is_due and self._has_playlist and (not updating or updating.done()):
                    self._tasks["update"] = asyncio.create_task(self._update(board))

    @property
    def _is_due(self) -> bool:
        return not self.tile.off and (self._is_outdated or self.tile.lineup.waits_for_clips)

    async def _join(self, board: Board) -> None:
        self.tile.model, self.tile.simulated = board.facts.model, board.facts.simulated
        self.tile.preparing, self.tile.off = True, False
        self.board = board
        # Only starting the show is the staff's own wish to have the board back.
        await self.begin(board, wait=self.tile.status is not None)

    async def _check_exposure(self, board: Board, access: str) -> None:
        with contextlib.suppress(DeckError):
            known, self.exposed = self.exposed, await lockdown.exposure(board)
            self._access = access
            if self.exposed and not known:
                text = lockdown.warning(self.role.label, self.exposed)
                self.emit(Note(f"{text} 'dpudeck lockdown' closes it.", "warning"))

    async def _update(self, board: Board) -> None:
        """Sends every file that can be sent, then the playlist. The board plays on meanwhile."""
        if board.link.serial:
            board.link.piece = BACKGROUND_PIECE
        try:
            await self._play(Runner(board), launch.SERIAL_PATIENCE, wait=True)
        except Exception as error:
            reason = as_deck_error(error).message
            if self._is_outdated:
                self.tile.lineup = replace(self.tile.lineup, not_changed=reason)
            await asyncio.sleep(UPDATE_AGAIN_AFTER)


def _caption(planned: PlannedTurn, inventory: Inventory | None) -> Caption:
    choice, demo = planned.choice, planned.choice.row
    pools_on_cpu = inventory is not None and inventory.model_for(choice) in inventory.split
    return Caption(
        planned.title,
        planned.turn.talk or demo.talking_point,
        choice.demo,
        2 if pools_on_cpu and demo.frames else demo.jobs_per_frame,
        planned.turn.figure and not (demo.slide_show or choice.pictures),
    )
