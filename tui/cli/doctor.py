"""`dpudeck doctor` and `dpudeck bundle`."""

from pathlib import Path

import click

from dpudeck import doctor as verbs
from tui.cli.command import reporting
from tui.cli.options import board_option, boards_option, output_option
from tui.cli.output import Output
from tui.cli.setup import report_boards


@click.command()
@boards_option
@reporting
async def doctor(out: Output, request: verbs.DoctorRequest) -> None:
    """Run the go/no-go checks. They change nothing, and a running demo carries on."""
    await report_boards(out, verbs.doctor, request)


@click.command()
@board_option
@output_option("The zip to write. Default: dpudeck-support-DATE-TIME.zip here.")
@reporting
async def bundle(out: Output, board: str | None, output: Path | None) -> None:
    """Save a support bundle: checks, logs and versions, with no password, key or Wi-Fi setting."""
    await out.call(verbs.bundle, verbs.BundleRequest(board=board, output=output))
