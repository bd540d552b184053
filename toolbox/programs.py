"""Runs another program on this computer, with a live log, and stops it with all its children."""

import contextlib
import os
import queue
import re
import shlex
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Line
from assets.core.text import plain
from assets.files.store import lock_folder, unwritable

LONGEST_LINE = 4000
GRACE_SECONDS = 5
_COMPLAINT = re.compile(r"\b(\w*error|fatal|killed|denied|not found)\b", re.IGNORECASE)
# Make repeats a failure at every level, and none of those lines says what went wrong.
_MAKE_ECHO = re.compile(r"make(\[\d+\])?: (\*\*\* \[|Leaving|Entering)")


class Command:
    def __init__(self, *words: str | Path, folder: Path | None = None) -> None:
        self.words, self.folder = tuple(map(str, words)), folder

    def __str__(self) -> str:
        """Returns it as it would be typed into a shell."""
        line = shlex.join(self.words)
        return f"(cd {shlex.quote(str(self.folder))} && {line})" if self.folder else line


class Exit(NamedTuple):
    status: int
    tail: tuple[str, ...]

    @property
    def complaint(self) -> str:
        """The line that most likely says what went wrong."""
        own = [line for line in self.tail if not _MAKE_ECHO.match(line)]
        telling = [line for line in own if _COMPLAINT.search(line)] or own
        return telling[-1].strip()[:300] if telling else "no output"


def run(program: Command, emit: Emit, cancel: CancelFlag, log: Path | None = None) -> Exit:
    """Emits each line of output, and appends it to `log`. The program gets no keyboard."""
    if cancel.is_set():
        raise Cancelled
    tail: deque[str] = deque(maxlen=200)
    lines: queue.Queue[bytes] = queue.Queue(1000)
    log = log or Path(os.devnull)
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab", buffering=0) as file, _started(program) as child:
            threading.Thread(target=_pump, args=(child.stdout, lines), daemon=True).start()
            file.write(os.fsencode(f"$ {program}\n"))
            while data := _next_line(lines, child, cancel):
                file.write(data)
                if line := plain(data.decode(errors="replace").rstrip().rpartition("\r")[2]):
                    tail.append(line)
                    emit(Line(line))
            while child.poll() is None:
                if cancel.wait(0.02):
                    raise Cancelled
            return Exit(child.returncode, tuple(tail))
    except OSError as error:
        raise unwritable(log, error) from error


def alone_in(folder: Path) -> contextlib.AbstractContextManager[object]:
    """Keeps a second build out of `folder`, and makes the folder if need be."""
    message = f"Another dpudeck is building in {folder}."
    busy = Refused("busy", message, "Wait for it to end, or use another folder.")
    return lock_folder(folder / ".build.lock", busy)


@contextlib.contextmanager
def _started(program: Command) -> Iterator["subprocess.Popen[bytes]"]:
    try:
        child = subprocess.Popen(
            program.words,
            cwd=program.folder,
            # Flags of a make that started dpudeck, such as -j, are not meant for this program.
            env={**os.environ, "MAKEFLAGS": "", "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        what = f": {error.filename}" if error.filename else ""
        raise DeckError(
            "missing-program",
            f"Cannot run {program.words[0]}: {error.strerror}{what}.",
            f"Install {program.words[0]}, and check that it is on the PATH.",
        ) from error
    try:
        yield child
    finally:
        if child.poll() is None:
            _stop(child)


def _pump(output: IO[bytes], lines: queue.Queue[bytes]) -> None:
    with output, contextlib.suppress(queue.Full):
        while data := output.readline(LONGEST_LINE):
            lines.put(data, timeout=60)
        lines.put(b"", timeout=60)


def _next_line(
    lines: queue.Queue[bytes], child: "subprocess.Popen[bytes]", cancel: CancelFlag
) -> bytes:
    """Returns the next line, or nothing at the end. BitBake's server keeps the pipe open."""
    while not cancel.is_set():
        ended = child.poll() is not None
        try:
            return lines.get(timeout=1 if ended else 0.1)
        except queue.Empty:
            if ended:
                return b""
    raise Cancelled


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Ends the child's descendants too, as build tools give their workers groups of their own."""
    import psutil

    family = []
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(child.pid)
        family = [parent, *parent.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with contextlib.suppress(psutil.Error):
                end(process)
        family = psutil.wait_procs(family, GRACE_SECONDS)[1]
    child.wait()
