"""`dpudeck images`, `fetch`, `clean` and `cards`, and the options for an image and a drive."""

import click

import dpudeck.cards
import dpudeck.images
from assets.core.events import Note
from assets.core.text import plural, size
from flasher.host.drives import wsl_advice
from flasher.host.safety import OVERRULABLE
from tui.cli.command import reporting
from tui.cli.options import yes_option
from tui.cli.output import Output

checksum_option = click.option(
    "--checksum",
    "--md5",
    metavar="SUM",
    help="The MD5, SHA-1, SHA-256 or SHA-512 of the archive or of the image in it, or a checksum"
    " file that holds it. By default, a board's published sum, or one that lies beside the file.",
)

member_option = click.option(
    "--member", default="", metavar="NAME", help="Which image in an archive."
)


@click.command()
@reporting
async def images(out: Output, request: dpudeck.images.ImagesRequest) -> None:
    """List each board's card image, and whatever else is in the cache."""
    result = await out.call(dpudeck.images.images, request)
    rows = []
    for row, more in zip(result.images, result.fields()["images"], strict=True):
        md5 = "none published" if row.source.is_own_evidence else more["md5"] or ""
        rows.append([row.source.board or "-", row.source.name, row.status, md5])
    out.table(["Board", "Image", "State", "MD5"], rows)
    out.say(f"\nThe cache is {result.cache}.")


@click.command()
@click.argument("source")
@checksum_option
@click.option("--saved", metavar="FILE", help="Take this file, from a browser, as the download.")
@click.option("--clips", is_flag=True, help="Get the board's sample clips, in place of its image.")
@reporting
async def fetch(out: Output, request: dpudeck.images.FetchRequest) -> None:
    """Download an image into the cache, check it, and print its path.

    SOURCE is a board, a URL or a file. A download that was cut short resumes. An image
    behind a licence form is taken from the Downloads folder, once a browser has saved it there.
    """
    result = await out.call(dpudeck.images.fetch, request)
    if error := result.not_writable:
        out.emit(Note(f"{error.message} {error.fix}", "warning"))
    for path in [result.path] if result.path else result.clips:
        out.say(str(path))


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "all_images", is_flag=True, help="Remove the good images too.")
@yes_option
@reporting
async def clean(out: Output, request: dpudeck.images.CleanRequest) -> None:
    """Remove downloads from the cache.

    NAME is a board, a URL, or a name that 'dpudeck images' lists. With none, only unfinished
    downloads and files that failed a check go. A file that you saved elsewhere is never deleted.
    """
    result = await out.call(dpudeck.images.clean, request)
    out.say(f"Removed {plural(len(result.removed), 'download')}, {size(result.freed)}.")
    if result.kept:
        out.say(f"Kept {plural(result.kept, 'good image')}: name one, or add --all, to remove it.")


allow_fixed_option = click.option(
    "--allow-fixed",
    is_flag=True,
    help="Admit a loop device, or an external drive that does not call itself removable.",
)

allow_large_option = click.option("--allow-large", is_flag=True, help="Admit a drive over 256 GB.")


@click.command()
@allow_fixed_option
@allow_large_option
@reporting
async def cards(out: Output, request: dpudeck.cards.CardsRequest) -> None:
    """List the drives: which can be written, and why each of the others is refused."""
    listed = (await out.call(dpudeck.cards.cards, request)).cards
    rows = []
    for card in listed:
        drive, verdict = card.drive, f"no: it {card.reason}" if card.refusal else "yes"
        if card.refusal and card.refusal.kind in OVERRULABLE:
            verdict += f" (see --allow-{card.refusal.kind})"
        rows.append([drive.path, size(drive.size), drive.model, ", ".join(drive.labels), verdict])
    out.table(["Device", "Size", "Model", "Labels", "Can be written"], rows)
    if all(card.refusal for card in listed):
        fix = wsl_advice(card.drive for card in listed) or "Put one in and run this again."
        out.say(f"\nThere is no card to write. {fix}")
