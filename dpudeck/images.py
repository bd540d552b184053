"""Lists the card images, downloads them, and removes them from the cache."""

from functools import partial
from pathlib import Path
from typing import Any

from assets.catalog.boards import all_releases, board_model, platform_of
from assets.core.asking import Asker, Confirmation
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Note
from assets.core.links import without_secrets
from assets.core.running import blocking, stoppable
from assets.core.text import size
from assets.net import cache
from dpudeck.cards import source_of
from dpudeck.verb import Request, Result
from flasher.source.cached import ListedImage, listed_images, named
from flasher.source.naming import Source, typed_file


class ImagesRequest(Request, frozen=True):
    pass


class ImagesResult(Result, frozen=True):
    images: list[ListedImage]
    cache: Path

    def fields(self) -> dict[str, Any]:
        images = [
            {
                "board": row.source.board or None,
                "name": row.source.name,
                "url": without_secrets(row.source.url),
                "md5": row.source.checksum or (row.item and row.item.md5) or None,
                "state": row.item.state if row.item else "absent",
                "size": row.item.size if row.item else 0,
                "path": row.item.path if row.item else None,
            }
            for row in self.images
        ]
        return {"images": images, "cache": self.cache}


async def images(request: ImagesRequest, emit: Emit, asker: Asker) -> ImagesResult:
    return ImagesResult(await blocking(lambda: listed_images(all_releases())), cache.images_dir())


class FetchRequest(Request, frozen=True):
    """In place of a download, takes the `saved` file.

    `clips` gets a board's sample clips in place of its image.
    """

    source: str | Source
    checksum: str | None = None
    saved: str | None = None
    clips: bool = False


class FetchResult(Result, frozen=True):
    """`need` is what a card must hold. `not_writable` says why the file cannot go on one.

    `xz_check` is the check of its own that an xz file has passed.
    """

    path: Path | None = None
    md5: str = ""
    matched: str = ""
    need: int = 0
    xz_check: str = ""
    not_writable: DeckError | None = None
    clips: list[Path] = []

    def fields(self) -> dict[str, Any]:
        if not self.path:
            return {"clips": self.clips}
        return {"path": self.path, "md5": self.md5 or None, "matched": self.matched or None}


async def fetch(request: FetchRequest, emit: Emit, asker: Asker) -> FetchResult:
    if request.clips:
        return await _fetch_clips(request, emit)
    # Listing and cleaning need none of the archive readers that this loads.
    from flasher.source import fetch as fetching

    source = await source_of(request.source, request.checksum)
    if request.saved and source.path:
        raise Misuse("usage", "--saved goes with a board or a URL.", "Leave it out for a file.")

    def get(cancel: CancelFlag) -> FetchResult:
        if request.saved:
            fetched = fetching.adopt(source, typed_file(request.saved), emit=emit, cancel=cancel)
        else:
            fetched = fetching.fetch(source, emit=emit, cancel=cancel)
        # The image is checked now, so that a write need not. The file is of use all the same.
        try:
            need = fetched.image(emit=emit, cancel=cancel).need
        except Refused as error:
            if fetched.is_own_evidence and error.kind != "several-images":
                raise
            return FetchResult(fetched.path, fetched.md5, fetched.matched, not_writable=error)
        return FetchResult(fetched.path, fetched.md5, fetched.matched, need, fetched.xz_check)

    return await stoppable(get)


async def _fetch_clips(request: FetchRequest, emit: Emit) -> FetchResult:
    from demos.board.clips import fetch_all

    if request.checksum or request.saved:
        raise Misuse("usage", "--clips goes with a board alone.", "Leave the other options out.")
    source = request.source
    model = board_model(source if isinstance(source, str) else source.text)
    if not (platform := platform_of(model)).clips:
        emit(Note(f"The {model.title} image has its clips already."))
    return FetchResult(clips=await stoppable(lambda cancel: fetch_all(platform, emit, cancel)))


class CleanRequest(Request, frozen=True):
    """With neither, only unfinished downloads and files that failed a check go."""

    names: tuple[str, ...] = ()
    all_images: bool = False


class CleanResult(Result, frozen=True):
    removed: list[str]
    freed: int
    kept: int
    NOT_IN_JSON = ("kept",)


async def clean(request: CleanRequest, emit: Emit, asker: Asker) -> CleanResult:
    items = await blocking(lambda: named(request.names) if request.names else cache.listing())
    going = items if request.names or request.all_images else cache.leftovers(items)
    names, freed = [item.name for item in going], sum(item.size for item in going)
    if any(item.state == "ready" for item in going):
        await asker.confirm(removal(going))
    for item in going:
        await blocking(partial(cache.remove, item))
    return CleanResult(names, freed, len(items) - len(going))


def removal(items: list[cache.Item]) -> Confirmation:
    situation = "\n".join(
        f"{item.name} takes {size(item.size)}. It can be downloaded again."
        if item.path.parent == item.folder
        else f"The file stays. dpudeck only forgets {item.path}."
        for item in items
    )
    return Confirmation(situation, "Remove from the cache?", "Remove")
