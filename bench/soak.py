"""Three boards under a steady stream of faults, watched by the wall, with nobody mending them.

The first board is never reset, so that one agent lives through the whole soak and its memory
means something. The wall runs in this process, drawn but with no terminal.
"""

import asyncio
import contextlib
import random
import statistics
import time
from dataclasses import dataclass, field

import psutil

from assets.system import clock
from bench.booth import booth, live, newest_run, until, verdict
from demos.show.board_keeper import BoardKeeper
from demos.show.controller import open_show
from demos.show.file import Role, ShowFile, Turn
from demos.show.saving import save_show
from demos.show.tile import BoardSnapshot, summarise
from demos.sim import SimulatedBoard
from demos.sim.system.programs.board import FLAGS
from dpudeck.show import ManageShowRequest
from tui.app import DeckApp
from tui.screens.show.view import ShowScreen

OF_THE_DEMO = ("crash", "hang", "strange-fatal", "dpu-timeout")
OF_THE_POWER = ("reset", "power-cut", "kernel-hang")
COMMON = ("crash", "crash", "hang", "strange-fatal", "replug-camera", "replug-monitor")
SSH, SERIAL = ("ssh-drop", "ssh-stall"), ("unplug", "logout")
STANDS = (
    ("uz3eg", "ssh", (*COMMON, *SSH)),
    ("uz7ev", "serial", (*COMMON, *SERIAL, *OF_THE_POWER, "dpu-timeout")),
    ("u96v2", "ssh", (*COMMON, *SSH, *OF_THE_POWER, "dpu-timeout")),
)
DEMOS = (Turn(demo="facedetect", source="camera"), "adas_detection", "pose_detection")
ALARM_TARGET, GROWTH_TARGET = 30, 1.05


@dataclass
class Tally:
    mended: dict[str, list[float]] = field(default_factory=dict)
    alarms: list[float] = field(default_factory=list)
    needless_alarms: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Stand:
    def __init__(self, sim: SimulatedBoard, keeper: BoardKeeper, tally: Tally) -> None:
        self.sim, self.keeper, self.tally = sim, keeper, tally
        self._alarm: str | None = None

    def tile(self) -> BoardSnapshot:
        board = summarise(self.keeper.role.label, self.keeper.tile, clock.now())
        self._alarm = self._alarm or board.needs_person
        return board

    async def inject_faults(self, faults: tuple[str, ...], seconds: float, seed: int) -> None:
        dice, end, timeouts = random.Random(seed), clock.now() + seconds, 0
        while clock.now() < end:
            await asyncio.sleep(dice.uniform(4, 14))
            fault = dice.choice(faults)
            if fault == "dpu-timeout":
                timeouts += 1
                # A fourth within the hour is, by design, not mended.
                if timeouts > 3:
                    continue
            try:
                await self._inject(fault)
            except TimeoutError:
                self.tally.failures.append(f"{fault}: {self.tile()}")
                await self._power_cycle()

    async def _inject(self, fault: str) -> None:
        self._alarm, began, struck = None, clock.now(), time.time()
        await self.sim.inject(fault)
        if fault == "kernel-hang" or (fault == "power-cut" and self.sim.model.power_button):
            await until(lambda: self.tile().needs_person)
            self.tally.alarms.append(clock.now() - began)
            await self._power_cycle()
            return

        def has_struck() -> bool:
            # The demo may be back before this looks again, so the earlier look gives the time.
            nonlocal struck
            now, waits = time.time(), (self.sim.root / FLAGS.lstrip("/") / fault).exists()
            struck = now if waits else struck
            return not waits

        if fault in OF_THE_DEMO:
            await until(has_struck)
        await self._recovery(struck, new_run=fault in (*OF_THE_DEMO, *OF_THE_POWER))
        self.tally.mended.setdefault(fault, []).append(clock.now() - began)
        if self._alarm:
            self.tally.needless_alarms.append(f"{fault} on {self.keeper.role.label}: {self._alarm}")

    async def _recovery(self, struck: float, *, new_run: bool) -> None:
        """The board's own record shows work, and then the wall shows a report made after that."""
        if new_run:
            await until(lambda: self.tile() and newest_run(self.sim)["working"] > struck)
        # A report that was on its way proves nothing.
        since = clock.now() if new_run else clock.now() + 3

        def well() -> bool:
            board, status = self.tile(), self.keeper.tile.status
            fresh = self.keeper.tile.heard > since + 1 and status and status.link == "up"
            return bool(fresh and live(board) and not board.needs_person)

        await until(well)

    async def _power_cycle(self) -> None:
        await self.sim.power_cut()
        await self.sim.power_on()
        try:
            await self._recovery(time.time(), new_run=True)
        except TimeoutError:
            self.tally.failures.append(f"after a person's power cycle: {self.tile()}")


