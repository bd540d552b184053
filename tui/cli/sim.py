"""`dpudeck sim`: serve a simulated board until stopped."""

import asyncio
import contextlib
import sys
from collections.abc import Sequence

import click

from assets.catalog.boards import platform_of
from assets.core.events import Event
from demos.sim.faults import all_faults
from demos.sim.handle import model_and_card, obey, simulated_board
from tui.cli.command import reporting
from tui.cli.output import Output


class Ready(Event, frozen=True):
    EVENT = "ready"

    serial: str
    ssh: str
    password: str


@click.command("sim")
@click.argument("model", default="u96v2")
@click.option("--fault", "faults", multiple=True, metavar="NAME", help="Repeat it for several.")
@click.option("--seed", default=0, help="Chooses which bytes the faults of the line hit.")
@click.option(
    "--control",
    is_flag=True,
    help="Take lines from standard input: NAME, 'clear NAME' or 'power-on'.",
)
@click.option("--list-faults", is_flag=True, help="List the faults, and start no board.")
@reporting
async def sim(
    out: Output, model: str, faults: Sequence[str], seed: int, control: bool, list_faults: bool
) -> None:
    """Serve a simulated board until stopped.

    MODEL is one that 'dpudeck images' lists (u96v2 by default), or the .img file of a ready card.
    The board answers on a serial port and over SSH. Ctrl+C ends it, with its processes and files.
    """
    if list_faults:
        effects = all_faults()
        out.table(("FAULT", "EFFECT"), list(effects.items()))
        out.result(faults=[{"name": name, "effect": effect} for name, effect in effects.items()])
        return
    chosen, card = model_and_card(model)
    verb = "setup" if platform_of(chosen).ubuntu else "run adas_detection"
    async with simulated_board(chosen, faults, card, seed=seed) as board:
        # Ctrl+C is how this command is meant to end.
        with contextlib.suppress(asyncio.CancelledError):
            out.emit(Ready(board.serial, board.ssh, board.password))
            out.say(
                f"A simulated {board.model.name} is ready. Ctrl+C stops it.\n"
                f"  Serial    {board.serial}\n"
                f"  SSH       {board.ssh}\n"
                f"  Password  {board.password}  (for SSH; dpudeck reads DPUDECK_PASSWORD)\n"
                f"  Files     {board.root}\n"
                f"In another terminal, try: dpudeck {verb} --board {board.serial}"
            )
            if control:
                await obey(board, sys.stdin.fileno(), out.emit)
            await board.serve()
