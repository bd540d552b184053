"""Starts, stops and reports the demos of one board."""

import asyncio
import contextlib
import functools
import secrets
from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from assets.core.errors import DeckError
from assets.core.events import Emit, Note, ignore
from demos.agent.protocol import RAM, EndInterlude, Entry, InstallHook, Jump, Plan, Play, Stop
from demos.board import pmic
from demos.board.agent_client import SILENT_AFTER
from demos.board.board import Board
from demos.board.shell import CARD_UNWRITABLE, TASK_FAILED, BoardPath, Shell
from demos.own.fit import check_fits
from demos.run import launch
from demos.run.choice import Choice, check_demo, remember_models
from demos.run.inventory import Inventory, request
from demos.run.status import COOL_IT, STALE_AFTER, Status, describe, judge_heat

# For tidying up on the way out, when a person may be waiting after Ctrl+C.
STOP_PATIENCE = 20.0
# What a clip that cannot be decoded leads to, depending on the demo.
UNDECODED = ("no-video", "no-decoder", "no-frames", "no-work")
NO_INVENTORY = TASK_FAILED._replace(kind="no-inventory", what="The board could not list its demos")


async def probe(shell: Shell, choices: Sequence[Choice] = ()) -> Inventory:
    platform = shell.facts.platform
    asked = request(platform, choices)
    found = await shell.task("inventory", asked, reply=Inventory, error=NO_INVENTORY)
    remember_models(found.own_models)
    return replace(found, platform=platform)