def _agent_memory(sim: SimulatedBoard) -> int:
    children = psutil.Process(sim.pid).children(recursive=True)
    total = 0
    for child in children:
        with contextlib.suppress(psutil.Error):
            if child.cmdline()[1:2] and child.cmdline()[1].endswith("agent.pyz"):
                total += child.memory_info().rss
    return total


async def soak(minutes: float, seed: int) -> bool:
    tally, laptop, agent = Tally(), [], []
    async with booth([model for model, _, _ in STANDS]) as (path, sims):
        roles = (
            Role(name=model, address=getattr(sim, link), duration=45, demos=DEMOS)
            for sim, (model, link, _) in zip(sims, STANDS, strict=True)
        )
        save_show(path, plan := ShowFile(boards=tuple(roles)))
        screen = ShowScreen(plan, ManageShowRequest(path))
        async with DeckApp(first=screen).run_test(size=(160, 48)):
            await until(lambda: screen.snapshot.boards and all(map(live, screen.snapshot.boards)))
            show = await open_show(path)
            work = asyncio.gather(
                *(
                    Stand(sim, show.keepers[n], tally).inject_faults(
                        STANDS[n][2], 60 * minutes, seed + n
                    )
                    for n, sim in enumerate(sims)
                )
            )
            while not (await asyncio.wait([work], timeout=5))[0]:
                laptop.append(psutil.Process().memory_info().rss)
                agent.append(_agent_memory(sims[0]))
            work.result()
    return _report(minutes, tally, {"app": laptop, "agent": agent})


def _report(minutes: float, tally: Tally, memory: dict[str, list[int]]) -> bool:
    for fault, times in sorted(tally.mended.items()):
        middle, worst = statistics.median(times), max(times)
        print(f"  {fault}: {len(times)} mended, in {middle:.1f} s (median), {worst:.1f} s at worst")
    for line in tally.failures:
        print(f"  not mended: {line}")
    mended = sum(map(len, tally.mended.values()))
    count = mended + len(tally.alarms) + len(tally.failures)
    slowest = max(tally.alarms, default=float("nan"))
    checks = {
        f"{count} faults in {minutes:g} min (target over 100 in 30)": count > 100 and minutes >= 30,
        f"{mended} mended with no help, {len(tally.failures)} not (target 0)": not tally.failures,
        f"{len(tally.alarms)} needed a person, called within {slowest:.1f} s"
        f" (target {ALARM_TARGET} s)": slowest <= ALARM_TARGET,
        f"{len(tally.needless_alarms)} needless calls (target 0)": not tally.needless_alarms,
    }
    for side, samples in memory.items():
        # The first sixth is left out: caches and the sparklines are still filling.
        sixth = max(1, len(samples) // 6)
        early, late = map(statistics.median, (samples[sixth : 2 * sixth], samples[-sixth:]))
        words = f"{late / 1e6:.1f} MB / {early / 1e6:.1f} MB = {late / early:.3f}x"
        line = f"Memory of the {side}, last sixth / second sixth: {words} (target {GROWTH_TARGET}x)"
        checks[line] = late / early <= GROWTH_TARGET
    for line, met in checks.items():
        print(f"{line}: {verdict(met)}")
    for line in tally.needless_alarms:
        print(f"  needless: {line}")
    return all(checks.values())
