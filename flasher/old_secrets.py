"""Where a card that is about to be written holds the secrets that dpudeck put there.

The search runs without privileges, as a card may hold anything.
"""

import contextlib
import functools
import itertools
import re
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from assets.catalog.platforms import platforms
from assets.core.errors import DeckError
from assets.files.on_card import (
    BEGINNING,
    FOLDER,
    IN_SEED,
    ON_FAT,
    SECRETS,
    SEED_COPIES,
    with_drafts,
)
from flasher.image.layout.ext4 import BlockGroup, Filesystem, is_ext4
from flasher.image.layout.fat import LONG_NAME, SLOT, geometry, is_fat, long_name_in
from flasher.image.layout.reader import Read, Span, Unsure, merged, number, require
from flasher.image.layout.survey import ALIGN
from flasher.image.layout.table import HEAD, PartitionTable, read_table
from flasher.ready.ext4_files import ROOT_INODE, Inode, directory_entries, file_blocks, matches
from flasher.writer_client import WriterClient

_PIECE = 64 * 1024
_LARGEST_FOLDER, _LARGEST_JOURNAL = 1 << 20, 128 << 20
_MOST_RUNS = 1 << 16
# Linux fills an aligned run of this many blocks with small files, from its start.
_SMALL_FILE_RUN = 512

_NEEDS_REPLAY = 0x4
_JOURNAL_MAGIC, _DESCRIPTOR, _COMMIT = 0xC03B3998, 1, 2
_WIDE_TAGS, _SUMS_V2, _SUMS_V3 = 0x2, 0x8, 0x10  # the journal's features
_SAME_UUID, _LAST_TAG = 0x2, 0x8

# Of a folder or of the secrets file. Past this, a chain is a loop or garbage.
_MOST_BYTES = 256 * 1024

# Bounds on one card's search, well above what a board's card needs. A read is ALIGN, a page _PIECE.
_MOST_READS, _MOST_PAGES, _MOST_SPANS = 50_000, 4096, 1024
# 128 MiB, which an ordinary card reads in under 2 s.
_MOST_PIECES = 2048


class OldSecrets(NamedTuple):
    """Where the secrets lie. If `unsure`, a filesystem could not be searched to its end."""

    spans: list[Span]
    unsure: bool


def search_cards(writer: WriterClient, new: PartitionTable) -> dict[int, OldSecrets]:
    """Searches the open cards side by side. A card that fails meanwhile is left out.

    An unfinished write leaves no table. Such a card is searched where the `new` one has partitions.
    """
    paths = {platform.expand(path) for platform in platforms().values() for path in SECRETS}
    patterns, found = [*with_drafts(sorted(paths)), *SEED_COPIES], {}

    def search(index: int) -> None:
        with contextlib.suppress(DeckError):
            found[index] = _Search(writer, index, patterns).run(new)

    with ThreadPoolExecutor(len(writer.cards)) as pool:
        list(pool.map(search, [card.tally.card for card in writer.working]))
    writer.check_cancel()
    return found


