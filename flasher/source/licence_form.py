"""An image behind a licence form. Only the user's browser gets it; dpudeck never asks the link."""

import time
from pathlib import Path

from assets.catalog.boards import all_releases
from assets.core.errors import DeckError, ErrorKind, Refused
from assets.core.events import Step
from assets.core.links import url_name
from flasher.source.naming import Source

KIND: ErrorKind = "licence-form"
# A file that has not changed for this many seconds counts as finished.
SETTLED_AFTER = 2.0
# What Firefox, Chrome and Safari add to a name while they download.
UNFINISHED = (".part", ".crdownload", ".download")


def _stem(name: str) -> str:
    return name.lower().partition(".img")[0].removesuffix(".gz")


def _named_like(source: Source, folder: Path) -> list[Path]:
    """Returns the files that may be the download.

    A browser numbers a second copy, as in "x.img (1).gz", and Safari unpacks what it gets.
    """
    stem = _stem(source.form_file)
    return [path for path in folder.glob("*") if path.name.lower().startswith(stem)]


def saved_files(source: Source, folder: Path, *, settled: bool = False) -> list[Path]:
    """Returns those that a browser has finished, newest first."""
    latest = time.time() - SETTLED_AFTER
    changed = {}
    for path in _named_like(source, folder):
        try:
            status = path.stat()
        except OSError:
            continue
        # Firefox holds the name with an empty file.
        finished = path.suffix.lower() in (".gz", ".img") and status.st_size
        if finished and not (settled and latest < status.st_mtime <= time.time()):
            changed[path] = status.st_mtime
    return sorted(changed, key=changed.__getitem__, reverse=True)


def not_saved(source: Source, folder: Path) -> DeckError:
    if any(path.suffix in UNFINISHED for path in _named_like(source, folder)):
        message = f"The browser has not finished downloading {source.form_file}."
        return DeckError(KIND, message, "Run this again once it has.")
    return DeckError(
        KIND,
        f"The {source.name} image is behind a licence form, which needs an account with AMD.",
        f"Open {source.url} in a browser, save the file in {folder}, and run this again. "
        "If it is elsewhere, name it with 'dpudeck fetch BOARD --saved FILE'.",
    )


def refuse_other_image(source: Source, saved: Path) -> None:
    """Refuses a file named as another board's image.

    With no checksum, only its name tells one board's image from another's.
    """
    own = source.form_file or url_name(source.url)
    for model in all_releases():
        image = model.image
        other = image.form_file or url_name(image.url)
        is_other = other != own and not image.md5 and ".img" in other
        if is_other and saved.name.lower().startswith(_stem(other)):
            message = f"{saved.name} is the image for the {model.title}, not the {source.name}."
            raise Refused("wrong-image", message, f"Choose {model.id}, or get {own}.")


def what_was_checked(source: Source, saved: Path) -> Step:
    with saved.open("rb") as file:
        checks = ["gzip's CRC"] if file.read(2) == b"\x1f\x8b" else []
    length = saved.stat().st_size
    if checks and source.size and length != source.size:
        detail = f"{saved.name} has {length:,} bytes, where others have seen {source.size:,}"
        fix = "It unpacks whole, but no checksum is published. Make sure that it came from AMD."
        return Step("Checksum", "warning", detail, fix)
    done = " and ".join([*checks, "that its partitions are whole"])
    return Step("Checksum", "skipped", f"none is published; all that could be checked is {done}")
