"""What every link offers. Files go through a command's streams, so a board needs no SFTP."""

import asyncio
import contextlib
import hashlib
import io
import itertools
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path, PurePosixPath
from shlex import quote
from typing import BinaryIO, Literal, NamedTuple, cast

from xxhash import xxh3_128

from assets.core.errors import DeckError, ErrorKind
from assets.core.events import Emit, Progress, ignore
from assets.core.text import duration
from demos.link.address import Address
from demos.link.login import Login
from demos.link.saved import Pins

Outage = Literal["lost", "rebooting", "hung"]
Sink = Callable[[bytes], None]

# A pulled cable and a dead board look the same from here, and a power cut ends a show.
IF_SILENT = (
    "If its monitor still plays, leave it on and check the cable or the network. "
    "If not, it has hung or lost its power: power-cycle it."
)
# Bytes of a file that a 115200-baud line carries in a second, as base64.
SERIAL_SPEED = 8500
# Seconds that a card may take over a piece of a file, or a flush.
SLOW_CARD = 300.0
# A mask for modes, since Windows and FAT drives call every file writable by all.
NO_SHARED_WRITING = 0o755


class Answer(NamedTuple):
    status: int
    output: str


class Terminal(NamedTuple):
    """A program that expects a person. `read` gives nothing once it has ended."""

    read: Callable[[], Awaitable[bytes]]
    write: Callable[[bytes], Awaitable[None]]
    resize: Callable[[os.terminal_size], None]


class LinkDown(DeckError):
    """The board is out of reach for now. Connecting again may work."""

    def __init__(self, outage: Outage, message: str, fix: str) -> None:
        super().__init__(cast(ErrorKind, f"link-{outage}"), message, fix)
        self.outage = outage


class TooSlow(DeckError):
    """`ended` says whether the command was then seen to be gone."""

    def __init__(self, timeout: float, *, ended: bool = False) -> None:
        super().__init__(
            "board-slow",
            f"A command on the board did not end within {duration(timeout)}.",
            "Try again. If it keeps happening, check the cable and run 'dpudeck doctor'.",
        )
        self.ended = ended


class PasswordExpired(DeckError):
    """The account has logged in, but may run nothing until it has a new password."""


async def after_cancel(tidying: Awaitable[object]) -> None:
    """Gives it a task of its own. Before Python 3.11.3, a timeout in a cancelled one cancels."""
    await asyncio.ensure_future(tidying)


def source_changed(file: Path | str) -> DeckError:
    message = f"{file} changed while it was being sent, so it was not copied."
    return DeckError("source-changed", message, "Wait for whatever writes to it, and try again.")


class Outgoing:
    """A file that is being sent, and whether it stayed the same meanwhile."""

    def __init__(self, source: bytes | Path) -> None:
        self._source = source
        self._file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        self.size, self._modified, self.mode = self._status()
        self.sent = 0
        self.md5 = hashlib.md5(usedforsecurity=False)
        # MD5 is what a board has. This sum is ten times as quick to take again.
        self._quick_sum = xxh3_128()

    def pieces(self, length: int) -> Iterator[bytes]:
        while piece := self._file.read(min(length, self.size - self.sent)):
            self.md5.update(piece)
            self._quick_sum.update(piece)
            self.sent += len(piece)
            yield piece

    async def check_unchanged(self) -> None:
        """Raises if what was sent may be a mix of two versions.

        The file is read again, since its time misses a write through a memory map, and on FAT
        moves only every 2 s.
        """
        changed = self._status()[:2] != (self.size, self._modified)
        if not changed and self.sent == self.size:
            changed = await asyncio.to_thread(self._read_again) != self._quick_sum.digest()
        if changed:
            raise source_changed(str(self._source))

    def close(self) -> None:
        self._file.close()

    def _status(self) -> tuple[int, int, int]:
        if isinstance(self._source, bytes):
            return len(self._source), 0, 0o644
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns, status.st_mode

    def _read_again(self) -> bytes:
        self._file.seek(0)
        return hashlib.file_digest(self._file, xxh3_128).digest()


