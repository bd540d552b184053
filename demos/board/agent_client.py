"""Talks to the agent with shell built-ins and `cat`, which cost the board next to nothing."""

import asyncio
import secrets
import shlex
from collections import deque
from collections.abc import Callable
from typing import Any, cast

import msgspec

from assets.core.error_kinds import ErrorKind
from assets.core.errors import DeckError
from assets.core.text import duration, plain
from assets.system import clock
from demos.agent.protocol import FORMAT, RAM, Reports, Request, checksum, request_line, unseal
from demos.board.connection import Connection

# The agent reports four times a second. A slow card can hold it up for a few seconds.
SILENT_AFTER = 20.0
ANSWER_TIMEOUT = 60.0
RESEND_AFTER = 3.0
# An agent that has just started first ends what a killed one left behind.
FIRST_REPORT_TIMEOUT = 5.0
NO_AGENT = 3
LOG_LINES = 200
# Bytes of log for one poll. On a serial line that is a tenth of what half a second carries.
LOG_BUDGET, SERIAL_LOG_BUDGET = 20_000, 300

FIXES = {
    "bad-demo": "Correct that demo in demos.toml in your config folder.",
    "card-unwritable": "Check that the card is not mounted read-only, or the show may come back.",
    "setup-busy": "Run the command again when it has ended.",
}
USUAL_FIX = "Run 'dpudeck setup', then try again. 'dpudeck bundle' gathers the details."


class AgentGone(DeckError):
    def __init__(self) -> None:
        super().__init__(
            "agent-gone",
            "The agent on the board has stopped answering.",
            "'dpudeck setup' restarts it. If that fails, try 'dpudeck poweroff --reboot'.",
        )


class AgentUnreadable(DeckError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            "agent-unreadable",
            f"An agent runs on the board, and may be playing a demo, but {reason}.",
            "'dpudeck setup' replaces it. If a newer dpudeck put it there, use that one.",
        )