class Runner:
    def __init__(self, board: Board) -> None:
        self.board = board
        # The id of the plan that `start` sent last.
        self.started = ""
        self._choice: Choice | None = None
        self._in_interlude = False
        self._inventory: Inventory | None = None

    async def inventory(self, refresh: bool = False) -> Inventory:
        if refresh or self._inventory is None:
            self._inventory = replace(await probe(self.board.shell), board=self.board.name)
        return self._inventory

    async def show_inventory(self, choices: Sequence[Choice]) -> Inventory:
        """Counts on a camera, since a show takes one up whenever it is plugged in."""
        found = await probe(self.board.shell, choices)
        self._inventory = replace(found, board=self.board.name, has_camera=True)
        return self._inventory

    async def _entry(self, choice: Choice | Entry, emit: Emit, *, keep: bool = False) -> Entry:
        if isinstance(choice, Entry):
            return choice
        found = await self.inventory()
        if found.lack(choice):
            # A camera may have been plugged in since.
            found = await self.inventory(refresh=True)
        clip = await launch.send_files(choice, self.board.shell, found, emit)
        entry = launch.entry_for(choice, self.board.facts, found, clip, keep)
        if entry.heavy and await self.board.old_firmware():
            warning = f"{entry.demo} may reset this board: its PMIC firmware is old. {pmic.UPDATE}"
            emit(Note(warning, "warning"))
        return entry

    async def start(self, demo: Choice | Entry, emit: Emit = ignore) -> None:
        """Runs the demo once, in place of any other single run. A show is only paused."""
        self._choice = None
        if isinstance(demo, Choice):
            check_demo(demo)
            # A model for another DPU is refused before the board is changed.
            if demo.own and (dpu := await self.board.expected_dpu(emit)):
                check_fits(demo.own, self.board.name, dpu.fingerprint)
            self._choice = demo
            for note in demo.brought.notes if demo.brought else ():
                emit(note)
        await self.board.get_ready(emit)
        entry = await self._entry(demo, emit)
        self.board.agent.log.clear()
        self.started = f"once-{secrets.token_hex(4)}"
        reports = await self.board.agent.ask(Play(Plan(self.started, [entry]), self._in_interlude))
        if reports.detail.paused and not self._in_interlude:
            emit(Note(f"The show on {self.board.name} is paused until this demo ends."))

    @contextlib.asynccontextmanager
    async def interlude(self, emit: Emit) -> AsyncIterator[None]:
        """Keeps the board for a series of runs. What was on show plays again afterwards."""
        self._in_interlude = True
        try:
            yield
        finally:
            self._in_interlude = False
            await self.end_pause(emit)

    async def end_pause(self, emit: Emit) -> None:
        """Goes back to what `start` paused, unless an interlude is under way."""
        if self._in_interlude or not self.started:
            return
        try:
            async with asyncio.timeout(STOP_PATIENCE):
                reports = await self.board.agent.ask(EndInterlude(self.started))
        except (DeckError, TimeoutError):
            emit(Note("A show that was paused plays again within a minute.", "warning"))
        else:
            if reports.detail.keep:
                emit(Note(f"{self.board.name} is starting its show again."))

    async def play(
        self,
        demos: Sequence[Choice | Entry],
        *,
        watchdog: bool = False,
        resume: bool = True,
        wait: bool = False,
    ) -> DeckError | None:
        """Plays them in turn for ever. A board that has this playlist already plays on.

        The playlist waits for a benchmark to end, and with `wait` for any single run. Returns the
        error of a board that plays, but cannot `resume`.
        """
        await self.board.get_ready(ignore)
        entries = [await self._entry(demo, ignore, keep=True) for demo in demos]
        spare = launch.spare(self.board.facts, await self.inventory())
        plan = Plan.playlist(entries, watchdog, spare)
        detail = (await self.board.agent.ask(Play(plan, wait=wait))).detail
        if not resume:
            if detail.resume:
                await self.board.remove_resume()
            return None
        if (await self.board.agent.ask(InstallHook())).detail.resume and detail.stored:
            return None
        refused = "start-up hook" if detail.stored else "playlist"
        return DeckError(
            "resume-failed",
            f"{self.board.name} cannot resume after a power cut: its card refuses the {refused}.",
            "Check that the card has room and is not mounted read-only.",
        )

    async def jump(self, index: int, *, restart: bool = True) -> None:
        await self.board.agent.ask(Jump(index, restart))

    async def stop(self, *, end_show: bool = False) -> str | None:
        """Returns what was running, once none of its processes is left.

        A single run that has paused a show gives the board back to it, unless `end_show` is set.
        """
        reports = await self.board.agent.poll()
        if reports is None:
            playlists = self.board.on_card("playlist"), BoardPath(f"{RAM}/playing")
            await self.board.shell.run("rm", "-f", *playlists, error=CARD_UNWRITABLE)
            return None
        if reports.detail.paused and not end_show:
            self.started = reports.detail.plan
            await self.stop_own()
            await self.board.agent.ask(EndInterlude(self.started))
        else:
            await self._stop(Stop())
        return describe(reports, False, None).running

    async def stop_own(self) -> bool:
        """Stops the demo that `start` began, unless something else has replaced it.

        Returns whether a show is paused.
        """
        return bool(self.started and (await self._stop(Stop(only=self.started))).paused)

    async def _stop(self, stop: Stop) -> Status:
        agent = self.board.agent
        await agent.ask(stop)
        reports = await agent.until(lambda now: now.detail.state != "stopping", "stop the demo")
        status = describe(reports, False, None)
        if status.fault and status.fault.kind == "unkillable":
            raise status.fault.error()
        return status

    async def status(self, *, mend: bool = False) -> Status:
        """Returns what the board is doing.

        With `mend`, a board that was set up gets its agent and per-boot steps back.
        """
        reports = await self.board.reports(mend=mend)
        if reports is None:
            return Status(simulated=self.board.facts.simulated, uptime=self.board.facts.uptime)
        await self.board.agent.follow_log(reports)
        reset = reports.detail.aside or (reports.fault and reports.fault.cause == "reset")
        firmware = await self.board.firmware() if reset else None
        silent = self.board.agent.quiet > SILENT_AFTER
        status = describe(reports, self.board.facts.simulated, firmware)
        fault, choice = status.fault, self._choice if reports.detail.plan == self.started else None
        if fault and choice and fault.kind in UNDECODED and (fix := launch.how_to_convert(choice)):
            status = replace(status, fault=replace(fault, fix=fix))
        model = self.board.facts.model
        heat, words = judge_heat(status.temperature, model)
        advice = f"The board is {words}. {COOL_IT}"
        return replace(
            status,
            power_label=model.power_label if model else "",
            notes=(advice, *status.notes) if heat == "warning" else status.notes,
            overheated=advice if heat == "failed" else None,
            plan=reports.detail.plan,
            link="hung" if silent else "up",
            stale=self.board.agent.quiet > STALE_AFTER,
            log=tuple(self.board.agent.log),
            logged=self.board.agent.logged,
        )


@functools.lru_cache(maxsize=8)
def kept_runner(board: Board) -> Runner:
    """Returns the same runner for as long as a connection lasts, so that a start needs no probe."""
    return Runner(board)
