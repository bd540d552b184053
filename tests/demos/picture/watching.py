"""Watching a board's picture, and what that leaves on the board."""

import asyncio
import contextlib

from tests.support import until


class Seen(list):
    async def next(self, state, condition=lambda picture: True):
        """Waits for a picture in that state, from now on."""
        self.clear()
        return await until(
            lambda: next((it for it in self if it.state == state and condition(it)), None), 90
        )


@contextlib.asynccontextmanager
async def watching(feed, size="small"):
    seen = Seen()
    task = asyncio.create_task(feed.watch(size, seen.append))
    try:
        yield seen
    finally:
        task.cancel()
        await asyncio.wait([task])


async def grabbing(sim, wanted, programs=("gst-launch", "zlib.decompress")):
    """Waits until that many of those programs run on the board."""
    async with asyncio.timeout(60):
        while True:
            lines = (await sim.processes()).values()
            if sum(any(name in line for name in programs) for line in lines) == wanted:
                return
            await asyncio.sleep(0.1)
