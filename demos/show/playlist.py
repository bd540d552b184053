"""What each demo of a role becomes in its playlist: on a board, on a card, or for the doctor."""

from collections.abc import Sequence

from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Emit, ignore
from demos.agent.protocol import Entry
from demos.board.board import Board
from demos.board.facts import Facts
from demos.own.fit import check_fits
from demos.run import launch
from demos.run.choice import Choice
from demos.run.inventory import Inventory

# The path on the board of a demo's source, None if it names none, or why its files are not there.
Placed = str | DeckError | None


async def send_demos(
    choices: Sequence[Choice],
    board: Board,
    inventory: Inventory,
    fingerprint: int,
    patience: float = launch.SERIAL_PATIENCE,
    emit: Emit = ignore,
) -> list[Entry | DeckError]:
    """Sends the files of each demo that the board can play, and starts nothing."""

    async def send(choice: Choice) -> Placed:
        try:
            if choice.own:
                check_fits(choice.own, board.name, fingerprint)
            return await launch.send_files(
                choice, board.shell, inventory, emit, patience=patience, beside=choices
            )
        except (Refused, Misuse) as refusal:
            return refusal

    return entries_for(choices, [await send(it) for it in choices], board.facts, inventory)


def entries_for(
    choices: Sequence[Choice], placed: Sequence[Placed], facts: Facts, inventory: Inventory
) -> list[Entry | DeckError]:
    """Comes after all the files are placed, since a demo with no clip may get another's."""
    return [
        clip
        if isinstance(clip, DeckError)
        else inventory.lack(choice) or launch.entry_for(choice, facts, inventory, clip, keep=True)
        for choice, clip in zip(choices, placed, strict=True)
    ]


def left_out(choices: Sequence[Choice], outcomes: Sequence[Entry | DeckError]) -> list[str]:
    return [
        f"{it.demo} is left out: {why.message.removeprefix(f'{it.demo} cannot run: ')} {why.fix}"
        for it, why in zip(choices, outcomes, strict=True)
        if isinstance(why, DeckError)
    ]
