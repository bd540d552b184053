"""`dpudeck poweroff`."""

import click

from assets.errors import DeckError
from assets.events import Step
from tui.cli.command import reporting
from tui.cli.output import Output


@click.command()
@click.option("--board", "addresses", metavar="ADDRESS", multiple=True, help="May be repeated.")
@click.option("--all", "everything", is_flag=True, help="Every saved board.")
@click.option("--reboot", is_flag=True, help="Reboot instead, and wait until it is back.")
@reporting
async def poweroff(out: Output, addresses: tuple[str, ...], everything: bool, reboot: bool) -> None:
    """Shut boards down cleanly. One that does not answer does not hold up the rest."""
    from demos.board import open_board
    from demos.link.saved import book

    saved = [board.name for board in book().load().boards] if everything else []
    if everything and not saved:
        raise click.UsageError("No board is saved, so --all means none.")
    chosen = [*dict.fromkeys([*addresses, *saved])] or [""]
    failures = []
    for address in chosen:
        try:
            async with open_board(address, asker=out, emit=out.emit) as board:
                out.emit(Step(board.name, "running"))
                await (board.reboot() if reboot else board.poweroff())
                words = "rebooted" if reboot else "shutting down; leave the power on for 20 seconds"
                out.emit(Step(board.name, "done", words))
        except DeckError as error:
            if len(chosen) == 1:
                raise
            out.emit(Step(address, "failed", error.message, error.fix))
            failures.append(address)
    if failures:
        message = f"That did not work on {', '.join(failures)}."
        raise DeckError("boards-failed", message, "See to those, then do it again.")
