"""What the download cache holds for a source."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from assets.catalog.boards import BoardModel, all_releases, find_model
from assets.core.errors import Misuse
from assets.core.links import link_key, without_secrets
from assets.core.text import size, suggestion
from assets.net.cache import Item, Slot, images_dir, listing, slots, stamp
from flasher.source.naming import Source, board_source


class ListedImage(msgspec.Struct, frozen=True):
    """An image that can be had."""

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


def slot_for(source: Source) -> Slot:
    return _slot_at(images_dir() / link_key(source.url))


def slots_for(source: Source) -> list[Slot]:
    """Returns the link's own slot, then any that got the same image from elsewhere."""
    own = slot_for(source)
    others = (_slot_at(slot.folder) for slot in slots() if slot.folder != own.folder)
    return [own, *(slot for slot in others if source.checksum and slot.load().has(source.checksum))]


def _slot_at(folder: Path) -> Slot:
    published = {link_key(model.image.url) for model in all_releases()}
    return Slot(folder, public=folder.name in published)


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
            _slot_at(slot.folder).save(entry)


def items_for(source: Source) -> list[Item]:
    """Returns what the cache holds for the source, the most useful first."""
    items = (item for slot in slots_for(source) if (item := slot.item()))
    return sorted(items, key=lambda item: item.state != "ready")


def listed_images(models: Sequence[BoardModel]) -> list[ListedImage]:
    """Returns each board's image, cached or not, then whatever else the cache holds."""
    sources = map(board_source, models)
    rows = [ListedImage(source, next(iter(items_for(source)), None)) for source in sources]
    for item in listing():
        if not any(row.item == item for row in rows):
            rows.append(ListedImage(Source(item.name, item.url), item))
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
