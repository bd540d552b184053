"""What a write leaves of the card's earlier contents, by a search of the raw device."""

import contextlib
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from assets.core.errors import Cancelled, DeckError
from assets.core.events import Note, Progress
from assets.files.on_card import FOLDER, ON_FAT, CardFiles
from demos.agent import files
from flasher.host.drives import file_drive
from flasher.writer import card as writing
from flasher.writer.disk import Disk
from flasher.writer.messages import Tally
from tests.flasher.kit import DIRT, file_card, has_table, plain_image, saved, write
from tests.rig import booted
from tests.rig.fixtures import MIB, same_files, tool
from tests.support import dpudeck, need

pytestmark = pytest.mark.slow

KEY, HOLIDAY = b"psk=0f1e2d3c4b5a69788796a5b4c3d2e1f0", b"a holiday photograph" * 4096
CARD = 160 * MIB


def left_on(card, secrets):
    data = Path(card).read_bytes()
    return [secret for secret in secrets if secret in data]


def flash(image, device, *options):
    run = dpudeck("flash", image, "--to", device, "--allow-fixed", "--yes", "--json", *options)
    assert run.status == 0, run.out
    return run.result["cards"][0], " ".join(note["text"] for note in run.events("note"))


def ready(image):
    secrets = b'{"format": 1, "host_keys": "%s", "wifi": "%s"}' % (b"x" * 6000, KEY)
    return [CardFiles([], {"clip.avi": bytes(3 * MIB), ON_FAT: secrets})]


@pytest.fixture
def tiny(tmp_path):
    """An image that covers none of the earlier one's files."""
    return saved(tmp_path / "tiny.img", plain_image(MIB))


@pytest.fixture
def card(small_image, tmp_path):
    card = tmp_path / "card"
    tool("cp", "--sparse=always", small_image.img, card)
    os.truncate(card, CARD)
    return card


@pytest.fixture
def boot(card, tmp_path):
    need("losetup", "mount", "resize2fs", root=True)
    return booted.running(card, tmp_path / "root")


@pytest.fixture
def secrets(card, boot):
    """Makes `card` one that has booted. Its files lie past the image's end."""
    with boot as root:
        tool("fallocate", "--length=50M", root / "clip")
        files.write(root / "photo", HOLIDAY)
        made = booted.put_secrets(root)
    assert left_on(card, made) == made
    return made


@pytest.mark.parametrize("options", [(), ("--exact",)], ids=str)
def test_a_card_that_cannot_discard_loses_its_secrets(
    options, card, secrets, small_image, insert_card
):
    device = insert_card(size=CARD).device
    tool("dd", f"if={card}", f"of={device}", "bs=1M", "conv=fsync")
    result, said = flash(small_image.zip, device, *options)
    assert left_on(device, [*secrets, HOLIDAY[:4000]]) == [HOLIDAY[:4000]]
    assert (result["overwritten"] > 0, result["discarded"]) == (True, 0)
    assert "overwrote the old keys" in said and "old data may remain" in said
    assert "discarded" not in said and "could not search" not in said
    same_files(small_image.img, device)


def test_a_card_that_can_discard_loses_the_rest_too(card, secrets, small_image):
    device = tool("losetup", "--find", "--show", card)
    try:
        result, said = flash(small_image.zip, device)
        assert left_on(device, [*secrets, HOLIDAY[:4000]]) == []
        assert result["discarded"] == CARD - MIB - result["written"] - result["unchanged"]
        assert "no secure erase" in said and "may remain" not in said
        same_files(small_image.img, device)
    finally:
        tool("losetup", "--detach", device)


@pytest.mark.parametrize("synced", [False, True])
def test_a_file_is_found_by_its_name_though_only_the_journal_has_it(synced, card, boot, tiny):
    with boot as root:
        # Neither begins as the files that dpudeck writes do.
        files.write(root / "etc/wpa_supplicant.conf", b"# edited\n" + KEY)
        files.write(root / "home/root/.wpa_supplicant.conf.new", b"# edited\n" + KEY)
        if synced:
            tool("sync", "--file-system", root)
    assert card.read_bytes().count(KEY) == 2
    assert not write(tiny, card).error
    assert not left_on(card, [KEY])


@pytest.mark.parametrize(
    "text", [b"ctrl_interface=\n%s", b"daemon:*:19000:0:99999:7:::\nubuntu:%s:1::::::\n"]
)
def test_a_key_is_found_when_all_the_files_around_it_were_deleted_too(text, card, boot, tiny):
    with boot as root:
        for name in range(60):
            files.write(root / f"note {name}", text % KEY if name == 59 else "note")
        for note in root.glob("note *"):
            note.unlink()
        tool("sync", "--file-system", root)
    assert left_on(card, [KEY])
    assert not write(tiny, card).error
    assert not left_on(card, [KEY])


