"""The map from a new file's inode to its blocks: extents, or on ext2 and ext3 a plain list."""

import struct
from collections.abc import Callable, Sequence

from flasher.image.layout.ext4 import Filesystem
from flasher.image.layout.reader import Span
from flasher.ready.ext4_files import EXTENT_MAGIC, Inode, seeded_sum
from flasher.ready.patches import NoRoom

HAS_EXTENTS = 0x40  # an incompatible feature
_DIRECT_BLOCKS, _EXTENTS_IN_INODE, _ROW = 12, 4, 12


def largest_file(system: Filesystem) -> int:
    """A file of 2 GiB needs a feature that the filesystem may lack."""
    return 2**31 - 1 if system.features & HAS_EXTENTS else _DIRECT_BLOCKS * system.block


def block_map(
    system: Filesystem, inode: Inode, runs: Sequence[Span], store: Callable[[bytes], int]
) -> bytes:
    """Returns the map for these runs of blocks. `store` puts a part of it in a new block."""
    if not system.features & HAS_EXTENTS:
        return b"".join(struct.pack("<I", block) for run in runs for block in range(*run))
    rows, first = [], 0
    for start, end in runs:
        rows.append(struct.pack("<IHHI", first, end - start, *divmod(start, 1 << 32)))
        first += end - start
    if len(rows) <= _EXTENTS_IN_INODE:
        return _node(rows, _EXTENTS_IN_INODE, depth=0)
    a_leaf, leaves = system.block // _ROW - 1, []
    if len(rows) > _EXTENTS_IN_INODE * a_leaf:
        raise NoRoom
    for at in range(0, len(rows), a_leaf):
        leaf = _node(rows[at : at + a_leaf], a_leaf, depth=0)
        if system.seed is not None:
            leaf += seeded_sum(system.seed, inode, leaf).to_bytes(4, "little")
        leaves.append(rows[at][:4] + store(leaf).to_bytes(8, "little"))
    return _node(leaves, _EXTENTS_IN_INODE, depth=1)


def _node(rows: Sequence[bytes], room: int, depth: int) -> bytes:
    header = struct.pack("<4H4x", EXTENT_MAGIC, len(rows), room, depth)
    return header + b"".join(rows).ljust(room * _ROW, b"\0")
