"""`dpudeck poweroff`."""

import click

from assets.events import Event, Step
from tui.cli.command import reporting
from tui.cli.output import Output


@click.command()
@click.option("--board", "addresses", metavar="ADDRESS", multiple=True, help="May be repeated.")
@click.option("--all", "everything", is_flag=True, help="Every saved board.")
@click.option("--reboot", is_flag=True, help="Reboot instead, and wait until it is back.")
@reporting
async def poweroff(out: Output, addresses: tuple[str, ...], everything: bool, reboot: bool) -> None:
    """Shut boards down cleanly, one after another. If one fails, the rest are still done."""
    from demos import each
    from demos.board import open_board
    from demos.connection import default_address
    from demos.link.saved import book

    saved = [board.name for board in book().load().boards] if everything else []
    if everything and not saved:
        raise click.UsageError("No board is saved, so --all means none.")
    chosen = [*dict.fromkeys([*addresses, *saved])] or [default_address()]

    async def halt(address: str) -> str:
        async with open_board(address, asker=out, emit=out.emit) as board:
            await (board.reboot() if reboot else board.poweroff())
        return "rebooted" if reboot else each.SHUTTING_DOWN

    def tell(event: Event) -> None:
        """A lone board's error is the command's own, and is told once."""
        if len(chosen) > 1 or not (isinstance(event, Step) and event.state == "failed"):
            out.emit(event)

    # In turn, since a login may ask a question, or look for its board on another's cable.
    outcomes = {address: await each.attempt(address, halt(address), tell) for address in chosen}
    out.result(boards=each.fields(outcomes))
    if error := each.failure(outcomes) if len(chosen) > 1 else outcomes[chosen[0]]:
        raise error
