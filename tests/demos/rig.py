"""What the tests of links and boards share."""

import asyncio
import contextlib
import struct

from demos.board.board import open_board
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.sim import simulated_board
from tests.support import dpudeck


class Person:
    """Answers questions from a list, and keeps them."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def choose(self, question, options):
        return await self.password(question)

    async def password(self, question):
        self.asked.append(question)
        return self.answers.pop(0) if self.answers else None


@contextlib.asynccontextmanager
async def connected(monkeypatch, link="ssh", faults=(), model="u96v2", **how):
    async with simulated_board(model, faults) as sim:
        if link == "ssh":
            monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        async with open_board(getattr(sim, link), **how) as board:
            yield sim, board


async def watch_until(board, condition, seen=None):
    async with asyncio.timeout(120), contextlib.aclosing(watch(Runner(board))) as statuses:
        async for status in statuses:
            if seen is not None:
                seen.append(status)
            if condition(status):
                return status
    raise AssertionError("the watch ended")


def working(status):
    return status.state == "running" and status.rate and not status.rate.stale


async def command(sim, *words, link="ssh", **options):
    """The installed command, with --json, against a simulated board."""
    env = {"DPUDECK_PASSWORD": sim.password, **options.pop("env", {})}
    words = (*words, "--board", getattr(sim, link), "--json")
    return await asyncio.to_thread(dpudeck, *words, env=env, **options)


async def status_with_a_rate(sim):
    """A demo runs for a moment before its first rate is measured."""
    async with asyncio.timeout(60):
        while (status := (await command(sim, "status")).result)["rate"] is None:
            assert status["running"], status
    return status


async def demo_processes(sim):
    lines = (await sim.processes()).values()
    return [line for line in lines if any(n in line for n in ("adas_", "facedetect", "resnet50"))]


def avi(width, height, frames=100):
    """The header of a clip, which is all that dpudeck and the stand-ins read."""
    main_header = struct.pack("<4sI16xI12xII16x", b"avih", 56, frames, width, height)
    return struct.pack("<4sI8sI4s", b"RIFF", 80, b"AVI LIST", 68, b"hdrl") + main_header
