"""Downloaded images: a folder for each link, with the file and a record of what is known of it."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from assets.catalog.boards import BoardModel, all_releases, find_model
from assets.catalog.platforms import platforms
from assets.core.errors import Cancelled, DeckError, Misuse, Refused
from assets.core.events import CancelFlag, Emit, ignore
from assets.core.links import link_key, url_name, without_secrets
from assets.core.text import size, suggestion
from assets.files.paths import cache_dir
from assets.files.store import Store, Versioned, unwritable, write_whole
from assets.net.checksum import file_md5
from assets.net.download import Download, exclusive
from assets.system.files import once_released, replace_file
from flasher.source.naming import Source, board_source

State = Literal["ready", "partial", "mismatch"]
PART = ".download.part"
RECORD = ".entry.json"


class CacheEntry(Versioned):
    """`file` is a name in the entry's folder, or the full path of a file that the user saved."""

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


class Shelved(msgspec.Struct, frozen=True):
    """An image that can be had. `board` is a model's id, if it is one's."""

    board: str
    source: Source
    item: Item | None

    @property
    def status(self) -> str:
        if not self.item:
            return "needs a browser" if self.source.form_file else "not downloaded"
        if self.item.path.parent != self.item.folder:
            return "saved outside the cache"
        words = {"ready": "cached", "partial": "partly downloaded", "mismatch": "failed its check"}
        return f"{words[self.item.state]}, {size(self.item.size)}"


class Slot:
    """The place in the cache for one link."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, url: str) -> "Slot":
        return cls(images_dir() / link_key(url))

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
        """Stores the record, if it can.

        A record only saves work, so a read-only cache can do without the update.
        """
        entry.url = without_secrets(entry.url)
        with contextlib.suppress(DeckError):
            # The path of a sharing link is a secret too. The vendors' links may be read by all.
            published = [board_source(model).url for model in all_releases()]
            published += [clips.url for each in platforms().values() for clips in each.clips]
            private = entry.url not in published
            write_whole(self.folder / RECORD, msgspec.json.encode(entry), private=private)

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


def slots_for(source: Source) -> list[Slot]:
    """Returns the link's own slot, then any that got the same image from elsewhere."""
    own = Slot.of(source.url)
    others = (slot for slot in slots() if slot.folder != own.folder)
    return [own, *(slot for slot in others if source.checksum and slot.load().has(source.checksum))]


def cached(source: Source) -> Path | None:
    """Returns the source's file if it seems to be at hand. Quick: nothing is hashed."""
    if source.path:
        return source.path
    for slot in slots_for(source):
        entry = slot.load()
        known = entry.has(source.checksum) or not entry.mismatch
        if entry.file and known and stamp(slot.path(entry)):
            return slot.path(entry)
    return None


def distrust(path: Path) -> None:
    """Marks a download as failed, so that its link is fetched again. Other files are left alone."""
    for slot in slots():
        entry = slot.load()
        if entry.file and slot.path(entry) == path:
            entry.mismatch = True
            slot.save(entry)


def listing() -> list[Item]:
    return sorted(filter(None, (slot.item() for slot in slots())), key=lambda item: item.name)


def items_for(source: Source) -> list[Item]:
    """Returns what the cache holds for the source, the most useful first."""
    items = (item for slot in slots_for(source) if (item := slot.item()))
    return sorted(items, key=lambda item: item.state != "ready")


def shelf(models: Sequence[BoardModel]) -> list[Shelved]:
    """Returns each board's image, cached or not, then whatever else the cache holds."""
    rows = []
    for model in models:
        source = board_source(model)
        rows.append(Shelved(model.id, source, next(iter(items_for(source)), None)))
    for item in listing():
        if not any(row.item == item for row in rows):
            rows.append(Shelved("", Source(item.name, item.url), item))
    return rows


def named(names: Sequence[str]) -> list[Item]:
    """Returns what the cache holds for each board, link or listed name."""
    items, found = listing(), []
    for name in names:
        if model := find_model(name):
            found += items_for(board_source(model))
        elif same := [
            item for item in items if name == item.name or without_secrets(name) == item.url
        ]:
            found += same
        else:
            near = suggestion(name, (item.name for item in items))
            fix = f"{near}'dpudeck images' lists what is there."
            raise Misuse("not-cached", f"'{without_secrets(name)}' is not in the cache.", fix)
    return list(dict.fromkeys(found))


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
