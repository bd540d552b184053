"""Reads the journal of a board that was swapped out while it gave no answer."""

import asyncio
import contextlib
import time

from assets.core.errors import DeckError
from demos.board.board import open_board
from demos.board.fleet import is_on_cable
from demos.show.file import ShowFile, destination
from demos.show.logbook import Logbook

# Seconds that such a board gets to hand its journal over.
JOURNAL_PATIENCE = 5.0


async def read_journals(logbook: Logbook, plan: ShowFile, *, over_cables: bool) -> None:
    """Tries each at the address that it had, unless a board of the show has that now."""
    # None is a simulated board, which ended with its command.
    taken = {None, *(destination(role.address) for role in plan.boards)}

    async def read(address: str) -> None:
        with contextlib.suppress(DeckError, TimeoutError):
            is_cable = is_on_cable(address)
            if destination(address) in taken or (is_cable and not over_cables):
                return
            async with asyncio.timeout(JOURNAL_PATIENCE * (4 if is_cable else 1)):
                async with open_board(address) as board:
                    logbook.note_journal(None, board.facts.id, await board.history(), time.time())

    with contextlib.suppress(DeckError):
        roles = (await asyncio.to_thread(logbook.load)).roles.values()
        await asyncio.gather(*map(read, {it.address for role in roles for it, _ in role.unread()}))
