"""`shell -c` in a pipeline, as installed."""

import asyncio
import base64
import contextlib
import json
import os
import signal
import subprocess

import psutil
import pytest

from demos.sim import simulated_board
from tests.demos.link.real_server import PASSWORD, real_server
from tests.support import DPUDECK, until

pytestmark = pytest.mark.slow

EVERY_BYTE = bytes(range(256)) * 3


@pytest.mark.parametrize("link", ["serial", "ssh"])
async def test_input_reaches_the_command_and_its_output_comes_back_unchanged(link):
    async def shell(*words, **streams):
        command = [DPUDECK, "shell", "--board", getattr(sim, link), *words]
        options = {"env": {**os.environ, "DPUDECK_PASSWORD": sim.password}, "capture_output": True}
        return await asyncio.to_thread(subprocess.run, command, **options, **streams)

    async with simulated_board() as sim:
        done = await shell("-c", "cat; echo 'a warning' >&2; exit 3", input=EVERY_BYTE)
        assert (done.returncode, done.stdout) == (1, EVERY_BYTE)
        assert b"a warning\n" in done.stderr and b"status 3" in done.stderr

        # A script that leaves its input open does not hold up a command that wants none.
        silent, held_open = os.pipe()
        done = await shell("-c", r"printf '\377'; echo no >&2", "--json", stdin=silent)
        if link == "serial":
            assert (await shell("-c", "cat >late.txt", stdin=silent)).returncode == 1
        os.close(silent)
        os.close(held_open)
        result = json.loads(done.stdout.splitlines()[-1])
        assert (result["status"], result["output"]) == (0, "\ufffdno\n")
        assert base64.b64decode(result["output_base64"]) == b"\xffno\n"

        notepad = b"\xef\xbb\xbfif true; then\r\n  echo saved\r\nfi\r\n"
        assert (await shell(input=notepad)).stdout == b"saved\n"


@pytest.fixture(params=["serial", "sshd", "dropbear"])
async def board(request):
    """Gives its address, its password and its home."""
    if request.param == "serial":
        async with simulated_board() as sim:
            yield sim.serial, sim.password, sim.root / "home/root"
    else:
        async with real_server(request.param) as (address, root):
            yield address, PASSWORD, root / "home/root"


# Children that ignore signals, stand in the background, have lost their parent or left the session.
FAMILY = """echo began; trap '' INT TERM HUP
sleep 300 & echo $! >>ids
(sleep 300 & echo $! >>ids)
setsid sleep 300 & echo $! >>ids
sh -c 'echo $$ >>ids; exec sleep 300'; touch went-on"""


async def test_a_command_that_is_given_up_ends_and_one_left_in_the_background_stays(board):
    address, password, home = board

    async def shell(script, *words):
        (home / "ids").unlink(missing_ok=True)
        return await asyncio.create_subprocess_exec(
            *(DPUDECK, "shell", "--board", address, "--json", "-c", script, *words),
            env={**os.environ, "DPUDECK_PASSWORD": password},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )

    async def result(process):
        return json.loads((await process.communicate())[0].splitlines()[-1])

    def started():
        return (home / "ids").read_text().split() if (home / "ids").exists() else []

    def alive():
        found = []
        for number in started():
            with contextlib.suppress(psutil.NoSuchProcess):
                if (process := psutil.Process(int(number))).status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    late = await result(await shell(FAMILY, "--timeout", "2"))
    assert "time ran out after 2 s. It was ended" in late["error"]["message"]
    assert "cable" not in late["error"]["fix"]
    assert late["output"] == ("began\n" if address.startswith("ssh") else "")
    assert (len(started()), alive()) == (4, [])

    process = await shell(FAMILY.replace("INT TERM", "INT"))
    await until(lambda: len(started()) == 4)
    process.send_signal(signal.SIGINT)
    assert (await result(process))["error"]["kind"] == "interrupted"
    assert (alive(), (home / "went-on").exists()) == ([], False)

    # The first keeps the command's output open, so the time runs out although the command ended.
    for redirection in ("", ">/dev/null 2>&1"):
        script = f"sleep 300 {redirection} & echo $! >>ids"
        ended = await result(await shell(script, "--timeout", "60" if redirection else "1"))
        (left,) = alive()
        left.kill()
    assert ended["ok"]
