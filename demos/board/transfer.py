"""Copies a file or a folder to a board, or from one. Each file appears whole, or not at all."""

import asyncio
import os
import posixpath
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from assets.errors import Misuse, Refused
from assets.events import Emit, Event, Note, Progress
from assets.store import draft_folder, unreadable, unwritable, would_replace
from assets.system.files import FORBIDDEN_NAMES, is_forbidden, replace_file, same_here
from assets.text import duration, plural, size
from demos.agent.tasks import listing
from demos.board.shell import CARD_UNWRITABLE, BoardPath, OnFailure, Shell
from demos.link.base import SERIAL_SPEED

# Gets a question, and raises unless the answer is yes.
Confirm = Callable[[str], Awaitable[None]]

CANNOT_LIST = OnFailure("cannot-read", "Cannot read that on the board", "Check the path.")


class File(NamedTuple):
    name: str
    size: int
    executable: bool


class Listing(msgspec.Struct):
    folders: list[str]
    files: list[File]
    # Devices, pipes, broken links and links to folders.
    others: list[str]

    @property
    def exists(self) -> bool:
        return bool(self.folders or self.files or self.others)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class Copied(msgspec.Struct, frozen=True):
    path: str
    files: int
    bytes: int

    def __str__(self) -> str:
        return f"{plural(self.files, 'file')}, {size(self.bytes)}, checked and at {self.path}"


def list_local(local: Path) -> Listing:
    try:
        local.stat()
        found = msgspec.convert(listing.main("", str(local)), Listing)
    except OSError as error:
        raise unreadable(error.filename or local, error) from error
    _refuse_special(found, str(local))
    return found


async def put(
    shell: Shell, local: Path, remote: str | None, confirm: Confirm, emit: Emit
) -> Copied:
    """Copies to the board. As with cp, `local` goes inside `remote` if that is a folder."""
    source = await asyncio.to_thread(list_local, local)
    top = _on_board(shell, remote or "")
    if (remote or "").endswith(("/", os.sep)) or await shell.test("test", "-d", BoardPath(top)):
        top = posixpath.join(top, Path(os.path.abspath(local)).name)
    there = await _list_remote(shell, top)
    _refuse_clashes(source, there, top)
    if replaced := {file.name for file in source.files} & {file.name for file in there.files}:
        await confirm(_question(sorted(replaced), f"{top} on the board"))
    await _check_room(shell, top, source.size)
    _announce(source, shell, emit)
    for folder in source.folders:
        await shell.run("mkdir", "-p", BoardPath(_join(top, folder)), error=CARD_UNWRITABLE)
    done = 0
    for file in source.files:
        target = shell.facts.path(_join(top, file.name))
        progress = _as_part_of(source, done, top, emit)
        await shell.link.put(local / file.name, target, progress, executable=file.executable)
        done += file.size
    return Copied(top, len(source.files), done)


async def get(
    shell: Shell, remote: str, local: Path | None, confirm: Confirm, emit: Emit
) -> Copied:
    """Copies from the board. As with cp, `remote` goes inside `local` if that is a folder."""
    top = _on_board(shell, remote)
    source = await _list_remote(shell, top)
    if not source.exists:
        fix = "Check the name. A path with no leading / counts from the board's home."
        raise Misuse("no-such-file", f"There is no {top} on the board.", fix)
    _refuse_special(source, top)
    local = local or Path()
    if local.is_dir():
        local = _inside(local, posixpath.basename(top) or "board")
    if pair := same_here([*source.folders, *(file.name for file in source.files)]):
        message = f"'{pair[0]}' and '{pair[1]}' would be one file on this computer."
        raise Refused("bad-name", message, "Rename one of them on the board.")
    folders = [_inside(local, folder) for folder in source.folders]
    targets = {file.name: _inside(local, file.name) for file in source.files}
    if replaced := [name for name, target in targets.items() if would_replace(target)]:
        await confirm(_question(replaced, str(local)))
    _announce(source, shell, emit)
    done = 0
    try:
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for file in source.files:
            path = shell.facts.path(_join(top, file.name))
            progress = _as_part_of(source, done, top, emit)
            done += await _fetch(shell, path, file, targets[file.name], progress)
    except OSError as error:
        raise unwritable(local, error) from error
    return Copied(str(local), len(source.files), done)


async def _fetch(shell: Shell, path: str, file: File, target: Path, emit: Emit) -> int:
    target.parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(target) as folder:
        draft = folder / "draft"
        draft.touch(0o777 if file.executable else 0o666)
        with draft.open("wb") as stream:
            await shell.link.get(path, stream, emit)
            stream.flush()
            os.fsync(stream.fileno())
        replace_file(draft, target)
    return target.stat().st_size


async def _list_remote(shell: Shell, path: str) -> Listing:
    return await shell.task("listing", {"path": path}, reply=Listing, error=CANNOT_LIST)


async def _check_room(shell: Shell, top: str, needed: int) -> None:
    free = await shell.task("free_space", {"path": top}, reply=int)
    if needed > free:
        message = f"That is {size(needed)}, and the board has {size(free)} free there."
        fix = "Run 'dpudeck setup' to grow the partition, or delete something."
        raise Refused("board-full", message, fix)


def _on_board(shell: Shell, typed: str) -> str:
    platform = shell.facts.platform
    return _join(platform.home, platform.expand(typed.replace(os.sep, "/")))


def _join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def _inside(folder: Path, name: str) -> Path:
    if any(map(is_forbidden, PurePosixPath(name).parts)):
        fix = f"Rename it on the board. {FORBIDDEN_NAMES}"
        raise Refused("bad-name", f"This computer cannot store '{name}'.", fix)
    path = folder / name
    if not Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder)):
        raise Refused("bad-name", f"'{name}' would land outside {folder}.", "Rename it there.")
    return path


def _refuse_special(found: Listing, path: str) -> None:
    if "." in found.others:
        raise Refused("not-a-file", f"{path} is neither a file nor a folder.", "Choose another.")


def _refuse_clashes(source: Listing, there: Listing, top: str) -> None:
    clashes = {file.name for file in source.files} & {*there.folders, *there.others}
    clashes |= set(source.folders) & {file.name for file in there.files}
    if clashes:
        message = f"{_join(top, min(clashes))} is on the board already, as another kind of thing."
        raise Refused("file-exists", message, "Choose another name.")


def _question(names: list[str], place: str) -> str:
    if names == ["."]:
        return f"{place} already exists. Replace it?"
    return f"Replace {plural(len(names), 'file')} in {place}, such as {names[0]}?"


def _announce(source: Listing, shell: Shell, emit: Emit) -> None:
    if source.others:
        emit(Note(f"Left out, as not ordinary files: {', '.join(source.others)}.", "warning"))
    seconds = source.size / SERIAL_SPEED
    if shell.link.serial and seconds > 60:
        emit(Note(f"Over serial this takes about {duration(seconds)}. SSH is faster."))


def _as_part_of(whole: Listing, before: int, top: str, emit: Emit) -> Emit:
    """Turns one file's progress into that of the whole copy."""

    def forward(event: Event) -> None:
        if isinstance(event, Progress):
            done = before + event.done
            total = max(done, whole.size)
            emit(Progress(event.task, done, total, subject=posixpath.basename(top)))

    return forward
