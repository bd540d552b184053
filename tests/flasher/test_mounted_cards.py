"""`verify` of a card that a desktop has mounted. Linux itself mounts the ext4."""

import pytest

from assets.core.errors import DeckError
from assets.files.on_card import CardFiles, RootFile
from flasher.image.layout.fat import geometry
from tests.flasher.kit import check, file_card, mbr, saved, write
from tests.rig.fixtures import MIB, tool
from tests.support import need

ROOT = 2 * MIB
FILES = CardFiles([RootFile("/etc/hook", b"the hook")], {"settings": b"the settings"})


def dirty_image(folder, options):
    """Its FAT has the flag that a power cut leaves."""
    need("mkfs.vfat", "mcopy", "mke2fs", "mount", root=True)
    (folder / "root/etc").mkdir(parents=True)
    saved(folder / "root/etc/hostname", b"the name")
    tool("mke2fs", "-qtext4", options, "-d", folder / "root", folder / "ext", "8M")
    tool("mkfs.vfat", "-C", folder / "fat", 1024)
    tool("mcopy", "-i", folder / "fat", saved(folder / "BOOT.BIN", b"the loader"), "::")
    fat = bytearray((folder / "fat").read_bytes())
    fat[geometry(bytes(fat[:512])).dirty_flag] = 1
    table = mbr((0x01, MIB, MIB), (0x83, ROOT, 8 * MIB)).ljust(MIB, b"\0")
    return saved(folder / "card.img", table + fat + (folder / "ext").read_bytes())


def flip(card, at):
    data = bytearray(card.read_bytes())
    data[at] ^= 1
    saved(card, data)


@pytest.mark.slow
@pytest.mark.parametrize(("options", "ready"), [("-b4096", False), ("-b1024", True)])
def test_a_mount_is_reported_as_that_and_damage_still_fails(tmp_path, options, ready):
    image, card = dirty_image(tmp_path, options), file_card(tmp_path / "card", 12 * MIB)
    assert not write(image, card, exact=True, ready=(lambda _: [FILES]) if ready else None).error

    def fails_with_a_bit_flipped(at):
        flip(card, at)
        with pytest.raises(DeckError) as caught:
            check(image, card)
        flip(card, at)
        return caught.value.kind == "card-differs"

    fresh = check(image, card)
    assert (fresh.ready, fresh.mounted) == (ready, False)
    data = card.read_bytes()
    assert fails_with_a_bit_flipped(data.index(b"\xc0\x3b\x39\x98") + 9000)  # in the journal
    slot = data.index(b"BOOT    BIN")
    flip(card, slot + 18)  # the day of its last reading
    assert check(image, card).mounted

    (tmp_path / "mnt").mkdir()
    tool("mount", "-o", f"loop,offset={ROOT},strictatime", card, tmp_path / "mnt")
    try:
        tool("grep", "-r", "the", tmp_path / "mnt")
    finally:
        tool("umount", tmp_path / "mnt")
    assert "mounting it" in check(image, card).holds
    with pytest.raises(DeckError, match="only in"):
        check(image, card, exact=True)
    places = [slot + 28, data.index(b"the hook" if ready else b"the name")]
    # The last is the time of mounting, whose checksum shows that Linux did not write it.
    assert all(map(fails_with_a_bit_flipped, [*places, ROOT + 1024 + 0x2C]))
