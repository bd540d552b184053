"""`dpudeck put` and `get`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict, replace

from assets.core.errors import DeckError
from assets.core.events import Event, Progress, Step
from tui.cli.command import reporting
from tui.cli.options import board_option, boards_option, replace_option
from tui.cli.output import Output

if TYPE_CHECKING:
    from demos.board.board import Board
    from demos.board.transfer import Confirm, Copied

LOCAL = click.Path(readable=False, path_type=Path)


def _confirming(out: Output, yes: bool) -> "Confirm":
    async def confirm(question: str) -> None:
        if not yes:
            out.old_confirm(question)

    return confirm


@click.command()
@click.argument("local", type=LOCAL)
@click.argument("remote", required=False)
@boards_option
@replace_option
@reporting
async def put(
    out: Output,
    local: Path,
    remote: str | None,
    addresses: tuple[str, ...],
    everything: bool,
    yes: bool,
) -> None:
    """Copy a LOCAL file or folder to a board, and check what arrived.

    REMOTE counts from the board's home. If it is a folder or ends in /, the copy goes inside.
    """
    from demos.board import fleet, transfer

    transfer.list_local(local)
    chosen = fleet.chosen_boards(addresses, everything)
    several = everything or len(addresses) > 1

    async def send(address: str, board: "Board") -> "Copied":
        def emit(event: Event) -> None:
            named = several and isinstance(event, Progress)
            out.emit(replace(event, subject=address) if named else event)

        copied = await transfer.put(board.shell, local, remote, _confirming(out, yes), emit)
        out.emit(Step(address, "done", str(copied)))
        return copied

    results = await fleet.on_boards(chosen, send, out, out.emit)
    fields = {n: asdict(r) for n, r in results.items() if not isinstance(r, DeckError)}
    outcomes = fleet.errors(results)
    if several:
        out.result(boards=fleet.fields(outcomes, fields))
    else:
        out.result(**fields.get(chosen[0], {}))
    fleet.tell_failures(outcomes, out.emit)
    if error := fleet.failure(outcomes):
        raise error


@click.command()
@click.argument("remote")
@click.argument("local", type=LOCAL, required=False)
@board_option
@replace_option
@reporting
async def get(out: Output, remote: str, local: Path | None, address: str | None, yes: bool) -> None:
    """Copy a REMOTE file or folder from a board, and check what arrived.

    REMOTE counts from the board's home. If LOCAL is a folder, the copy goes inside.
    """
    from demos.board import transfer
    from demos.board.board import open_board

    async with open_board(address, asker=out, emit=out.emit) as board:
        copied = await transfer.get(board.shell, remote, local, _confirming(out, yes), out.emit)
        out.emit(Step(board.name, "done", str(copied)))
    out.result(**asdict(copied))
