"""From a source to a file on this computer whose checksum has been checked."""

import contextlib
import re
from pathlib import Path
from typing import Literal

import platformdirs
from msgspec import Struct, structs

from assets.core.errors import DeckError, ErrorKind, Refused
from assets.core.events import CancelFlag, Emit, Note, Step, ignore
from assets.files.endings import PACKED
from assets.net.cache import CacheEntry, Slot, images_dir, stamp
from assets.net.checksum import algorithm_of, sum_beside
from assets.net.download import exclusive
from assets.system.awake import awake
from flasher.image.compression import NO_CHECK
from flasher.image.formats import AGAIN, BadImage
from flasher.image.inspect import CardImage, inner_sums, inspect
from flasher.image.pinned import StoredFile
from flasher.source import licence_form
from flasher.source.arriving import DOWNLOAD_ANEW, Arriving
from flasher.source.cached import cached, distrust, slot_for, slots_for
from flasher.source.naming import Source

Matched = Literal["archive", "image", ""]

_RAW_ENDINGS = (".img", ".wic", ".raw", ".iso")
MOST_SEARCHED = 20
# Failures that a browser may get past.
UNREACHABLE: set[ErrorKind] = {"web-page", "download-failed", licence_form.KIND}
_VERDICTS = {
    "archive": "matches the file itself (the archive)",
    "image": "matches the image inside the archive",
}
_UNPACKED = (
    "The sum may be that of the compressed download, and this file is unpacked, as Safari and some"
    " servers leave it. Choose the compressed file, or give its link or the unpacked image's sum."
    " If the sum is this very file's, the file has changed, and you need a new copy."
)
_OTHER_SUM = (
    "It unpacks without a fault, so the sum is most likely that of another version or packing."
    " Check the sum. If it does belong to this file, do not use the file, and tell its publisher."
)
_CHANGED_SINCE = (
    "If you have changed the image since {0} was made, delete that file, or give the right sum as"
    " the checksum. Otherwise: {1}"
)
_AS_PUBLISHED = (
    "Its checksum matches, so it was published like this: tell its publisher. If it is an archive,"
    " 7-Zip may still unpack it."
)
_XZ_PASSED = (
    "{0} matches. That is the only evidence: it shows that the file is whole, not who made it"
)
_NO_XZ_CHECK = (
    "was left out when the file was packed, so nothing shows that the image is undamaged",
    "Ask its publisher for a checksum, and give that.",
)


class Mismatch(Refused):
    """Neither the file nor an image in it has the wanted sum."""

    def __init__(self, wanted: str, found: str, sum_file: Path | None, fix: str) -> None:
        origin = f", says {sum_file}" if sum_file else ""
        # Scripts know this kind, so it stands for every algorithm.
        message = f"The {algorithm_of(wanted)} should be {wanted}{origin}, but {found}"
        super().__init__("md5-mismatch", message, fix)


class Fetched(Struct, frozen=True):
    """A checked file. `md5` is its own, if known. `matched` says what `checksum` belongs to.

    `members` are the images in the file that have that sum. `is_own_evidence` is the source's.
    """

    file: StoredFile
    md5: str = ""
    checksum: str = ""
    matched: Matched = ""
    members: tuple[str, ...] = ()
    sum_file: Path | None = None
    is_own_evidence: bool = False

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def xz_check(self) -> str:
        """The check that all of an xz file has passed, once `image` has returned. Else empty."""
        checks = self.file.findings.xz_checks
        return "" if NO_CHECK in checks else " and ".join(checks)

    @property
    def verdict(self) -> str:
        """What may be said of a faithful copy. With no sum, the image itself may be damaged."""
        passed = f", but passed xz's own {self.xz_check}" if self.xz_check else ""
        copy = f"Verified as a copy (the image has no checksum{passed})"
        return "Verified" if self.matched else copy

    def image(self, member: str = "", *, emit: Emit = ignore, cancel: CancelFlag) -> CardImage:
        """Returns the image in the very bytes that were checked."""
        sound, downloaded = self.matched == "archive", self.path.is_relative_to(images_dir())
        try:
            image = inspect(self.file, member, emit, cancel, sound=sound)
        except BadImage as error:
            if error.remedy == "new copy" and sound:
                error.fix = _AS_PUBLISHED
            # With no sum, and a server that states no length, only this shows a cut download.
            if (error.remedy == "new copy" or self.is_own_evidence) and not self.matched:
                distrust(self.path)
            if self.is_own_evidence and error.remedy in ("new copy", "other") and downloaded:
                error.fix = DOWNLOAD_ANEW
            if error.remedy == "command" and downloaded:
                error.fix += f" The download is {self.path}"
            raise
        if self.matched == "image" and image.member not in self.members:
            found = f"that is {self.members[0]}'s, not {image.member}'s."
            raise Mismatch(self.checksum, found, self.sum_file, "Give the sum of that image.")
        if self.xz_check and not self.matched:
            emit(Step("xz's own check", "done", _XZ_PASSED.format(self.xz_check)))
        elif self.file.findings.xz_checks and not self.matched:
            emit(Step("xz's own check", "warning", *_NO_XZ_CHECK))
        return image


