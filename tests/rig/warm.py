"""Starts Python programs by forking a process that has already done their imports.

Imports are most of what a simulated board or a short command costs, and the suite starts about a
thousand of them. Each still gets its own process, session, environment, folder and streams.
"""

import asyncio
import contextlib
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

# Python and the loader read these once, as they start. A change needs a new warm process.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")


def _read_at_start(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AT_START)}


class WarmPython:
    """Has `modules` imported, from its first use until this process ends."""

    def __init__(self, *modules):
        self._modules = modules
        self._line = self._started_with = None
        self._lock = threading.Lock()

    def run(self, words, *, input, env, cwd=None):
        """As `subprocess.run` with text and captured output."""
        (its_in, stdin), (stdout, its_out), (stderr, its_err) = os.pipe(), os.pipe(), os.pipe()
        channel = self._start(words, [its_in, its_out, its_err], env, cwd)
        with channel, channel.makefile() as reports, ThreadPoolExecutor(3) as threads:
            pid = int(reports.readline())
            threads.submit(_feed, stdin, input)
            out, err = threads.submit(_drain, stdout), threads.submit(_drain, stderr)
            try:
                status = int(reports.readline())
            except BaseException:
                os.killpg(pid, signal.SIGKILL)
                raise
        return subprocess.CompletedProcess(words, status, out.result(), err.result())

    async def spawn(self, words, stderr, limit, env):
        """As `asyncio.create_subprocess_exec` with piped input and output."""
        (its_in, stdin), (stdout, its_out) = os.pipe(), os.pipe()
        channel = self._start(words, [its_in, its_out, os.dup(stderr.fileno())], env)
        loop, output = asyncio.get_running_loop(), asyncio.StreamReader(limit)
        with contextlib.ExitStack() as unless_started:
            writing = unless_started.enter_context(open(stdin, "wb", 0))
            reading = unless_started.enter_context(open(stdout, "rb", 0))
            reports, line = await asyncio.open_connection(sock=channel)
            unless_started.callback(line.close)
            pid = int(await reports.readline())
            input, _ = await loop.connect_write_pipe(asyncio.Protocol, writing)
            unless_started.callback(input.close)
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(output), reading)
            unless_started.pop_all()

        async def wait():
            with contextlib.closing(line):
                return int(await reports.readline())

        return SimpleNamespace(pid=pid, stdin=input, stdout=output, wait=wait)

    def _start(self, words, streams, environment, folder=None):
        """Runs a script with its arguments, or `-m MODULE`, and gives it the three descriptors.

        Returns a socket that gives two lines: the process's id, and later its exit status.
        """
        ours, theirs = socket.socketpair()
        with theirs, self._lock:
            if self._started_with != (wanted := _read_at_start(environment)):
                old, self._line, self._started_with = self._line, self._connect(environment), wanted
                if old:
                    old.close()
            socket.send_fds(self._line, [b"."], [theirs.fileno(), *streams])
        for stream in streams:
            os.close(stream)
        order = words, dict(environment), os.path.abspath(folder or ".")
        ours.sendall(json.dumps(order).encode() + b"\n")
        return ours

    def _connect(self, environment):
        ours, theirs = socket.socketpair()
        with theirs:
            done = subprocess.run(
                [sys.executable, "-P", __file__, str(theirs.fileno()), *self._modules],
                input=b"",
                capture_output=True,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
        return ours


def _feed(pipe, text):
    with contextlib.suppress(BrokenPipeError), open(pipe, "w") as file:
        file.write(text)


def _drain(pipe):
    with open(pipe) as file:
        return file.read()


# The rest runs in the warm process.


def _detach():
    """Tests that count their own children must not find this one."""
    if os.fork():
        os._exit(0)
    with open(os.devnull, "r+b") as nothing:
        for number in range(3):
            os.dup2(nothing.fileno(), number)


def _serve(line):
    """Returns only in a new process, with the descriptors of its order."""
    while descriptors := socket.recv_fds(line, 1, 4)[1]:
        if not os.fork():
            line.close()
            return descriptors
        for number in descriptors:
            os.close(number)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    os._exit(0)


def _report(child, channel):
    with contextlib.suppress(OSError):
        os.write(channel, b"%d\n" % child)
        os.write(channel, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _run(channel, *streams):
    with open(channel, "rb", closefd=False) as file:
        words, environment, folder = json.loads(file.readline())
    if child := os.fork():
        for stream in streams:
            os.close(stream)
        _report(child, channel)
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for number in (channel, *streams):
        os.close(number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    tempfile.tempdir = None
    if words[0] == "-m":
        sys.argv = words[1:]
        sys.modules.pop(words[1], None)
        runpy.run_module(words[1], run_name="__main__")
        # Python's own ending would copy every page that is shared, only to free it.
        os._exit(0)
    else:
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")


if __name__ == "__main__":
    for module in sys.argv[2:]:
        importlib.import_module(module)
    gc.freeze()
    _detach()
    _run(*_serve(socket.socket(fileno=int(sys.argv[1]))))
