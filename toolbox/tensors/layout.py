"""How a tensor lies in the processor's memory. Sizes only, so that NumPy can load late."""

import math
import re
from dataclasses import dataclass

from assets.core.errors import Misuse, Refused

MOST_VALUES = 50_000_000
RAW = (".bin", ".raw")
# The types of a raw file, as NumPy names them, then MATLAB's names for two of them.
TYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float16", "float32", "float64")
TYPES_IN_MATLAB = ("single", "double")

_SHAPE = re.compile(r"(?:\s*(?:[x×*,]|-?by-?)\s*|\s+)".join([r"([0-9]{1,9})"] * 3))


@dataclass(frozen=True)
class Layout:
    x: int
    y: int
    z: int
    threads: int
    frames: int = 1

    @property
    def lanes(self) -> int:
        """Returns the values moved per clock: the threads' root, up to a power of two."""
        return 1 << math.isqrt(self.threads - 1).bit_length()

    @property
    def padded_z(self) -> int:
        return -(-self.z // self.lanes) * self.lanes

    @property
    def shape(self) -> tuple[int, ...]:
        return (*([self.frames] if self.frames > 1 else []), self.x, self.y, self.z)

    def values(self, padded: bool) -> int:
        return self.frames * self.x * self.y * (self.padded_z if padded else self.z)

    def describe(self, padded: bool) -> str:
        frames = f"{self.frames} frames of " if self.frames > 1 else ""
        padding = f" padded to {self.x}x{self.y}x{self.padded_z}" if padded else ""
        return f"{frames}{self.x}x{self.y}x{self.z}{padding}"

    @property
    def caveat(self) -> str:
        """Returns a warning if the threads leave some lanes idle, or else nothing."""
        if self.lanes**2 == self.threads:
            return ""
        return (
            f"With {self.threads} threads, not all of the {self.lanes} values moved per clock are "
            "used, and the public documents do not say which stay empty. dpudeck takes the "
            "padding to be the last planes."
        )


def parse_layout(shape: str, threads: int, frames: int = 1) -> Layout:
    sides = _SHAPE.fullmatch(shape.lower().strip("[]() "))
    if not sides or not all(map(int, sides.groups())):
        raise Misuse(
            "bad-shape",
            f"'{shape}' is not a shape.",
            "Give three sizes above zero, such as 10x10x5. Frames are counted apart (--frames).",
        )
    if threads < 1 or frames < 1:
        message = "The numbers of threads and frames must be 1 or more."
        raise Misuse("bad-count", message, "The threads are the processor's ConvThreadNumber.")
    layout = Layout(int(sides[1]), int(sides[2]), int(sides[3]), threads, frames)
    if layout.values(padded=True) > MOST_VALUES:
        raise Refused(
            "too-large",
            f"{layout.describe(padded=True)} is over the limit of {MOST_VALUES:,} values.",
            "Check the shape, or convert fewer frames at a time.",
        )
    return layout
