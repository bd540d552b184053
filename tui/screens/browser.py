"""Opens a screen's pages in a browser, and shows their links."""

import asyncio
import contextlib
import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Button

from assets.core.events import Event
from assets.system.browser import open_browser
from demos.board.board import Board
from tui.screens.dialogs import Dialog, Dialogs
from tui.text.blocks import qr_code
from tui.text.legend import OPEN_TO_NETWORK
from tui.widgets.plain import Plain

if TYPE_CHECKING:
    from webui.server import PageServer

TABLET, STOP = "Open to a tablet…", "Stop serving"


class Links(Dialog[str]):
    """Answers with a button's label. The QR code is of the first link."""

    BINDINGS = [("up", "app.focus_previous"), ("down", "app.focus_next")]
    DEFAULT_CSS = """
    Links > #dialog > Horizontal, Links Vertical { height: auto; }
    Links #code { width: auto; margin-right: 2; color: black; background: white; }
    Links Button { margin-top: 1; }
    """

    def __init__(self, links: Mapping[str, str], is_local: bool) -> None:
        text = "These links work on this computer only, and end with this menu or show."
        super().__init__("In a browser", text if is_local else OPEN_TO_NETWORK)
        self._links, self._is_local = links, is_local

    def controls(self) -> ComposeResult:
        labels = [*(f"Open the {name.lower()}" for name in self._links), TABLET, STOP, "Close"]
        yield Plain("\n".join(f"{name:16}{link}" for name, link in self._links.items()))
        with Horizontal():
            if not self._is_local:
                yield Plain("\n".join(qr_code(next(iter(self._links.values())))), id="code")
            yield Vertical(*(Button(label, name=label) for label in labels))

    def on_mount(self) -> None:
        box = self.query_one("#dialog").styles
        box.width, box.padding = 80, (0, 1)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class Browser:
    """Serves the pages of a board or a show file, from when they are asked for until `close`."""

    def __init__(self, subject: Board | Path) -> None:
        self._subject = subject
        self._server: PageServer | None = None
        self._serving = contextlib.AsyncExitStack()

    @property
    def is_serving(self) -> bool:
        return self._server is not None

    def follow(self, event: Event) -> None:
        if self._server:
            self._server.follow(event)

    async def serve(self, place: str | None = None) -> "PageServer":
        if not self._server:
            # Loading aiohttp would hold up the screen.
            await asyncio.to_thread(importlib.import_module, "webui.server")
            from webui.server import serve

            self._server = await self._serving.enter_async_context(serve(self._subject, place))
        return self._server

    async def close(self) -> None:
        self._server = None
        await self._serving.aclose()

    async def offer(self, dialogs: Dialogs) -> None:
        """Shows the links. If the pages were not being served, it opens the first one too."""
        is_new, server = not self._server, await self.serve()
        opened = {f"Open the {name.lower()}": page for name, page in server.pages.items()}
        answer = next(iter(opened)) if is_new else None
        while self._server and answer != STOP:
            if answer in opened:
                open_browser(server.link_for_once(opened[answer]))
            elif answer == TABLET:
                await self._open_to_tablet(server, dialogs)
            answer = await dialogs.show(Links(server.links, server.listener.is_local))
            if answer in (None, "Close"):
                return
        await self.close()

    async def _open_to_tablet(self, server: "PageServer", dialogs: Dialogs) -> None:
        from webui.addresses import network_addresses

        if not (found := await asyncio.to_thread(network_addresses)):
            text = "This computer is on no network. Join the tablet's, and try again."
            await dialogs.show(Dialog("No network", text))
            return
        options = [f"{address}  ({name})" for address, name in found.items()]
        chosen = await dialogs.choose("Which network is the tablet on?", options)
        if chosen is not None:
            await server.listen(list(found)[chosen])
