"""Runs scripts in SSH sessions, clear of whatever the account's start-up files print or read.

Every session runs the same short command, which any login shell can parse. That announces itself
on both outputs, and only then is the script sent, as one line of input.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from shlex import quote

from assets.core.errors import DeckError
from assets.system.ssh_library import asyncssh
from demos.link import ending
from demos.link.address import Address
from demos.link.base import LinkDown, PasswordExpired, Terminal, TooSlow, after_cancel
from demos.link.ending import SHELL_ID
from demos.link.login import other_account
from demos.link.prompts import PATIENCE, Queries, last_words

Process = asyncssh.SSHClientProcess[bytes]

# OpenSSH allows ten sessions on a connection. The rest are for sudo, and for ending a command.
CHANNELS = 8

# A line that is cut short fails `read`, and so never runs.
_READ_SCRIPT = (
    f"export {SHELL_ID}=$$; echo {SHELL_ID}=$$ >&2; echo {SHELL_ID}=$$; "
    f'while read -r __mark __script || exit; [ "$__mark" != {SHELL_ID} ]; do :; done; '
    'eval "$(printf %b "$__script")"'
)
AS_ACCOUNT = f"exec sh -c {quote(_READ_SCRIPT)}"
# After sudo, a session only holds its streams open, in a `sleep` whose id it announces.
# ROOT_PROGRAM reads such ids, runs the script on streams 0, 3 and 4, and writes its status to 5.
_HOLD = f"echo {SHELL_ID}=\\$\\$ >&4; echo {SHELL_ID}=\\$\\$ >&3; exec sleep 60"
_AS_ROOT = f"exec sh -c 'exec 3>&1 4>&2 2>/dev/null; s=$(sh -c \"{_HOLD}\" 5>&1); exit ${{s:-255}}'"
# A job in the background would otherwise ignore INT, by which a demo is stopped.
_SERVE = """while read -r id; do (
trap - INT QUIT; f=/proc/$id/fd; exec <$f/0 3>$f/3 2>$f/4 >$f/5 && kill $id || exit
setsid sh -c "$0" >&3 3>&-; echo $?) & done"""
ROOT_PROGRAM = f"bash --norc -c {quote(_SERVE)} {quote(_READ_SCRIPT)}"

_ANNOUNCED = re.compile(rf"{SHELL_ID}=(\d+)\r?\n".encode())
_MEND_START_UP = (
    "If its .bashrc waits, exits or starts another shell, begin that file with: "
    "[[ $- = *i* ]] || return"
)


class NotDelivered(Exception):
    """Carries this computer's trouble with an output, which must not pass for the link's."""


class Sessions:
    """Those of one connection. `dropped` gives the error for its end."""

    def __init__(
        self,
        connection: asyncssh.SSHClientConnection,
        where: Address,
        dropped: Callable[[], LinkDown],
    ) -> None:
        self._connection, self._where, self._dropped = connection, where, dropped
        self._channels = asyncio.Semaphore(CHANNELS)
        self._root: Process | None = None
        self._has_started = False

    @contextlib.asynccontextmanager
    async def script(
        self, script: str, timeout: float, *, end_if_left: bool = False
    ) -> AsyncIterator[tuple[Process, asyncio.Timeout]]:
        """Starts a script, which a timeout ends. With `end_if_left`, a cancel or an error does."""
        shell_id = 0
        async with contextlib.AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(timeout) as deadline:
                    await stack.enter_async_context(self._channels)
                    process, shell_id = await self._start(script, stack)
                    yield process, deadline
            except TimeoutError:
                ended = bool(shell_id) and await self._end(process, shell_id)
                error = TooSlow(timeout, ended=ended)
                if not self._has_started:
                    error.fix = f"The account logged in, but began no command. {_MEND_START_UP}"
                raise error from None
            except (OSError, asyncssh.Error) as error:
                raise self._dropped() from error
            except (asyncio.CancelledError, NotDelivered):
                if shell_id and end_if_left:
                    await after_cancel(self._end(process, shell_id))
                raise

    async def exit_status(self, process: Process) -> int:
        await process.wait_closed()
        if process.returncode is None:
            raise self._dropped()
        return process.returncode

    @contextlib.asynccontextmanager
    async def on_terminal(
        self, command: str | None, size: tuple[int, ...] = (200, 50)
    ) -> AsyncIterator[Process]:
        try:
            process: Process = await self._connection.create_process(
                command, term_type="xterm", term_size=size, encoding=None
            )
            try:
                yield process
            finally:
                if process is not self._root:
                    process.close()
        except (BrokenPipeError, TimeoutError, asyncssh.Error) as error:
            raise self._dropped() from error

    @contextlib.asynccontextmanager
    async def root_terminal(self, script: str) -> AsyncIterator[Terminal]:
        async with self.on_terminal(AS_ACCOUNT) as process:
            _answer(process, b"")
            async with asyncio.timeout(PATIENCE):
                await _announced_id(process, process.stdout, bytearray())
            process.stdin.write(script_line(script))
            yield as_terminal(process)
            await process.redirect_stdout(asyncssh.DEVNULL)
            self._root = process

    async def _start(self, script: str, stack: contextlib.AsyncExitStack) -> tuple[Process, int]:
        """Returns the session and the id of its shell."""
        said = bytearray()

        async def announced() -> int:
            streams = process.stdout, process.stderr
            return min(await asyncio.gather(*(_announced_id(process, s, said) for s in streams)))

        process = await self._open(_AS_ROOT if self._root else AS_ACCOUNT)
        stack.callback(process.close)
        _answer(process, b"")
        if (shell_id := await announced()) and self._root:
            self._root.stdin.write(b"%d\n" % shell_id)
            shell_id = await announced()
        if not shell_id:
            killed = await self.exit_status(process) < 0
            raise self._dropped() if killed else self._ran_nothing(said.decode(errors="replace"))
        process.stdin.write(script_line(script))
        self._has_started = True
        return process, shell_id

    async def _open(self, command: str) -> Process:
        while True:
            try:
                return await self._connection.create_process(command, encoding=None)
            except asyncssh.ChannelOpenError:
                if self._connection.is_closed():
                    raise
                # OpenSSH counts a session for a moment after it has closed. Dropbear 2022 may close
                # a new one as another ends. No script has been sent, so none can run twice.
                await asyncio.sleep(0.02)

    def _ran_nothing(self, said: str) -> DeckError:
        user = self._where.user
        if re.search("(?i)password (has expired|change required)|change your password", said):
            message = f"The password of {user} has expired."
            return PasswordExpired("password-change", message, "Connect again, to change it.")
        message = f"The board lets {user} log in, but runs no command."
        words = f" It said: {words}" if (words := last_words(said)) else ""
        fix = f"The account may be barred. {other_account(self._where)} {_MEND_START_UP}"
        return DeckError("login-refused", message + words, fix)

    async def _end(self, process: Process, shell_id: int) -> bool:
        """Returns whether the command and all that it started are gone.

        SSH's own request for a signal will not do: servers differ in which processes get it, and
        none says whether they ended.
        """
        if process.returncode is not None:
            return False
        try:
            async with asyncio.timeout(ending.PATIENCE), contextlib.AsyncExitStack() as stack:
                ender, _ = await self._start(ending.end_command(shell_id), stack)
                return await self.exit_status(ender) == 0
        except (OSError, asyncssh.Error, DeckError):
            return False


async def _announced_id(
    process: Process, stream: "asyncssh.SSHReader[bytes]", said: bytearray
) -> int:
    """Returns 0 if the stream ends first."""
    text, queries = b"", Queries()
    while data := await stream.read(1 << 16):
        if found := _ANNOUNCED.search(text := text[-100:] + data):
            return int(found[1])
        said[:] = (said + data)[-2000:]
        _answer(process, queries.answers(data))
    return 0


def _answer(process: Process, answers: bytes) -> None:
    """Adds Enter, for a start-up file that asks something else. `_READ_SCRIPT` skips the rest."""
    with contextlib.suppress(BrokenPipeError):
        process.stdin.write(answers + b"\n" * 8)


def script_line(script: str) -> bytes:
    data = f"{script}\n".encode(errors="surrogateescape")
    escaped = re.sub(rb"[^ -\[\]-~]", lambda found: b"\\0%03o" % found[0][0], data)
    return b"\n%s %s\n" % (SHELL_ID.encode(), escaped)


def as_terminal(process: Process) -> Terminal:
    async def write(data: bytes) -> None:
        process.stdin.write(data)

    return Terminal(
        lambda: process.stdout.read(4096),
        write,
        lambda size: process.change_terminal_size(size.columns, size.lines),
    )
