"""A board's screen, live: grabbed while someone watches, and shared among all who do."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Literal

from assets.core.errors import DeckError, Refused
from assets.core.events import Event
from assets.core.text import plain
from assets.files.error_log import as_deck_error
from demos.agent.tasks.capture import StreamPart
from demos.board.facts import Facts
from demos.board.grabber import NO_PICTURE, PictureSize, grab
from demos.board.shell import Shell
from demos.link.base import after_cancel

PictureState = Literal["waiting", "live", "measuring", "stopped"]
# Fit for visitors.
WORDS = {
    "waiting": "Waiting for the picture…",
    "live": "",
    "measuring": "No picture while the board measures its speed.",
    "stopped": "The picture has stopped.",
}
# Seconds with no frame, after which a picture has stopped.
STALLED_OVER_SSH, STALLED_OVER_SERIAL = 3.0, 15.0
# The same for a first frame. The board may have to try both of its methods.
FIRST_FRAME_PATIENCE = 45.0
RETRY_AFTER = 1.0
# Seconds for which a watcher who has left still counts. Each start or change of size costs the
# board a second, and a viewer may switch many times in that.
LINGER = 3.0


class Picture(Event, frozen=True):
    """A frame, or why there is none. It is no line of `--json`."""

    EVENT = "picture"

    state: PictureState = "waiting"
    jpeg: bytes = b""
    # Why it has stopped, if that is known. For staff alone.
    error: DeckError | None = None

    @property
    def words(self) -> str:
        return f"{self.error.message} {self.error.fix}" if self.error else WORDS[self.state]


def _picture(answer: StreamPart, facts: Facts) -> Picture:
    match answer.kind:
        case "frame":
            return Picture("live", answer.body)
        case "measuring":
            return Picture("measuring")
        case "idle":
            message = "No demo is playing, and on Ubuntu the board's desktop is not shown."
            fix = "Start one."
            return Picture("stopped", error=DeckError("no-picture", message, fix))
        case "no-x":
            message = "The board's X server is not running, so there is nothing to see."
            fix = f"Run '{facts.platform.restart_display}' in 'dpudeck shell'."
            return Picture("stopped", error=DeckError("no-display", message, fix))
        case "no-method":
            reasons = plain(answer.body.decode(errors="replace"))
            message = f"This image cannot take a picture of its screen ({reasons})."
            fix = "Add GStreamer's tools and its base and good plug-ins, or OpenCV for Python."
            return Picture("stopped", error=DeckError("no-screenshot-tool", message, fix))
    return Picture()


async def frames(shell: Shell, size: PictureSize) -> AsyncGenerator[bytes, None]:
    """Yields JPEGs for a file. Unlike a feed, it raises as soon as there are none."""
    async with contextlib.aclosing(grab(shell, lambda: size)) as answers:
        async for answer in answers:
            picture = _picture(answer, shell.facts)
            if picture.error:
                raise picture.error
            if picture.state == "measuring":
                message = "The board is measuring its speed, and a picture would lower the figure."
                raise Refused("no-picture", message, "Look again once the benchmark has ended.")
            if picture.jpeg:
                yield picture.jpeg
    raise NO_PICTURE.error("")


async def one_frame(shell: Shell, size: PictureSize) -> bytes:
    async with contextlib.aclosing(frames(shell, size)) as jpegs:
        try:
            return await asyncio.wait_for(anext(jpegs), FIRST_FRAME_PATIENCE)
        except TimeoutError:
            raise NO_PICTURE.error("") from None


class PictureFeed:
    """`shell` is asked at each try, since whoever follows the board may have connected again."""

    def __init__(self, shell: Callable[[], Shell]) -> None:
        self._shell = shell
        self._latest = Picture()
        self._watchers: dict[asyncio.Event, PictureSize] = {}
        self._grabbing: asyncio.Task[None] | None = None
        # False again as soon as `_grabbing` is told to end, which takes a moment.
        self._is_on = False
        self._stall: asyncio.TimerHandle | None = None

    async def watch(self, size: PictureSize, emit: Callable[[Picture], None]) -> None:
        """Emits the newest picture until it is cancelled."""
        news = asyncio.Event()
        self._watchers[news] = size
        if not self._is_on:
            self._begin()
        try:
            while True:
                news.clear()
                emit(self._latest)
                await news.wait()
        finally:
            asyncio.get_running_loop().call_later(LINGER, self._forget, news)

    def _forget(self, watcher: asyncio.Event) -> None:
        del self._watchers[watcher]
        if not self._watchers:
            self._end()

    def start_again(self) -> None:
        """For when `shell` leads to another board."""
        if self._is_on:
            self._end()
            self._begin()

    def _begin(self) -> None:
        self._is_on = True
        self._publish(Picture(), FIRST_FRAME_PATIENCE)
        self._grabbing = asyncio.create_task(self._keep_grabbing(self._grabbing))

    def _end(self) -> None:
        if self._grabbing and self._is_on:
            self._is_on = False
            self._grabbing.cancel()

    async def close(self) -> None:
        """Call it while the link is still open, so that nothing is left on the board."""
        self._end()
        if self._grabbing:
            await after_cancel(asyncio.wait([self._grabbing]))

    def _size(self) -> PictureSize:
        return "large" if "large" in self._watchers.values() else "small"

    async def _keep_grabbing(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        while True:
            try:
                await self._grab(self._shell())
            except Exception as error:
                self._publish(Picture("stopped", error=as_deck_error(error).with_traceback(None)))
            await asyncio.sleep(RETRY_AFTER)

    async def _grab(self, shell: Shell) -> None:
        patience = STALLED_OVER_SERIAL if shell.link.serial else STALLED_OVER_SSH
        async with contextlib.aclosing(grab(shell, self._size)) as answers:
            async for answer in answers:
                picture = _picture(answer, shell.facts)
                if picture.state != "waiting":
                    self._publish(picture, None if picture.error else patience)
                elif self._latest.state == "measuring":
                    self._publish(picture, FIRST_FRAME_PATIENCE)

    def _publish(self, picture: Picture, patience: float | None = None) -> None:
        """With `patience`, the picture has stopped unless another follows in that time."""
        self._latest = picture
        for news in self._watchers:
            news.set()
        if self._stall:
            self._stall.cancel()
        if patience:
            later = asyncio.get_running_loop().call_later
            self._stall = later(patience, self._publish, Picture("stopped"))
