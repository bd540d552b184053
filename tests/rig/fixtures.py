"""The rig as pytest fixtures: a small real image, and block devices that act as SD cards."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import SYSTEM_PATH, need

RIG = Path(__file__).parent
MIB = 1 << 20


def tool(*words, stdin=None):
    """Runs a system program, which must succeed, and returns what it printed."""
    done = subprocess.run(
        list(map(str, words)),
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": SYSTEM_PATH},
    )
    assert done.returncode == 0, f"{words}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def same_files(image, device):
    need("fsck.vfat", "e2fsck", "losetup", root=True)
    assert tool(RIG / "same-files", image, device).startswith("same")


@dataclass
class RigImage:
    img: Path
    zip: Path
    md5: str

    @classmethod
    def at(cls, folder):
        md5 = (folder / "card.zip.md5").read_text().split()[0]
        return cls(folder / "card.img", folder / "card.zip", md5)


def make_image(folder, *options):
    tool(sys.executable, RIG / "make-image", folder, *options)
    return RigImage.at(folder)


@dataclass
class Card:
    folder: Path
    device: str

    @classmethod
    def insert(cls, folder, **options):
        """Takes the options of `sdcard insert`, with underscores for hyphens."""
        flags = [
            f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}"
            for name, value in options.items()
        ]
        return cls(folder, tool(sys.executable, RIG / "sdcard", "insert", folder, *flags))

    def remove(self):
        tool(sys.executable, RIG / "sdcard", "remove", self.folder)

    def stats(self):
        return json.loads((self.folder / "mnt/stats").read_text())

    def read(self, at, count):
        """What the card holds, even when it has been pulled out or hangs."""
        with (self.folder / "store").open("rb") as store:
            store.seek(at)
            return store.read(count).translate(bytes(value ^ 0xA5 for value in range(256)))


@pytest.fixture(scope="session")
def small_image(tmp_path_factory):
    need("mkfs.vfat", "mcopy", "mke2fs", "debugfs", "sfdisk")
    return make_image(tmp_path_factory.mktemp("image"), "--boot=40", "--root=40", "--used=0.1")


@pytest.fixture
def insert_card(tmp_path_factory):
    """Inserts a used card, by default of 256 MiB and with no speed limit."""
    need("cc", "pkg-config", "fusermount3", "losetup", root=True)
    built = tmp_path_factory.getbasetemp() / "cardfs"
    cards = []

    def insert(**options):
        folder = tmp_path_factory.mktemp("card")
        if built.exists():
            shutil.copy(built, folder)
        cards.append(Card.insert(folder, **{"size": 256 * MIB, "write": 0, "read": 0, **options}))
        shutil.copy(folder / "cardfs", built)
        return cards[-1]

    yield insert
    for card in cards:
        card.remove()
        (card.folder / "store").unlink()
