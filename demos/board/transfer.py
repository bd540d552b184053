"""Copies a file or a folder to a board, or from one. Each file appears whole, or not at all."""

import asyncio
import os
import posixpath
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import msgspec

from assets.catalog.platforms import Platform
from assets.core.asking import Confirmation
from assets.core.errors import Misuse, Refused
from assets.core.events import Emit, Event, Note, Progress
from assets.core.text import duration, plural, size
from assets.files.store import draft_folder, unreadable, unwritable
from assets.system import WINDOWS
from assets.system.files import FORBIDDEN_NAMES, copy_owner, is_forbidden, replace_file, same_here
from demos.agent.tasks import listing, occupants
from demos.board.shell import CARD_UNWRITABLE, BoardPath, OnFailure, Shell
from demos.link.base import NO_SHARED_WRITING, SERIAL_SPEED

# Gets a question, and raises unless the answer is yes.
Confirm = Callable[[Confirmation], Awaitable[None]]

MOST_LINKS_NAMED = 3
CANNOT_LIST = OnFailure("cannot-read", "Cannot read that on the board", "Check the path.")


class File(NamedTuple):
    name: str
    size: int
    mode: int


class Listing(msgspec.Struct):
    # Each one's mode, by its name.
    folders: dict[str, int]
    files: list[File]
    # Devices, pipes, broken links and links to folders.
    others: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.folders, *(file.name for file in self.files)]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class Occupant(msgspec.Struct):
    """What is where a file or a folder is to go. `real` is that place with every link followed."""

    kind: Literal["nothing", "file", "folder", "other"]
    mode: int
    real: str
    linked: bool


class Copied(msgspec.Struct, frozen=True):
    path: str
    files: int
    bytes: int

    def __str__(self) -> str:
        return f"{plural(self.files, 'file')}, {size(self.bytes)}, checked and at {self.path}"


def make_room(platform: Platform) -> str:
    """Ubuntu grows its partition by itself."""
    if platform.ubuntu:
        return "Delete files on the board, or use a larger card."
    return "Run 'dpudeck setup' to grow the partition, or delete files on the board."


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
    request: dict[str, object] = {"path": top, "names": source.names}
    there = await shell.task("occupants", request, reply=dict[str, Occupant], error=CANNOT_LIST)
    if question := _question(source, there, top, " on the board", shell.facts.prefix):
        await confirm(question)
    free = await shell.task("free_space", {"path": top}, reply=int)
    if source.size > free:
        message = f"That is {size(source.size)}, and the board has {size(free)} free there."
        raise Refused("board-full", message, make_room(shell.facts.platform))
    _announce(source, shell, emit)
    modes = {posixpath.dirname(there["."].real): 0o755}
    for name, mode in source.folders.items():
        modes[there[name].real] = mode & NO_SHARED_WRITING | 0o700
    await shell.task("make_folders", {"modes": modes}, reply=type(None), error=CARD_UNWRITABLE)
    done = 0
    for file in source.files:
        place, progress = there[file.name], as_part_of(source.size, done, top, emit)
        done += await shell.link.put(
            local / file.name, place.real, progress, mode=_mode(file, place) & NO_SHARED_WRITING
        )
    return Copied(top, len(source.files), done)


async def get(
    shell: Shell, remote: str, local: Path | None, confirm: Confirm, emit: Emit
) -> Copied:
    """Copies from the board. As with cp, `remote` goes inside `local` if that is a folder."""
    top = _on_board(shell, remote)
    source = await shell.task("listing", {"path": top}, reply=Listing, error=CANNOT_LIST)
    if not (source.names or source.others):
        fix = "Check the name. A path with no leading / counts from the board's home."
        raise Misuse("no-such-file", f"There is no {top} on the board.", fix)
    _refuse_special(source, top)
    local = local or Path()
    if local.is_dir():
        local = _inside(local, posixpath.basename(top) or "board")
    if pair := same_here(source.names):
        message = f"'{pair[0]}' and '{pair[1]}' would be one file on this computer."
        raise Refused("bad-name", message, "Rename one of them on the board.")
    targets = {name: _inside(local, name) for name in source.names}
    there = msgspec.convert(occupants.main("", str(local), source.names), dict[str, Occupant])
    if question := _question(source, there, str(local)):
        await confirm(question)
    _announce(source, shell, emit)
    done = 0
    try:
        for name, mode in source.folders.items():
            targets[name].mkdir(mode | 0o700, parents=True, exist_ok=True)
        for file in source.files:
            path = shell.facts.path(_join(top, file.name))
            progress = as_part_of(source.size, done, top, emit)
            mode = _mode(file, there[file.name])
            done += await _fetch(shell, path, targets[file.name], mode, progress)
    except OSError as error:
        raise unwritable(local, error) from error
    return Copied(str(local), len(source.files), done)


