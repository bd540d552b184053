"""`dpudeck handover`."""

from pathlib import Path

import click

from assets.system import command_line
from tui.cli.command import reporting
from tui.cli.options import FILE, output_option
from tui.cli.output import Output


@click.group()
def handover() -> None:
    """Give a booth to a colleague with another laptop, as one file."""


@handover.command("export")
@click.argument("show", type=FILE)
@output_option("The zip to write.", required=True)
@click.option(
    "--with-key", is_flag=True, help="Include dpudeck's private SSH key, and the password it made."
)
@reporting
def export_booth(out: Output, show: Path, output: Path, yes: bool, with_key: bool) -> None:
    """Pack a SHOW file, its clips and the saved boards."""
    from demos.ready.handover import hand_over

    out.confirm_replacing(output, yes)
    packed, notes = hand_over(show, output, with_key=with_key)
    for note in notes:
        out.emit(note)
    out.result(path=str(output), **packed.fields())
    out.say(f"{output} holds {packed.summary}.")
    out.say(f"On the other laptop: dpudeck handover import {command_line(output.name)}")


@handover.command("import")
@click.argument("file", type=FILE)
@click.argument("folder", type=click.Path(path_type=Path, readable=False), required=False)
@click.option("--yes", "-y", is_flag=True, help="Replace, rename or move saved boards.")
@reporting
def import_booth(out: Output, file: Path, folder: Path | None, yes: bool) -> None:
    """Unpack a FILE into a new FOLDER, by default of the file's name, and save its boards."""
    from demos.ready.handover import read_handover, replacing_question, take_over

    packed = read_handover(file)
    if (question := replacing_question(packed)) and not yes:
        out.old_confirm(question)
    show = take_over(file, folder or Path(file.stem))
    out.result(show=str(show), **packed.fields())
    out.say(f"Took over {packed.summary}.")
    out.say(f"Run it with: dpudeck show {command_line(show)}")
