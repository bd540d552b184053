"""The files that 7-Zip, zip or split has cut one file into. Joined, they are that file again."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from assets.core.errors import Refused
from assets.files.names import PART
from flasher.image.archives.zip import end_record
from flasher.image.compression import unwrapped
from flasher.image.formats import archive_of
from flasher.image.input import CHUNK, Input, opened
from flasher.image.layout.survey import looks_like_image
from flasher.image.layout.table import HEAD, read_table

_LONGEST_GAP = 20


class Parts(NamedTuple):
    """The files of a set, and any known to be `missing`. A lost last one shows in unpacking."""

    files: list[Path]
    missing: str = ""


def parts_of(path: Path) -> Parts:
    """Returns the set that the file belongs to, which is mostly the file alone."""
    if re.fullmatch(r"(?i)\.(zip|z\d\d+)", path.suffix):
        return _zip_parts(path)
    if not (PART.search(path.name) or re.fullmatch(r"\.\d", path.suffix)):
        return Parts([path])
    names = list(_numbered(path))
    there = [index for index, name in enumerate(names) if os.path.isfile(name)]
    run = names[: next((n for n, index in enumerate(there) if n != index), len(there))]
    # wget numbers its copies of one file in this way, and people number their backups.
    if any(_is_another_file(names[index], names[0]) for index in there if index):
        return Parts([path])
    if len(run) < len(there):
        return Parts([path], names[len(run)].name)
    return Parts(run if path in run else [path])


def _numbered(path: Path) -> Iterator[Path]:
    """Yields the names of the set from its first, to well past the last file that is there."""
    if digits := re.search(r"\d{1,4}$", path.name):
        stem, width = path.name[: digits.start()], len(digits[0])
        if os.path.isfile(path.with_name(f"{stem}1")):  # 9 is followed by 10
            width = 1
        first_number = 0 if os.path.isfile(path.with_name(stem + "0" * width)) else 1
        counters = [f"{number:0{width}}" for number in range(first_number, 1000)]
    else:
        stem = path.name[:-2]
        counters = [first + second for first in ascii_lowercase for second in ascii_lowercase]
    gap = 0
    for counter in counters:
        yield (name := path.with_name(stem + counter))
        gap = 0 if os.path.isfile(name) else gap + 1
        if gap > _LONGEST_GAP:
            return


def _zip_parts(path: Path) -> Parts:
    """Returns NAME.z01 and so on, and then NAME.zip, whose end says how many came before."""
    letter = path.suffix[1]
    ending = ".zip" if letter == "z" else ".ZIP"
    last = path if path.suffix.lower() == ".zip" else path.with_suffix(ending)
    if not os.path.isfile(last):
        return Parts([path], last.name)
    with opened(last) as file:
        is_joined = file.read(4) == b"PK\x07\x08"
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1024))
        end = end_record(file.read())
    count = end.earlier_parts if end.ends_file and not is_joined else 0
    files = [*(last.with_suffix(f".{letter}{n + 1:02}") for n in range(count)), last]
    if missing := next((file.name for file in files if not os.path.isfile(file)), ""):
        return Parts([path], missing)
    return Parts(files if path in files else [path])


def _is_another_file(later: Path, first: Path) -> bool:
    head = _head(later)
    if archive_of(head) or read_table(head).spans:
        return True
    # A filesystem goes on from a partition table, but not from another filesystem.
    start = _head(first) if looks_like_image(head) else b""
    return looks_like_image(start) and not read_table(start).spans


def _head(path: Path) -> bytes:
    with contextlib.suppress(Refused), opened(path) as file:
        return unwrapped(Input(path.name, [file.read(CHUNK)])).peek(HEAD)
    return b""
