"""Makes the agent into one file, starts it on the board, and talks to it.

The talk is by shell built-ins and `cat`, which cost the board next to nothing.
"""

import asyncio
import functools
import hashlib
import io
import secrets
import shlex
import zipfile
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec

from assets.core.errors import DeckError
from assets.core.events import Emit, Note, Step, ignore
from assets.core.text import duration, plain
from assets.system import clock
from demos.agent.protocol import (
    CARD,
    FORMAT,
    LOG_LINES,
    PLATFORM_FILE,
    RAM,
    WINDOWS_FOLDER,
    FailureKind,
    Reports,
    Request,
    checksum,
    request_line,
    unseal,
)
from demos.board.connection import Connection
from demos.board.facts import stored_platform
from demos.board.shell import BoardPath, OnFailure, Shell
from demos.results.scan import agent_rules

# Which running agent may stay: any, one of this build, or none.
Keep = Literal["any", "own", "none"]

CANNOT_START = OnFailure(
    "agent-failed",
    "The agent would not start on the board",
    "It needs Python 3.8 or later and the root user, as on the Vitis-AI images.",
)

# The agent reports four times a second. A slow card can hold it up for a few seconds.
SILENT_AFTER = 20.0
ANSWER_TIMEOUT = 60.0
RESEND_AFTER = 3.0
# An agent that has just started first ends what a killed one left behind.
FIRST_REPORT_TIMEOUT = 5.0
NO_AGENT = 3
# Times in one boot that a build replaces another's agent without a set-up. It ends the contest
# between two laptops that keep connecting anew.
MOST_TAKEOVERS = 3
# Bytes of log for one poll. On a serial line that is a tenth of what half a second carries.
LOG_BUDGET, SERIAL_LOG_BUDGET = 20_000, 300
# The same for a script, whose output is what its user watches.
SCRIPT_LOG_BUDGET, SERIAL_SCRIPT_LOG_BUDGET = 2_000_000, 50_000

FIXES: dict[FailureKind, str] = {
    "bad-demo": "Correct that demo in demos.toml in your config folder.",
    "card-unwritable": "Check that the card is not mounted read-only, or the show may come back.",
}
USUAL_FIX = "Run 'dpudeck setup', then try again. 'dpudeck bundle' gathers the details."


class AgentArchive:
    """The agent's code, with the known faults' patterns inside."""

    def __init__(self, rules: str) -> None:
        demos = Path(__file__).parents[1]
        sources = {f"agent/{path.name}": path for path in sorted(demos.glob("agent/*.py"))}
        sources[f"{WINDOWS_FOLDER}/sitecustomize.py"] = demos / "inference" / "window.py"
        self._members = {name: path.read_text("utf-8") for name, path in sources.items()}
        self._rules = rules
        # How a running agent names itself. The file's own sum depends on the laptop's zlib.
        self.version = hashlib.sha256(ascii(self._members).encode()).hexdigest()[:12]
        self.build = f"{self.version}-{hashlib.sha256(rules.encode()).hexdigest()[:6]}"

    @functools.cached_property
    def data(self) -> bytes:
        main = f"from agent.daemon import main\n\nmain({self.build!a}, {self._rules})\n"
        return zip_program(self._members, main)


_archive_with = functools.cache(AgentArchive)


def archive() -> AgentArchive:
    fatal, reboot = agent_rules()
    return _archive_with(f"{fatal!a}, {reboot!a}")


def zip_program(members: dict[str, str], main: str, method: int = zipfile.ZIP_DEFLATED) -> bytes:
    """Returns a file that Python can run."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, text in {**members, "__main__.py": main}.items():
            # With no date and no host system in it, laptops with the same zlib make one file.
            member = zipfile.ZipInfo(name)
            member.create_system = 3
            file.writestr(member, text, method, 9)
    return buffer.getvalue()


async def deploy(shell: Shell, *, keep: Keep) -> None:
    """Starts this build's agent, in place of a running one that is not to be kept."""
    path = BoardPath(f"{CARD}/agent.pyz")
    platform = stored_platform(shell.facts.model, shell.facts.platform)
    for place, data in ((path, archive().data), (BoardPath(PLATFORM_FILE), platform)):
        if hashlib.sha256(data).hexdigest() not in await shell.output("sha256sum", place):
            await shell.link.put(data, shell.facts.path(place))
    command = [*await own_scope(shell), "python3", path, shell.facts.prefix, f"keep-{keep}"]
    await shell.run(*command, error=CANNOT_START, timeout=150)


async def own_scope(shell: Shell) -> list[str]:
    """Returns words to put before a command, as systemd may end all that a login started."""
    scope = ["systemd-run", "--scope", "--quiet"]
    works = shell.facts.platform.init == "systemd" and await shell.test(*scope, "true")
    return scope if works else []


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
            "'dpudeck setup' replaces it.",
        )


