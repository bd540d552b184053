"""The serial line: its pace, its counters, and what the faults do to its bytes."""

import asyncio
import contextlib
import fcntl
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demos.sim import swap_cables
from demos.sim.cable import Noise, Spots
from tests.demos.sim.probes import PROMPT, Wire, at_prompt, board
from tests.support import until

COUNTING = "\r\n".join(map(str, range(1, 1001)))


async def test_no_byte_is_faster_than_the_line_and_each_is_counted():
    async with at_prompt() as (sim, wire):
        before, began = await sim.counters(), time.monotonic()
        assert await wire.run("seq 1000") == COUNTING
        assert time.monotonic() - began > len(COUNTING) / 11520

        await wire.send("stty raw -echo; echo GO''; head -c 6000 | wc -c; stty sane\r")
        await wire.expect(rb"GO\n")
        between, began = await sim.counters(), time.monotonic()
        await wire.send(b"x" * 6000)
        await wire.expect(rb"6000\n")
        assert time.monotonic() - began > 6000 / 11520
        assert (await sim.counters()).to_board - between.to_board == 6000
        assert len(COUNTING) < between.from_board - before.from_board < len(COUNTING) + 400

        with contextlib.closing(Wire(sim.jtag)) as jtag:
            assert await jtag.stays_silent()
            assert await wire.run("true") == ""
            assert (await sim.counters()).jtag == 1


async def test_faults_in_the_output():
    async with at_prompt("kernel-lines") as (sim, wire):

        async def counted():
            await wire.send("\x15seq 1000\r")
            return (await wire.expect(rb"(?s)\n99[0-9]\r.*\r\n" + PROMPT)).decode()

        assert "] [drm] Pid" in await counted()
        await wire.send("dmesg -D; echo quiet >said\r")
        await until((sim.root / "home/root/said").exists)
        await counted()
        assert COUNTING in await counted()
        for fault, sign in [("kernel-flood", "[drm]"), ("false-prompts", "ZynqMP> ")]:
            await sim.inject(fault)
            assert sign in await counted()
            await sim.clear(fault)
        await sim.inject("one-byte-reads")
        assert await wire.run("echo slowly") == "slowly"


async def test_faults_in_the_input():
    async with at_prompt("lost-silencing") as (sim, wire):
        assert await wire.run("echo dmesg") == "dmes"
        assert await wire.run("echo dmesg") == "dmesg"
        for fault in ("overrun", "lost-bytes"):
            await wire.send("stty -icanon -echo; echo GO''; head -1 | wc -c; stty sane\r")
            await wire.expect(rb"GO\r\n")
            start = (await sim.counters()).to_board
            await sim.inject(fault)
            await wire.send(b"x" * 5000)
            while (await sim.counters()).to_board < start + 5000:
                await asyncio.sleep(0.05)
            await sim.clear(fault)
            await wire.send("\n")
            assert 500 < int(await wire.expect(rb"\d+\r\n")) < 5001
            await wire.expect(PROMPT)


@given(st.lists(st.binary(max_size=60), max_size=8), st.integers(0, 9))
def test_the_bytes_that_are_hit_do_not_depend_on_the_chunks(chunks, seed):
    whole, cut = Spots(str(seed), 10), Spots(str(seed), 10)
    assert b"".join(map(cut.drop, chunks)) == whole.drop(b"".join(chunks))


def test_a_misspelt_dmesg_may_arrive_in_pieces():
    noise = Noise({"lost-silencing"}, 0)
    assert b"".join(noise.to_board(bytes([key])) for key in b"dmesg; dmesg") == b"dmes; dmesg"


async def test_a_pulled_cable_comes_back_to_the_same_shell():
    async with at_prompt() as (sim, wire):
        await wire.run("kept=yes")
        await sim.inject("unplug")
        with pytest.raises(EOFError):
            await wire.expect(rb"nothing more")
        await until(lambda: os.path.exists(sim.serial))
        with contextlib.closing(Wire(sim.serial)) as again:
            assert await again.run("echo $kept") == "yes"


async def test_a_port_that_is_closed_busy_denied_or_swapped():
    async with board("port-busy") as sim, board(model="uz7ev") as other:
        with contextlib.closing(Wire(other.serial)) as wire:
            assert wire.port.read_now() is None, "the boot text had no reader"
        with contextlib.closing(Wire(sim.serial)) as wire:
            with pytest.raises(BlockingIOError):
                fcntl.flock(wire.port.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
            await sim.clear("port-busy")
            fcntl.flock(wire.port.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
        await sim.inject("port-denied")
        assert os.stat(sim.serial).st_mode & 0o777 == 0

        path = sim.serial
        await swap_cables(sim, other)
        with contextlib.closing(Wire(path)) as wire:
            await wire.send("\r")
            assert b"uz7ev" in await wire.expect(PROMPT)
