"""Hands a checked image to Raspberry Pi Imager or balenaEtcher, on Windows and macOS."""

import shutil
from pathlib import Path

from assets.core.asking import Asker
from assets.core.events import CancelFlag, Emit
from assets.core.running import blocking
from assets.net.cache import CacheEntry, Slot
from assets.system.awake import awake
from dpudeck.cards import with_member
from dpudeck.verb import Request, Result
from flasher.flash import prepare
from flasher.host import other_writers
from flasher.source.naming import Source
from flasher.to_file import file_size, suits_other_writers, write_files

_COPY = "card.img"


class PrepareFileRequest(Request, frozen=True):
    source: Source


class PreparedFile(Result, frozen=True):
    path: Path
    unpacked_size: int


async def prepare_file(request: PrepareFileRequest, emit: Emit, asker: Asker) -> PreparedFile:
    """Returns the download itself where that will do, and otherwise an unpacked copy."""

    def make(member: str, cancel: CancelFlag) -> PreparedFile:
        fetched, image = prepare(request.source, member=member, emit=emit, cancel=cancel)
        if suits_other_writers(image):
            return PreparedFile(fetched.path, image.size)
        # In the cache it counts as unfinished, so that `dpudeck clean` takes a forgotten one.
        slot = Slot.of(_COPY)
        shutil.rmtree(slot.folder, ignore_errors=True)
        slot.save(CacheEntry(_COPY))
        copy = slot.folder / _COPY
        with awake():
            write_files(request.source, [copy], member=member, emit=emit, cancel=cancel)
        return PreparedFile(copy, file_size(image))

    return await with_member("", asker, make)


class OpenWriterRequest(Request, frozen=True):
    writer: other_writers.OtherWriter
    file: PreparedFile


async def open_writer(request: OpenWriterRequest, emit: Emit, asker: Asker) -> Result:
    """Returns once the program has started. The user picks the drive in it."""
    writer, file = request.writer, request.file
    await blocking(lambda: other_writers.open_writer(writer, file.path, file.unpacked_size))
    return Result()


class DiscardCopyRequest(Request, frozen=True):
    pass


async def discard_copy(request: DiscardCopyRequest, emit: Emit, asker: Asker) -> Result:
    """Deletes the copy that `prepare_file` made, if it made one."""
    await blocking(lambda: shutil.rmtree(Slot.of(_COPY).folder, ignore_errors=True))
    return Result()
