"""The zoo's downloads, and the few files that a build takes out of them.

No name in an archive is ever used as a path unchecked, and links are never followed.
"""

import hashlib
import re
import shutil
import tarfile
import zipfile
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Emit, Note
from assets.core.text import size
from assets.files.paths import cache_dir, config_dir
from assets.files.store import unwritable
from assets.net.download import download
from toolbox.zoo.listing import NAME, ModelArchive

LARGEST_PROTOTXT = 10_000_000


def downloads_dir() -> Path:
    return cache_dir() / "zoo" / "downloads"


def cached_path(archive: ModelArchive) -> Path:
    key = hashlib.sha256(archive.url.encode(errors="replace")).hexdigest()[:8]
    return downloads_dir() / f"{key}-{re.sub(r'[^A-Za-z0-9_.+-]', '_', archive.name)[-150:]}"


def downloads_size() -> int:
    return sum(path.stat().st_size for path in downloads_dir().glob("[!.]*"))


def remove_downloads() -> int:
    """Deletes the downloaded archives, and returns the bytes freed. Compiled models stay."""
    freed = downloads_size()
    try:
        for path in downloads_dir().glob("[!.]*"):
            path.unlink()
    except OSError as error:
        raise unwritable(downloads_dir(), error) from error
    return freed


def fetch(archive: ModelArchive, emit: Emit, cancel: CancelFlag) -> None:
    """Downloads an archive and checks its MD5. A cached copy that fails is fetched once more."""
    path = cached_path(archive)
    try:
        _rename_earlier(path)
        was_cached = path.exists()
        md5 = download(archive.url, path, emit=emit, cancel=cancel, subject=archive.name)
        if was_cached and archive.md5 not in ("", md5):
            path.unlink()
            md5 = download(archive.url, path, emit=emit, cancel=cancel, subject=archive.name)
    except OSError as error:
        raise unwritable(path, error) from error
    if not archive.md5:
        emit(Note(f"{archive.name} is unchecked: model.yaml gives no MD5 for it.", "warning"))
    elif md5 != archive.md5:
        raise DeckError(
            "md5-mismatch",
            f"{archive.name} has MD5 {md5}, but model.yaml says {archive.md5}.",
            "Build again to download it afresh. If the sum stays the same, the publisher has "
            "replaced the file: to trust it, put that sum in the model's model.yaml.",
        )


def _rename_earlier(path: Path) -> None:
    """Version 0.2 named a download after the end of its link, which may be a token."""
    key = path.name.partition("-")[0]
    for old in list(path.parent.glob(f"{key}-*")):
        ending = next(each for each in (".part", ".part.json", "") if old.name.endswith(each))
        if old.name != path.name + ending:
            old.replace(path.with_name(path.name + ending))
            old.with_name(f".{old.name.removesuffix(ending)}.lock").unlink(missing_ok=True)


def take_inputs(archive: ModelArchive, wanted: dict[Path, str], cancel: CancelFlag) -> None:
    """Writes to each path the one member of the zip that its pattern matches."""
    try:
        with zipfile.ZipFile(cached_path(archive)) as zipped:
            for path, pattern in wanted.items():
                member = _only_match(archive, zipped.infolist(), pattern)
                path.parent.mkdir(parents=True, exist_ok=True)
                if member.file_size > (free := shutil.disk_usage(path.parent).free):
                    message = (
                        f"{member.filename} is {size(member.file_size)}, with {size(free)} free."
                    )
                    raise DeckError("disk-full", message, f"Make room for {path.parent}.")
                with zipped.open(member) as source, path.open("wb") as file:
                    while block := source.read(1 << 20):
                        if cancel.is_set():
                            raise Cancelled
                        file.write(block)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise _damaged(archive, error) from error


def prototxt_files(archive: ModelArchive, network: str) -> dict[str, dict[str, bytes]]:
    """Returns the prototxt files by folder and name. Accuracy tests use the folder NAME_acc."""
    folders: dict[str, dict[str, bytes]] = {}
    place = re.compile(rf"(?:\./)?({re.escape(network)}(?:_acc)?)/({NAME}\.prototxt)")
    try:
        with tarfile.open(cached_path(archive)) as tar:
            for member in tar:
                if not (found := place.fullmatch(member.name)) or not member.isreg():
                    continue
                if member.size > LARGEST_PROTOTXT:
                    raise _damaged(archive, f"{member.name} is over {size(LARGEST_PROTOTXT)}")
                file = tar.extractfile(member)
                assert file
                folders.setdefault(found[1], {})[found[2]] = file.read()
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise _damaged(archive, str(error).partition(":\n")[0]) from error
    return folders


def _only_match(
    archive: ModelArchive, members: list[zipfile.ZipInfo], pattern: str
) -> zipfile.ZipInfo:
    """Returns the one member that matches. It may lie in a top folder of any name."""
    wanted = pattern.split("/")

    def matches(member: zipfile.ZipInfo) -> bool:
        parts = member.filename.removeprefix("./").split("/")
        return (
            len(parts) - len(wanted) in (0, 1)
            and not any(part.startswith(".") for part in parts)
            and all(map(fnmatchcase, reversed(parts), reversed(wanted)))
        )

    found = list(filter(matches, members))
    if len(found) == 1:
        return found[0]
    alike = found or [each for each in members if each.filename.endswith(Path(pattern).suffix)]
    names = ", ".join(member.filename for member in alike[:4])
    hint = f" It has {names}." if names else ""
    raise DeckError(
        "no-input",
        f"{archive.name} has {len(found) or 'no'} files like {pattern}.{hint}",
        f"Name the right one as the model's input in {config_dir() / 'models.toml'}.",
    )


def _damaged(archive: ModelArchive, problem: object) -> DeckError:
    fix = f"Delete {cached_path(archive)}, and check the link in model.yaml."
    return DeckError("bad-archive", f"Cannot unpack {archive.name}: {problem}.", fix)
