"""The link over a serial console. Between commands a shell stands at its prompt."""

import asyncio
import base64
import contextlib
import os
import re
import secrets
from collections.abc import AsyncIterator

from assets.core.errors import DeckError
from assets.system import clock
from demos.link import ending, frames
from demos.link.address import Address
from demos.link.base import IF_SILENT, Link, LinkDown, Sink, Terminal, TooSlow, after_cancel
from demos.link.console_login import INTERRUPT, KERNEL, LOADER, U_BOOT, Boot
from demos.link.login import Login
from demos.link.port import BURST, Port, PortLock
from demos.link.prompts import Queries, shown_lines

# The terminal echoes even while a command runs, so this much silence is a dead kernel.
SILENT_AFTER = 8.0
# Characters of base64 in one line. It shrinks while lines get damaged.
SHORTEST, LONGEST = 24, 1200
# Seconds. The commands of one job follow each other more closely than this, and two polls less so.
IDLE_AFTER = 0.03
RESTARTED = re.compile(rf"{LOADER}|{KERNEL}|{U_BOOT}|reboot: Restarting|going down for reboot")
LOGGED_OUT = re.compile(rf"(login|Password): \Z|\x1b\[6n|{frames.NAME}: (command )?not found")
PANIC = re.compile(r"Kernel panic[^\r\n]*")


