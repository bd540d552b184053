"""One board of a running show: a task that keeps hold of it, and never asks a question."""

import asyncio
import contextlib
import time
from pathlib import Path

from assets.core.errors import DeckError, Refused
from assets.core.events import Emit, Note, ignore
from assets.core.text import plural
from assets.files.error_log import log_error
from assets.system import clock
from demos.board import fleet, lockdown
from demos.board.board import Board, JournalEntry, open_board
from demos.board.facts import probe
from demos.run import launch
from demos.run.choice import Choice, check_demo, title
from demos.run.inventory import Inventory
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.show.file import Role, ShowFile, Turn, choices
from demos.show.logbook import Logbook
from demos.show.tile import Caption, Lineup, Tile, playing

RETRY_AFTER = 2.0
# A visitor's choice is sent once no other has followed it for this long.
SETTLE = 0.5
# How long a choice that was sent may take to appear in the board's reports.
CONFIRM_WITHIN = 5.0
# Seconds that one clip on a serial line may hold up the other demos.
BRIEF_UPLOAD = 3.0
# Bytes of a clip between two polls: half a second of a serial line.
BACKGROUND_PIECE = 4096


class BoardKeeper:
    def __init__(self, role: Role, show: ShowFile, folder: Path, logbook: Logbook) -> None:
        self.role = role
        self.show = show
        # The lineup as the file has it, until the board has answered.
        planned = (self._caption(turn, Choice(turn.demo), None) for turn in role.turns)
        self.tile = Tile(clock.now(), lineup=Lineup(tuple(planned)))
        self.board: Board | None = None
        # What visitors could get in by.
        self.exposed: list[str] = []
        # The board's `access` when that was found out.
        self._access: str | None = None
        self._folder, self._logbook = folder, logbook
        # Gets what comes up while the show plays.
        self.emit: Emit = ignore
        # The boot that a person shut down. It still takes logins for a while.
        self._last_boot: str | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, emit: Emit) -> None:
        self.emit = emit
        self._tasks["hold"] = asyncio.create_task(self._hold())

    async def release(self) -> None:
        """Lets go of the board, which plays on."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def connected(self) -> Board:
        if not self.board or (self.tile.status and self.tile.status.link != "up"):
            raise DeckError(
                "not-connected",
                f"{self.role.label} is not answering.",
                "Check its power and cable.",
            )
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
        """Starts at once, without the demos whose clips are slow to send, if there are others.

        With `wait`, a demo that staff are running on the board may end first.
        """
        await board.get_ready(ignore)
        await self._play(Runner(board), BRIEF_UPLOAD, wait=wait)

    async def _play(self, runner: Runner, patience: float, *, wait: bool) -> None:
        """Sends the clips, and plays all but the demos that this board cannot."""
        inventory = await runner.show_inventory()
        playlist, captions, reasons, slow = [], [], [], False
        for turn, choice in zip(self.role.turns, choices(self.role, self._folder), strict=True):
            if reason := inventory.why_not(choice):
                reasons.append(f"{choice.demo} is left out: {reason}.")
                continue
            try:
                await launch.resolve(choice, runner.board.shell, inventory, patience=patience)
            except Refused as refusal:
                slow = slow or refusal.kind == "too-slow"
                reasons.append(f"{choice.demo} is left out: {refusal.message} {refusal.fix}")
            else:
                playlist.append(choice)
                captions.append(self._caption(turn, choice, inventory))
        waits = slow and patience < launch.SERIAL_PATIENCE
        if waits and not playlist:
            await self._play(runner, launch.SERIAL_PATIENCE, wait=wait)
            return
        if not playlist:
            fix = "Choose other demos for this board."
            raise DeckError("nothing-to-play", " ".join(reasons), fix)
        show = self.show
        error = await runner.play(playlist, watchdog=show.watchdog, resume=show.resume, wait=wait)
        self.tile.lineup = Lineup(tuple(captions), tuple(reasons), waits, error)

    def _caption(self, turn: Turn, choice: Choice, inventory: Inventory | None) -> Caption:
        demo = check_demo(choice)
        model = inventory.model_for(choice) if inventory else choice.model
        pools_on_cpu = inventory is not None and model in inventory.split
        # The model's name is only for telling two turns of one demo apart.
        variants = {other.demo for other in self.role.turns if Choice(other.demo).id == choice.id}
        return Caption(
            title(choice) if len(variants) > 1 else demo.title,
            turn.talk or demo.talking_point,
            choice.demo,
            tuple(filter(None, (model, *demo.needs))),
            2 if pools_on_cpu and demo.frames else demo.jobs_per_frame,
        )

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
            self._logbook.note_choice(self.role.label, caption.demo, time.time())
            async with asyncio.timeout(CONFIRM_WITHIN):
                while playing(self.tile) != index:
                    await asyncio.sleep(0.1)
        self.tile.chosen = None

    async def note_board(self, board: Board) -> None:
        facts = await probe(board.link)
        self._logbook.note_board(self.role, facts, facts.uptime, time.time())

    async def read_journal(self, board: Board) -> list[JournalEntry]:
        await self.note_board(board)
        entries = await board.history()
        self._logbook.note_journal(self.role.label, board.facts.id, entries, time.time())
        return entries

    async def stop(self, board: Board) -> str:
        self._stop_sending_clips()
        await Runner(board).stop(end_show=True)
        return "stopped"

    async def shut_down(self, board: Board) -> str:
        self._stop_sending_clips()
        await board.poweroff()
        self._last_boot = board.facts.boot_id
        self.tile.off = True
        return fleet.SHUTTING_DOWN

    def _stop_sending_clips(self) -> None:
        """Cancels their upload, after which the playlist would start again and undo a stop."""
        if sending := self._tasks.get("clips"):
            sending.cancel()

    async def _hold(self) -> None:
        while True:
            began = clock.now()
            try:
                async with open_board(self.role.address) as board:
                    await self._follow(board)
            except DeckError as error:
                self.tile.take_error(error)
            except Exception as error:
                # Whatever one board provokes, the others must play on.
                fix = f"dpudeck tries again by itself. The details are in {log_error(error)}."
                self.tile.take_error(DeckError("unexpected", f"Unexpected error: {error!r}.", fix))
            finally:
                self.board = None
                self._stop_sending_clips()
            await asyncio.sleep(max(RETRY_AFTER, min(10, clock.now() - began)))

    async def _follow(self, board: Board) -> None:
        if board.facts.boot_id != self._last_boot:
            await self._join(board)
        async for status in watch(Runner(board)):
            if not (status.stale or self.tile.off) and status.access != self._access:
                await self._check_exposure(board, status.access)
            self.tile.take_status(status, clock.now())
            if self.tile.off and board.facts.boot_id != self._last_boot:
                await self._join(board)
            elif not status.stale:
                self._logbook.note_board(self.role, board.facts, status.uptime, time.time())

    async def _join(self, board: Board) -> None:
        self.tile.model, self.tile.simulated = board.facts.model, board.facts.simulated
        self.tile.preparing, self.tile.off = True, False
        self.board = board
        # Only starting the show is the staff's own wish to have the board back.
        await self.begin(board, wait=self.tile.status is not None)
        if self.tile.lineup.waits_for_clips:
            self._tasks["clips"] = asyncio.create_task(self._send_clips(board))

    async def _check_exposure(self, board: Board, access: str) -> None:
        with contextlib.suppress(DeckError):
            known, self.exposed = self.exposed, await lockdown.exposure(board)
            self._access = access
            if self.exposed and not known:
                text = lockdown.warning(self.role.label, self.exposed)
                self.emit(Note(f"{text} 'dpudeck lockdown' closes it.", "warning"))

    async def _send_clips(self, board: Board) -> None:
        """Sends every clip that can be sent, and starts again. The board plays on meanwhile."""
        board.link.piece = BACKGROUND_PIECE
        while self.tile.lineup.waits_for_clips:
            try:
                await self._play(Runner(board), launch.SERIAL_PATIENCE, wait=True)
            except DeckError:
                await asyncio.sleep(30)