class Link(ABC):
    serial: bool
    # Bytes of a file to hold at a time.
    piece: int
    # What takes this link's commands, once `privilege` has started it as root.
    root_program: str
    # Over SSH: the host keys that are accepted, and the one that this connection met.
    pins: Pins | None = None
    host_key = ""

    def __init__(self, where: Address) -> None:
        self.where, self.address = where, str(where)
        # The account that logged in, unless that is root; and why it could not become root.
        self.account = ""
        self.no_root: DeckError | None = None
        # The task that is logging in, until the right board has answered.
        self.logging_in: asyncio.Task[object] | None = None

    @abstractmethod
    async def connect(self, login: Login) -> None:
        """Logs in. `privilege.log_in` calls it, at first and after `LinkDown`."""

    async def change_password(self, login: Login) -> None:  # noqa: B027
        """Follows `PasswordExpired`, which a console never raises: its login asks at once."""

    @abstractmethod
    def root_terminal(self, script: str) -> AbstractAsyncContextManager[Terminal]:
        """Starts a script on a terminal. If the block ends well, `root_program` is in use."""

    def require_login(self) -> None:
        """Keeps out other tasks' commands, which could run without root or on another board."""
        if self.logging_in not in (None, asyncio.current_task()):
            raise LinkDown("lost", f"The connection to {self.address} is not back.", "Try again.")

    def require_root(self) -> None:
        if self.no_root:
            raise self.no_root

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def exchange(self, script: str, stdin: bytes, timeout: float) -> tuple[int, bytes]:
        """Runs a shell script at most once. Its stderr is mixed into the output.

        A timeout ends it. After a cancel it runs on, so that no change is left half made.
        """

    async def exchange_when_idle(self, script: str, stdin: bytes) -> tuple[int, bytes]:
        """Runs a short script that can wait. On a shared line, every other command goes first."""
        return await self.exchange(script, stdin, 20)

    @abstractmethod
    def terminal(self, size: os.terminal_size) -> AbstractAsyncContextManager[Terminal]: ...

    async def accepts_key(self) -> bool | None:
        """Tries a new login with dpudeck's key alone. Returns None if the link cannot try it."""
        return None

    async def presented_key(self) -> str:
        """Returns the host key that a new connection would meet, if the link has one."""
        return ""

    async def run(self, script: str, *, stdin: bytes = b"", timeout: float = 20) -> Answer:
        """Runs a script. Anyone on the board can see its text, so a secret goes in `stdin`."""
        status, output = await self.exchange(script, stdin, timeout)
        return Answer(status, output.decode(errors="replace"))

    @abstractmethod
    async def pipe(
        self, script: str, stdin: AsyncIterator[bytes], stdout: Sink, stderr: Sink, timeout: float
    ) -> int:
        """Runs a script with its two outputs apart, and returns its status. Only SSH streams.

        A timeout or a cancel ends it, with all that it started.
        """

    async def put(
        self, source: bytes | Path, path: str, emit: Emit = ignore, *, mode: int | None = None
    ) -> int:
        """Sends a file, which appears only once it has matched its sum and reached the card.

        With no `mode` it is as private as the source. Returns its size.
        """
        target = PurePosixPath(path)
        folder = quote(str(target.parent))
        # A draft of its own, since another command may be sending the same file.
        draft = f"{folder}/.dpudeck-{secrets.token_hex(4)}.part"
        # A draft this old is from a link that was lost.
        tidy = f"find {folder}/ -maxdepth 1 -name '.dpudeck-*.part' -mmin +60 -exec rm {{}} +"
        try:
            with contextlib.closing(Outgoing(source)) as file:

                def pieces() -> Iterator[bytes]:
                    for piece in file.pieces(self.piece):
                        yield piece
                        emit(Progress("Upload", file.sent, file.size, subject=target.name))

                begin = f"mkdir -p {folder} && {{ {tidy}; umask 077; touch {draft}; }}"
                answer = await self.run(begin)
                if not answer.status:
                    answer = await self._send(pieces(), file.size, draft)
                await file.check_unchanged()
            if not answer.status and file.md5.hexdigest() not in answer.output:
                answer = Answer(1, "it arrived damaged")
            if not answer.status:
                mode = file.mode & NO_SHARED_WRITING if mode is None else mode
                place = quote(path)
                # A new file goes to its folder's owner, who under sudo is not the one who writes.
                owner = f"chown $(stat -c %u:%g {place} || stat -c %u:%g {folder}) {draft}"
                move = f"sync {draft} && chmod {mode:o} {draft} && mv -f {draft} {place}"
                script = f"{{ {owner}; }} 2>/dev/null; {move} && sync {folder}"
                answer = await self.run(script, timeout=SLOW_CARD)
            if answer.status:
                cause = answer.output.strip().partition("\n")[0][-200:]
                message = f"Cannot put {path} on the board: {cause}."
                fix = "Check that the card has free space ('dpudeck doctor'), and try again."
                raise DeckError("upload-failed", message, fix)
        except BaseException as error:
            with contextlib.suppress(DeckError):
                await after_cancel(self.run(f"rm -f {draft}", timeout=5))
            if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
                message = f"Cannot read {source!s}: {error.strerror}."
                raise DeckError("cannot-read", message, "Check the path.") from error
            raise
        return file.size

    async def _send(self, pieces: Iterator[bytes], total: int, draft: str) -> Answer:
        """Fills the quoted path `draft`, and answers with the MD5 of what the board received."""
        for piece in pieces:
            answer = await self.run(f"umask 077; cat >>{draft}", stdin=piece, timeout=SLOW_CARD)
            if answer.status:
                return answer
        return await self.run(f"md5sum <{draft}", timeout=SLOW_CARD)

    async def get(self, path: str, file: BinaryIO, emit: Emit = ignore) -> None:
        """Writes the board's file into `file`, and raises unless their sums then agree."""
        digest = hashlib.md5(usedforsecurity=False)
        for number in itertools.count():
            read = f"dd if={quote(path)} bs={self.piece} skip={number} count=1"
            status, piece = await self.exchange(f"{read} 2>/dev/null", b"", SLOW_CARD)
            file.write(piece)
            digest.update(piece)
            emit(Progress("Download", file.tell(), None, subject=PurePosixPath(path).name))
            if status or len(piece) < self.piece:
                break
        answer = await self.run(f"md5sum <{quote(path)}", timeout=SLOW_CARD)
        if digest.hexdigest() not in answer.output:
            cause = answer.output.strip()[:200] if answer.status else "it changed as it was read"
            fix = "Stop whatever writes to it, and try again."
            raise DeckError("download-failed", f"Cannot get {path}: {cause}.", fix)
