"""A simulated board's own process. It lives for as long as its standard input stays open."""

import asyncio
import contextlib
import gc
import inspect
import os
import signal
import sys
import traceback

import msgspec

from demos.sim.controls import Controls
from demos.sim.folder import make_folder, remove_tree
from demos.sim.machine import SimulatedMachine
from demos.sim.messages import Addresses, BoardReply, Request, StartOrder


def _send(reply: BoardReply) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), msgspec.json.encode(reply) + b"\n")


async def _answer(controls: Controls, request: Request) -> None:
    try:
        value = getattr(controls, request.action)(*request.arguments)
        _send(BoardReply(request.number, await value if inspect.isawaitable(value) else value))
    except Exception as error:
        traceback.print_exc()
        _send(BoardReply(request.number, error=f"{type(error).__name__}: {error}"))


async def _serve() -> None:
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader()
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    # Handled, not ignored: the board's programs would inherit an ignored signal.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        loop.add_signal_handler(number, pipe.close)
    if not (first := await lines.readline()):
        return
    order = msgspec.json.decode(first, type=StartOrder)
    with contextlib.ExitStack() as stack:
        folder = make_folder()
        stack.callback(remove_tree, folder)
        machine = SimulatedMachine(folder, order)
        stack.callback(machine.console.port.unplug)
        stack.callback(machine.sshd.reset_silent)
        stack.callback(machine.power_cut)
        controls, card = Controls(machine, order.faults), machine.card
        ports = str(machine.console.port.path), str(machine.jtag.path)
        ssh = f"ssh://{order.model.user}@127.0.0.1:{machine.sshd.port}"
        _send(BoardReply(0, Addresses(*ports, ssh, card.password, str(card.root))))
        answers = set()
        async for line in lines:
            answer = loop.create_task(_answer(controls, msgspec.json.decode(line, type=Request)))
            answers.add(answer)
            answer.add_done_callback(answers.discard)


if __name__ == "__main__":
    os.umask(0o022)
    os.chdir("/")
    gc.freeze()
    asyncio.run(_serve())
