"""`dpudeck flash`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from tui.cli.card_options import (
    allow_fixed_option,
    allow_large_option,
    checksum_option,
    md5_option,
    member_option,
    source_argument,
)
from tui.cli.command import reporting
from tui.cli.options import FILE, yes_option
from tui.cli.output import Output
from tui.cli.ready import ready_batch, ready_options, report_cards


@click.command()
@source_argument
@click.option(
    "--to",
    "devices",
    metavar="DEVICE",
    multiple=True,
    help="A drive from 'dpudeck cards'. Repeat it to write several at once.",
)
@click.option(
    "--to-file",
    "files",
    type=FILE,
    multiple=True,
    help="An image file in a card's place, for another writer: .img, .zip, .gz, .xz or .zst.",
)
@checksum_option
@md5_option
@click.option("--exact", is_flag=True, help="Write every byte, free space too.")
@click.option("--stream", is_flag=True, help="Write while downloading, before it can be checked.")
@member_option
@allow_fixed_option
@allow_large_option
@yes_option
@ready_options
@reporting
def flash(
    out: Output,
    source: str,
    devices: tuple[str, ...],
    files: tuple[Path, ...],
    checksum: str | None,
    md5: str | None,
    exact: bool,
    stream: bool,
    member: str,
    allow_fixed: bool,
    allow_large: bool,
    yes: bool,
    **wishes: Any,
) -> None:
    """Erase cards, write an image to them, and read it back.

    SOURCE is a board, a URL or a file: raw, gz, xz, zst or bz2, or in a zip, tar or 7z.

    The options from --name down make ready cards: each board then comes up under its own name,
    set up, with no laptop and no cable.
    """
    from flasher import flash as flashing
    from flasher import to_file
    from flasher.host.drives import find_drive
    from flasher.host.privilege import Elevator
    from flasher.host.safety import Policy, erase_warning, worth_writing
    from flasher.source.naming import parse_source

    if bool(devices) == bool(files):
        raise click.UsageError("Give either --to DEVICE or --to-file FILE.")
    wanted = parse_source(source, md5 if checksum is None else checksum)
    drives = [find_drive(device) for device in devices]
    to_file.check_targets(files, wanted.path)
    batch = ready_batch(out, len(devices or files), stream, **wishes)
    policy = Policy(allow_fixed, allow_large).keeping(wanted.path)
    for file in files:
        out.confirm_replacing(file, yes)
    with contextlib.ExitStack() as stack:
        if (fit := worth_writing(drives, policy)) and not yes:
            stack.enter_context(flashing.checking_ahead(wanted, member))
            who = f"{batch.describe([drive.path for drive in drives])}\n" if batch else ""
            out.old_confirm(f"{erase_warning(fit)}\n{who}Erase, and write {wanted.name}?")
        elif batch and batch.replaces_boards and not yes:
            out.old_confirm(f"{batch.describe(list(map(str, files or devices)))}\nGo ahead?")
        cancel = stack.enter_context(out.cancellable())
        ready = stack.enter_context(batch.filling(out.emit, cancel)) if batch else None
        if files:
            flashed = to_file.write_files(
                wanted, files, member=member, ready=ready, emit=out.emit, cancel=cancel
            )
        else:
            flashed = flashing.flash(
                wanted,
                drives,
                exact=exact,
                stream=stream,
                member=member,
                ready=ready,
                policy=policy,
                elevator=stack.enter_context(contextlib.closing(Elevator(out.stand_aside))),
                emit=out.emit,
                cancel=cancel,
            )
    report_cards(out, flashed, batch, "file" if files else "card")
    if flashed.error:
        raise flashed.error
