"""One thing done to several boards at once, where one that fails does not stop the rest."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence

from assets.core.asking import NOBODY, Asker
from assets.core.errors import DeckError, ErrorKind, Misuse
from assets.core.events import Emit, Step
from assets.core.text import plural
from assets.system import clock
from demos.board.board import Board, open_board
from demos.board.connection import default_address
from demos.board.facts import probe
from demos.link.address import parse_address
from demos.link.base import LinkDown
from demos.link.saved import book, saving_command

SHUTTING_DOWN = "shutting down; leave the power on for 20 seconds"
# A person's answer may cure these errors of a login.
ANSWERABLE: set[ErrorKind] = {
    "login-refused",
    "password-change",
    "needs-root",
    "host-key-changed",
    "wrong-board",
}

# By the board's name: what went wrong there, if anything.
Outcomes = dict[str, DeckError | None]
# By name: the way to each board of a show.
Reach = Mapping[str, Callable[[], contextlib.AbstractAsyncContextManager[Board]]]


def chosen_boards(addresses: Sequence[str], everything: bool) -> list[str]:
    """Returns those given, then with `everything` the saved ones, or else the default board."""
    known = book().load()
    if everything and not known.boards:
        fix = f"Save each one under Boards in the app, or run: {saving_command('ADDRESS', 'NAME')}"
        raise Misuse("usage", "No board is saved.", fix)
    given = [saved.name if (saved := known.find(text)) else text for text in addresses]
    rest = [board.name for board in known.boards] if everything else []
    return [*dict.fromkeys([*given, *rest])] or [default_address()]


@contextlib.asynccontextmanager
async def reach_board(address: str | None, asker: Asker, emit: Emit) -> AsyncIterator[Board]:
    """Opens a board. A shared connection may have died, so that is tried, and made again."""
    began = clock.now()
    async with open_board(address, asker=asker, emit=emit) as board:
        if board.connection.opened < began and not await _refresh_facts(board):
            await board.reconnect(emit, asker)
        yield board


async def _refresh_facts(board: Board) -> bool:
    """Returns whether the same boot of the board still answers."""
    with contextlib.suppress(LinkDown):
        facts = await probe(board.link)
        if facts.boot_id == board.facts.boot_id:
            board.connection.facts = facts
            return True
    return False


async def on_boards(
    addresses: Sequence[str],
    action: Callable[[str, Board], Awaitable[None]],
    asker: Asker,
    emit: Emit,
    reach: Reach | None = None,
) -> Outcomes:
    """Connects to each board, and calls `action` with the address as given and the board.

    With `reach`, the addresses are its names.
    """
    # A board is looked for on another's cable if the two were swapped.
    cable_login = asyncio.Lock()

    async def visit(address: str, asker: Asker) -> DeckError | None:
        try:
            async with contextlib.AsyncExitStack() as stack:
                takes_turns = not reach and is_on_cable(address)
                async with cable_login if takes_turns else contextlib.nullcontext():
                    way = reach[address]() if reach else reach_board(address, asker, emit)
                    board = await stack.enter_async_context(way)
                await action(address, board)
        except DeckError as error:
            return error
        return None

    if len(addresses) == 1:
        return {addresses[0]: await visit(addresses[0], asker)}
    errors = await asyncio.gather(*(visit(address, NOBODY) for address in addresses))
    outcomes = dict(zip(addresses, errors, strict=True))
    # Questions come last and in turn, so that none holds up the other boards.
    for address, error in outcomes.items():
        if error and error.kind in ANSWERABLE and not reach:
            outcomes[address] = await visit(address, asker)
    return outcomes


def is_on_cable(text: str) -> bool:
    saved = book().load().find(text)
    address = parse_address(saved.address if saved else text)
    return address is not None and address.kind in ("device", "socket")


def failure(outcomes: Outcomes) -> DeckError | None:
    if not (failed := [name for name, error in outcomes.items() if error]):
        return None
    if len(outcomes) == 1:
        return outcomes[failed[0]]
    share = f"{len(outcomes) - len(failed)} of {plural(len(outcomes), 'board')}"
    message = f"That worked on {share}, and not on {', '.join(failed)}."
    return DeckError("boards-failed", message, "See to those, then do it again.")


def tell_failures(outcomes: Outcomes, emit: Emit) -> None:
    """Reports each board's error. A lone board's is left to `failure`, so that it is told once."""
    for name, error in outcomes.items():
        if error and len(outcomes) > 1:
            emit(Step(name, "failed", error.message, error.fix))


def fields(
    outcomes: Outcomes, more: Mapping[str, Mapping[str, object]] = {}
) -> list[dict[str, object]]:
    """Returns a result's `boards`. `more` has further fields, by the board's name."""
    return [
        {"name": name, "ok": not error, "error": error.fields() if error else None}
        | dict(more.get(name, {}))
        for name, error in outcomes.items()
    ]
