"""Serves the pages, each under its own token, and turns every other request away."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import WSCloseCode, web

from assets.core.events import Event
from assets.files.error_log import log_error
from demos.board.board import Board
from webui.addresses import LOOPBACK, Listener, open_listener
from webui.pages import BoardPage, Page, StaffPage, VisitorPage
from webui.viewer import Viewer

# For each page, so that visitors cannot keep the staff out.
MOST_VIEWERS = 32
# Connections that are not a viewer's. Past this the oldest go, or they could use up our files.
MOST_OTHERS = 100
LONGEST_MESSAGE = 1024
# Seconds. A viewer that answers no ping is dropped, and so keeps no board grabbing.
PING_EVERY = 20.0
STATIC = {file.name: file for file in Path(__file__).with_name("static").iterdir()}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self' ws:; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
ENDED = "This link is wrong, or has ended. dpudeck makes new links each time that it starts."
# aiohttp would print each malformed request, over the app's screen.
_SILENT = logging.Logger("pages", logging.CRITICAL + 1)


class PageServer:
    def __init__(self, pages: dict[str, Page]) -> None:
        self.pages = pages
        self._listeners: list[Listener] = []
        self._tickets: dict[str, Page] = {}
        self._http = web.Server(self._handle, access_log=None, logger=_SILENT)
        self._servers: list[asyncio.Server] = []
        self._viewers: dict[object, asyncio.Task[None]] = {}

    def follow(self, event: Event) -> None:
        for page in self.pages.values():
            page.follow(event)

    async def listen(self, place: str) -> None:
        """Serves at HOST[:PORT] too. Links name that place from now on."""
        self._listeners.append(listener := await asyncio.to_thread(open_listener, place))
        loop = asyncio.get_running_loop()
        self._servers.append(await loop.create_server(self._accept, sock=listener.socket))

    @property
    def links(self) -> dict[str, str]:
        """By the page's name. The first is the one for a tablet."""
        origin = self.listener.origin
        return {name: f"{origin}/{page.token}/" for name, page in self.pages.items()}

    @property
    def listener(self) -> Listener:
        """The one that links name."""
        return self._listeners[-1]

    def link_for_once(self, page: Page) -> str:
        """For starting a browser, whose arguments every user of this computer can read."""
        self._tickets[ticket := secrets.token_urlsafe(16)] = page
        asyncio.get_running_loop().call_later(60, self._tickets.pop, ticket, None)
        return f"{self._listeners[0].origin}/{ticket}/"

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        for connection in self._http.connections:
            # A stalled viewer would never take a farewell.
            if connection.transport:
                connection.transport.abort()
        for viewer in (viewers := list(self._viewers.values())):
            viewer.cancel()
        await asyncio.gather(*viewers, return_exceptions=True)

    def _accept(self) -> web.RequestHandler:
        others = [each for each in self._http.connections if each not in self._viewers]
        for connection in others[:-MOST_OTHERS]:
            connection.force_close()
        return self._http()

    def _is_our_name(self, request: web.BaseRequest) -> bool:
        """Another site's name that is made to point here must get nothing."""
        address = request.get_extra_info("sockname", ("",))[0]
        names = {address, *(listener.host for listener in self._listeners)}
        if address in (LOOPBACK, "::1"):
            names.add("localhost")
        with contextlib.suppress(ValueError):
            return urlsplit(f"//{request.headers.get('Host', '')}").hostname in names
        return False

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self._is_our_name(request):
            return _plain(403, "Use the link as dpudeck gave it.")
        token, slash, name = request.raw_path.partition("?")[0][1:].partition("/")
        given = token.encode(errors="replace")
        pages = self.pages.values()
        page = next((it for it in pages if secrets.compare_digest(it.token.encode(), given)), None)
        if target := self._tickets.pop(token, None) or (None if slash else page):
            return web.Response(status=302, headers={**HEADERS, "Location": f"/{target.token}/"})
        if not page or request.method != "GET":
            return _plain(404, ENDED)
        if name == "socket":
            if request.headers.get("Origin") != f"http://{request.headers['Host']}":
                return _plain(403, "Only the page itself may connect.")
            return await self._serve_viewer(page, request)
        if not (file := STATIC.get(name or page.file)):
            return _plain(404, "There is no such file.")
        text = file.read_text("utf-8")
        if not name:
            text = STATIC["page.html"].read_text("utf-8").format(name=file.stem, content=text)
        return web.Response(text=text, content_type=TYPES[file.suffix], headers=HEADERS)

    async def _serve_viewer(self, page: Page, request: web.BaseRequest) -> web.StreamResponse:
        socket = web.WebSocketResponse(
            compress=False, max_msg_size=LONGEST_MESSAGE, heartbeat=PING_EVERY, timeout=1
        )
        await socket.prepare(request)
        if len(page.listeners) >= MOST_VIEWERS:
            await socket.close(code=WSCloseCode.TRY_AGAIN_LATER)
            return socket
        self._viewers[request.protocol] = request.task
        try:
            await Viewer(page, socket).serve()
        except Exception as error:
            log_error(error)
        finally:
            del self._viewers[request.protocol]
            if request.transport:
                request.transport.abort()
        return socket


def _plain(status: int, text: str) -> web.Response:
    return web.Response(status=status, text=text, headers=HEADERS)


@contextlib.asynccontextmanager
async def serve(subject: Board | Path, place: str | None = None) -> AsyncIterator[PageServer]:
    """Serves a shared board's page, or the two of a show file that this process plays.

    The caller passes on the events that it follows. With no `place`, it serves on loopback.
    """
    if isinstance(subject, Board):
        server = PageServer({"Picture": BoardPage(subject)})
    else:
        server = PageServer(
            {"Visitor's page": VisitorPage(subject), "Staff page": StaffPage(subject)}
        )
    try:
        await server.listen(LOOPBACK if place is None else place)
        yield server
    finally:
        await server.close()
