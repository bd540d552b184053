"""Reboots, power cuts and endings: what dies, what survives, and what is left behind."""

import asyncio
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import asyncssh
import psutil
import pytest

from assets.core.errors import DeckError
from demos.sim import host, simulated_board
from demos.sim.faults import MACHINE_FAULTS
from tests.demos.sim.probes import board, gone, reaches, run
from tests.support import need, until

# No parent, no session and no environment ties it to the board, and it ignores what it can.
DETACH = "(trap '' TERM HUP; env -i setsid sleep 600 </dev/null >/dev/null 2>&1 & echo $!)"
BOOT_ID = "cat ../../proc/sys/kernel/random/boot_id"


@pytest.mark.slow
async def test_a_power_cut_kills_this_boards_processes_and_no_others():
    async with board(model="u96v2") as sim, board() as other:
        ours, theirs = int(await run(sim, DETACH)), int(await run(other, DETACH))
        assert ours in await sim.processes()
        await sim.inject("power-cut")
        assert gone(ours) and not gone(theirs)
        assert await sim.processes() == {}

        await other.inject("power-cut")
        await reaches(other, "up", boots=2)
        assert await sim.state() == "off", "an Ultra96 waits for its button"
        await sim.power_on()
        assert await sim.settled() == "up"


@pytest.mark.slow
async def test_reboot_runs_the_boot_scripts_and_poweroff_stays_off():
    hook = '#!/bin/sh\necho "$1" >>"$HOME/hooked"\n'
    async with board() as sim:
        await run(sim, "f=../../etc/rc5.d/S99mine; cat >$f; chmod +x $f", input=hook)
        first, stubborn = await run(sim, BOOT_ID), int(await run(sim, DETACH))
        await run(sim, "reboot")
        await reaches(sim, "up", boots=2)
        assert gone(stubborn)
        assert await run(sim, "cat ../../hooked") == "start"
        assert await run(sim, BOOT_ID) != first
        await run(sim, "poweroff")
        await reaches(sim, "off", boots=2)
        assert await sim.processes() == {}


@pytest.mark.slow
async def test_only_a_panic_reboots_a_frozen_board_and_only_if_asked():
    async with board() as silent, board() as panicked:
        for sim in (silent, panicked):
            await run(sim, "echo 2 >../../proc/sys/kernel/panic")
        worker = psutil.Process(int(await run(silent, DETACH)))
        await silent.inject("kernel-hang")
        await panicked.inject("panic")
        await until(lambda: worker.status() == psutil.STATUS_STOPPED)
        await reaches(panicked, "up", boots=2)
        assert await silent.state() == "hung"


@pytest.mark.slow
async def test_an_idle_board_never_wakes():
    async with board() as sim:
        machine = psutil.Process(sim.pid)
        async with asyncio.timeout(30):
            while True:
                before = machine.num_ctx_switches()
                await asyncio.sleep(1)
                if machine.num_ctx_switches() == before:
                    break
        assert await run(sim, "echo awake") == "awake"


@pytest.mark.slow
@pytest.mark.parametrize("board_too", [False, True])
async def test_nothing_is_left_when_the_parent_is_killed(board_too):
    program = f"""
import asyncio, json
from demos.sim.kit import simulated_kit
from tests.demos.sim.probes import board, run
async def main():
    async with board() as sim, simulated_kit() as kit:
        await run(sim, {DETACH.replace("env -i", "") if board_too else DETACH!r})
        folders = str(sim.root.parent), str(kit.card.parent)
        print(json.dumps([folders, sim.pid, *await sim.processes()]), flush=True)
        await sim.serve()
asyncio.run(main())
"""
    here = Path(__file__).parents[3]
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, cwd=here, start_new_session=True
    ) as parent:
        folders, *pids = json.loads(parent.stdout.readline())
        assert len(pids) >= 3
        if board_too:
            os.kill(parent.pid, signal.SIGSTOP)
            os.kill(pids[0], signal.SIGKILL)
        os.killpg(parent.pid, signal.SIGKILL)
    await until(lambda: all(map(gone, pids)))
    await until(lambda: not any(map(os.path.exists, folders)))


@pytest.mark.slow
async def test_nothing_is_left_when_the_boards_own_process_is_killed():
    async with simulated_board() as sim:
        await run(sim, DETACH.replace("env -i", "") + "; mkdir -p shut/in; chmod 0 shut")
        pids = await sim.processes()
        os.kill(sim.pid, signal.SIGKILL)
        with pytest.raises(DeckError, match="process was ended"):
            await sim.serve()
    assert all(map(gone, pids))
    assert not sim.root.parent.exists()


@pytest.mark.slow
async def test_nothing_is_left_of_a_board_that_ends_while_it_copies_numpy():
    async with board() as sim:
        (sim.root / "dev/machine").write_text("packages\n")
        await until(lambda: list(sim.root.parent.glob("packages*")))
    assert not sim.root.parent.exists()


async def test_under_root_a_private_temporary_folder_is_no_obstacle(tmp_path, monkeypatch):
    need(root=True)
    tmp_path.chmod(0o700)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    async with board() as sim:
        assert await run(sim, "id -u; id -G; touch mine") == "65534\n65534"


def test_under_root_a_copy_of_python_serves_where_none_can_be_run():
    need(root=True)
    with host.scratch_folder("dpudeck-sim-") as scratch:
        python = host.copy_python(scratch / "python")
        code = "import hashlib, json, zlib; print(json.__file__)"
        found = subprocess.check_output([python, "-c", code], cwd="/", env={}, **host.ACCOUNT)
        assert found.decode().startswith(str(scratch))


@pytest.mark.slow
async def test_any_run_of_faults_leaves_a_board_that_a_power_cycle_mends():
    chance = random.Random(5)
    async with board() as sim:
        machine = psutil.Process(sim.pid)
        descriptors = machine.num_fds()
        for fault in chance.sample(list(MACHINE_FAULTS), len(MACHINE_FAULTS)):
            await sim.inject(fault)
            with contextlib.suppress(OSError, asyncssh.Error):
                await asyncio.wait_for(run(sim, "seq 100000; sleep 60"), chance.uniform(0, 0.3))
            await sim.clear(fault)
            if await sim.state() in ("off", "hung"):
                await sim.power_cut()
                await sim.power_on()
        await sim.power_cut()
        await sim.power_on()
        assert await sim.settled() == "up"
        assert await run(sim, "echo well") == "well"
        await until(lambda: machine.num_fds() <= descriptors + 1)
