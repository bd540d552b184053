"""Writing one card: only what differs, then read back, and the partition table last."""

import bisect
import contextlib
import itertools
import math
import os
import time
from collections.abc import Iterator

from xxhash import xxh3_128_digest

from assets.core.errors import DeckError
from assets.core.text import size
from flasher.image.layout.reader import Span, merged
from flasher.image.layout.table import HEAD
from flasher.writer.disk import BLOCK, Disk
from flasher.writer.messages import Tally

_TAG = 512
_SPOTS = 16
# The bytes that a card writes in the time of one small read, at 20 MB/s and 2,500 reads a second.
_READ_COST = 8192
_TAIL = 1 << 20  # holds an old backup GPT, and RAID and ZFS labels
_GRAIN = 64 * 1024
_SAMPLE_EVERY = 8
_DISCARD_STEP = 64 << 20
# Some cards take minutes to discard. They get this share of the write's time, or these seconds.
_DISCARD_SHARE, _DISCARD_S = 0.03, 2
WRITE_AGAIN = (
    "Write it again, unless it has been in use. A card also changes once it has booted, is pulled"
    " out while mounted, or gets files, as it does unasked from Windows and macOS."
)


class Card:
    def __init__(self, disk: Disk, tally: Tally) -> None:
        self.disk = disk
        self._tally = tally
        self._written: list[tuple[int, int, bytes]] = []
        self._held: dict[int, bytes] = {}
        self._misses = 0
        self._tail = max(0, disk.size - _TAIL) // BLOCK * BLOCK
        self._covered = [Span(0, HEAD), Span(self._tail, disk.size)]
        self._began = time.monotonic()

    def erase(self, extent: int, secrets: list[Span]) -> None:
        # First, since a later write could not find them without the table.
        for start, end in secrets:
            self._clear(start, end - start)
        self.disk.flush()
        for start, end in secrets:
            if self.disk.read(start, end - start).strip(b"\0"):
                raise faulty(self.disk, start, end - start)
        self._clear(0, HEAD)
        check_capacity(self.disk, extent)
        self._clear(self._tail, _TAIL + BLOCK)
        self.disk.flush()

    def hold(self, start: int, data: bytes) -> None:
        self._cover(start, data)
        self._held[start] = data

    def put(self, start: int, data: bytes) -> None:
        self._cover(start, data)
        self._tally.unchanged += len(data) - sum(
            self._write(start + span.start, data[span.start : span.end])
            for span in self._changes(start, data)
        )

    def discard_rest(self) -> None:
        """Discards what lies between and after the image's parts, from the card's start on."""
        now, tally = time.monotonic(), self._tally
        deadline = now + max(_DISCARD_S, _DISCARD_SHARE * (now - self._began))
        gaps = [Span(a.end, b.start) for a, b in itertools.pairwise(merged(self._covered))]
        tally.left = sum(end - start for start, end in gaps)
        for start, end in itertools.chain.from_iterable(map(_steps, gaps)):
            if time.monotonic() > deadline or not self._discard(start, end):
                return
            # Linux may report success for a request that the device ignored. So until a discard
            # is seen to work, it is repeated over a block that is surely not blank.
            if not tally.discarded:
                self.disk.write(end - BLOCK, b"\x55" * BLOCK)
                self._discard(start, end)
            if set(self.disk.read(end - BLOCK, BLOCK)) in ({0}, {0xFF}):
                tally.discarded += end - start
                tally.left -= end - start

    def finish(self) -> None:
        self.read_back()
        try:
            for start, data in sorted(self._held.items(), reverse=True):
                self._write(start, data)
            self.read_back()
        except DeckError:
            for start, data in self._held.items():
                with contextlib.suppress(DeckError):
                    self._clear(start, len(data))
                    self.disk.flush()
            raise

    def compare(self, start: int, data: bytes) -> None:
        require_same(self.disk.path, start, self.disk.read(start, len(data)), data)
        self._tally.unchanged += len(data)

    def _cover(self, start: int, data: bytes) -> None:
        end = -(-(start + len(data)) // BLOCK) * BLOCK
        self._covered.append(Span(start // BLOCK * BLOCK, end))

    def _discard(self, start: int, end: int) -> bool:
        """Checks both neighbours, since what was already right is not read back."""
        before = {at: self.disk.read(at, BLOCK) for at in (start - BLOCK, end)}
        if not self.disk.discard(start, end - start):
            return False
        for at, data in before.items():
            if self.disk.read(at, BLOCK) != data:
                raise faulty(self.disk, at, BLOCK)
        return True

    def _clear(self, start: int, length: int) -> None:
        self.disk.write(start, bytes(min(length, self.disk.size - start)))

    def _write(self, start: int, data: bytes) -> int:
        self.disk.write(start, data)
        self._written.append((start, len(data), xxh3_128_digest(data)))
        self._tally.written += len(data)
        return len(data)

    def read_back(self) -> None:
        self.disk.flush()
        for start, length, digest in self._written:
            if xxh3_128_digest(self.disk.read(start, length)) != digest:
                raise faulty(self.disk, start, length)
            self._tally.read_back += length
        self._written.clear()

    def _changes(self, start: int, data: bytes) -> list[Span]:
        """Returns the parts of `data` that the card lacks, or all of it when looking does not pay.

        A card reads about four times as fast as it writes, so it pays while a quarter matches.
        """
        if self._misses and not self._sample_matches(start, data):
            self._misses += 1
            return [Span(0, len(data))]
        changes = list(_differences(self.disk.read(start, len(data)), data))
        self._misses = 1 if sum(end - at for at, end in changes) > len(data) * 3 / 4 else 0
        return changes

    def _sample_matches(self, start: int, data: bytes) -> bool:
        if self._misses > _SAMPLE_EVERY and self._misses % _SAMPLE_EVERY:
            return False
        middle = len(data) // 2 // BLOCK * BLOCK
        sample = data[middle : middle + BLOCK]
        return self.disk.read(start + middle, len(sample)) == sample


def require_same(card: str, start: int, found: bytes, wanted: bytes) -> None:
    if found != wanted:
        pairs = enumerate(zip(found, wanted, strict=False))
        at = start + next((index for index, (a, b) in pairs if a != b), len(found))
        message = f"{card} differs from the image at byte {at:,}."
        raise DeckError("card-differs", message, WRITE_AGAIN)


def _steps(gap: Span) -> Iterator[tuple[int, int]]:
    """Cuts at round addresses, since a card discards only whole erase blocks."""
    cuts = range(gap.start // _DISCARD_STEP * _DISCARD_STEP, gap.end, _DISCARD_STEP)
    return itertools.pairwise([gap.start, *cuts[1:], gap.end])


def _differences(found: bytes, data: bytes) -> Iterator[Span]:
    begun = None
    for at in range(0, len(data), _GRAIN):
        if found[at : at + _GRAIN] != data[at : at + _GRAIN]:
            begun = at if begun is None else begun
        elif begun is not None:
            yield Span(begun, at)
            begun = None
    if begun is not None:
        yield Span(begun, len(data))


def check_capacity(disk: Disk, extent: int) -> None:
    """Raises unless the card stores as much as it claims. It takes about a second.

    Counterfeits come in two kinds. One drops writes past its real size: a tag near the end shows
    that. The other wraps, so that addresses a multiple of the real size apart are the same cell.
    Tags at chosen spots meet only for convenient sizes, so a band of tags is written at the start
    instead, and the upper half is read at steps of the band's length. Whatever the real size, some
    multiple of it lies in that half, and one of the steps lands on the band's echo.

    Tags are left only between HEAD and `extent`, which the image is about to cover.
    """
    tags = _Tags(disk)
    last = disk.size - BLOCK
    band = min(math.isqrt(disk.size * _READ_COST), disk.size // 4) // BLOCK * BLOCK
    if HEAD + band > last - BLOCK:
        return
    steps = (last * step // _SPOTS // BLOCK * BLOCK for step in range(1, _SPOTS))
    spots = [*(at for at in steps if HEAD + band <= at <= last - BLOCK), last]
    outside = max(HEAD, extent // BLOCK * BLOCK)
    before = {at: disk.read(at, BLOCK) for at in spots}
    if outside < HEAD + band:
        before[outside] = disk.read(outside, HEAD + band - outside)

    for at in spots:
        tags.write(at, BLOCK)
    tags.write(HEAD, band)  # last, to push the spots out of any cache in the card
    disk.flush()
    for at in [*spots, *range(last, disk.size // 2 - band, -band)]:
        if distance := tags.echo(at):
            raise _counterfeit(disk, tags.period(distance, band), "wraps around")
    if not tags.kept(last):
        first_lost = bisect.bisect(range(0, last, BLOCK), False, key=tags.loses) * BLOCK
        raise _counterfeit(disk, first_lost, "loses what is written")
    for at in spots:
        if not tags.kept(at):
            raise faulty(disk, at, BLOCK)
    for at, data in before.items():
        disk.write(at, data)


def faulty(disk: Disk, start: int, length: int) -> DeckError:
    return DeckError(
        "verify-failed",
        f"{disk.path} does not hold what was written between bytes {start:,} and"
        f" {start + length:,}.",
        "The card or its reader is faulty. Use another.",
    )


def _counterfeit(disk: Disk, real: int, how: str) -> DeckError:
    return DeckError(
        "counterfeit",
        f"{disk.path} is counterfeit or worn out: it claims {size(disk.size)}, but {how} from"
        f" byte {real:,} ({size(real)}).",
        "Use another card. The first boot grows the filesystem, so this one would lose files.",
    )


class _Tags:
    """Each tag is this run's random mark, followed by the address that it was written to."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._mark = os.urandom(16)

    def write(self, start: int, length: int) -> None:
        self._disk.write(start, self._expected(start, length))

    def kept(self, start: int) -> bool:
        return self._disk.read(start, BLOCK) == self._expected(start, BLOCK)

    def loses(self, start: int) -> bool:
        self.write(start, BLOCK)
        return not self.kept(start)

    def echo(self, start: int) -> int:
        """Returns how far from `start` the tag found there was written; 0 for its own, or none."""
        data = self._disk.read(start, BLOCK)
        at = data.find(self._mark)
        address = data[at + 16 : at + 24]
        # The address is stored twice, so that one wrong bit is not taken for an echo.
        if at < 0 or address != data[at + 24 : at + 32]:
            return 0
        return abs(start + at - int.from_bytes(address))

    def period(self, distance: int, band: int) -> int:
        """The real size: the smallest divisor of `distance` at which the band comes again."""
        sizes = (distance // parts for parts in range(distance // band, 1, -1))
        divisors = (real for real in sizes if distance % real == 0)
        inside = HEAD + band // 2
        return next((n for n in divisors if self.echo((inside + n) // BLOCK * BLOCK)), distance)

    def _expected(self, start: int, length: int) -> bytes:
        places = range(start, start + length, _TAG)
        return b"".join((self._mark + at.to_bytes(8) * 2).ljust(_TAG, b"\0") for at in places)
