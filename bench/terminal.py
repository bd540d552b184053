"""The installed command on a 160x48 terminal, and how soon it answers a key."""

import asyncio
import contextlib
import itertools
import os
import pty
import random
import subprocess
import termios
import time
from collections.abc import Iterator

from bench.startup import DPUDECK

KEYS = 200


class Terminal:
    def __init__(self, descriptor: int, pid: int) -> None:
        self.pid, self.drawn = pid, bytearray()
        self._descriptor, self._news = descriptor, asyncio.Event()

    def read(self) -> None:
        self.drawn.extend(os.read(self._descriptor, 1 << 16))
        self._news.set()

    async def press(self, key: bytes, answer: str) -> float:
        self.drawn.clear()
        began = time.perf_counter()
        os.write(self._descriptor, key)
        async with asyncio.timeout(60):
            while answer.encode() not in self.drawn:
                self._news.clear()
                await self._news.wait()
        return time.perf_counter() - began

    async def presses(self, *keys_and_answers: tuple[bytes, str]) -> list[float]:
        delays = []
        for key, answer in itertools.islice(itertools.cycle(keys_and_answers), KEYS):
            await asyncio.sleep(random.uniform(0.1, 0.4))
            delays.append(await self.press(key, answer))
        return delays


@contextlib.contextmanager
def on_terminal(*words: object) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (48, 160))
    env = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor"}
    command, loop = [DPUDECK, *map(str, words)], asyncio.get_running_loop()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as app:
        terminal = Terminal(ours, app.pid)
        loop.add_reader(ours, terminal.read)
        try:
            yield terminal
        finally:
            app.kill()
            loop.remove_reader(ours)
            os.close(ours)
            os.close(theirs)