class AgentClient:
    """The agent of one boot."""

    def __init__(self, connection: Connection) -> None:
        self.log: deque[str] = deque(maxlen=LOG_LINES)
        self.logged = 0
        self._connection = connection
        self._there = f"cd {shlex.quote(connection.facts.path(RAM))}"
        # The whole group, since the agent plays on if only its supervisor is killed.
        self._alive = f"{self._there} && read p <pid && kill -0 -$p"
        self._fetched: dict[str, tuple[str, Any]] = {}
        self._line = 0
        self._pulse = (-1.0, clock.now())
        self._polling = asyncio.Lock()

    @property
    def quiet(self) -> float:
        """Seconds since the agent's clock was last seen to move."""
        return clock.now() - self._pulse[1]

    async def poll(self) -> Reports | None:
        """Returns None when no agent is running. Raises `AgentUnreadable` for a strange one."""
        # To another account, an agent that is running looks like none.
        self._connection.link.require_root()
        async with self._polling:
            wanted: list[str] = []
            for _ in range(20):
                names = ["status", *wanted]
                output = await self._fetch(names)
                if output is None:
                    return None
                lines = output.splitlines()
                sound = [(checksum(line), value) for line in lines if (value := unseal(line))]
                if len(sound) != len(names):
                    continue
                self._fetched.update(zip(names, sound, strict=True))
                sums = self._checksums()
                wanted = [name for name in sums if self._fetched.get(name, "-")[0] != sums[name]]
                if not wanted:
                    return self._assemble(["status", *sums])
        if not self._connection.link.serial:
            raise AgentUnreadable("its reports are damaged")
        raise DeckError(
            "link-noisy",
            "The board's answers keep arriving damaged.",
            "Try another cable, or connect over SSH.",
        )

    async def _fetch(self, names: list[str]) -> str | None:
        command = f"{self._alive} || exit {NO_AGENT}; cat {shlex.join(names)}"
        deadline = clock.now() + FIRST_REPORT_TIMEOUT
        while (answer := await self._connection.link.run(command)).status:
            if answer.status == NO_AGENT:
                return None
            if clock.now() > deadline:
                raise AgentUnreadable("its reports are missing")
            await asyncio.sleep(0.1)
        return answer.output

    def _checksums(self) -> dict[str, str]:
        match self._fetched["status"][1]:
            case {"format": version, "sums": dict(sums)} if version == FORMAT:
                return sums
        raise AgentUnreadable("its reports are of another format")

    def _assemble(self, names: list[str]) -> Reports:
        try:
            reports = msgspec.convert({name: self._fetched[name][1] for name in names}, Reports)
        except msgspec.ValidationError as error:
            raise AgentUnreadable(f"its reports make no sense ({error})") from error
        if reports.status.up != self._pulse[0]:
            self._pulse = reports.status.up, clock.now()
        return reports

    async def read(self, name: str) -> str:
        """Returns a file of the agent's RAM folder, or "" if it is not there."""
        answer = await self._connection.link.run(f"{self._there} && cat {name}", timeout=30)
        return "" if answer.status else answer.output

    async def follow_log(self, reports: Reports) -> None:
        """Fetches the new lines, up to a budget, so that a chatty demo cannot fill the link."""
        newest = reports.status.lines
        if newest == self._line:
            return
        agent_restarted = newest < self._line
        seen = max(0 if agent_restarted else self._line, reports.detail.earlier_lines)
        budget = SERIAL_LOG_BUDGET if self._connection.link.serial else LOG_BUDGET
        command = f"{self._there} && awk '$1>{seen}' log | tail -c {budget}"
        output = (await self._connection.link.run(command)).output
        rows = output.splitlines()
        if len(output.encode()) >= budget - 50:
            # `tail` has cut the first line.
            rows = rows[1:]
        for number, _, text in (row.partition(" ") for row in rows):
            if number.isdecimal() and int(number) > seen:
                if int(number) > seen + 1:
                    self._add(f"[{int(number) - seen - 1} lines skipped]")
                self._add(plain(text))
                seen = int(number)
        self._line = max(seen, newest)

    def _add(self, line: str) -> None:
        self.log.append(line)
        self.logged += 1

    async def ask(self, request: Request, *, timeout: float = ANSWER_TIMEOUT) -> Reports:
        """Returns the first reports made after the agent carried the request out."""
        name = secrets.token_hex(3)
        line = request_line(name, request).encode()
        # Opened for reading too, a FIFO never makes its writer wait.
        command = f"{self._alive} && cat 1<>requests"
        deadline = clock.now() + timeout
        while clock.now() < deadline:
            if (await self._connection.link.run(command, stdin=line)).status:
                raise AgentGone
            reports = await self._wait(lambda now: name in now.detail.done, RESEND_AFTER)
            if reports is None:
                continue
            for failure in reports.detail.failed:
                if failure.request == name:
                    fix = FIXES.get(failure.kind, USUAL_FIX)
                    raise DeckError(cast(ErrorKind, failure.kind), plain(failure.message), fix)
            return reports
        raise _too_slow(f"answer '{request.ACTION}'", timeout)

    async def until(
        self, condition: Callable[[Reports], object], what: str, timeout: float = ANSWER_TIMEOUT
    ) -> Reports:
        """Polls until the condition holds. `what` completes "The agent did not ..."."""
        reports = await self._wait(condition, timeout)
        if reports is None:
            raise _too_slow(what, timeout)
        return reports

    async def _wait(self, condition: Callable[[Reports], object], timeout: float) -> Reports | None:
        pause, deadline = 0.02, clock.now() + timeout
        while True:
            reports = await self.poll()
            if reports is None or self.quiet > SILENT_AFTER:
                raise AgentGone
            if condition(reports):
                return reports
            if clock.now() > deadline:
                return None
            await asyncio.sleep(pause)
            pause = min(0.25, 2 * pause)


def _too_slow(what: str, timeout: float) -> DeckError:
    message = f"The agent on the board did not {what} within {duration(timeout)}."
    return DeckError("board-slow", message, "Try again, and then 'dpudeck poweroff --reboot'.")
