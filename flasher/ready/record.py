"""The list of changes that a ready card carries, by which `verify` knows it on any laptop."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xxhash import xxh3_128

from flasher.image.input import CHUNK
from flasher.image.layout.reader import Span
from flasher.ready.patches import Patch

LARGEST = 1 << 20
_TITLE = "# dpudeck changes 1: the bytes where this card differs from its image, and their XXH128."


class Record(NamedTuple):
    """The sum covers `spans`. The record's own bytes are at `own`.

    `mounted_checksum` leaves out what a mount changes. Version 0.2 wrote none.
    """

    spans: list[Span]
    own: list[Span]
    checksum: str
    mounted_checksum: str

    def text(self) -> bytes:
        lines = [_TITLE, f"sum {self.checksum}"]
        lines += [f"once mounted {self.mounted_checksum}"] if self.mounted_checksum else []
        lines += [f"changed {start} {end}" for start, end in self.spans]
        lines += [f"record {start} {end}" for start, end in self.own]
        return "\n".join([*lines, ""]).encode()


def parse_record(data: bytes) -> Record | None:
    text = data.decode(errors="replace")
    checksum = re.search(r"^sum (\w+)$", text, re.MULTILINE)
    if not (checksum and text.startswith(_TITLE)):
        return None

    def spans(word: str) -> list[Span]:
        found = re.findall(rf"^{word} (\d{{1,15}}) (\d{{1,15}})$", text, re.MULTILINE)
        return [Span(int(start), int(end)) for start, end in found]

    mounted = re.search(r"^once mounted (\w+)$", text, re.MULTILINE)
    return Record(spans("changed"), spans("record"), checksum[1], mounted[1] if mounted else "")


def checksum_of(
    patches: Sequence[Patch], view: Callable[[int, bytes], bytes] = lambda _, data: data
) -> str:
    digest = xxh3_128()
    for (start, end), read in patches:
        for at in range(0, end - start, CHUNK):
            digest.update(view(start + at, read(at, min(CHUNK, end - start - at))))
    return digest.hexdigest()
