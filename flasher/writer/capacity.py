"""Whether a card stores as much as it claims, in about a second.

Counterfeits come in two kinds. One drops writes past its real size: a tag near the end shows
that. The other wraps, so that addresses a multiple of the real size apart are the same cell. Tags
at chosen spots meet only for convenient sizes, so a band of tags is written at the start instead,
and the upper half is read at steps of the band's length. Whatever the real size, some multiple
of it lies in that half, and one of the steps lands on the band's echo.
"""

import bisect
import math
import os

from assets.core.errors import DeckError
from assets.core.text import size
from flasher.image.layout.table import HEAD
from flasher.writer.disk import BLOCK, Disk

_TAG = 512
_SPOTS = 16
# The bytes that a card writes in the time of one small read, at 20 MB/s and 2,500 reads a second.
_READ_COST = 8192


def check_capacity(disk: Disk, extent: int) -> None:
    """Leaves tags only between HEAD and `extent`, which the image is about to cover."""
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
