"""Runs the task `grab` on a board, and fetches its answers over either kind of link."""

import asyncio
import contextlib
import itertools
import math
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from shlex import quote
from typing import Literal

from assets.core.errors import DeckError
from assets.system import clock
from demos.agent.protocol import RAM
from demos.agent.tasks.capture import Quality, StreamPart, take_parts
from demos.agent.tasks.grab import ANSWER_HEADING, LEASE
from demos.board.shell import OnFailure, Shell, read_answer
from demos.link.base import after_cancel

PictureSize = Literal["small", "large", "whole"]
OVER_SSH = {"small": Quality(320, 5, 60), "large": Quality(640, 10, 70), "whole": Quality(0, 2, 95)}
OVER_SERIAL = {"small": Quality(160, 1, 50)} | dict.fromkeys(
    ("large", "whole"), Quality(320, 1, 50)
)
# Two hide the round trip. More would only queue in front of commands on a slow network.
FRAMES_UNDER_WAY = 2
# Bytes that hold a 115200-baud line for about 50 ms, with their command.
SERIAL_PIECE = 280
# Seconds from the start of one still to the start of the next, at least.
STILL_EVERY = 2.0
NO_PICTURE = OnFailure(
    "no-picture",
    "The board gave no picture",
    "Check the display with 'dpudeck doctor', and try again.",
)


def grab(shell: Shell, size: Callable[[], PictureSize]) -> AsyncGenerator[StreamPart, None]:
    """Yields about once a second at least, until it fails. Closing it ends the task."""
    if shell.link.serial:
        return _stills(shell, lambda: OVER_SERIAL[size()])
    return _stream(shell, lambda: OVER_SSH[size()])


def _task(shell: Shell, **request: object) -> tuple[list[str], bytes]:
    """On Ubuntu the screen is the owner's desktop, which a show's visitors must not see."""
    may_see_screen = not shell.facts.platform.ubuntu
    return shell.pack_task("grab", {"ram": RAM, "may_see_screen": may_see_screen, **request})


def _request(quality: Quality) -> bytes:
    return b"%d %d %d\n" % quality


async def _stream(shell: Shell, quality: Callable[[], Quality]) -> AsyncGenerator[StreamPart, None]:
    words, program = _task(shell, quality=quality(), owed=FRAMES_UNDER_WAY)
    requests, answers = asyncio.Queue[bytes](), asyncio.Queue[StreamPart | None]()
    unread = bytearray()

    async def send() -> AsyncIterator[bytes]:
        yield program
        while request := await requests.get():
            yield request

    def receive(data: bytes) -> None:
        unread.extend(data)
        for answer in take_parts(unread, ANSWER_HEADING):
            answers.put_nowait(answer)

    async def end() -> None:
        """The task ends with its input. Ending it by force costs the board far more."""
        requests.put_nowait(b"")
        with contextlib.suppress(DeckError, TimeoutError):
            await asyncio.wait_for(piping, 2)

    pipe = shell.link.pipe(f"exec {shell.join(*words)} 2>&1", send(), receive, receive, math.inf)
    piping = asyncio.create_task(pipe)
    piping.add_done_callback(lambda _: answers.put_nowait(None))
    try:
        while answer := await answers.get():
            requests.put_nowait(_request(quality()))
            yield answer
        piping.result()
        read_answer(unread.decode(errors="replace"), object, NO_PICTURE)
    finally:
        await after_cancel(end())


async def _stills(shell: Shell, quality: Callable[[], Quality]) -> AsyncGenerator[StreamPart, None]:
    """Everything travels in short pieces, each sent only while the line is idle."""
    link, folder = shell.link, shell.facts.path(f"{RAM}-{secrets.token_hex(3)}")
    words, program = _task(shell, quality=quality(), owed=1, folder=folder)

    async def there(script: str, stdin: bytes = b"") -> bytes:
        status, output = await link.exchange_when_idle(f"cd {quote(folder)}&&{script}", stdin)
        if status:
            raise NO_PICTURE.error(output.decode(errors="replace"))
        return output

    try:
        await link.exchange_when_idle(f"mkdir -m700 {quote(folder)}", b"")
        for start in range(0, len(program), SERIAL_PIECE):
            await there("cat>>task", program[start : start + SERIAL_PIECE])
        detached = f'({shell.join(*words)};rm -r "$PWD")<task >/dev/null 2>&1 &'
        await there(f"mkfifo requests&&{{ {detached} }}")
        while True:
            began, unread = clock.now(), bytearray()
            while not await there("{ mv answer taken 2>/dev/null&&echo;:;}"):
                if clock.now() - began > LEASE:
                    raise NO_PICTURE.error("")
                await asyncio.sleep(0.25)
            for number in itertools.count():
                # The empty request keeps the task alive, however long a still takes.
                read = f"dd if=taken bs={SERIAL_PIECE} skip={number} count=1 2>/dev/null"
                piece = await there(f"echo 1<>requests&&{read}")
                unread += piece
                if len(piece) < SERIAL_PIECE:
                    break
            for answer in take_parts(unread, ANSWER_HEADING):
                yield answer
            await asyncio.sleep(began + STILL_EVERY - clock.now())
            await there("cat 1<>requests", _request(quality()))
    finally:
        with contextlib.suppress(DeckError):
            await after_cancel(link.run(f"rm -r {quote(folder)}", timeout=5))