def fetch(source: Source, *, emit: Emit = ignore, cancel: CancelFlag) -> Fetched:
    """Downloads only what the cache lacks. A file with no sum to meet is not read at all."""
    if source.path:
        file = StoredFile.at(source.path)
        fetched = _checked(file, source.checksum, emit, cancel, source.sum_file)
    else:
        with awake():
            get = _from_browser if source.form_file else _from_web
            fetched = _from_cache(source, emit, cancel) or get(source, emit, cancel)
    return announced(source, fetched, emit)


def announced(source: Source, fetched: Fetched, emit: Emit) -> Fetched:
    """Reports what the check of the sum has shown, and passes the file on."""
    if len(parts := fetched.file.parts.files) > 1:
        emit(Note(f"Reading {len(parts)} parts as one file: {parts[0].name} to {parts[-1].name}."))
    if fetched.matched:
        origin = f", by {fetched.sum_file.name}" if fetched.sum_file else ""
        emit(Step(algorithm_of(fetched.checksum), "done", _VERDICTS[fetched.matched] + origin))
    elif fetched.checksum:
        detail = "matches one part of the split file, and says nothing of the others"
        emit(Step(algorithm_of(fetched.checksum), "warning", detail))
    elif source.path:
        emit(Step("Checksum", "skipped", "none was given, and none for it lies beside the image"))
    elif source.form_file:
        emit(licence_form.what_was_checked(source, fetched.path))
    elif source.is_own_evidence:
        emit(Step("Checksum", "skipped", "none is published for this image"))
    else:
        emit(Step("MD5", "skipped", f"none was given; the file's is {fetched.md5}"))
    return structs.replace(fetched, is_own_evidence=source.is_own_evidence and not fetched.checksum)


def adopt(source: Source, saved: Path, *, emit: Emit = ignore, cancel: CancelFlag) -> Fetched:
    """Takes a file from a browser as the source's download. It stays where it is."""
    if source.form_file or source.is_own_evidence:
        licence_form.refuse_other_image(source, saved)
    return announced(source, _adopt(source, saved, emit, cancel), emit)


def search_downloads(source: Source, emit: Emit, cancel: CancelFlag) -> Fetched | None:
    """Adopts the file in the Downloads folder that has the source's checksum, if one has."""
    files = [
        file
        for file in downloads_dir().glob("*")
        if (PACKED.search(file.name) or file.suffix.lower() in _RAW_ENDINGS) and file.is_file()
    ]
    newest = sorted(files, key=lambda file: stamp(file)[1:], reverse=True)[:MOST_SEARCHED]
    for file in newest if source.checksum else ():
        with contextlib.suppress(Refused, OSError):
            fetched = _adopt(source, file, emit, cancel)
            emit(Note(f"Found it by its {algorithm_of(source.checksum)}: {file}"))
            return fetched
    return None


def size_at_hand(source: Source, cancel: CancelFlag, member: str = "") -> int:
    """Returns the least that a card must hold, or 0 before a download. The check is remembered."""
    with contextlib.suppress(DeckError, OSError):
        if path := cached(source):
            fetched = _checked(StoredFile.at(path), source.checksum, ignore, cancel)
            image = fetched.image(member, cancel=cancel)
            return image.extent or image.size
    return 0


def downloads_dir() -> Path:
    return platformdirs.user_downloads_path()


def _adopt(source: Source, saved: Path, emit: Emit, cancel: CancelFlag) -> Fetched:
    if re.search("[\ud800-\udfff]", str(saved)):  # the cache's record could not hold it
        raise Refused("cannot-read", f"The path {saved} is not UTF-8.", "Rename the file.")
    file, source = StoredFile.at(saved), source.with_sum_beside(saved)
    if not source.checksum:
        inspect(file, "", emit, cancel)
    _checked(file, source.checksum, emit, cancel, source.sum_file)
    with file.checking(emit, cancel):
        md5 = file.sum("MD5", emit, cancel)
    slot = slot_for(source)
    entry = CacheEntry(source.url, str(saved), stamp(saved), md5)
    fetched = judge_download(slot, entry, file, source.checksum, emit, cancel)
    slot.save(entry)
    return structs.replace(fetched, sum_file=source.sum_file)


def _from_cache(source: Source, emit: Emit, cancel: CancelFlag) -> Fetched | None:
    for slot in slots_for(source):
        entry = slot.whole(emit, cancel)
        if entry and (source.checksum or not entry.mismatch):
            with contextlib.suppress(Mismatch):
                file = StoredFile.at(slot.path(entry))
                return judge_download(slot, entry, file, source.checksum, emit, cancel)
    return None