async def _fetch(shell: Shell, path: str, target: Path, mode: int, emit: Emit) -> int:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Windows would never replace a file that is read-only.
    mode |= 0o200 if WINDOWS else 0
    with draft_folder(target) as folder:
        draft = folder / "draft"
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            await shell.link.get(path, stream, emit)
            stream.flush()
            os.fsync(stream.fileno())
        copy_owner(target, draft)
        replace_file(draft, target)
    return target.stat().st_size


def _mode(file: File, place: Occupant) -> int:
    """Returns the file's own mode, less what the one that it replaces kept from other people."""
    if place.kind != "file":
        return file.mode
    may_run = (place.mode & 0o044) >> 2
    return file.mode & (0o700 | place.mode | may_run)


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


def _question(
    source: Listing, there: dict[str, Occupant], top: str, side: str = "", prefix: str = ""
) -> Confirmation | None:
    """Returns what to ask first, if the copy replaces a file or goes through a link.

    Raises if something is in its way that no answer would move.
    """

    def shown(name: str) -> str:
        return top if name == "." else posixpath.join(top, name)

    taken: dict[str, str] = {}
    for name, place in there.items():
        if place.kind not in ("nothing", "folder" if name in source.folders else "file"):
            message = f"{shown(name)} is{side or ' there'} already, as another kind of thing."
            raise Refused("file-exists", message, "Choose another name.")
        if (first := taken.setdefault(place.real, name)) != name and name not in source.folders:
            message = f"A link makes one file of {shown(first)} and {shown(name)}{side}."
            raise Refused("file-exists", message, "Remove the link, or choose another name.")
    links = [
        f"{shown(name)}{side} is a link to {place.real.removeprefix(prefix)}."
        for name, place in there.items()
        if place.linked
    ]
    if len(links) > MOST_LINKS_NAMED:
        links[MOST_LINKS_NAMED:] = [f"There are {len(links)} links in all."]
    replaced = [name for name, place in there.items() if place.kind == "file"]
    if replaced == ["."] and not links:
        return Confirmation(f"{top}{side} already exists.", "Replace it?", "Copy")
    if replaced == ["."]:
        question = "Replace that file?"
    elif replaced:
        question = f"Replace {plural(len(replaced), 'file')} in {top}{side}, such as {replaced[0]}?"
    else:
        question = "Copy there?"
    return Confirmation(" ".join(links), question, "Copy") if links or replaced else None


def _announce(source: Listing, shell: Shell, emit: Emit) -> None:
    if source.others:
        emit(Note(f"Left out, as not ordinary files: {', '.join(source.others)}.", "warning"))
    announce_time(source.size, shell, emit)


def announce_time(length: int, shell: Shell, emit: Emit) -> None:
    seconds = length / SERIAL_SPEED
    if shell.link.serial and seconds > 60:
        emit(Note(f"Over serial this takes about {duration(seconds)}. SSH is faster."))


def as_part_of(whole: int, before: int, top: str, emit: Emit, unpacked: int = 0) -> Emit:
    """Turns one file's progress into that of the whole copy. A zip counts as `unpacked` bytes."""

    def forward(event: Event) -> None:
        if isinstance(event, Progress):
            part = unpacked * event.done // event.total if unpacked and event.total else event.done
            done = before + part
            emit(Progress(event.task, done, max(done, whole), subject=posixpath.basename(top)))

    return forward
