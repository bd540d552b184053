"""The secrets file of a ready card, also once it or its folder has been deleted."""

import itertools
from collections.abc import Iterator

from assets.files.on_card import FOLDER, ON_FAT
from flasher.image.layout.fat import LONG_NAME, geometry
from flasher.image.layout.reader import Span, number
from flasher.ready.blocks import Read

_SLOT = 32
# Of a folder or of the secrets file. Past this, a chain is a loop or garbage.
_MOST_BYTES = 256 * 1024


def on_fat(read: Read, volume: Span) -> Iterator[Span]:
    boot = read(volume.start, 512)
    shape = geometry(boot)
    table = volume.start + shape.first_table

    def chain(cluster: int, length: int = _MOST_BYTES) -> Iterator[Span]:
        for _ in range(0, min(length, _MOST_BYTES), shape.cluster):
            if not 2 <= cluster < shape.clusters + 2:
                return
            start = volume.start + shape.data + (cluster - 2) * shape.cluster
            yield Span(start, start + shape.cluster)
            byte, shift = divmod(cluster * shape.bits, 8)
            following = number(read(table + byte, 4), 0, 4) >> shift
            # A deleted file has lost its chain. A ready card's files lie in one run as a rule.
            cluster = following % (1 << min(shape.bits, 28)) or cluster + 1

    def entries(folder: Iterator[Span], name: str) -> Iterator[tuple[int, int]]:
        """Yields the first cluster and size. Deleting leaves those, and the long name, in place."""
        listings = (read(start, end - start) for start, end in folder)
        slots = (data[at : at + _SLOT] for data in listings for at in range(0, len(data), _SLOT))
        for before, slot in itertools.pairwise(itertools.takewhile(lambda slot: slot[0], slots)):
            long_name = (before[1:11] + before[14:26] + before[28:]).decode("utf-16-le", "replace")
            if before[11] == LONG_NAME and long_name.partition("\0")[0] == name:
                high = number(slot, 20, 2) if shape.bits == 32 else 0
                yield high << 16 | number(slot, 26, 2), number(slot, 28, 4)

    fixed_root = Span(table + shape.copies * shape.table_size, volume.start + shape.data)
    root = chain(number(boot, 44, 4)) if shape.bits == 32 else iter([fixed_root])
    for folder, _ in itertools.islice(entries(root, FOLDER), 16):
        for cluster, length in entries(chain(folder), ON_FAT):
            yield from chain(cluster, length)
