"""One open page, on its WebSocket.

It is sent the page's state as JSON, and each frame as the board's number in one byte and then the
JPEG. A board's next frame waits until the last is acknowledged, and only the newest is kept. So a
slow viewer holds one frame for each board, and slows nothing else.
"""

import asyncio
import contextlib
from functools import partial
from typing import Annotated, Any

import msgspec
from aiohttp import WSMsgType, web

from assets.core.errors import DeckError
from assets.core.events import Event
from assets.core.text import plain
from demos.board.picture import Picture
from demos.show.file import MOST_BOARDS
from webui.pages import Page
from webui.rate_limit import RateLimit

# Besides acknowledgements that are due. No person presses that often.
MOST_MESSAGES, MESSAGE_PERIOD = 100, 2.0
SIGN_OF_LIFE_EVERY = 2.0
# With more boards than this on a page, their pictures are small.
MOST_LARGE = 4


class _Message(msgspec.Struct, tag=str.lower, forbid_unknown_fields=True):
    pass


class Watch(_Message):
    boards: Annotated[set[int], msgspec.Meta(max_length=MOST_BOARDS)]


class Got(_Message):
    board: int


class Pick(_Message):
    board: int
    demo: int


_MESSAGES = msgspec.json.Decoder(Watch | Got | Pick)


class Viewer:
    def __init__(self, page: Page, socket: web.WebSocketResponse) -> None:
        self._page, self._socket = page, socket
        self._wanted: set[int] = set()
        self._watching: dict[tuple[int, bool], asyncio.Task[None]] = {}
        self._pictures: dict[int, tuple[str, str]] = {}
        self._unsent: dict[int, bytes] = {}
        self._unacknowledged: set[int] = set()
        self._refused = 0
        self._logo: str | None = None
        self._is_state_new = True
        self._news = asyncio.Event()
        self._tasks = asyncio.TaskGroup()

    async def serve(self) -> None:
        """Returns when the page has gone, or has broken the rules."""
        async with self._tasks:
            sending = self._tasks.create_task(self._send())
            self._page.listeners.add(self._update)
            try:
                with contextlib.suppress(msgspec.DecodeError, DeckError):
                    await self._receive()
            finally:
                self._page.listeners.discard(self._update)
                for task in (sending, *self._watching.values()):
                    task.cancel()

    async def _receive(self) -> None:
        limit = RateLimit(MOST_MESSAGES, MESSAGE_PERIOD)
        async for raw in self._socket:
            if raw.type != WSMsgType.TEXT:
                return
            message = _MESSAGES.decode(raw.data)
            if isinstance(message, Got) and message.board in self._unacknowledged:
                self._unacknowledged.remove(message.board)
                self._news.set()
                continue
            if not limit.take():
                return
            if isinstance(message, Watch):
                self._wanted = message.boards
            elif isinstance(message, Pick):
                self._refused += not await self._page.choose(message.board, message.demo)
            self._update()

    def _update(self) -> None:
        boards = self._wanted & self._page.visible
        keys = {(board, len(self._wanted) <= MOST_LARGE) for board in boards}
        for key in keys - self._watching.keys():
            self._watching[key] = self._tasks.create_task(self._watch(*key))
        for key in self._watching.keys() - keys:
            self._watching.pop(key).cancel()
        for board in self._pictures.keys() - boards:
            del self._pictures[board]
            self._unsent.pop(board, None)
        self._is_state_new = True
        self._news.set()

    async def _watch(self, board: int, large: bool) -> None:
        try:
            await self._page.watch(board, large, partial(self._take, board))
        except DeckError as error:
            self._take(board, Picture("stopped", error=error))

    def _take(self, board: int, event: Event) -> None:
        if not isinstance(event, Picture):
            return
        if (told := (event.state, plain(self._page.words(event)))) != self._pictures.get(board):
            self._pictures[board], self._is_state_new = told, True
        if event.jpeg and board not in self._page.withheld:
            self._unsent[board] = event.jpeg
        self._news.set()

    async def _send(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                self._news.clear()
                # Frames first, so that a picture is never called live before it can be drawn.
                while ready := self._unsent.keys() - self._unacknowledged:
                    self._unacknowledged.add(board := ready.pop())
                    await self._socket.send_bytes(bytes([board]) + self._unsent.pop(board))
                if self._is_state_new and self._page.state:
                    self._is_state_new = False
                    own = {"pictures": self._pictures, "refused": self._refused}
                    state: dict[str, Any] = self._page.state | own
                    # It may be large, and seldom changes.
                    if (logo := state.pop("logo", "")) != self._logo:
                        self._logo = state["logo"] = logo
                    await self._socket.send_str(msgspec.json.encode(state).decode())
                try:
                    async with asyncio.timeout(SIGN_OF_LIFE_EVERY):
                        await self._news.wait()
                except TimeoutError:
                    self._is_state_new = True
