"""From a source to image files, for another program to write. It needs no privilege."""

import itertools
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from assets.core.errors import Cancelled, DeckError, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Progress, Step, ignore
from assets.core.text import size
from assets.files.on_card import Fill
from flasher.flash import CardResult, Flashed, prepare
from flasher.image.compression import compression_of, decompressed
from flasher.image.input import CHUNK, Input, opened
from flasher.image.inspect import CardImage
from flasher.image.layout.survey import ALIGN
from flasher.image.layout.table import HEAD, refitted_gpt
from flasher.ready.editor import patches_for
from flasher.ready.patches import Patch, patched
from flasher.saving import check_target, saving
from flasher.source.naming import Source

_RAW_ENDINGS = (".img", ".wic")
ONE_CARD_A_FILE = (
    "Each file is for one card. Close Etcher or Imager before each, and then check the file's "
    "name in it: left open, it writes its last file again."
)


def check_targets(targets: Sequence[Path], source: Path | None) -> None:
    """Leaves it to the caller to ask whether a file that exists may be replaced."""
    if len({target.resolve() for target in targets}) < len(targets):
        raise Misuse("same-card", "The same file is named twice.", "Name each file once.")
    for target in targets:
        check_target(target, overwrite=True)
        if source and target.exists() and target.samefile(source):
            raise Refused("file-exists", f"{target} is the image itself.", "Choose another name.")


def write_files(
    source: Source,
    targets: Sequence[Path],
    *,
    member: str = "",
    ready: Fill | None = None,
    emit: Emit = ignore,
    cancel: CancelFlag,
) -> Flashed:
    """Works as `write_cards` does, with each file in a card's place."""
    # The caller has asked about these. One that appears meanwhile is another program's.
    replaceable = set(filter(os.path.lexists, targets))
    fetched, image = prepare(source, member=member, emit=emit, cancel=cancel)
    check_targets(targets, fetched.path)
    patches = patches_for(source.name, image, ready, emit) if ready else [[] for _ in targets]
    results: list[CardResult] = []
    length = file_size(image)
    for target, own in zip(targets, patches, strict=True):
        name = str(target)
        checking = Progress("Read back", 0, length, subject=name)
        try:
            with saving(_chunks(image, length, own, name, emit), target, checking, emit, cancel):
                check_target(target, overwrite=target in replaceable)
        except DeckError as error:
            # The files that are whole by now are still reported, and their boards saved.
            if not results:
                raise
            emit(Step(name, "failed", error.message, error.fix))
            results += [CardResult(str(t), 0, 0, error) for t in targets[len(results) :]]
            break
        emit(Step(name, "done", f"{fetched.verdict}: {size(target.stat().st_size)} written."))
        results.append(CardResult(name, length, 0, None))
    return Flashed(source.name, results, image.size, image.size, fetched.md5, fetched.matched)


def file_size(image: CardImage) -> int:
    """Returns the image's size, or more if it was cut from a disk and lacks its GPT's backup.

    The card that another program writes may be smaller than that disk, so the file gets a backup.
    """
    table = image.table()
    if table.disk_size <= image.size:
        return image.size
    return min(table.disk_size, -(-max(image.need, HEAD) // ALIGN) * ALIGN + table.backup_length)


def _chunks(
    image: CardImage, length: int, own: list[Patch], name: str, emit: Emit
) -> Iterator[bytes]:
    padding = (bytes(min(CHUNK, length - at)) for at in range(image.size, length, CHUNK))
    at, patches = 0, list(own)
    for chunk in itertools.chain(image.chunks(), padding):
        if image.cancel.is_set():
            raise Cancelled
        if not at:
            patches += itertools.starmap(Patch.of, refitted_gpt(chunk, length))
        yield patched(patches, at, chunk)
        at += len(chunk)
        emit(Progress("Write", at, length, subject=name))


def suits_other_writers(image: CardImage) -> bool:
    """Returns whether Imager and Etcher can write the file as it is.

    Both go by the file's ending. Given a zip of two files, Imager copies them onto the card.
    """
    path = image.file.path
    ending = path.suffix.lower()
    if len(image.file.parts.files) > 1 or file_size(image) != image.size:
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