class OtherAgent(DeckError):
    def __init__(self) -> None:
        super().__init__(
            "agent-failed",
            "Another version of dpudeck has put its own agent on the board.",
            "Use one version at a time. 'dpudeck setup' takes the board back.",
        )


class AgentClient:
    """The agent of one boot."""

    def __init__(self, connection: Connection) -> None:
        # All the lines of the latest fetch, and some from before it.
        self.log: deque[str] = deque()
        self.logged = 0
        self._connection = connection
        self._there = f"cd {shlex.quote(connection.facts.path(RAM))}"
        # The whole group, since the agent plays on if only its supervisor is killed.
        self._alive = f"{self._there} && read p <pid && kill -0 -$p"
        # Whether this version's agent has ever answered, and whether it gave the latest answer.
        self._has_seen_own = self._is_own = False
        self._polling = asyncio.Lock()
        # Held while an agent is started, which a new login must not interrupt.
        self.starting = asyncio.Lock()
        self._forget_reports()

    def _forget_reports(self) -> None:
        self.log.clear()
        self._fetched: dict[str, tuple[str, Any]] = {}
        self._line = 0
        self._pulse = (-1.0, clock.now())

    @functools.cached_property
    def _version(self) -> str:
        return archive().version

    @property
    def quiet(self) -> float:
        """Seconds since the agent's clock was last seen to move."""
        return clock.now() - self._pulse[1]

    async def start(self, emit: Emit = ignore, *, replace_other: bool = True) -> None:
        """Starts this build's agent, unless it is running and in good health.

        It resumes the playlist of the agent that it replaces.
        """
        async with self.starting:
            keep: Keep
            try:
                reports = await self._read_reports()
                if not reports:
                    # An agent that seems missing may be giving way to another laptop's.
                    keep = "any"
                elif self.quiet > SILENT_AFTER:
                    keep = "none"
                elif replace_other and reports.detail.build != archive().build:
                    keep = "own"
                else:
                    return
            except AgentUnreadable:
                keep = "none"
            except OtherAgent:
                if not replace_other:
                    raise
                keep = "own"
            emit(Step("Agent", "running"))
            await deploy(self._connection.shell, keep=keep)
            async with self._polling:
                self._forget_reports()
            if not await self._read_reports():
                raise AgentGone
            emit(Step("Agent", "done", "running"))

    async def poll(self, *, take_back: bool = False) -> Reports | None:
        """Returns None when no agent is running. Raises `AgentUnreadable` for a broken one.

        Another version's agent is replaced. If it has itself replaced ours, a second laptop is at
        work, and without `take_back` this raises `OtherAgent`.
        """
        try:
            return await self._read_reports()
        except OtherAgent:
            if self._has_seen_own and not take_back:
                raise
            if await self._count_takeover() > MOST_TAKEOVERS:
                raise
        text = "Replacing another version's agent. A show plays on, but a single run ends."
        self._connection.login.emit(Note(text))
        await self.start()
        return await self._read_reports()

    async def _count_takeover(self) -> int:
        """Returns how many agents this build has come to replace in this boot, with this one."""
        mark = f"replaced-by-{self._version}"
        answer = await self._connection.link.run(f"{self._alive} && : >{mark}-$p && echo {mark}-*")
        return answer.output.count(mark)

    async def _read_reports(self) -> Reports | None:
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
                self._is_own = False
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
            case {"format": version} if version != FORMAT:
                raise OtherAgent
            case {"sums": dict(sums)}:
                return sums
        raise AgentUnreadable("its reports are of another format")

    def _assemble(self, names: list[str]) -> Reports:
        files = {name: self._fetched[name][1] for name in names}
        match files:
            case {"detail": {"build": str(build)}} if not build.startswith(self._version):
                raise OtherAgent
        try:
            reports = msgspec.convert(files, Reports)
        except msgspec.ValidationError as error:
            raise AgentUnreadable(f"its reports make no sense ({error})") from error
        self._has_seen_own = self._is_own = True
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
        serial = self._connection.link.serial
        budget = SERIAL_LOG_BUDGET if serial else LOG_BUDGET
        if reports.detail.kind == "script":
            budget = SERIAL_SCRIPT_LOG_BUDGET if serial else SCRIPT_LOG_BUDGET
        command = f"{self._there} && awk '$1>{seen}' log | tail -c {budget}"
        output = (await self._connection.link.run(command)).output
        while len(self.log) > LOG_LINES:
            self.log.popleft()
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
        # No request goes to an agent that the last poll did not find to be ours.
        if not self._is_own:
            await self.poll()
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
                    raise DeckError(failure.kind, plain(failure.message), fix)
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
