"""`dpudeck images`, `fetch` and `clean`."""

import click

from tui.cli.card_options import checksum_option, md5_option, source_argument
from tui.cli.command import reporting
from tui.cli.options import yes_option
from tui.cli.output import Output


@click.command()
@reporting
def images(out: Output) -> None:
    """List each board's card image, and whatever else is in the cache."""
    from assets.catalog.boards import all_releases
    from assets.core.links import without_secrets
    from assets.net.cache import images_dir
    from flasher.source.cached import shelf

    rows = shelf(all_releases())
    listed = [
        {
            "board": row.board or None,
            "name": row.source.name,
            "url": without_secrets(row.source.url),
            "md5": row.source.checksum or (row.item and row.item.md5) or None,
            "state": row.item.state if row.item else "absent",
            "size": row.item.size if row.item else 0,
            "path": row.item.path if row.item else None,
        }
        for row in rows
    ]
    out.result(images=listed, cache=images_dir())
    cells = zip(rows, listed, strict=True)
    out.table(
        ["Board", "Image", "State", "MD5"],
        [[row.board or "-", row.source.name, row.status, more["md5"] or ""] for row, more in cells],
    )
    out.say(f"\nThe cache is {images_dir()}.")


@click.command()
@source_argument
@checksum_option
@md5_option
@click.option("--saved", metavar="FILE", help="Take this file, from a browser, as the download.")
@click.option("--clips", is_flag=True, help="Get the board's sample clips, in place of its image.")
@reporting
def fetch(
    out: Output, source: str, checksum: str | None, md5: str | None, saved: str | None, clips: bool
) -> None:
    """Download an image into the cache, check it, and print its path.

    SOURCE is a board, a URL or a file. A download that was cut short resumes. An image
    behind a licence form is taken from the Downloads folder, once a browser has saved it there.
    """
    from assets.core.errors import Misuse
    from flasher.source import fetch as fetching
    from flasher.source.naming import parse_source, typed_file

    if clips and (checksum or md5 or saved):
        raise Misuse("usage", "--clips goes with a board alone.", "Leave the other options out.")
    if clips:
        _fetch_clips(out, source)
        return
    wanted = parse_source(source, md5 if checksum is None else checksum)
    if saved and wanted.path:
        raise Misuse("usage", "--saved goes with a board or a URL.", "Leave it out for a file.")
    with out.cancellable() as cancel:
        if saved:
            fetched = fetching.adopt(wanted, typed_file(saved), emit=out.emit, cancel=cancel)
        else:
            fetched = fetching.fetch(wanted, emit=out.emit, cancel=cancel)
        fetching.warn_unless_image(fetched, out.emit, cancel)
    out.result(path=fetched.path, md5=fetched.md5 or None, matched=fetched.matched or None)
    out.say(str(fetched.path))


def _fetch_clips(out: Output, board: str) -> None:
    from assets.catalog.boards import board_model, platform_of
    from demos.board.clips import fetch_all

    model = board_model(board)
    with out.cancellable() as cancel:
        paths = fetch_all(platform_of(model), out.emit, cancel)
    out.result(clips=paths)
    out.say("\n".join(map(str, paths)) or f"The {model.title} image has its clips already.")


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Remove the good images too.")
@yes_option
@reporting
def clean(out: Output, names: tuple[str, ...], everything: bool, yes: bool) -> None:
    """Remove downloads from the cache.

    NAME is a board, a URL, or a name that 'dpudeck images' lists. With none, only unfinished
    downloads and files that failed a check go. A file that you saved elsewhere is never deleted.
    """
    from assets.core.text import plural, size
    from assets.net import cache
    from flasher.source.cached import named

    items = named(names) if names else cache.listing()
    doomed = items if names or everything else cache.leftovers(items)
    freed = sum(item.size for item in doomed)
    if not yes and any(item.state == "ready" for item in doomed):
        out.old_confirm(f"Remove {', '.join(item.name for item in doomed)} ({size(freed)})?")
    for item in doomed:
        cache.remove(item)
    out.result(removed=[item.name for item in doomed], freed=freed)
    out.say(f"Removed {plural(len(doomed), 'download')}, {size(freed)}.")
    if kept := len(items) - len(doomed):
        out.say(f"Kept {plural(kept, 'good image')}: name one, or add --all, to remove it.")
