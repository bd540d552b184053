"""What `simulated_board` promises: that the host is safe, and what its methods do."""

import contextlib
import time

import asyncssh
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demos.sim import system
from demos.sim.cable import Spots
from tests.demos.sim.probes import Wire, at_prompt, board, host_key, reaches, run, ssh

COUNTING = "\r\n".join(map(str, range(1, 1001)))


@pytest.mark.slow
async def test_the_shell_is_not_root_and_tools_that_could_harm_the_host_are_stand_ins():
    names = ["reboot", "poweroff", "shutdown", "dmesg", "passwd", "chpasswd", "parted", "killall"]
    command = f"id -u; command -v {' '.join(names)}"
    async with at_prompt() as (sim, wire):
        for output in (await wire.run(command), await run(sim, command)):
            account, *paths = output.splitlines()
            assert account != "0" and len(paths) == len(names)
            assert all(path.startswith(f"{sim.root}/") for path in paths)


@pytest.mark.slow
async def test_only_the_runs_password_and_listed_keys_get_in():
    key = asyncssh.generate_private_key("ssh-ed25519")
    with_key = {"password": None, "client_keys": [key]}
    async with board() as sim:
        for wrong in ({"password": "root"}, {"password": ""}, {"username": "pi"}, with_key):
            with pytest.raises(asyncssh.PermissionDenied):
                await ssh(sim, **wrong)
        listing = key.export_public_key().decode()
        await run(sim, "mkdir -p .ssh; cat >.ssh/authorized_keys", input=f"# mine\n\n{listing}")
        async with ssh(sim, **with_key) as connection:
            assert (await connection.run("echo in")).stdout == "in\n"
        await run(sim, "chmod 666 .ssh/authorized_keys")
        with pytest.raises(asyncssh.PermissionDenied):
            await ssh(sim, **with_key)


@pytest.mark.slow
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


@pytest.mark.slow
async def test_a_cloned_card_has_the_host_key_and_a_reflashed_one_does_not():
    async with board() as sim, board() as twin:
        original = await host_key(sim)
        await twin.clone_card(sim)
        await twin.settled()
        assert await host_key(twin) == original
        await twin.inject("reflashed")
        await twin.settled()
        assert await host_key(twin) != original


@pytest.mark.slow
async def test_a_fault_given_at_the_start_strikes_after_the_first_use():
    async with at_prompt("panic") as (sim, wire):
        assert await wire.run("echo well") == "well"
        await wire.expect(rb"Kernel panic - not syncing")
        await reaches(sim, "hung")


@pytest.mark.slow
async def test_every_fault_of_the_software_can_be_injected_twice_and_the_board_still_boots():
    async with board() as sim:
        for fault in [*system.FAULTS] * 2:
            await sim.inject(fault)
        await sim.inject("reset")
        assert await sim.settled() == "up"
        assert await run(sim, "hostname") == "uz-factory-2017-2"


@given(st.lists(st.binary(max_size=60), max_size=8), st.integers(0, 9))
def test_a_seed_hits_the_same_bytes_however_they_are_cut_into_chunks(chunks, seed):
    whole, cut = Spots(str(seed), 10), Spots(str(seed), 10)
    assert b"".join(map(cut.drop, chunks)) == whole.drop(b"".join(chunks))
