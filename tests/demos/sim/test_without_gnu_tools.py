"""The simulator on a host that, like macOS, has none of GNU's own tools."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.support import DPUDECK, need

GNU_ONLY = """
    md5sum sha1sum sha256sum sha512sum b2sum base32 timeout stdbuf nproc tac shuf numfmt truncate
    setsid flock pidof free getent lsblk findmnt busybox
"""
HIDE = "for tool in $0; do ! [ -e /usr/bin/$tool ] || mount --bind /dev/null /usr/bin/$tool; done"
JOB = """
import asyncio, os, shutil, sys
from demos.sim import simulated_board

async def main():
    assert not shutil.which("md5sum", path="/usr/bin:/bin")
    async with simulated_board() as sim:
        for board, words in (
            (sim.ssh, "run adas_detection --seconds 2"),
            (sim.ssh, "doctor"),
            (sim.serial, "status"),
        ):
            command = [sys.argv[1], *words.split(), "--board", board, "--json"]
            env = {**os.environ, "DPUDECK_PASSWORD": sim.password}
            await (await asyncio.create_subprocess_exec(*command, env=env)).wait()

asyncio.run(main())
"""


@pytest.mark.slow
def test_set_up_checks_and_a_demo_work_with_those_tools_hidden():
    need("unshare", root=True)
    job = shlex.join([sys.executable, "-c", JOB, DPUDECK])
    command = ["unshare", "-m", "sh", "-ec", f"{HIDE}; exec {job}", GNU_ONLY]
    lines = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).splitlines()
    results = [event for event in map(json.loads, lines) if event["event"] == "result"]
    assert [result.get("error") for result in results] == [None] * 3
