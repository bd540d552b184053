"""`dpudeck boards`."""

import sys

import click

from assets.core.events import Note
from tui.cli.command import reporting
from tui.cli.options import one_board_option
from tui.cli.output import Output


@click.command()
@one_board_option("Connect, and tell about this board.")
@click.option("--save", "name", metavar="NAME", help="Save the board under this name.")
@click.option("--ssh", is_flag=True, help="Learn its address over serial, and move to SSH.")
@click.option("--forget", metavar="NAME", help="Forget a saved board, or an address's host keys.")
@click.option("--yes", "-y", is_flag=True, help="Take a name from another board, or a show.")
@reporting
async def boards(
    out: Output, address: str | None, name: str | None, ssh: bool, forget: str | None, yes: bool
) -> None:
    """List saved boards and serial ports. Nothing is contacted without --board, --save or --ssh."""
    from demos.link import saved
    from demos.show.recent import cost_of_forgetting

    if forget is not None:
        if address or name or ssh:
            raise click.UsageError("--forget goes alone.")
        if cost := cost_of_forgetting(forget):
            out.emit(Note(cost, "warning"))
            if sys.stdin.isatty() and not yes:
                out.old_confirm("Forget it all the same?")
        out.say(f"Forgot {saved.forget(forget)}.")
    elif address or name is not None or ssh:
        await _visit(out, address, None if name is None else saved.check_name(name), ssh, yes)
    else:
        _list(out)


def _list(out: Output) -> None:
    from assets.catalog.advice import NO_PORT
    from demos.link.candidates import candidates
    from demos.link.discovery import serial_ports
    from demos.link.saved import book

    known = book().load()
    fields = ("name", "address", "model", "id")
    listed = [{field: getattr(board, field) or None for field in fields} for board in known.boards]
    ports = serial_ports()
    out.result(boards=listed, ports=ports, last=known.last or None)
    if found := candidates():
        out.table(("BOARD", "KIND", "ABOUT"), [(c.address, c.kind, c.about) for c in found])
    else:
        out.say("No board is saved, and no USB serial port is plugged in.")
        out.say("Plug in a board's USB cable, or give its address: --board ssh://HOST --save NAME")
    if not ports:
        out.say(NO_PORT)


async def _visit(out: Output, address: str | None, name: str | None, ssh: bool, yes: bool) -> None:
    from demos.board import network
    from demos.board.board import open_board

    async with open_board(address, asker=out, emit=out.emit) as board:
        if name:
            await board.connection.save(name, replace_other=yes)
        if ssh:
            await network.move_to_ssh(board)
        addresses = [str(address) for address in (await network.ssh_addresses(board)).values()]
        facts = board.facts
        about = {
            "name": board.connection.name or None,
            "address": board.link.address,
            "model": facts.model.id if facts.model else None,
            "hostname": facts.hostname,
            "id": facts.id or None,
        }
        out.result(**about, ssh_addresses=addresses, simulated=facts.simulated)
        for field, value in {**about, "ssh": ", ".join(addresses)}.items():
            out.say(f"{field:10}{value or '-'}")
        if facts.simulated:
            out.say("This board is SIMULATED.")
        if addresses and board.link.serial:
            out.say("SSH is faster. Add --ssh to move to it.")
