"""Simulated boards with a show file for them, seen from the laptop or from the board's card."""

import asyncio
import contextlib

from demos.agent import journal
from demos.show.booth import load_booth
from demos.show.controller import Show
from demos.show.file import Role, ShowFile, Turn
from demos.show.saving import save_show
from demos.sim import simulated_board, system
from tests.support import dpudeck, until

NAMES = ("Left", "Right")


class Booth:
    def __init__(self, folder, monkeypatch):
        self.path = folder / "booth.toml"
        self.stack = contextlib.AsyncExitStack()
        self._monkeypatch = monkeypatch
        self._password = None

    async def board(self, model="uz3eg", *faults):
        sim = await self.stack.enter_async_context(simulated_board(model, faults))
        if self._password:
            system.set_password(sim.root, self._password)
        else:
            self._password = sim.password
            self._monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        return sim

    def write(self, *roles, **settings):
        """Each role is an address, then its demos."""
        boards = tuple(
            Role(name=name, address=address, demos=tuple(demos))
            for name, (address, *demos) in zip(NAMES, roles, strict=False)
        )
        save_show(self.path, ShowFile(boards=boards, **settings))

    @contextlib.asynccontextmanager
    async def laptop(self):
        """Enters once every board has a live rate."""
        show = Show(load_booth(self.path))
        async with show.playing():
            for index in range(len(show.keepers)):
                await tile(show, live, index)
            yield show

    async def leave_playing(self):
        async with self.laptop():
            pass

    async def command(self, *words, **options):
        return await asyncio.to_thread(dpudeck, "show", self.path, "--json", *words, **options)


def turn(demo, seconds=None, **more):
    return Turn(demo=demo, duration=seconds, **more)


def live(board):
    return board.state == "running" and board.rate and not board.stale


async def tile(show, condition, index=0, timeout=90):
    """Waits until a board's tile satisfies the condition."""
    try:
        return await until(lambda: condition(board := show.boards()[index]) and board, timeout)
    except AssertionError:
        raise AssertionError(f"the tile stayed at {show.boards()[index]}") from None


def rows(sim, kind):
    """From the journal on the card, with no link to the board."""
    path = sim.root / "home/root/.dpudeck/journal"
    return [row for row in journal.parse(path.read_text().splitlines()) if row.kind == kind]


def programs(sim):
    """What has worked since the boot."""
    with contextlib.suppress(OSError, ValueError):
        return [run["program"] for run in system.runs(sim.root)]
    return []


def mode(sim):
    with contextlib.suppress(OSError):
        return (sim.root / "run/standins/mode").read_text()


async def powered_off(sim):
    async with asyncio.timeout(60):
        while await sim.state() != "off":
            await asyncio.sleep(0.1)