class SerialLink(Link):
    serial = True
    piece = 24 << 10
    root_program = frames.SHELL

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.port = Port(address._replace(user=""))
        self._lock = PortLock(str(self.port.address))
        self._turn = asyncio.Lock()
        self._down: LinkDown | None = LinkDown("lost", f"{address} is not open.", "Connect first.")
        self._length = LONGEST
        self._last_used = 0.0

    async def connect(self, login: Login) -> None:
        # A port that stayed open has seen the boot begin, so no byte is sent into the countdown.
        if not self.port.is_open:
            await self._lock.take(login.emit)
            await self.port.open()
        login.choose(self.where.user)
        await Boot(self.port, login).reach_shell()
        self.port.burst, self._length = BURST, LONGEST
        async with self._turn:
            await self._define_function()
            self._down = None

    @contextlib.asynccontextmanager
    async def root_terminal(self, script: str) -> AsyncIterator[Terminal]:
        try:
            async with self._turn:
                proof = secrets.token_hex(3)
                await self._store(f"echo {proof}; {script}")
                await self._repeat_until('eval "$__f"', proof)
                yield self._as_terminal()
                await self._define_function()
        except LinkDown as error:
            self._down = error
            raise
        except DeckError:
            await self.port.write(INTERRUPT)
            await self.connect(Login())
            raise
        except asyncio.CancelledError:
            await self.port.write(INTERRUPT)
            raise

    async def close(self) -> None:
        try:
            if self.port.is_open and not self._down:
                with contextlib.suppress(LinkDown):
                    await self._leave_shell()
        finally:
            await self.port.close()
            self._lock.release()

    async def _leave_shell(self) -> None:
        """Gives the console back to the account's own shell, so that none of sudo's stays open."""
        self._down = LinkDown("lost", f"{self.address} is not open.", "Connect again.")
        await self.port.write(frames.typed(frames.LEAVE))
        queries, text, deadline = Queries(), "", clock.now() + 1
        while clock.now() < deadline and not re.search(r"(?s)exit\s.*[#$] \Z", text):
            if not (data := await self.port.read(0.2)):
                break
            text += data.decode("latin-1")
            if answers := queries.answers(data):
                await self.port.write(answers)

    @contextlib.asynccontextmanager
    async def terminal(self, size: os.terminal_size) -> AsyncIterator[Terminal]:
        """Hands over the console itself. Its state is unknown afterwards, so connect again."""
        async with self._turn:
            await self._leave_shell()
            await self.port.write(frames.typed(f"stty rows {size.lines} cols {size.columns}"))
            yield self._as_terminal()

    def _as_terminal(self) -> Terminal:
        return Terminal(lambda: self.port.read(None), self.port.write, lambda size: None)

    async def _store(self, script: str) -> None:
        """Puts a script in the variable `__f`, in pieces that are each checked."""
        pieces = re.findall(".{1,100}", base64.b64encode(script.encode()).decode())
        for number, piece in enumerate(pieces):
            await self._repeat_until(
                f"__{number}={piece};echo $__{number}|md5sum", frames.checksum(piece)
            )
        names = "".join(f"$__{number}" for number in range(len(pieces)))
        join = f'__f=$(echo {names}|base64 -d);echo "$__f"|md5sum'
        await self._repeat_until(join, frames.checksum(script))

    async def _define_function(self) -> None:
        await self._store(frames.FUNCTION)
        proof = secrets.token_hex(3)
        await self._repeat_until(
            f'eval "$__f";type {frames.NAME} >/dev/null;echo {proof}$?', f"{proof}0"
        )

    async def _repeat_until(self, line: str, answer: str) -> None:
        for attempt in range(12):
            if attempt:
                self.port.burst = max(16, self.port.burst // 2)
                await self.port.write(INTERRUPT)
                await self.port.read(0.3)
            await self.port.write(frames.typed(line))
            text, patience = "", 1 + attempt / 3
            while answer not in text and (data := await self.port.read(patience)):
                text += data.decode("latin-1")
                self._watch_for_restart(text)
                if len(text) > 20_000:
                    break
            if answer in text:
                self.port.unread(text.partition(answer)[2].encode("latin-1"))
                return
            self._check_alive()
        raise DeckError(
            "console-unusable",
            f"The shell on {self.address} does not give sound answers.",
            "Try another cable, or connect over SSH. The board needs bash, base64 and md5sum.",
        )

    async def exchange(self, script: str, stdin: bytes, timeout: float) -> tuple[int, bytes]:
        async with self._turn:
            if self._down:
                raise self._down
            self.require_login()
            try:
                self._watch((await self.port.read(0)).decode("latin-1"))
                return await self._send_and_receive(frames.pack(script, stdin), timeout)
            except LinkDown as error:
                self._down = error
                raise
            finally:
                self._last_used = clock.now()

    async def exchange_when_idle(self, script: str, stdin: bytes) -> tuple[int, bytes]:
        while self._turn.locked() or clock.now() - self._last_used < IDLE_AFTER:
            await asyncio.sleep(IDLE_AFTER / 4)
        return await super().exchange_when_idle(script, stdin)

    async def pipe(
        self, script: str, stdin: AsyncIterator[bytes], stdout: Sink, stderr: Sink, timeout: float
    ) -> int:
        mark = secrets.token_hex(8)
        data = b"".join([piece async for piece in stdin])
        try:
            status, answer = await self.exchange(ending.on_console(script, mark), data, timeout)
        except TooSlow as error:
            error.ended = await self._interrupt(mark)
            raise
        except asyncio.CancelledError:
            await after_cancel(self._interrupt(mark))
            raise
        if answer.count(mark.encode()) < 2:  # The script killed the shells around it.
            stdout(answer)
            return status
        output, errors, last = answer.rsplit(mark.encode(), 2)
        stdout(output)
        stderr(errors)
        return int(last)

    async def _interrupt(self, mark: str) -> bool:
        """Returns whether the command and all that it started are gone."""
        try:
            await self.port.write(INTERRUPT)
            return not (await self.run(ending.has_ended(mark), timeout=ending.PATIENCE)).status
        except DeckError:
            return False

    async def _send_and_receive(self, packed: str, timeout: float) -> tuple[int, bytes]:
        command, have, size, output = secrets.token_hex(3), 0, 0, ""
        deadline, patience = clock.now() + timeout, 1.0
        while not size or len(output) < size:
            if clock.now() > deadline:
                await self.port.write(INTERRUPT)
                raise TooSlow(timeout)
            piece = packed[have : have + self._length]
            line = frames.request(command, have, len(packed), len(output), self._length, piece)
            await self.port.write(frames.typed(line))
            reply = await self._listen(line, command, have, len(output), patience, deadline)
            if reply is None:
                patience = min(3.0, 1.5 * patience)
                continue
            have, size = reply.have, reply.size
            output += reply.data if reply.start == len(output) else ""
            self._length = min(LONGEST, self._length + self._length // 8)
            deadline, patience = clock.now() + timeout, 1.0
        return frames.unpack(output)

    async def _listen(
        self, line: str, command: str, have: int, got: int, patience: float, deadline: float
    ) -> frames.FrameReply | None:
        """Returns the next reply that brings news, or None if the request should be repeated."""
        text, last_sign = "", clock.now()
        while data := await self.port.read(patience):
            text = text[-20_000:] + data.decode("latin-1")
            sound = [reply for reply in frames.replies(text) if reply.command == command]
            for reply in sound:
                if reply.have > have or (reply.data and reply.start == got):
                    self.port.unread(text[text.rindex("}") :].encode("latin-1"))
                    return reply
            self._watch(text)
            # Kernel lines may never let the console fall quiet.
            last_sign = last_sign if b"\n" in data else clock.now()
            if clock.now() > min(deadline, last_sign + 3 * patience):
                return None
            # A sound reply with no news answers an earlier repeat, and must not cause another.
            seen = re.findall(rf"\{{{command},\d+,\d+,{got},[^}}]*\}}", text)
            if "{no}" in text or len(seen) > sum(reply.start == got for reply in sound):
                # What is still on its way must not be taken for the answer to the next try.
                patience = min(patience, 0.05)
        if shown_lines(text)[-1].startswith("> "):
            await self.port.write(INTERRUPT)  # The closing brace was lost.
        # An overrun takes the end of the line, and so gets no answer at all.
        garbled = "{no}" in text or line[-20:] not in text
        if garbled or patience < 1:
            self._length = max(SHORTEST, self._length // 2)
        if garbled:
            self.port.burst = max(16, self.port.burst - 16)
        self._check_alive()
        return None

    def _check_alive(self) -> None:
        if clock.now() - self.port.heard > SILENT_AFTER and self.port.unanswered > 2:
            raise LinkDown("hung", f"{self.address} has fallen silent.", IF_SILENT)

    def _watch(self, text: str) -> None:
        self._watch_for_restart(text)
        if LOGGED_OUT.search(text):
            self.port.unread(text.encode("latin-1"))
            raise LinkDown("lost", f"The shell on {self.address} has ended.", "Try again.")

    def _watch_for_restart(self, text: str) -> None:
        if RESTARTED.search(text):
            self.port.unread(text.encode("latin-1"))
            raise LinkDown("rebooting", "The board is rebooting.", "Try again when it is up.")
        if panic := PANIC.search(text):
            raise LinkDown("hung", f"The board's kernel stopped: {panic[0]}", "Power-cycle it.")
