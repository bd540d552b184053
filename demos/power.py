"""Shutting down or rebooting boards that are not connected yet."""

from collections.abc import Sequence

from assets.asking import Asker
from assets.errors import DeckError
from assets.events import Emit, Event, Step
from demos import each
from demos.board import open_board


async def halt(
    addresses: Sequence[str], asker: Asker, emit: Emit, *, reboot: bool = False
) -> each.Outcomes:
    async def one(address: str) -> str:
        async with open_board(address, asker=asker, emit=emit) as board:
            await (board.reboot() if reboot else board.poweroff())
        return "rebooted" if reboot else each.SHUTTING_DOWN

    def tell(event: Event) -> None:
        """A lone board's error is the caller's own, and is told once."""
        if len(addresses) > 1 or not (isinstance(event, Step) and event.state == "failed"):
            emit(event)

    # In turn, since a login may ask a question, or look for its board on another's cable.
    return {address: await each.attempt(address, one(address), tell) for address in addresses}


def failure(outcomes: each.Outcomes) -> DeckError | None:
    return each.failure(outcomes) if len(outcomes) > 1 else next(iter(outcomes.values()))
