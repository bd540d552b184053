"""The images and the cache: download, hand on to the cards screen, remove."""

import asyncio

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import OptionList

from assets.core.links import without_secrets
from assets.core.text import size
from assets.net import cache
from flasher.host.drives import WRITES_CARDS
from flasher.source.cached import Shelved, shelf
from tui.screens.base import DeckScreen
from tui.screens.sources import SourceFields, models
from tui.widgets.image_fetcher import ImageFetcher
from tui.widgets.plain import Plain, literal
from tui.work import start


class ImagesScreen(DeckScreen):
    TITLE = "Images"
    HELP = """Enter downloads an image and checks it. A cached image needs no network, and a
    download that was cut short resumes. For any other image, type its link or file below."""
    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        Binding("d", "download", "Download", id="download", tooltip="Download and check it"),
        Binding("w", "write", "Write", id="write", tooltip="Write it to cards"),
        Binding("r", "remove", "Remove", id="remove", tooltip="Remove it from the cache"),
        Binding("c", "clean", "Clean", id="clean", tooltip="Remove several from the cache"),
        Binding("x", "stop", "Stop", id="stop", tooltip="Stop the download"),
    ]
    DEFAULT_CSS = """
    ImagesScreen #page { max-width: 110; padding-top: 1; overflow-y: auto; }
    ImagesScreen OptionList {
        height: auto; max-height: 7; text-wrap: nowrap; text-overflow: ellipsis;
    }
    ImagesScreen.-tall OptionList { max-height: 16; }
    ImagesScreen #where { margin-bottom: 1; }
    ImagesScreen ImageFetcher { margin-top: 1; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Shelved] = []
        self._list = OptionList()
        self._where = Plain(id="where", classes="muted")
        self._fetcher = ImageFetcher()

    def body(self) -> ComposeResult:
        self._fields = SourceFields(self.session)
        self._fields.image.placeholder = "another link or file, then Enter"
        yield Vertical(self._list, self._where, *self._fields.rows, self._fetcher, id="page")

    def on_screen_resume(self) -> None:
        self._reload()

    def action_download(self) -> None:
        if row := self._row:
            self._fetcher.begin(row.source)

    def action_stop(self) -> None:
        self._fetcher.stop()
        self._reload()

    def action_write(self) -> None:
        from tui.screens.cards import CardsScreen
        from tui.screens.other_writer import OtherWriterScreen

        row = self._row
        if row and not WRITES_CARDS:
            self.app.push_screen(OtherWriterScreen(row.source))
        elif row:
            ready = row.item and row.item.state == "ready" and str(row.item.path)
            self.app.push_screen(CardsScreen(row.board or ready or row.source.url))

    def action_remove(self) -> None:
        async def remove(item: cache.Item) -> None:
            if item.path.parent == item.folder:
                text = f"{item.name} takes {size(item.size)}. It can be downloaded again."
            else:
                text = f"The file stays. dpudeck only forgets {item.path}."
            if await self.dialogs.agrees("Remove it?", text, "Remove", danger=True):
                await asyncio.to_thread(cache.remove, item)
                self._reload()

        if self._row and self._row.item:
            start(self, remove(self._row.item))
        else:
            self.notify("That image is not in the cache.")

    def action_clean(self) -> None:
        async def clean() -> None:
            items = await asyncio.to_thread(cache.listing)
            heaps = {
                "Unfinished and damaged downloads": cache.leftovers(items),
                "Everything": items,
            }
            lines = [f"{name} ({size(sum(i.size for i in heap))})" for name, heap in heaps.items()]
            question = "What shall go from the cache? Files that you saved elsewhere stay."
            if (index := await self.dialogs.choose(question, lines)) is not None:
                for item in list(heaps.values())[index]:
                    await asyncio.to_thread(cache.remove, item)
                self._reload()

        start(self, clean())

    def on_option_list_option_selected(self) -> None:
        self.action_download()

    def on_option_list_option_highlighted(self) -> None:
        self._locate()

    def on_input_submitted(self) -> None:
        async def begin() -> None:
            self._fetcher.begin(await self._fields.source())

        start(self, begin())

    def on_image_fetcher_ready(self) -> None:
        self._list.focus()
        self._reload()

    def on_image_fetcher_failed(self) -> None:
        self._reload()

    @property
    def _row(self) -> Shelved | None:
        return None if self._list.highlighted is None else self._rows[self._list.highlighted]

    def _reload(self) -> None:
        async def load() -> None:
            self._rows = rows = await asyncio.to_thread(shelf, await models(self.session))
            width = min(40, max(len(row.source.name) for row in rows))
            at = self._list.highlighted or 0
            names = (literal(f"{row.source.name:{width}.{width}}   ", "bold") for row in rows)
            self._list.set_options(n + row.status for n, row in zip(names, rows, strict=True))
            self._list.highlighted = min(at, len(rows) - 1)
            used = sum(row.item.size for row in rows if row.item)
            self._list.border_title = f"The cache holds {size(used)}"
            self._locate()

        start(self, load(), group="list")

    def _locate(self) -> None:
        if row := self._row:
            whole = row.item and row.item.state != "partial" and str(row.item.path)
            self._where.update(whole or without_secrets(row.source.url))