@pytest.mark.parametrize("fate", ["unbooted", "dirty", "deleted", "folder deleted"])
def test_a_ready_cards_secrets_file_is_overwritten(fate, card, small_image, tiny):
    assert not write(small_image.img, card, ready=ready).error
    volume = f"{card}@@{MIB}"
    if fate == "dirty":
        with card.open("r+b") as file:
            os.pwrite(file.fileno(), b"\1", MIB + 65)
    elif fate == "deleted":
        tool("mdel", "-i", volume, f"::{FOLDER}/{ON_FAT}")
    elif fate == "folder deleted":
        tool("mdeltree", "-i", volume, f"::{FOLDER}")
    assert left_on(card, [KEY])
    assert not write(tiny, card).error
    assert not left_on(card, [KEY])


def test_each_card_of_a_run_loses_its_own(card, secrets, small_image, tiny, tmp_path):
    other, blank = file_card(tmp_path / "other", 81 * MIB), file_card(tmp_path / "blank")
    assert not write(small_image.img, other, ready=ready).error
    result = write(tiny, blank, card, file_card(tmp_path / "small", 4096), other)
    assert [each.overwritten > 0 for each in result.cards] == [False, True, False, True]
    assert left_on(card, secrets) + left_on(other, [KEY]) == []


def test_the_secrets_go_before_the_table_does(card, secrets, tiny, insert_card):
    failing = insert_card(size=CARD)
    tool("dd", f"if={card}", f"of={failing.device}", "bs=1M", "conv=fsync")
    for limit, keeps_table in ((4096, True), (200_000, False)):
        failing.remove()
        failing = failing.insert(failing.folder, size=CARD, write=0, read=0, fail_after=limit)
        assert write(tiny, failing).error.kind == "card-failed"
        assert has_table(failing) == keeps_table
        assert bool(booted.places_in_store(failing.folder / "store", secrets)) == keeps_table


def test_the_secrets_of_an_unfinished_ready_card_go_at_the_next_write(card, small_image):
    cancel = threading.Event()

    def stop(event):
        if isinstance(event, Progress) and event.task == "Read back":
            cancel.set()

    with pytest.raises(Cancelled):
        write(small_image.img, card, ready=ready, emit=stop, cancel=cancel)
    assert left_on(card, [KEY]) and not has_table(card)
    assert not write(small_image.img, card).error
    assert not left_on(card, [KEY])


@pytest.mark.parametrize(
    "damage",
    [
        "sif /etc block[0] 7",
        "sif /etc block[5] 0xfffffff0",
        # An extent tree that is five deep, over blocks that hold anything.
        "sif /etc block[1] 0x50004",
        "feature needs_recovery\nssv journal_inum 2",
        "ssv inodes_per_group 0",
    ],
)
def test_a_damaged_filesystem_is_reported_and_written_over(damage, card, small_image):
    tool("debugfs", "-w", "-f", "-", f"{card}?offset={booted.root_of(card)}", stdin=damage)
    events = []
    assert not write(small_image.img, card, emit=events.append).error
    [note] = [event for event in events if isinstance(event, Note)]
    assert (note.level, "could not search" in note.text) == ("warning", True)


class Discarding(Disk):
    """A file as a card that also discards `spill` bytes more."""

    spill = 0

    def discard(self, start, length):
        self.write(start, bytes(length + self.spill))
        return True


@contextlib.contextmanager
def used_card(path, size):
    descriptor = os.open(file_card(path, size), os.O_RDWR)
    with contextlib.closing(Discarding(descriptor, file_drive(path), lambda: None)) as disk:
        card = writing.Card(disk, tally := Tally(0))
        for at in (MIB, 3 * MIB):
            card.put(at, DIRT * MIB)
        yield card, tally


def test_a_discard_that_harms_what_was_already_right_fails_the_card(tmp_path):
    with used_card(tmp_path / "card", 8 * MIB) as (card, _), pytest.raises(DeckError) as caught:
        card.disk.spill = 4096
        card.discard_rest()
    assert caught.value.kind == "verify-failed"


def test_a_slow_discard_is_cut_short_and_counted_so(tmp_path, monkeypatch):
    with used_card(tmp_path / "card", 8 * MIB) as (card, tally):
        # A second passes at each look at the clock.
        clock = iter(range(int(card._began), 1 << 60))
        monkeypatch.setattr(writing, "time", SimpleNamespace(monotonic=lambda: next(clock)))
        card.discard_rest()
    assert (tally.discarded, tally.left) == (2 * MIB - 65536, 3 * MIB)
