"""Checksums: worked out from a file, or read from whatever the user pasted or saved.

A sum is lower-case hexadecimal text, and its length tells the algorithm.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import Protocol

from assets.core.errors import Cancelled, Misuse
from assets.core.events import CancelFlag, Emit, Progress
from assets.core.text import decode_text, size
from assets.files.endings import PACKED, PART

LARGEST = 1_000_000
# In the order of preference. Forty digits on a web page are as often a commit as a SHA-1.
_BY_LENGTH = {64: "SHA-256", 128: "SHA-512", 32: "MD5", 40: "SHA-1"}
# Older certutil puts a space between the bytes. A sum inside a file's name is not a sum.
_SUM = re.compile(
    r"(?<![0-9a-z/])(?<![0-9a-f]{2} (?=[0-9a-f]{2} ))"
    r"([0-9a-f]{32,}|(?:[0-9a-f]{2} ){15,}[0-9a-f]{2}(?! [0-9a-f]{2}\b))(?![0-9a-z_-]|\.[a-z])"
)
_SUM_FILE = re.compile(r"(?i)md5|sha-?(1|256|512)|\.sha$|checksum")
_SUM_ENDING = re.compile(r"\.(md5|sha\d*|check)(sum)?(\.txt)?$")
_ANY_FILE = r"[\w.-]*\.7?[a-z]\w*"
_FIX = "Give the hexadecimal digits of the sum, or a checksum file that holds them."


class Digest(Protocol):
    def update(self, data: bytes | memoryview, /) -> None: ...
    def hexdigest(self) -> str: ...


def algorithm_of(checksum: str) -> str:
    """Returns the sum's algorithm. With no sum that is MD5, by which a download is known."""
    return _BY_LENGTH.get(len(checksum), "MD5")


def new_digest(algorithm: str) -> Digest:
    return hashlib.new(algorithm.replace("-", "").lower(), usedforsecurity=False)


def file_md5(path: Path, emit: Emit, cancel: CancelFlag) -> str:
    digest, total = new_digest("MD5"), path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            if cancel.is_set():
                raise Cancelled
            digest.update(block)
            emit(Progress("MD5", file.tell(), total))
    return digest.hexdigest()


def read_checksum(given: str, name: str = "") -> str:
    """Returns the sum for the file `name`.

    `given` is a checksum file's path, or its text. Among several sums, `name`'s is taken.
    """
    path = os.path.expanduser(given)
    if os.path.exists(path):
        text, origin = _text_of(path), path
    else:
        text, origin = given, f"'{given[:80]}' is not a file, and"
    listed = _Listed(text)
    if not listed.sums:
        digits = max(map(len, re.findall(r"\b[0-9a-fA-F]{20,}\b", text)), default=0)
        length = f": the sum in it has {digits} digits" if digits else ""
        message = f"{origin} holds no MD5, SHA-1, SHA-256 or SHA-512{length}."
        raise Misuse("bad-checksum", message, _FIX)
    for each in _names(name):
        if checksum := _strongest(listed.near(re.escape(each))):
            return checksum
    # One sum, or one of each kind, may be listed under a name that the file no longer has.
    if len(set(map(len, listed.sums))) == len(listed.sums):
        return _strongest(listed.sums)
    raise Misuse(
        "bad-checksum",
        f"{origin} holds {len(listed.sums)} sums, and does not single one out for {name}.",
        "Give just the sum that belongs to this image.",
    )


def sum_beside(image: Path, *, own_name: bool = False) -> tuple[str, Path] | None:
    """Returns the image's sum from a checksum file in its folder, and that file.

    The file lists the image, or else is named for it and holds a sum with no name. Without
    `own_name`, the sum may be that of what the file holds, or is a part of.
    """
    others, texts = set(), {}
    with contextlib.suppress(OSError):
        others = set(image.parent.iterdir()) - {image}
    files = {file for file in others if _SUM_FILE.search(file.name)}
    for file in sorted(filter(os.path.isfile, files), key=lambda f: ("md5" in f.name.lower(), f)):
        with contextlib.suppress(Misuse):
            texts[file] = _Listed(_text_of(str(file)))
    names = _names(image.name)[: 1 if own_name else None]
    if not (PACKED.search(image.name) or PART.search(image.name)):
        # A raw image has none inside it, and card.md5 may be meant for a card.zip beside it.
        has_namesake = any(file.name.startswith(f"{image.stem}.") for file in others - files)
        names = names[: 1 if has_namesake else 2]
    for name in names:
        for file, listed in texts.items():
            # A name with no ending is too common a word to look for in a text.
            sums = listed.near(re.escape(name)) if name == names[0] or "." in name else set()
            if _SUM_ENDING.sub("", file.name.lower()) == name and not listed.near(_ANY_FILE):
                sums = listed.sums
            if checksum := _strongest(sums):
                return checksum, file
    return None


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST + 1)
    except OSError as error:
        raise Misuse("bad-checksum", f"Cannot read {path}: {error.strerror}.", _FIX) from error
    if len(data) > LARGEST:
        message = f"{path} is over {size(LARGEST)}, too large for a checksum file."
        raise Misuse("bad-checksum", message, _FIX)
    return decode_text(data)


class _Listed:
    """The sums in a text, each with the number of its line."""

    def __init__(self, text: str) -> None:
        self.lines = [" ".join(line.split()) for line in text.lower().splitlines() if line.strip()]
        self._found = [
            (match[1].replace(" ", ""), number)
            for number, line in enumerate(self.lines)
            for match in _SUM.finditer(line)
        ]
        self.sums = {each for each, _ in self._found if len(each) in _BY_LENGTH}

    def near(self, name_pattern: str) -> set[str]:
        mention, lines = re.compile(rf"(?<![\w.-]){name_pattern}(?![\w-]|\.\w)"), self.lines
        if same_line := {each for each, number in self._found if mention.search(lines[number])}:
            return same_line
        with_sums, sums = {number for _, number in self._found}, set()
        for each, number in self._found:
            # PowerShell's list names the file below its sum; certutil and web pages name it above.
            beside = number + (1 if lines[number].startswith("hash :") else -1)
            is_title = 0 <= beside < len(lines) and beside not in with_sums
            if is_title and mention.search(lines[beside]):
                sums.add(each)
        return sums


def _strongest(sums: set[str]) -> str:
    """Returns the sum of the first algorithm that has just one among these, or ""."""
    kinds = ([each for each in sums if len(each) == length] for length in _BY_LENGTH)
    return next((kind[0] for kind in kinds if len(kind) == 1), "")


def _names(file: str) -> list[str]:
    """Returns the file's own name, then what the image inside it would be called."""
    name = " ".join(file.lower().split())
    whole = PART.sub(r"\1", name)
    stem = re.sub(r"(\.tar)?\.[^.]*$", "", whole)
    return [each for each in dict.fromkeys([name, whole, stem, f"{stem}.img"]) if each]
