"""The board is no sandbox, so strace checks that dpudeck's own work stays in its folder."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from demos.sim import system
from tests.demos.sim.probes import ssh
from tests.support import DPUDECK, dpudeck, need, until

CHANGES = re.compile(
    r"open.*O_(WRONLY|RDWR|CREAT)"
    r"|(creat|mkdir|mknod|rmdir|unlink|rename|link|symlink|truncate|utime|[fl]?ch(mod|own))\w*\("
)
# A name, after the folder that it is relative to if the call takes one.
NAME = re.compile(r'(?:<([^<>]*)>, )?"([^"]*)"')
DEVICES = re.compile(r"/dev/(null|tty|ptmx|pts/\d+)")
SHOW = """
resume = true
watchdog = true
[[boards]]
address = "{}"
duration = "10 s"
demos = ["adas_detection", "facedetect"]
"""


def changed_paths(trace):
    """What one process changed or tried to. A path that cannot be placed stays relative."""
    cwd = ""
    for line in trace.read_text().splitlines():
        if moved := re.search(r'AT_FDCWD<([^>]*)>|^chdir\("(/[^"]*)"\) = 0', line):
            cwd = moved[1] or moved[2]
        # `mkdir -p` tries every folder on the way.
        if CHANGES.match(line) and "EEXIST" not in line:
            names = NAME.findall(line)[line.startswith("symlink") :]
            yield from (os.path.normpath(Path(base or cwd, name)) for base, name in names)


def outside(traces, folder):
    changed = {path for trace in traces.iterdir() for path in changed_paths(trace)}
    assert changed
    return {
        path
        for path in changed
        if not (Path(path).is_relative_to(folder) or DEVICES.fullmatch(path))
        # The host's Python may refresh its own byte code.
        and "/__pycache__" not in path
    }


@contextlib.contextmanager
def traced_board(traces):
    """Yields the ready line and the control input. Only the board's processes leave traces."""
    traces.mkdir()
    strace = ["strace", "--seccomp-bpf", "-ff", "-y", "-e", "trace=%file", "-o", traces / "of"]
    command = [*strace, DPUDECK, "sim", "--fault", "unpowered", "--control", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tracer:
        ready = json.loads(tracer.stdout.readline())
        (served,) = psutil.Process(tracer.pid).children()
        try:
            for trace in traces.iterdir():
                trace.unlink()
            tracer.stdin.write(b"power-on\n")
            tracer.stdin.flush()
            yield ready, tracer.stdin
        finally:
            served.terminate()


@pytest.mark.slow
async def test_setup_and_a_show_write_nothing_outside_the_boards_folder(tmp_path, monkeypatch):
    need("strace")
    traces, show = tmp_path / "traces", tmp_path / "show.toml"
    with traced_board(traces) as (ready, control):
        root = Path(ready["serial"]).with_name("board")
        monkeypatch.setenv("DPUDECK_PASSWORD", ready["password"])
        show.write_text(SHOW.format(ready["ssh"]))
        for words in (["setup", "--board", ready["serial"]], ["show", show, "--seconds", "6"]):
            done = dpudeck(*words)
            assert done.status == 0, done.err
        boot_id = root / "proc/sys/kernel/random/boot_id"
        first_boot = boot_id.read_text()

        def plays_again():
            with contextlib.suppress(OSError, ValueError):
                return boot_id.read_text() not in ("", first_boot) and system.runs(root)

        await until(lambda: system.runs(root))
        control.write(b"reset\n")
        control.flush()
        await until(plays_again)
        assert any(root.glob("etc/rc5.d/S*dpudeck*"))
        assert not outside(traces, root)

        # The check can fail: this write is seen, whether or not it is allowed.
        stray = tmp_path / "stray"
        async with ssh(SimpleNamespace(**ready)) as connection:
            await connection.run(f": >{stray}")
        assert await until(lambda: outside(traces, root)) == {str(stray)}
