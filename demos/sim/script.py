"""Works a running simulated board from lines that are typed or piped in."""

import asyncio
import contextlib
import os
import threading

from assets.core.errors import Misuse
from assets.core.events import Emit, Step
from demos.sim.handle import SimulatedBoard


async def obey(board: SimulatedBoard, source: int, emit: Emit) -> None:
    """Carries out each line of input, and answers it with one `Step`."""
    lines: asyncio.Queue[str | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    # A thread, since the event loop can watch neither a file nor a terminal that it shares.
    def read() -> None:
        with contextlib.suppress(OSError, RuntimeError):
            with open(os.dup(source), encoding="utf-8-sig", errors="replace") as file:
                for line in file:
                    loop.call_soon_threadsafe(lines.put_nowait, line.strip())
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        try:
            match line.lower().split():
                case []:
                    continue
                case ["power-on"]:
                    await board.power_on()
                case ["clear", fault]:
                    await board.clear(fault)
                case _:
                    await board.inject(line)
        except Misuse as error:
            emit(Step(line, "failed", error.message, error.fix))
        else:
            emit(Step(line, "done"))
