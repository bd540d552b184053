"""The images that the card benchmark writes, made once and kept."""

import functools
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from tests.rig.fixtures import make_image, tool

PACKINGS = ("zip", "gz", "xz", "zst")
# Older xz packs all in one block by default, which only one core can unpack.
XZ_PACKINGS = ("xz", "one-block.xz")
# xz's blocks are the size that `xz -T0` gives by default. Level 1 packs five times as fast.
_PACK = {
    "gz": ["gzip", "-1"],
    "xz": ["xz", "-1", "-T0", "--block-size=24MiB"],
    "one-block.xz": ["xz", "-1", "-T1"],
    "zst": ["zstd", "-q"],
}
# The fastest unpackers at hand. Deflate and one zstd frame cannot be split among cores.
_INFLATE = (
    "import sys, isal.igzip\nwith isal.igzip.open(sys.argv[1]) as f:\n while f.read(1 << 20): pass"
)
_UNPACK = {
    "gz": [sys.executable, "-c", _INFLATE],
    "xz": ["xz", "--test", "-T0"],
    "one-block.xz": ["xz", "--test"],
    "zst": ["zstd", "--test", "-q"],
}


class CardImage:
    """Laid out like Avnet's: a fifth of `mib` is the boot partition."""

    def __init__(self, folder: Path, mib: int, *options: str) -> None:
        self.img = folder / "card.img"
        if not (folder / "card.zip.md5").exists():
            make_image(folder, f"--boot={mib // 5}", f"--root={mib - mib // 5}", *options)
        self._unpacking: dict[str, float] = {}

    def packed(self, packing: str) -> Path:
        if packing == "zip":
            return self.img.with_suffix(".zip")
        if not (path := self.img.with_suffix(f".img.{packing}")).exists():
            with self.img.open("rb") as image, path.with_suffix(".part").open("wb") as draft:
                subprocess.run(_PACK[packing], stdin=image, stdout=draft, check=True)
            path.with_suffix(".part").rename(path)
        return path

    def unpacking_seconds(self, packing: str) -> float:
        packing = "gz" if packing == "zip" else packing  # both hold the same Deflate stream
        if packing not in self._unpacking:
            path, began = self.packed(packing), time.perf_counter()
            tool(*_UNPACK[packing], path)
            self._unpacking[packing] = time.perf_counter() - began
        return self._unpacking[packing]

    @functools.cached_property
    def block_map(self) -> Path:
        if not (path := self.img.with_suffix(".bmap")).exists():
            tool("bmaptool", "create", "-o", path, self.img)
        return path

    @functools.cached_property
    def mapped(self) -> list[tuple[int, int]]:
        root = ElementTree.parse(self.block_map)
        block = int(root.findtext("BlockSize", ""))
        ranges = ((each.text or "").split("-") for each in root.iter("Range"))
        return [(int(ends[0]) * block, (int(ends[-1]) + 1) * block) for ends in ranges]

    @property
    def in_use(self) -> int:
        return sum(end - start for start, end in self.mapped)
