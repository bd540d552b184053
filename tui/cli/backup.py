"""`dpudeck backup`."""

import contextlib

import click

from tui.cli.card_options import unneeded_options
from tui.cli.command import reporting
from tui.cli.options import replace_option
from tui.cli.output import Output


@click.command()
@click.argument("device")
@click.argument("file")
@click.option("--exact", is_flag=True, help="Save every byte of the card, free space too.")
@replace_option
@unneeded_options
@reporting
def backup(out: Output, device: str, file: str, exact: bool, yes: bool) -> None:
    """Save a card as an image that 'dpudeck flash' writes back.

    FILE's ending picks the format: .gz, .zst, .xz, .bz2, .zip, or .img for none.
    """
    from msgspec.structs import asdict

    from assets.files.names import typed_path
    from flasher import backup as saving
    from flasher.host.drives import find_drive
    from flasher.host.privilege import Elevator
    from flasher.saving import check_target

    drive, target = find_drive(device), typed_path(file)
    replacing = target.is_file()
    check_target(target, replacing)
    out.confirm_replacing(target, yes)
    with out.cancellable() as cancel, contextlib.closing(Elevator(out.stand_aside)) as elevator:
        saved = saving.backup(
            drive,
            target,
            exact=exact,
            overwrite=replacing,
            elevator=elevator,
            emit=out.emit,
            cancel=cancel,
        )
    out.result(**asdict(saved))
    out.say(saved.path)
