"""What tests in every folder share."""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.rig.warm import WarmPython

DPUDECK = str(Path(sys.executable).with_name("dpudeck"))
SYSTEM_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
# What most commands load. Each still imports its own part of `tui` and `dpudeck`.
COMMANDS = WarmPython("click", "demos.link.console", "demos.link.ssh", "demos.run.runner")


def need(*tools, root=False):
    """Skips the test unless these programs, and root if asked for, are at hand."""
    if root and os.geteuid():
        pytest.skip("needs root")
    if missing := [tool for tool in tools if not shutil.which(tool, path=SYSTEM_PATH)]:
        pytest.skip(f"needs {', '.join(missing)}")


@dataclass
class Run:
    status: int
    out: str
    err: str

    def events(self, name=None):
        lines = [json.loads(line) for line in self.out.splitlines()]
        return [line for line in lines if name in (None, line["event"])]

    @property
    def result(self):
        last = self.events()[-1]
        assert last["event"] == "result"
        return last


def dpudeck(*words, stdin="", env=None, **options):
    """Runs the installed command, with no terminal. To start one from cold, run `DPUDECK`."""
    words, env = [DPUDECK, *map(str, words)], {**os.environ, **(env or {})}
    if options.keys() <= {"cwd"}:
        done = COMMANDS.run(words, input=stdin, env=env, **options)
    else:
        options |= {"capture_output": True, "text": True, "start_new_session": True}
        done = subprocess.run(words, input=stdin, env=env, **options)
    assert "Traceback (most recent call last):\n  File" not in done.stderr, done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


def advised(fix):
    """The words of each dpudeck command that a piece of advice quotes."""
    return [shlex.split(line) for line in re.findall(r"'dpudeck ([^']+)'", fix)]


async def until(condition, timeout=60, interval=0.02):
    """Waits for `condition()` to hold, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(interval)
    return value
