"""The board's end of the serial line."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from assets.catalog.boards import platform_of
from demos.sim.cable import BACKLOG, CablePort, Noise
from demos.sim.card import SimulatedCard
from demos.sim.terminal import BoardTty

KERNEL_CHATTER = "[drm] Pid 2669 opened device"


class BoardConsole:
    """Input goes to `terminal` while a shell runs, and otherwise to whoever reads keys."""

    def __init__(
        self, path: Path, card: SimulatedCard, noise: Noise, on_use: Callable[[], None]
    ) -> None:
        self.port = CablePort(path, self._receive)
        self.terminal: BoardTty | None = None
        self.shell_spoke = asyncio.Event()
        self._card, self._noise, self._on_use = card, noise, on_use
        self._keys = bytearray()
        self._typed = asyncio.Event()
        self._after_return = False

    def write(self, text: str | bytes) -> None:
        data = text.replace("\n", "\r\n").encode() if isinstance(text, str) else text
        self.port.outbound.put(self._noise.from_board(data))

    async def say(self, text: str | bytes) -> None:
        """Returns once the text has left."""
        self.write(text)
        await self.port.outbound.drain()

    def stamped(self, text: str) -> str:
        return f"[{self._card.uptime():12.6f}] {text}\n"

    def kernel(self, text: str) -> None:
        if self._card.model.dpu_app and not platform_of(self._card.model).ubuntu:
            # A KV260's syslog copies it to the console, which dmesg cannot stop.
            self.write(f"{time.strftime('%b %d %H:%M:%S')} {self._card.hostname} kernel: {text}\n")
        elif not self._card.console_is_quiet():
            self.write(self.stamped(text))

    async def from_shell(self, data: bytes) -> None:
        line = self.stamped(KERNEL_CHATTER).replace("\n", "\r\n").encode()
        prompt = f"root@{self._card.hostname}:~# ".encode()
        self.write(self._noise.from_shell(data, line, prompt, self._card.console_is_quiet()))
        self.shell_spoke.set()
        await self.port.outbound.drain(BACKLOG)

    def forget_keys(self) -> None:
        self._keys.clear()

    async def key(self) -> int:
        while not self._keys:
            self._typed.clear()
            await self._typed.wait()
        return self._keys.pop(0)

    async def key_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.key()
                return True
        return False

    async def ask(self, prompt: str, *, echo: bool = True) -> str | None:
        """Reads a line. None after Ctrl+C."""
        self.write(prompt)
        line = bytearray()
        while (key := await self.key()) != 0x03:
            second_half, self._after_return = self._after_return and key == 0x0A, key == 0x0D
            if key in b"\r\n" and not second_half:
                self.write("\n")
                return line.decode(errors="replace")
            if key in b"\x08\x7f\x15":
                erased = len(line) if key == 0x15 else min(1, len(line))
                del line[len(line) - erased :]
                self.write(b"\b \b" * erased if echo else b"")
            elif key >= 0x20:
                line.append(key)
                self.write(bytes([key]) if echo else b"")
        return None

    def _receive(self, data: bytes) -> None:
        self._on_use()
        data = self._noise.to_board(data)
        if self.terminal:
            self.terminal.write_now(data)
        else:
            self._keys += data[: BACKLOG - len(self._keys)]
            self._typed.set()
