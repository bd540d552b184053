"""`dpudeck setup`, `status`, `stop`, `doctor` and `bundle`."""

from typing import Any

import click

import dpudeck.doctor
import dpudeck.setup
import dpudeck.status
from dpudeck.each_board import BoardsResult
from tui.cli.command import reporting
from tui.cli.options import FILE, board_option, boards_option, output_option
from tui.cli.output import Output
from tui.text.legend import MARKS


def report_boards(out: Output, result: BoardsResult[Any]) -> None:
    """Prints the table of several boards, or the lines of one that has not failed."""
    if result.several and result.finished:
        cells = [(MARKS[r.state], r.name, r.model or "-", r.result) for r in result.rows]
        out.table(("", "BOARD", "MODEL", "RESULT"), cells)
        for row in result.rows:
            for line in row.trouble:
                out.say(f"{row.name}: {line}")
    elif result.finished and not (row := result.rows[0]).error:
        for line in (row.result, *row.trouble, *row.facts):
            out.say(line)


@click.command()
@boards_option
@click.option("--mode", metavar="WxH", help="The monitor's mode from now on. At first 640x480.")
@click.option(
    "--kernel-messages/--no-kernel-messages",
    default=None,
    help="Show them on the serial console from now on. At first they are off.",
)
@click.option("--no-resume", is_flag=True, help="Do not resume a show after a power cut.")
@click.option("--no-clips", is_flag=True, help="Do not install the sample clips on an AMD image.")
@click.option(
    "--install-pynq",
    is_flag=True,
    help="On Ubuntu with no DPU that works, install or mend PYNQ without asking.",
)
@reporting
async def setup(out: Output, request: dpudeck.setup.SetupRequest) -> None:
    """Do the first-boot and per-boot steps. Starting a demo does them too, when they are due."""
    await out.call(dpudeck.setup.setup, request, report_boards)


@click.command()
@boards_option
@reporting
async def status(out: Output, request: dpudeck.status.StatusRequest) -> None:
    """Ask what is running. Changes nothing, unless another version's agent must be replaced."""
    await out.call(dpudeck.status.status, request, report_boards)


@click.command()
@boards_option
@reporting
async def stop(out: Output, request: dpudeck.status.StopRequest) -> None:
    """Stop the demo, or end the show, and wait until none of its processes is left.

    A demo that has paused a show is stopped alone, and the show plays on.
    """
    await out.call(dpudeck.status.stop, request, report_boards)


@click.command()
@boards_option
@click.option("--show", type=FILE, help="Check that it plays on its boards. --board names a role.")
@reporting
async def doctor(out: Output, request: dpudeck.doctor.DoctorRequest) -> None:
    """Run the go/no-go checks. A demo carries on, unless another version of dpudeck started it.

    With --show, each board is sent its demos' files, and tries each program, model and clip.
    """
    await out.call(dpudeck.doctor.doctor, request, report_boards)


@click.command()
@board_option
@output_option("The zip to write. Default: dpudeck-support-DATE-TIME.zip here.")
@reporting
async def bundle(out: Output, request: dpudeck.doctor.BundleRequest) -> None:
    """Save a support bundle: checks, logs and versions, with no password, key or Wi-Fi setting."""
    await out.call(dpudeck.doctor.bundle, request)
