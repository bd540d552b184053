"""Starts a simulated board in a process of its own, and works its switches and cables.

The two processes exchange the structs below as JSON Lines.
"""

import asyncio
import contextlib
import itertools
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from assets.catalog.boards import BoardModel, board_model, find_model, platform_of
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Emit, Step
from assets.system import WINDOWS
from demos.sim.faults import check_faults


class StartOrder(Struct, frozen=True):
    """The first line to the board. The board ends when its input does."""

    model: BoardModel
    faults: list[str]
    card: str | None
    seed: int


class ControlRequest(Struct, frozen=True):
    number: int
    action: str
    arguments: list[Any]


class BoardReply(Struct, frozen=True):
    """Reply 0 answers the order, with both ports, the SSH address, the password and the root."""

    number: int
    value: Any = None
    error: str = ""


class Counters(Struct, frozen=True):
    """Bytes over the serial line and into the JTAG port, and boots begun, since the start."""

    to_board: int
    from_board: int
    jtag: int
    boots: int
    ssh_logins: int


class SimulatedBoard:
    def __init__(
        self, model: BoardModel, process: asyncio.subprocess.Process, log: IO[bytes]
    ) -> None:
        assert process.stdin and process.stdout
        self.model, self.pid = model, process.pid
        self._input, self._log = process.stdin, log
        self._waiting: dict[int, asyncio.Future[BoardReply]] = {}
        self._numbers = itertools.count(1)
        self._reader = asyncio.create_task(self._read(process.stdout))

    @property
    def serial(self) -> str:
        """The address of `port`, which names the account if that is not root."""
        return self.port if self.model.user == "root" else f"{self.model.user}@{self.port}"

    async def inject(self, fault: str) -> None:
        """Returns once the fault has struck, not once it has passed."""
        await self._ask("inject", *check_faults([fault]))

    async def clear(self, fault: str) -> None:
        """Ends a fault that lasts. What it has already done stays done."""
        await self._ask("clear", *check_faults([fault]))

    async def power_cut(self) -> None:
        """Cuts the power. Any model stays off until `power_on`."""
        await self._ask("power_cut")

    async def power_on(self) -> None:
        """Returns as the boot begins. Does nothing to a board that is on."""
        await self._ask("power_on")

    async def settled(self) -> str:
        """Waits for a boot or a shutdown to get as far as it will. Returns the state."""
        return str(await self._ask("settled"))

    async def state(self) -> str:
        """Returns one of off, booting, countdown, u-boot, up, stopping and hung."""
        return str(await self._ask("state"))

    async def counters(self) -> Counters:
        return msgspec.convert(await self._ask("counters"), Counters)

    async def processes(self) -> dict[int, str]:
        """Returns the command line of each live process on the board."""
        return dict(await self._ask("processes"))

    async def clone_card(self, source: "SimulatedBoard") -> None:
        """Starts again with the other board's keys, password and dpudeck files."""
        await self._ask("clone_card", str(source.root))

    async def serve(self) -> None:
        """Waits until it is cancelled. Raises if the board's process ends."""
        await asyncio.shield(self._reader)
        raise self._failure()

    def errors(self) -> str:
        """Returns what the simulator itself has complained of. Empty unless it has a defect."""
        return os.pread(self._log.fileno(), 1 << 16, 0).decode(errors="replace").strip()

    async def _start(self, order: StartOrder) -> None:
        addresses: list[str] = await self._exchange(0, order)
        self.port, self.jtag, self.ssh, self.password, root = addresses
        self.root = Path(root)

    async def _ask(self, action: str, *arguments: object) -> Any:
        number = next(self._numbers)
        return await self._exchange(number, ControlRequest(number, action, list(arguments)))

    async def _exchange(self, number: int, message: StartOrder | ControlRequest) -> Any:
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._input.write(msgspec.json.encode(message) + b"\n")
            await asyncio.wait([reply, self._reader], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not reply.done():
            raise self._failure()
        if reply.result().error:
            raise self._failure(reply.result().error)
        return reply.result().value

    def _failure(self, cause: str = "") -> DeckError:
        cause = cause or self.errors().rpartition("\n")[2] or "its process was ended"
        fix = "It needs bash and room in the temporary folder. Start it again."
        return DeckError("sim-failed", f"The simulated board failed: {cause}", fix)

    async def _read(self, output: asyncio.StreamReader) -> None:
        async for line in output:
            reply = msgspec.json.decode(line, type=BoardReply)
            if reply.number in self._waiting:
                self._waiting[reply.number].set_result(reply)


async def swap_cables(one: SimulatedBoard, other: SimulatedBoard) -> None:
    """Pulls both serial cables, and puts each back under the other's path."""
    for board in (one, other):
        await board.inject("unplugged")
    one.port, other.port = other.port, one.port
    for board in (one, other):
        await board._ask("plug_into", board.port)


def check_host() -> None:
    if WINDOWS:
        message = "The simulated board does not run on Windows itself: it needs WSL."
        fix = "Run 'wsl --install', and install dpudeck there. Real boards need no WSL."
        raise Refused("sim-unsupported", message, fix)
    if not shutil.which("bash"):
        raise Refused("sim-unsupported", "The simulated board needs bash.", "Install bash.")


@contextlib.asynccontextmanager
async def simulated_board(
    model: str | BoardModel = "u96v2",
    faults: Iterable[str] = (),
    card: Path | None = None,
    *,
    seed: int = 0,
    wait: bool = True,
) -> AsyncIterator[SimulatedBoard]:
    """Starts a simulated board.

    With `wait`, the first boot has settled, or has reached a slow countdown. With `card`, the board
    boots only while that file holds the kit's image, or a ready card of its model.
    """
    check_host()
    chosen = board_model(model) if isinstance(model, str) else model
    if card and platform_of(chosen).ubuntu:
        faults = ["new-card", *faults]
    order = StartOrder(chosen, check_faults(faults), str(card.absolute()) if card else None, seed)
    with tempfile.TemporaryFile() as log:
        # In a session of its own, it outlives a Ctrl+C or a kill for long enough to clear up.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "demos.sim.serve"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            limit=1 << 24,
        )
        board = SimulatedBoard(chosen, process, log)
        try:
            await board._start(order)
            if wait:
                await board._ask("settled", True)
            yield board
        finally:
            board._input.close()
            await process.wait()
            # After a kill, its output stays open until its folder has been cleared up.
            await asyncio.wait([board._reader])


def model_and_card(name: str) -> tuple[BoardModel, Path | None]:
    """Takes a model, or the file of a ready card."""
    if find_model(name) or not (os.path.exists(name) or name.lower().endswith(".img")):
        return board_model(name), None
    check_host()
    from demos.sim.ready_card import read_card

    return read_card(Path(name)).model, Path(name)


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
