"""`dpudeck handover`."""

from pathlib import Path

import click

from assets.system import command_line
from dpudeck import handover as verbs
from tui.cli.command import reporting
from tui.cli.options import FILE, output_option
from tui.cli.output import Output


@click.group()
def handover() -> None:
    """Give a booth to a colleague with another laptop, as one file."""


@handover.command("export", short_help="Pack a show, its files and its boards in a zip.")
@click.argument("show", type=FILE)
@output_option("The zip to write.", required=True)
@click.option(
    "--with-key", is_flag=True, help="Include dpudeck's private SSH key, and the password it made."
)
@reporting
async def export_booth(out: Output, request: verbs.ExportBoothRequest) -> None:
    """Pack a SHOW file with its demos, clips and logbook, and the saved boards."""
    packed = await out.call(verbs.export_booth, request)
    out.say(f"{packed.path} holds {packed.summary}.")
    out.say(f"On the other laptop: dpudeck handover import {command_line(request.output.name)}")


@handover.command("import", short_help="Unpack such a zip, and save its boards.")
@click.argument("file", type=FILE)
@click.argument("folder", type=click.Path(path_type=Path, readable=False), required=False)
@click.option("--yes", "-y", is_flag=True, help="Replace, rename or move saved boards.")
@reporting
async def import_booth(out: Output, request: verbs.ImportBoothRequest) -> None:
    """Unpack a FILE into a new FOLDER, by default of the file's name, and save its boards."""
    packed = await out.call(verbs.import_booth, request)
    out.say(f"Took over {packed.summary}.")
    out.say(f"Run it with: dpudeck show {command_line(str(packed.show))}")