def _from_browser(source: Source, emit: Emit, cancel: CancelFlag) -> Fetched:
    """Takes the newest sound copy in Downloads. If none is sound, raises the newest one's error."""
    errors = []
    for file in licence_form.saved_files(source, downloads_dir()):
        emit(Note(f"Found {file}"))
        try:
            return _adopt(source, file, emit, cancel)
        except Refused as error:
            errors.append(error)
    raise errors[0] if errors else licence_form.not_saved(source, downloads_dir())


def _from_web(source: Source, emit: Emit, cancel: CancelFlag) -> Fetched:
    slot = slot_for(source)
    try:
        with exclusive(slot.folder, emit, cancel):
            if fetched := _from_cache(source, emit, cancel):
                return fetched
            if (old := slot.load()).file and old.mismatch:
                emit(Note(f"The cached copy (MD5 {old.md5}) failed its check. Fetching it again."))
            with contextlib.closing(Arriving(source, slot, "", emit, cancel)) as arriving:
                entry, file = arriving.finish()
            emit(Step("Download", "done", entry.file))
            return judge_download(slot, entry, file, source.checksum, emit, cancel)
    except DeckError as error:
        if error.kind in UNREACHABLE and (fetched := search_downloads(source, emit, cancel)):
            return fetched
        if error.kind == "web-page":
            found = f"In {downloads_dir()} it is found by its checksum when you run this again. "
            named = "To name it, use 'dpudeck fetch SOURCE --saved FILE'."
            error.fix += f" {found if source.checksum else ''}{named}"
        raise


def judge_download(
    slot: Slot, entry: CacheEntry, file: StoredFile, wanted: str, emit: Emit, cancel: CancelFlag
) -> Fetched:
    # A file that fails is kept, as the sum may be mistyped, but only its own sum gets it back.
    before = structs.replace(entry)
    try:
        fetched = _checked(file, wanted, emit, cancel)
        entry.mismatch = False
        if not entry.has(wanted) and algorithm_of(wanted) != "MD5":
            entry.sha_sums += (wanted,)
        elif not entry.has(wanted):
            entry.image_md5s += (wanted,)
        return structs.replace(fetched, md5=fetched.md5 or entry.md5)
    except Mismatch:
        entry.mismatch = True
        raise
    finally:
        if entry != before:
            slot.save(entry)


def _checked(
    file: StoredFile, wanted: str, emit: Emit, cancel: CancelFlag, sum_file: Path | None = None
) -> Fetched:
    if not wanted:
        return Fetched(file)
    with file.checking(emit, cancel):
        own = file.sum(algorithm_of(wanted), emit, cancel)
    md5 = file.findings.sums.get("MD5", "")
    if own == wanted:
        return Fetched(file, md5, wanted, "archive", (), sum_file)
    found, fix = f"{file.name} has {own}", _OTHER_SUM
    if len(file.parts.files) > 1:
        found = f"its {len(file.parts.files)} parts together have {own}"
        if fetched := _checked_by_part(file, wanted, cancel, sum_file):
            return fetched
    try:
        inside = inner_sums(file, wanted, emit, cancel)
    except Refused as error:
        if error.kind in ("source-changed", "out-of-memory"):
            raise
        raise Mismatch(wanted, f"{found}. {error.message}", sum_file, error.fix) from error
    if members := tuple(name for name, each in inside.items() if each == wanted):
        return Fetched(file, md5, wanted, "image", members, sum_file)
    if other := next((each for each in inside.values() if each != own), ""):
        found += f", and the image inside has {other}"
    else:
        listed, _ = sum_beside(file.path, own_name=True) or ("", None)
        fix = AGAIN.text if listed == wanted and not PACKED.search(file.name) else _UNPACKED
    fix = _CHANGED_SINCE.format(sum_file.name, fix) if sum_file else fix
    raise Mismatch(wanted, f"{found}.", sum_file, fix)


def _checked_by_part(
    file: StoredFile, wanted: str, cancel: CancelFlag, sum_file: Path | None
) -> Fetched | None:
    """Returns None unless the sum is one part's. The others' sums may lie beside them."""
    sums = file.part_sums(algorithm_of(wanted), cancel)
    listed = {part: found for part in sums if (found := sum_beside(part, own_name=True))}
    listed = {part: found for part, found in listed.items() if len(found[0]) == len(wanted)}
    for part, (checksum, origin) in listed.items():
        if checksum != sums[part]:
            raise Mismatch(checksum, f"{part.name} has {sums[part]}.", origin, AGAIN.text)
    if wanted not in sums.values():
        return None
    return Fetched(file, "", wanted, "archive" if len(listed) == len(sums) else "", (), sum_file)
