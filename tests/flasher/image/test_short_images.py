"""Images that end before their last partition does, or go on after it."""

import gzip
import struct
import threading

import pytest

from assets.core.errors import Refused
from assets.core.events import ignore
from flasher.image.inspect import inspect
from flasher.image.pinned import StoredFile
from tests.flasher.kit import file_card, mbr, saved, untouched, write
from tests.rig.fixtures import MIB, tool
from tests.support import need

SIZE = 6 * MIB


def ext4(folder, *requests):
    need("mke2fs", "debugfs")
    tool("mke2fs", "-q", "-t", "ext4", "-b", 4096, "-O", "^has_journal", folder / "fs", "6M")
    for request in requests:
        tool("debugfs", "-w", "-R", request, folder / "fs")
    return (folder / "fs").read_bytes()


def fat(folder, content=b""):
    need("mkfs.vfat", "mcopy")
    tool("mkfs.vfat", "-C", folder / "fs", SIZE // 1024)
    tool("mcopy", "-i", folder / "fs", saved(folder / "file", content), "::")
    return (folder / "fs").read_bytes()


def big(folder):
    return saved(folder / "big", b"x" * (9 * MIB // 2))


def squashfs(length):
    return (b"hsqs".ljust(40, b"\0") + struct.pack("<Q", length)).ljust(SIZE, b"\1")


def on_card(volume, length=SIZE):
    return mbr((0x83, MIB, length)).ljust(MIB, b"\0") + volume


def inspected(path, data):
    notes = []
    image = inspect(StoredFile.at(saved(path, data)), "", notes.append, threading.Event())
    return image, [note.text for note in notes if hasattr(note, "text")]


WHOLE_ENOUGH = {
    "free blocks": lambda folder: on_card(ext4(folder))[: -300 * 512],
    "a last free sector": lambda folder: on_card(ext4(folder))[:-512],
    "free clusters": lambda folder: on_card(fat(folder))[: -300 * 512],
    "past an unclean ext4": lambda folder: on_card(ext4(folder, "ssv state 0"), SIZE + MIB),
    "past a SquashFS": lambda folder: on_card(squashfs(MIB))[: 2 * MIB + 100],
    "free blocks, with no table": lambda folder: ext4(folder)[:-MIB],
}
CUT = {
    "a file in ext4": lambda folder: on_card(ext4(folder, f"write {big(folder)} big"))[: -2 * MIB],
    "blocks of an unclean ext4": lambda folder: on_card(ext4(folder, "ssv state 0"))[:-MIB],
    "a bitmap": lambda folder: on_card(ext4(folder))[: MIB + 8192],
    "a file of zeros": lambda folder: on_card(fat(folder, bytes(5 * MIB + 100)))[:-MIB],
    "part of a SquashFS": lambda folder: on_card(squashfs(2 * MIB))[: 3 * MIB - 1],
    "an unknown filesystem": lambda folder: on_card(bytes(SIZE))[:-512],
    "a file, with no table": lambda folder: fat(folder, bytes(5 * MIB))[: 2 * MIB],
    "a whole partition": lambda folder: (
        mbr((0x83, MIB, SIZE), (0x83, MIB + SIZE, MIB)).ljust(MIB, b"\0") + ext4(folder)
    ),
}


@pytest.mark.parametrize("lacking", WHOLE_ENOUGH)
def test_an_image_that_lacks_only_free_space_passes_with_a_note(lacking, tmp_path):
    data = WHOLE_ENOUGH[lacking](tmp_path)
    image, notes = inspected(tmp_path / "x.img", data)
    assert image.size == len(data) < image.need
    assert f"ends {image.need - image.size:,} bytes before" in notes[0]


@pytest.mark.parametrize("lacking", CUT)
def test_an_image_that_lacks_anything_in_use_is_refused(lacking, tmp_path):
    with pytest.raises(Refused) as caught:
        inspected(tmp_path / "x.img", CUT[lacking](tmp_path))
    assert caught.value.kind == "incomplete-image"


def test_the_card_must_hold_the_partitions_and_gets_a_sound_filesystem(tmp_path):
    data = on_card(ext4(tmp_path))[: -300 * 512]
    path = saved(tmp_path / "x.gz", gzip.compress(data, 1))
    small, fitting = file_card(tmp_path / "small", len(data)), file_card(tmp_path / "fit", 7 * MIB)
    result = write(path, small, fitting)
    assert [card.error and card.error.kind for card in result.cards] == ["too-small", None]
    assert untouched(small)
    tool("e2fsck", "-fn", f"{fitting}?offset={MIB}")


@pytest.mark.parametrize(
    ("tail", "kept"), [(b"", 0), (b"boot", 4), (bytes(MIB) + b"!", None)], ids=range(3)
)
def test_only_zeros_after_the_last_partition_may_be_left_out(tail, kept, tmp_path):
    data = (on_card(b"\1" * MIB, MIB) + tail).ljust(4 * MIB, b"\0")
    image, _ = inspected(tmp_path / "x.gz", gzip.compress(data, 1))
    fitted = image.fitted(3 * MIB, ignore)
    assert b"".join(fitted.chunks()) == (data if kept is None else data[: 2 * MIB + kept])
    assert image.fitted(2 * MIB - 512, ignore) is image.fitted(4 * MIB, ignore) is image