class _Search:
    def __init__(self, writer: WriterClient, index: int, patterns: list[str]) -> None:
        self._writer, self._index, self._patterns = writer, index, patterns
        self._size = writer.cards[index].drive.size
        self._page = functools.lru_cache(64)(self._load)
        self._reads = self._pages = self._pieces = 0
        self._spans: list[Span] = []
        self._unsure = False

    def run(self, new: PartitionTable) -> OldSecrets:
        for start, _ in read_table(self._page(0)[:HEAD]).partitions or new.partitions:
            if start + ALIGN <= self._size:
                with self._as_far_as_possible():
                    self._search(Span(start, self._size))
        return OldSecrets(merged(self._spans), self._unsure)

    def _search(self, volume: Span) -> None:
        start = self._read(volume.start, ALIGN)
        if is_fat(start):
            with self._as_far_as_possible():
                self._note(_on_fat(self._read, volume))
        if is_ext4(start):
            root = _OldRoot(self._read, volume)
            with self._as_far_as_possible():
                root.replay_journal()
            for pattern in self._patterns:
                with self._as_far_as_possible():
                    self._note(root.places_of(pattern))
            self._note(root.deleted(self._read_pieces))

    def _read_pieces(self, pieces: list[Span]) -> Iterator[bytes]:
        pieces = pieces[: _MOST_PIECES - self._pieces]
        self._pieces += len(pieces)
        return self._writer.read(pieces, self._index)

    def _note(self, spans: Iterator[Span]) -> None:
        for start, end in spans:
            require(start < self._size and len(self._spans) < _MOST_SPANS)
            end = min(-(-end // ALIGN) * ALIGN, self._size)
            self._spans.append(Span(start // ALIGN * ALIGN, end))

    @contextlib.contextmanager
    def _as_far_as_possible(self) -> Iterator[None]:
        try:
            yield
        except Unsure:
            self._unsure = True

    def _read(self, start: int, length: int) -> bytes:
        self._reads += -(-length // ALIGN)
        require(self._reads <= _MOST_READS and start + length <= self._size)
        pages = range(start // _PIECE, -(-(start + length) // _PIECE))
        return b"".join(map(self._page, pages))[start % _PIECE :][:length]

    def _load(self, page: int) -> bytes:
        self._pages += 1
        require(self._pages <= _MOST_PAGES)
        span = Span(page * _PIECE, min((page + 1) * _PIECE, self._size))
        return b"".join(self._writer.read([span], self._index))


def _on_fat(read: Read, volume: Span) -> Iterator[Span]:
    """Yields the secret files of a ready card, also once they or their folder have been deleted."""
    shape = geometry(read(volume.start, 512))
    table = volume.start + shape.first_table

    def chain(cluster: int, length: int = _MOST_BYTES) -> Iterator[Span]:
        for _ in range(0, min(length, _MOST_BYTES), shape.cluster):
            if not 2 <= cluster < shape.clusters + 2:
                return
            start = volume.start + shape.offset(cluster)
            yield Span(start, start + shape.cluster)
            byte, shift = divmod(cluster * shape.bits, 8)
            following = number(read(table + byte, 4), 0, 4) >> shift
            # A deleted file has lost its chain. A ready card's files lie in one run as a rule.
            cluster = following & shape.entry_mask or cluster + 1

    def entries(folder: Iterable[Span], name: str) -> Iterator[tuple[int, int]]:
        """Yields the first cluster and size. Deleting leaves those, and the long name, in place."""
        listings = (read(start, end - start) for start, end in folder)
        slots = (data[at : at + SLOT] for data in listings for at in range(0, len(data), SLOT))
        for before, slot in itertools.pairwise(itertools.takewhile(lambda slot: slot[0], slots)):
            if before[11] == LONG_NAME and long_name_in([before]) == name:
                yield shape.first_cluster(slot), number(slot, 28, 4)

    fixed_root = Span(volume.start + shape.fixed_root.start, volume.start + shape.data)
    root = [*chain(shape.root_cluster)] if shape.bits == 32 else [fixed_root]
    for cluster, length in itertools.islice(entries(root, IN_SEED), 16):
        yield from chain(cluster, length)
    for folder, _ in itertools.islice(entries(root, FOLDER), 16):
        for cluster, length in entries(chain(folder), ON_FAT):
            yield from chain(cluster, length)


class _OldRoot:
    """A root filesystem as a board left it: grown, and as a rule unplugged while mounted."""

    def __init__(self, read: Read, volume: Span) -> None:
        self._read, self._volume = read, volume
        self._system = Filesystem(volume, read(volume.start + 1024, 1024), any_state=True)
        # From the superblock on the disk, not the journal's. With no mount, nothing was deleted.
        self._last_mounted = number(self._system.header, 0x2C, 4)
        # For a block, where the journal holds its newer contents.
        self._newer: dict[int, int] = {}
        self._listing = functools.cache(self._list)

    def replay_journal(self) -> None:
        """Takes in the changes that had reached only the journal. Nothing is written."""
        if self._system.features & _NEEDS_REPLAY:
            journal = self._inode(self._system.journal_inode)
            require(journal.size <= _LARGEST_JOURNAL)
            self._newer = dict(self._committed(self._blocks(journal, journal.size)))
            header = self._part(0, 1024, 1024)
            self._system = Filesystem(self._volume, header, any_state=True)

    def places_of(self, pattern: str) -> Iterator[Span]:
        """Yields the blocks of the files that match."""
        found = {ROOT_INODE}
        for part in pattern.strip("/").split("/"):
            listings = map(self._listing, found)
            found = {it[name] for it in listings for name in it if matches(name, part)}
        for file in map(self._inode, sorted(found)):
            if stat.S_ISREG(file.mode):
                for block in self._blocks(file, _PIECE):
                    yield Span(self._system.offset(block), self._system.offset(block + 1))

    def deleted(self, read_pieces: Callable[[list[Span]], Iterator[bytes]]) -> Iterator[Span]:
        """Yields the free blocks that begin as a secret does. Each of those files fits in ALIGN.

        Reading all free space would take minutes. So this reads the gaps beside other files, and
        each wholly free run for as long as it looks like small files. `read_pieces` may stop early.
        """
        if not self._last_mounted:
            return
        system, free = self._system, itertools.islice(self._free_runs(), _MOST_RUNS)
        runs = [(system.offset(at), system.offset(at + n), n < _SMALL_FILE_RUN) for at, n in free]
        while runs:
            pieces = [Span(start, min(start + _PIECE, end)) for start, end, _ in runs]
            # Yielded after the round, so that a caller who stops leaves no read pending.
            onward, found = [], []
            for data, (start, end, is_gap) in zip(read_pieces(pieces), runs, strict=False):
                blocks = {
                    at: data[at : at + system.block] for at in range(0, len(data), system.block)
                }
                found += [start + at for at, block in blocks.items() if BEGINNING.match(block)]
                if start + _PIECE < end and (is_gap or any(map(_ends_a_file, blocks.values()))):
                    onward.append((start + _PIECE, end, is_gap))
            yield from (Span(at, at + ALIGN) for at in found)
            runs = onward

    def _free_runs(self) -> Iterator[tuple[int, int]]:
        system = self._system
        # Nothing was ever stored in a group that has no bitmap yet.
        for group in filter(lambda g: g.has_bitmap, map(self._group, range(system.groups))):
            bitmap = self._part(group.bitmap, 0, system.per_group // 8)
            taken = f"{number(bitmap, 0, len(bitmap)):0{system.per_group}b}"[::-1]
            for at in range(0, system.length(group), _SMALL_FILE_RUN):
                base = system.first + group.number * system.per_group + at
                within = taken[at : min(at + _SMALL_FILE_RUN, system.length(group))]
                yield from ((base + run.start(), len(run[0])) for run in re.finditer("0+", within))

    def _part(self, block: int, at: int, length: int) -> bytes:
        """Returns bytes within one block, which lie `at` bytes after the start of `block`."""
        later, at = divmod(at, self._system.block)
        return self._read(
            self._system.offset(self._newer.get(block + later, block + later)) + at, length
        )

    def _group(self, index: int) -> BlockGroup:
        system = self._system
        require(0 <= index < system.groups)
        entry = self._part(system.first + 1, index * system.entry_size, system.entry_size)
        return system.group(index, entry)

    def _inode(self, inode: int) -> Inode:
        group, index = divmod(inode - 1, self._system.inodes)
        table = self._group(group).inode_table
        return Inode(inode, self._part(table, index * self._system.inode_size, 128))

    def _list(self, inode: int) -> dict[str, int]:
        folder = self._inode(inode)
        blocks = self._blocks(folder, _LARGEST_FOLDER) if stat.S_ISDIR(folder.mode) else []
        return {
            entry.text: entry.inode
            for block in blocks
            for entry in directory_entries(self._part(block, 0, self._system.block))
        }

    def _blocks(self, inode: Inode, most_bytes: int) -> list[int]:
        count = -(-min(inode.size, most_bytes) // self._system.block)
        return list(itertools.islice(file_blocks(self._system, inode, self._read_newest), count))

    def _read_newest(self, start: int, length: int) -> bytes:
        return self._part(0, start - self._system.offset(0), length)

    def _committed(self, journal: list[int]) -> Iterator[tuple[int, int]]:
        """Yields each block of each whole transaction, with the block that holds its copy."""
        size = self._system.block
        require(journal)
        magic, first, wanted, start, features = struct.unpack_from(
            ">I16x3I8xI", self._part(journal[0], 0, size)
        )
        require(magic == _JOURNAL_MAGIC)
        step = (12 if features & _WIDE_TAGS else 8) + (2 if features & _SUMS_V2 else 0)
        step = 16 if features & _SUMS_V3 else step
        log = iter(journal[start:] + journal[first:start] if start else ())
        pending: list[tuple[int, int]] = []
        for block in log:
            data = self._part(block, 0, size)
            magic, kind, sequence = struct.unpack_from(">3I", data)
            if (magic, sequence) != (_JOURNAL_MAGIC, wanted):
                return
            if kind == _COMMIT:
                yield from pending
                pending, wanted = [], wanted + 1
            at, flags = 12, 0
            while kind == _DESCRIPTOR and not flags & _LAST_TAG and at + step <= size:
                target, flags = struct.unpack_from(">I2xH", data, at)
                pending.append((target, next(log, 0)))
                at += step + (0 if flags & _SAME_UUID else 16)


def _ends_a_file(block: bytes) -> bool:
    return block.endswith(bytes(16)) and block != bytes(len(block))
