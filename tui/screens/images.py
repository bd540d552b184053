"""The images and the cache: download, hand on to the cards screen, remove."""

import asyncio
from collections.abc import Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import OptionList

from assets.catalog.boards import board_models
from assets.core.events import ignore
from assets.core.links import without_secrets
from assets.core.text import size
from assets.net import cache
from dpudeck.images import CleanRequest, ImagesRequest, clean, images, removal
from flasher.host.drives import WRITES_CARDS
from flasher.source.cached import ListedImage, listed_images
from tui.screens.base import DeckScreen
from tui.widgets.image_fetcher import ImageFetcher, SourceFields
from tui.widgets.plain import Plain, literal
from tui.work import as_work


def _room(items: Iterable[cache.Item]) -> str:
    return size(sum(item.size for item in items))


class ImagesScreen(DeckScreen):
    TITLE = "Images"
    HELP = """Enter downloads an image and checks it. A cached image needs no network, and a
    download that was cut short resumes. For any other image, type its link or file below."""
    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        Binding("d", "download", "Download", id="download", tooltip="Download and check it"),
        Binding("w", "write", "Write", id="write", tooltip="Write it to cards"),
        Binding("l", "clips", "Clips", id="clips", tooltip="Download the board's sample clips"),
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
        self._rows: list[ListedImage] = []
        self._list = OptionList()
        self._where = Plain(id="where", classes="muted")
        self._fetcher = ImageFetcher()

    def body(self) -> ComposeResult:
        self._fields = SourceFields(self.session)
        self._fields.image.placeholder = "another link or file, then Enter"
        yield Vertical(self._list, self._where, *self._fields.rows, self._fetcher, id="page")

    def on_screen_resume(self) -> None:
        self._reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # The simulator serves only images.
        return action != "clips" or not self.session.simulated

    def action_download(self) -> None:
        if row := self._row:
            self._fetcher.begin(row.source)

    def action_clips(self) -> None:
        if self._row and self._row.source.board:
            self._fetcher.get_clips(self._row.source.board)
        else:
            self.notify("Only a board's own image has sample clips.")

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
            self.app.push_screen(CardsScreen(row.source.board or ready or row.source.url))

    @as_work()
    async def action_remove(self) -> None:
        item = self._row.item if self._row else None
        if not item:
            self.notify("That image is not in the cache.")
            return
        # The verb asks only about a good image.
        if item.state != "ready":
            await self.dialogs.confirm(removal([item]))
        await clean(CleanRequest(names=(item.url or item.name,)), ignore, self.dialogs)
        self._reload()

    @as_work()
    async def action_clean(self) -> None:
        items = await asyncio.to_thread(cache.listing)
        options = [
            f"Unfinished and damaged downloads ({_room(cache.leftovers(items))})",
            f"Everything ({_room(items)})",
        ]
        question = "What shall go from the cache? Files that you saved elsewhere stay."
        if (index := await self.dialogs.choose(question, options)) is not None:
            await clean(CleanRequest(all_images=index == 1), ignore, self.dialogs)
            self._reload()

    def on_option_list_option_selected(self) -> None:
        self.action_download()

    def on_option_list_option_highlighted(self) -> None:
        if row := self._row:
            whole = row.item and row.item.state != "partial" and str(row.item.path)
            self._where.update(whole or without_secrets(row.source.url))

    @as_work()
    async def on_input_submitted(self) -> None:
        self._fetcher.begin(await self._fields.named())

    def on_image_fetcher_ready(self) -> None:
        self._list.focus()
        self._reload()

    def on_image_fetcher_failed(self) -> None:
        self._reload()

    @property
    def _row(self) -> ListedImage | None:
        return None if self._list.highlighted is None else self._rows[self._list.highlighted]

    @as_work("list")
    async def _reload(self) -> None:
        self._rows = rows = await self._listed()
        width = min(40, max(len(row.source.name) for row in rows))
        at = self._list.highlighted or 0
        names = (literal(f"{row.source.name:{width}.{width}}   ", "bold") for row in rows)
        self._list.set_options(n + row.status for n, row in zip(names, rows, strict=True))
        self._list.highlighted = min(at, len(rows) - 1)
        held = _room({row.item for row in rows if row.item})  # boards may share an image
        self._list.border_title = f"The cache holds {held}"

    async def _listed(self) -> list[ListedImage]:
        if not self.session.simulated:
            return (await images(ImagesRequest(), ignore, self.dialogs)).images
        kit = await self.session.kit()
        return await asyncio.to_thread(
            listed_images, [kit.model(model.id) for model in board_models()]
        )
