"""From a source to a checked file that Raspberry Pi Imager and balenaEtcher both write rightly."""

import shutil
import zipfile
from pathlib import Path

from msgspec import Struct

from assets.core.events import CancelFlag, Emit
from assets.net.cache import CacheEntry, Slot
from assets.system.awake import awake
from flasher.flash import prepare
from flasher.image.compression import compression_of, decompressed
from flasher.image.input import CHUNK, Input, opened
from flasher.image.inspect import CardImage
from flasher.image.layout.table import HEAD
from flasher.source.naming import Source
from flasher.to_file import file_size, write_files

_RAW_ENDINGS = (".img", ".wic")
_COPY = "card.img"


class ImageFile(Struct, frozen=True):
    path: Path
    unpacked_size: int


def file_for_other_writer(
    source: Source, *, member: str = "", emit: Emit, cancel: CancelFlag
) -> ImageFile:
    """Returns the download itself where that will do, and otherwise an unpacked copy."""
    fetched, image = prepare(source, member=member, emit=emit, cancel=cancel)
    length = file_size(image)
    if length == image.size and _suits_them(image):
        return ImageFile(fetched.path, image.size)
    # In the cache it counts as unfinished, so that `dpudeck clean` takes a forgotten one.
    slot = Slot.of(_COPY)
    discard_copy()
    slot.save(CacheEntry(_COPY))
    copy = slot.folder / _COPY
    with awake():
        write_files(source, [copy], member=member, emit=emit, cancel=cancel)
    return ImageFile(copy, length)


def discard_copy() -> None:
    shutil.rmtree(Slot.of(_COPY).folder, ignore_errors=True)


def _suits_them(image: CardImage) -> bool:
    """Returns whether Imager and Etcher can write the file as it is.

    Both go by the file's ending. Given a zip of two files, Imager copies them onto the card.
    """
    path = image.file.path
    ending = path.suffix.lower()
    if len(image.file.parts.files) > 1:
        return False
    with opened(path) as file:
        if not image.member:
            data = Input(path.name, iter(lambda: file.read(CHUNK), b""))
            if kind := compression_of(data.peek(8)):
                data = Input(path.name, decompressed(kind, data))
            packed_once = data.peek(HEAD) == next(image.chunks())[:HEAD]
            usual = kind in ("gz", "xz") and ending == f".{kind}" if kind else _is_raw(path.name)
            return usual and packed_once
        try:
            only, *others = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return False
    usual = only.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    packed_once = _is_raw(only.filename) and only.file_size == image.size
    return ending == ".zip" and usual and packed_once and not others


def _is_raw(name: str) -> bool:
    return name.lower().endswith(_RAW_ENDINGS)
