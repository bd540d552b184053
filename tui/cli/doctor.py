"""`dpudeck doctor` and `dpudeck bundle`."""

import contextlib
from pathlib import Path

import click

from assets.core.errors import DeckError
from assets.core.events import Note
from tui.cli.command import reporting
from tui.cli.options import board_option, boards_option, output_option
from tui.cli.output import Output
from tui.cli.overview import report_boards


@click.command()
@boards_option
@reporting
async def doctor(out: Output, addresses: tuple[str, ...], everything: bool) -> None:
    """Run the go/no-go checks. They change nothing, and a running demo carries on."""
    from demos.doctor import overview

    await report_boards(out, addresses, everything, overview.doctor)


@click.command()
@board_option
@output_option("The zip to write. Default: dpudeck-support-DATE-TIME.zip here.")
@reporting
async def bundle(out: Output, address: str | None, output: Path | None, yes: bool) -> None:
    """Save a support bundle: checks, logs and versions, with no password, key or Wi-Fi setting."""
    from demos.board.board import Board, open_board
    from demos.doctor.bundle import bundle_name, save_bundle

    path = output or bundle_name()
    out.confirm_replacing(path, yes)
    async with contextlib.AsyncExitStack() as stack:
        board: Board | DeckError
        try:
            board = await stack.enter_async_context(open_board(address, asker=out, emit=out.emit))
        except DeckError as error:
            if address and error.status == 2:
                raise
            board = error
            out.emit(Note(f"The bundle has nothing from a board. {error.message}", "warning"))
        out.result(path=path, files=await save_bundle(path, board, out.emit))
