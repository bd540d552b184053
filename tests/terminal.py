"""A program on a real pseudo-terminal, for questions and password prompts."""

import asyncio
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios

import psutil

from assets.core.text import plain
from tests.support import until


class Terminal:
    def __init__(self, *command):
        self.line, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env={**os.environ, "TERM": "xterm-256color"},
        )
        os.close(theirs)
        self.raw = b""
        self._seen = 0

    @property
    def text(self):
        return plain(self.raw.decode(errors="ignore"))

    def expect(self, text):
        """Waits for `text` to be printed after whatever was expected last."""
        while (at := self.text.find(text, self._seen)) < 0:
            assert self._read(), f"never saw {text!r} in:\n{self.text[self._seen :][-2000:]}"
        self._seen = at + len(text)

    def type(self, keys):
        if "\x03" in keys:
            # A signal that comes between a prompt and its read() does not end that read.
            asyncio.run(until(self._asleep))
        os.write(self.line, keys.encode())

    def wait(self):
        while self._read():
            pass
        return self.process.wait(10)

    def close(self):
        os.close(self.line)
        self.process.kill()
        self.process.wait()

    def _asleep(self):
        top = psutil.Process(self.process.pid)
        with contextlib.suppress(psutil.NoSuchProcess):
            return all(p.status() == "sleeping" for p in (top, *top.children(recursive=True)))
        return False

    def drain(self):
        """A program cannot go on while its output waits for room in the terminal."""
        self._read(0.01)

    def _read(self, patience=90):
        with contextlib.suppress(OSError):
            if select.select([self.line], [], [], patience)[0]:
                self.raw += (data := os.read(self.line, 1 << 16))
                return bool(data)
        return False
