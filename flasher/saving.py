"""Writing an image file, packed as its name says, and reading it back."""

import contextlib
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from msgspec.structs import replace
from xxhash import xxh3_128

from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Progress
from assets.files.store import draft_folder, unwritable, would_replace
from assets.system.files import replace_file
from flasher.image.archive import Contents
from flasher.image.pinned import StoredFile

ENDINGS = (".gz", ".zst", ".xz", ".bz2", ".zip", ".img")


def check_target(target: Path, overwrite: bool) -> None:
    if target.suffix.lower() not in ENDINGS:
        fix = f"End the name with one of {', '.join(ENDINGS)}; for example {target.stem}.img.gz."
        raise Misuse("unknown-format", f"The name {target.name} does not say which format.", fix)
    if would_replace(target) and not overwrite:
        raise Refused("file-exists", f"{target} already exists.", "Choose another name.")
    if not os.access(target.parent, os.W_OK) or not target.parent.is_dir():
        message = f"{target.parent} is not a folder that you can write to."
        raise Refused("cannot-write", message, "Choose another folder.")


@contextlib.contextmanager
def saving(
    chunks: Iterable[bytes], target: Path, checking: Progress, emit: Emit, cancel: CancelFlag
) -> Iterator[Path]:
    """Yields a private, verified draft, which becomes `target` only if the block ends well."""
    try:
        with draft_folder(target) as folder:
            draft, digest = folder / target.name, xxh3_128()
            draft.touch(0o600)
            with _compressing(draft) as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
            # Windows flushes only a file that is open for writing.
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if _stored_digest(draft, checking, emit, cancel) != digest.digest():
                message = f"{target} does not hold what was written to it."
                raise DeckError("verify-failed", message, "Save it to another disk.")
            yield draft
            replace_file(draft, target)
    except OSError as error:
        raise unwritable(target, error) from error


@contextlib.contextmanager
def _compressing(path: Path) -> Iterator[IO[bytes]]:
    """Opens `path` for packing as its ending says, at a level that keeps up with a card."""
    import bz2
    import lzma

    from isal import igzip

    from flasher.image.zstandard import zstd

    with contextlib.ExitStack() as stack:
        match path.suffix.lower():
            case ".gz":
                file: object = igzip.IGzipFile(path, "wb")  # type: ignore[no-untyped-call]
            case ".zst":
                file = zstd.open(path, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
            case ".xz":
                file = lzma.open(path, "wb", preset=0)  # noqa: SIM115
            case ".bz2":
                file = bz2.open(path, "wb")  # noqa: SIM115
            case ".zip":
                zipped = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
                name = f"{path.stem.removesuffix('.img')}.img"
                file = stack.enter_context(zipped).open(name, "w", force_zip64=True)
            case _:
                file = path.open("wb")
        yield stack.enter_context(cast(IO[bytes], file))


def _stored_digest(path: Path, checking: Progress, emit: Emit, cancel: CancelFlag) -> bytes:
    digest = xxh3_128()
    for _, image in Contents(StoredFile(path).input(cancel)):
        for piece in image.rest():
            digest.update(piece)
            emit(replace(checking, done=image.position))
    return digest.digest()
