"""Downloaded files: a folder for each link, with the file and a record of what is known of it."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Emit, ignore
from assets.core.links import link_key, url_name, without_secrets
from assets.files.paths import cache_dir
from assets.files.store import Store, Versioned, unwritable, write_whole
from assets.net.checksum import file_md5
from assets.net.download import Download, exclusive
from assets.system.files import once_released, replace_file

State = Literal["ready", "partial", "mismatch"]
PART = ".download.part"
RECORD = ".entry.json"


class CacheEntry(Versioned):
    """A download's record. `file` is a name in its folder, or the path where the user saved it."""

    url: str = ""
    file: str = ""
    stamp: tuple[int, ...] = ()
    md5: str = ""
    image_md5s: tuple[str, ...] = ()
    mismatch: bool = False
    sha_sums: tuple[str, ...] = ()

    def has(self, checksum: str) -> bool:
        if not checksum:
            return not self.mismatch
        return checksum in (self.md5, *self.image_md5s, *self.sha_sums)


class Item(msgspec.Struct, frozen=True):
    """A row of the listing. `size` is the room taken in the cache."""

    name: str
    url: str
    state: State
    size: int
    md5: str
    path: Path
    folder: Path


class Slot:
    """The place in the cache for one link.

    The path of a sharing link is a secret too, so only a `public` link's record is for all to read.
    """

    def __init__(self, folder: Path, *, public: bool = False) -> None:
        self.folder, self._public = folder, public

    @classmethod
    def of(cls, url: str, *, public: bool = False) -> "Slot":
        return cls(images_dir() / link_key(url), public=public)

    def load(self) -> CacheEntry:
        try:
            entry = Store(self.folder / RECORD, CacheEntry).load()
        except DeckError as error:
            if error.kind == "newer-format":
                raise
            return CacheEntry()
        # Version 0.2 stored a link's token.
        if entry.url != without_secrets(entry.url):
            self.save(entry)
        return entry

    def save(self, entry: CacheEntry) -> None:
        # A record only saves work, so a read-only cache can do without the update.
        entry.url = without_secrets(entry.url)
        with contextlib.suppress(DeckError):
            write_whole(self.folder / RECORD, msgspec.json.encode(entry), private=not self._public)

    def path(self, entry: CacheEntry) -> Path:
        return self.folder / entry.file

    def whole(self, emit: Emit, cancel: CancelFlag) -> CacheEntry | None:
        """Returns the record, if its file is still the one that was hashed."""
        entry = self.load()
        now = stamp(self.path(entry)) if entry.file else ()
        if not now or now[:1] != entry.stamp[:1]:
            return None
        if now != entry.stamp:
            if file_md5(self.path(entry), emit, cancel) != entry.md5:
                self.save(CacheEntry(entry.url))
                return None
            entry.stamp = now
            self.save(entry)
        return entry

    def transfer(self, url: str, emit: Emit, cancel: CancelFlag) -> Download:
        return Download(url, self.folder / PART, emit, cancel)

    def fill(self, url: str, transfer: Download) -> CacheEntry:
        """Downloads the file, replacing any earlier one. The caller holds `exclusive(folder)`."""
        if not self.load().url:
            self.save(CacheEntry(url))
        md5 = transfer.run()
        name = _file_name(transfer.name)
        try:
            for old in self.folder.glob("[!.]*"):
                once_released(old.unlink)
            replace_file(transfer.part, self.folder / name)
        except OSError as error:
            raise unwritable(self.folder, error) from error
        entry = CacheEntry(url, name, stamp(self.folder / name), md5)
        self.save(entry)
        return entry

    def item(self) -> Item | None:
        entry = self.load()
        room = sum(stamp(file)[0] for file in self.folder.glob("*") if stamp(file))
        if entry.file and stamp(path := self.path(entry)):
            state: State = "mismatch" if entry.mismatch else "ready"
            return Item(path.name, entry.url, state, room, entry.md5, path, self.folder)
        if any(file.name != RECORD for file in self.folder.glob("*")):
            name = url_name(entry.url)
            return Item(name, entry.url, "partial", room, "", self.folder / PART, self.folder)
        return None


def images_dir() -> Path:
    return cache_dir() / "images"


def stamp(path: Path) -> tuple[int, ...]:
    """Returns the size and times. The change time moves even if a program puts the other back."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def slots() -> list[Slot]:
    return [Slot(folder) for folder in sorted(images_dir().glob("[!.]*")) if folder.is_dir()]


def listing() -> list[Item]:
    return sorted(filter(None, (slot.item() for slot in slots())), key=lambda item: item.name)


def leftovers(items: Sequence[Item]) -> list[Item]:
    """Returns what a clean-up takes unasked: unfinished downloads, and failed files."""
    return [item for item in items if item.state != "ready"]


def remove(item: Item) -> None:
    """Deletes it from the cache. A file that the user saved elsewhere is only forgotten."""
    never_wait = CancelFlag()
    never_wait.set()
    try:
        with exclusive(item.folder, ignore, never_wait):
            shutil.rmtree(item.folder)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise unwritable(item.folder, error) from error
    except Cancelled as error:
        fix = "Wait for the download to end, or stop it."
        raise Refused("downloading", f"{item.name} is being downloaded.", fix) from error


def _file_name(offered: str) -> str:
    """Returns the server's name for the file, as other card writers go by its ending."""
    name = re.sub(r"[^\w .+()-]", "_", re.split(r"[/\\]", offered)[-1])
    return name.encode()[-200:].decode(errors="ignore").strip(". ") or "image"
