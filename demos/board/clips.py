"""Installs the sample clips and pictures, which AMD's images come without."""

import asyncio
import contextlib
import gzip
import io
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import platformdirs

from assets.catalog.advice import connect_network, use_ssh
from assets.catalog.platforms import ClipArchive, Platform
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, Step
from assets.core.text import size
from assets.net import cache
from assets.net.download import exclusive
from demos.agent.protocol import CARD, KEEP_FREE
from demos.agent.tasks.inventory import VIDEO
from demos.board.shell import CARD_UNWRITABLE, Shell
from demos.link.base import LinkDown

STEP = "Clips and pictures"
MOST_FILES = 100_000
UNPACK_TIMEOUT = 900
WITHOUT_THEM = (
    "Without them, facedetect and the other camera demos run with a webcam. The clip demos, "
    "resnet50 and the benchmarks do not."
)


def download(archive: ClipArchive, emit: Emit, cancel: CancelFlag) -> Path:
    """Returns the cached file, or one that a browser saved, or else downloads it."""
    slot = cache.Slot.of(archive.url, public=True)
    saved = platformdirs.user_downloads_path() / archive.name
    if entry := slot.whole(emit, cancel):
        return slot.path(entry)
    if saved.is_file():
        return saved
    try:
        with exclusive(slot.folder, emit, cancel):
            entry = slot.whole(emit, cancel)
            entry = entry or slot.fill(archive.url, slot.transfer(archive.url, emit, cancel))
    except DeckError as error:
        if error.kind in ("web-page", "download-failed"):
            error.fix = f"Try again, or save {archive.url} as {saved} with a browser."
        raise
    return slot.path(entry)


def fetch_all(platform: Platform, emit: Emit, cancel: CancelFlag) -> list[Path]:
    """Gets the archives for a set-up with no internet, and reads each to its end."""
    paths = []
    for archive in platform.clips:
        emit(Step(archive.name, "running"))
        paths.append(download(archive, emit, cancel))
        with _opened(archive, paths[-1]) as source:
            _wanted(source, platform, cancel)
        emit(Step(archive.name, "done", size(paths[-1].stat().st_size)))
    return paths


async def install(shell: Shell, emit: Emit) -> None:
    """Installs those that the board lacks. Trouble only warns, as some demos run without."""
    if not shell.facts.platform.clips:
        return
    emit(Step(STEP, "running"))
    try:
        detail = await _install_missing(shell, emit)
    except (LinkDown, Cancelled):
        raise
    except DeckError as error:
        emit(Step(STEP, "warning", error.message, f"{error.fix} {WITHOUT_THEM}"))
    else:
        emit(Step(STEP, "done", detail))


async def _install_missing(shell: Shell, emit: Emit) -> str:
    missing = [each for each in shell.facts.platform.clips if not await _unpack(shell, each)]
    if missing and shell.link.serial:
        plug_in, move = connect_network(shell.facts.model), use_ssh(shell.link.address)
        fix = f"{plug_in} {move} Then run 'dpudeck setup'."
        raise Refused("too-slow", "They are not on the card, and too large for serial.", fix)
    for archive in missing:
        await _install(shell, archive, emit)
    return "installed" if missing else "on the card"


async def _install(shell: Shell, archive: ClipArchive, emit: Emit) -> None:
    platform, cancel = shell.facts.platform, CancelFlag()
    free = await shell.task("free_space", {"path": platform.home}, reply=int)
    with tempfile.TemporaryDirectory(prefix="dpudeck-", ignore_cleanup_errors=True) as folder:
        parcel = Path(folder, "clips.tar")
        try:
            file = await asyncio.to_thread(download, archive, emit, cancel)
            await asyncio.to_thread(repack, archive, file, platform, parcel, free, cancel)
        finally:
            cancel.set()
        await shell.link.put(parcel, shell.facts.path(parcel_path(archive)), emit)
    if not await _unpack(shell, archive):
        fix = f"Unpack it yourself in {platform.locate(archive.folder)} on the board."
        raise DeckError("bad-archive", f"{archive.name} holds no {archive.holds}.", fix)


@contextlib.contextmanager
def _opened(archive: ClipArchive, file: Path) -> Iterator[tarfile.TarFile]:
    """A download that proves damaged leaves the cache, so that the next try gets it anew."""
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r:") as source:
            yield source
            # gzip's checksum comes after the end of the tar file.
            stream.seek(0, io.SEEK_END)
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        fix = f"Delete {file}, and try again."
        if (item := cache.Slot.of(archive.url).item()) and item.path == file:
            cache.remove(item)
            fix = "Try again, which downloads it again."
        raise Refused("bad-archive", f"{archive.name} is damaged: {error}.", fix) from error
    except OSError as error:
        message = f"Cannot unpack {file} on this computer: {error.strerror}."
        fix = "Check that it can be read, and that the temporary folder has room."
        raise DeckError("bad-archive", message, fix) from error


def _wanted(
    source: tarfile.TarFile, platform: Platform, cancel: CancelFlag
) -> list[tarfile.TarInfo]:
    """Returns the ordinary files, less the clips that the image cannot play."""
    found = []
    for count, member in enumerate(source):
        if cancel.is_set():
            raise Cancelled
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts:
            raise tarfile.TarError(f"'{member.name}' would land outside its folder")
        if count > MOST_FILES:
            raise tarfile.TarError(f"it has over {MOST_FILES} files")
        if member.isfile() and (platform.plays(member.name) or not VIDEO.match(member.name)):
            found.append(member)
    return found


def repack(
    archive: ClipArchive,
    file: Path,
    platform: Platform,
    parcel: Path,
    free: int | None,
    cancel: CancelFlag,
) -> None:
    """Copies the wanted files into a plain tar file, with no links, owners or permissions."""
    with _opened(archive, file) as source, tarfile.open(parcel, "w") as packed:
        members = _wanted(source, platform, cancel)
        # For a while the board holds both the parcel and its files.
        needed = 2 * sum(member.size for member in members) + KEEP_FREE
        if free is not None and needed > free:
            message = f"{archive.name} needs {size(needed)}, and the board has {size(free)} free."
            raise Refused("board-full", message, "Delete files on the board, or use a larger card.")
        for member in members:
            if cancel.is_set():
                raise Cancelled
            plain = tarfile.TarInfo(member.name)
            plain.size = member.size
            packed.addfile(plain, source.extractfile(member))


def parcel_path(archive: ClipArchive) -> str:
    return f"{CARD}/unpack/{archive.name.removesuffix('.gz')}"


async def _unpack(shell: Shell, archive: ClipArchive) -> bool:
    """Unpacks what has been uploaded, if anything. Returns whether the archive is installed."""
    request: dict[str, object] = {
        "parcel": parcel_path(archive),
        "folder": shell.facts.platform.expand(archive.folder),
        "holds": archive.holds,
    }
    return await shell.task(
        "unpack", request, reply=bool, error=CARD_UNWRITABLE, timeout=UNPACK_TIMEOUT
    )
