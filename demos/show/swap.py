"""Gives a role of a show to a spare board."""

import asyncio
import contextlib
import time

from msgspec.structs import replace

from assets.catalog.boards import find_model
from assets.core.asking import Asker
from assets.core.errors import DeckError
from assets.core.events import Emit, Note, Step
from demos.board import lockdown
from demos.board.board import open_board
from demos.link.address import parse_address
from demos.link.discovery import Candidate, candidates, simulated_candidates
from demos.link.login import given_keys_folder, key_file
from demos.link.saved import Book, book
from demos.show.board_keeper import BoardKeeper
from demos.show.controller import Show
from demos.show.file import Role, ShowFile, at, check_boards, meant_model, saved_board, suits
from demos.show.log import RoleHolder
from demos.show.swapped_out import JOURNAL_PATIENCE

# How long each board gets to say whether it is locked down.
LOCKED_PATIENCE = 15.0


def spares_for(role: Role, plan: ShowFile, *, rehearsal: bool) -> list[Candidate]:
    """Returns the boards that have no role. Only a simulated role is offered simulated ones."""
    taken = {other.address.strip().casefold() for other in plan.boards}
    found = [] if rehearsal else [it for it in candidates() if it.address.casefold() not in taken]
    if rehearsal or ((address := parse_address(role.address)) and address.kind == "sim"):
        model = meant_model(role, book().load())
        same = [Candidate(f"sim:{model.id}", "sim", "the role's own model")] if model else []
        found += same + [
            it for it in simulated_candidates() if it.address not in (s.address for s in same)
        ]
    return found


async def swap(show: Show, name: str, address: str, emit: Emit, asker: Asker) -> None:
    """The spare is locked down if the booth is. The file changes only once it has answered."""
    async with show.changing:
        await _swap(show, name, address.strip(), emit, asker)


async def _swap(show: Show, name: str, address: str, emit: Emit, asker: Asker) -> None:
    old = show.keepers[index := show.plan.find(name)]
    fields = {"address": address}

    def with_spare(plan: ShowFile) -> ShowFile:
        place = plan.find(name)
        return plan.with_role(place, replace(plan.boards[place], **fields))

    if show.rehearsal:
        show.rehearsal.check_spare(address)
        fields.clear()
    else:
        from demos.show.saving import as_saved

        # Before any board is touched, since the name may be wrong, or the file by now.
        if not parse_address(address):
            with at("boards", index, "address"):
                book().load().named(address)
        with_spare(as_saved(show.path, show.plan)[0])
    check_boards(plan := with_spare(show.plan))
    spare = BoardKeeper(plan.boards[index], old.turns, plan, show.logbook, address)
    with contextlib.suppress(DeckError, TimeoutError):
        async with asyncio.timeout(JOURNAL_PATIENCE), show.board(old) as board:
            await old.read_journal(board)
    locked = not show.rehearsal and await _is_locked(show)
    # The spare may be on the cable that the old board had.
    await old.release()
    try:
        async with open_board(address, asker=asker, emit=emit) as board:
            if locked:
                outcome = await lockdown.lock_down_unasked(board, emit)
                emit(Note(f"The spare joins a locked booth, so it is {outcome}."))
            await spare.begin(board)
            model = board.facts.model
            if fields and model and old.role.model and not suits(old.role, model, Book()):
                fields["model"] = model.board if find_model(model.board) == model else model.id
            await show.save_change(with_spare)
            if show.rehearsal:
                show.rehearsal.addresses[old.role.label] = address
            # A role with no name goes by its address.
            show.logbook.note_renaming(old.role.label, spare.role.label)
            show.logbook.note_unmet(spare.role.label, _unmet(old.role, board.facts.simulated))
            show.keepers[index] = spare
            await show.take_up(replace(show.booth, plan=with_spare(show.plan)), emit)
            await spare.note_board(board)
    finally:
        if show.is_playing:
            show.keepers[index].start(old.emit)
    await show.save_logbook(emit)
    emit(Step(old.role.label, "done", f"now played by {address}"))
    spare.check_lineup(emit)


def _unmet(role: Role, simulated: bool) -> RoleHolder:
    """Returns what is known of a role's board without asking it. Its journal could not be dated."""
    known, now = book().load(), time.time()
    saved, model = saved_board(role, known), meant_model(role, known)
    name = model.name if model else "Unknown board"
    return RoleHolder(saved.id if saved else "", role.address, name, simulated, now, read_at=now)


async def _is_locked(show: Show) -> bool:
    """Whether any board is locked down. If none answers, whether this computer has a key."""

    async def ask(keeper: BoardKeeper) -> bool | None:
        with contextlib.suppress(DeckError, TimeoutError):
            async with asyncio.timeout(LOCKED_PATIENCE), show.board(keeper) as board:
                return await lockdown.is_locked(board)
        return None

    answers = set(await asyncio.gather(*map(ask, show.keepers))) - {None}
    return any(answers) if answers else key_file().exists() or given_keys_folder().exists()
