"""`dpudeck verify`."""

import contextlib

import click

from tui.cli.card_options import (
    checksum_option,
    md5_option,
    member_option,
    source_argument,
    unneeded_options,
)
from tui.cli.command import reporting
from tui.cli.output import Output


@click.command()
@source_argument
@click.argument("device")
@checksum_option
@md5_option
@click.option("--exact", is_flag=True, help="Compare every byte, free space too.")
@member_option
@unneeded_options
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="No effect: nothing is asked.")
@reporting
def verify(
    out: Output,
    source: str,
    device: str,
    checksum: str | None,
    md5: str | None,
    exact: bool,
    member: str,
) -> None:
    """Compare a card with an image. The card is unmounted, and nothing is written.

    SOURCE is a board, a URL or a file. A card that has booted differs from its image. One
    that was only mounted passes, and is reported as such.
    """
    from msgspec.structs import asdict

    from flasher import verify as verifying
    from flasher.host.drives import find_drive
    from flasher.host.privilege import Elevator
    from flasher.source.naming import parse_source

    wanted, drive = parse_source(source, md5 if checksum is None else checksum), find_drive(device)
    with out.cancellable() as cancel, contextlib.closing(Elevator(out.stand_aside)) as elevator:
        verified = verifying.verify(
            wanted,
            drive,
            exact=exact,
            member=member,
            elevator=elevator,
            emit=out.emit,
            cancel=cancel,
        )
    out.result(**asdict(verified))
    out.say(f"{drive.path} matches {verified.holds}.")
