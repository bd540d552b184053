"""Sends those of the user's files that a board lacks."""

import asyncio
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from assets.core.errors import Refused
from assets.core.events import Emit, Note
from assets.core.text import plural, size
from assets.files.store import unreadable
from demos.agent.tasks.own_files import INCOMING
from demos.board.shell import CARD_UNWRITABLE, Shell
from demos.board.transfer import announce_time, as_part_of, make_room
from demos.link.base import SLOW_CARD, source_changed
from demos.own.files import OwnFile, Upload

# Each file costs several commands, so those below this size go together, in zips of about eight
# times as much.
SMALL = 1_000_000


class _Answer(Struct):
    missing: set[str] = set()
    free: int = 0
    aside: list[str] = []


async def send(
    upload: Upload,
    shell: Shell,
    emit: Emit,
    beside: Sequence[str] = (),
    allow: Callable[[int], object] = lambda due: None,
) -> None:
    """Older uploads are removed to make room, except the folders `beside`.

    `allow` is told how many bytes are due, and may refuse them.
    """
    request: dict[str, object] = {"folder": upload.folder, "files": upload.rows, "beside": beside}

    async def arrange() -> _Answer:
        return await shell.task(
            "own_files", request, reply=_Answer, error=CARD_UNWRITABLE, timeout=SLOW_CARD
        )

    if (answer := await arrange()).missing:
        due = {file.sha256: file for file in upload.files if file.sha256 in answer.missing}
        allow(sum(file.size for file in due.values()))
        await _send(list(due.values()), upload.folder, answer.free, shell, emit)
        answer = await arrange()
    for file in upload.files:
        if file.sha256 in answer.missing:
            raise source_changed(file.source if isinstance(file.source, Path) else file.name)
    for name in answer.aside:
        text = f"The board had its own version of a file, which is now {upload.folder}/{name}."
        emit(Note(text, "warning"))


async def _send(files: list[OwnFile], folder: str, free: int, shell: Shell, emit: Emit) -> None:
    total = sum(file.size for file in files)
    if total > free:
        message = f"That is {size(total)} to send, and the board has {size(max(0, free))} free."
        raise Refused("board-full", message, make_room(shell.facts.platform))
    largest = max(files, key=lambda file: file.size).name.rpartition("/")[2]
    more = f" and {plural(len(files) - 1, 'more file')}" if len(files) > 1 else ""
    emit(Note(f"Sending {largest}{more}, {size(total)}."))
    announce_time(total, shell, emit)
    done = 0
    for batch in _batches(files):
        name, source = batch[0].sha256, batch[0].source
        if batch[0].size < SMALL:
            name, source = f"{name}.zip", await asyncio.to_thread(zipped, batch)
        length = sum(file.size for file in batch)
        progress = as_part_of(total, done, largest, emit, length)
        await shell.link.put(source, shell.facts.path(f"{folder}/{INCOMING}/{name}"), progress)
        done += length


def _batches(files: list[OwnFile]) -> Iterator[list[OwnFile]]:
    small: list[OwnFile] = []
    room = 8 * SMALL
    for file in files:
        if file.size >= SMALL:
            yield [file]
            continue
        small.append(file)
        if (room := room - file.size) < 0:
            yield small
            small, room = [], 8 * SMALL
    if small:
        yield small


def zipped(files: Iterable[OwnFile]) -> bytes:
    """Returns a parcel for the board's task `own_files`."""
    parcel = io.BytesIO()
    with zipfile.ZipFile(parcel, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in {file.sha256: file for file in files}.values():
            try:
                data = file.source.read_bytes() if isinstance(file.source, Path) else file.source
            except OSError as error:
                raise unreadable(error.filename, error) from error
            archive.writestr(file.sha256, data)
    return parcel.getvalue()
