"""The writer on real block devices that misbehave as cards do."""

import contextlib
import re
import threading

import pytest

from assets.core.errors import Cancelled
from assets.core.events import Progress, Step
from flasher import writer_client
from flasher.image.layout.table import HEAD
from tests.flasher.kit import has_table, plain_image, saved, untouched, write
from tests.rig.fixtures import MIB, same_files, tool

IMAGE = plain_image(8 * MIB)
SIXTEEN_GB = 15_931_539_456


@pytest.fixture
def image(tmp_path):
    return saved(tmp_path / "x.img", IMAGE)


def byte_named(error):
    return int(re.search(r"bytes? ([\d,]*\d)", error.message)[1].replace(",", ""))


@pytest.mark.slow
def test_a_dirty_card_gets_the_same_files_and_all_is_read_back(small_image, insert_card):
    card = insert_card()
    result = write(small_image.zip, card, md5=small_image.md5)
    assert not result.error
    moved = card.stats()
    assert result.used <= moved["written"] < result.size / 2
    # Comparing gave up early: only the read-back is left.
    assert result.used <= moved["read"] < result.used + 6 * MIB
    same_files(small_image.img, card.device)


@pytest.mark.parametrize("sector", [512, 4096])
def test_a_length_that_is_not_whole_sectors(sector, insert_card, tmp_path):
    data, card = plain_image(MIB) + b"x" * 410, insert_card(sector=sector)
    assert not write(saved(tmp_path / "x.img", data), card).error
    assert card.read(0, len(data)) == data


def test_a_card_that_is_not_whole_blocks_is_filled_to_its_end(insert_card, tmp_path):
    data = plain_image(4 * MIB + 1536)
    card = insert_card(size=len(data))
    assert not write(saved(tmp_path / "x.img", data), card).error
    assert card.read(0, len(data)) == data


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"fail_after": 5 * MIB}, "card-failed"),
        ({"fail_flush": True}, "card-failed"),
        ({"flip_at": 7 * MIB + 5}, "verify-failed"),
        ({"flip_at": 100}, "verify-failed"),
    ],
    ids=str,
)
def test_a_bad_card_fails_alone_and_has_no_table(fault, kind, image, insert_card):
    bad, good = insert_card(**fault), insert_card()
    result = write(image, bad, good)
    assert [card.error and card.error.kind for card in result.cards] == [kind, None]
    assert result.error.status == 1
    assert not has_table(bad)
    assert good.read(0, len(IMAGE)) == IMAGE


@pytest.mark.slow
def test_a_wrong_bit_on_a_used_card_is_not_taken_for_unchanged(image, insert_card):
    card = insert_card(flip_at=7 * MIB)
    assert [write(image, card).error.kind for _ in range(2)] == ["verify-failed"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("real", [1 << 30, 812_000_256, 7_948_206_080, 15_000_000_512])
@pytest.mark.parametrize("fault", ["real_size", "drop_from"])
def test_a_counterfeit_larger_than_the_image_is_caught(fault, real, image, insert_card):
    card = insert_card(size=SIXTEEN_GB, **{fault: real})
    error = write(image, card).error
    assert error.kind == "counterfeit"
    assert abs(byte_named(error) - real) <= 4096
    assert not has_table(card)


def test_a_locked_card_is_refused(image, insert_card):
    card = insert_card(locked=True)
    error = write(image, card).error
    assert (error.kind, error.status) == ("locked", 3)
    assert untouched(card)


@pytest.mark.slow
def test_a_stalled_card_is_reported_and_dropped(image, insert_card, monkeypatch):
    hung, good, seen = insert_card(hang_after=0), insert_card(), set()
    monkeypatch.setattr(writer_client, "WARN_AFTER_S", 0.3)

    def lose_patience_once_only_the_hung_card_is_left(event):
        if isinstance(event, Step) and event.name == hung.device:
            seen.add(event.state)
        elif isinstance(event, Progress) and event.task == "Read back":
            seen.add(event.total - event.done)
        waiting = {"warning", HEAD} <= seen and "failed" not in seen
        monkeypatch.setattr(writer_client, "GIVE_UP_AFTER_S", 0 if waiting else 10_000)

    result = write(image, hung, good, emit=lose_patience_once_only_the_hung_card_is_left)
    assert [card.error and card.error.kind for card in result.cards] == ["stalled", None]
    assert not has_table(hung)


@pytest.mark.slow
def test_cancel_does_not_wait_for_a_stalled_card(image, insert_card, monkeypatch):
    card, cancel = insert_card(hang_after=0), threading.Event()
    monkeypatch.setattr(writer_client, "WARN_AFTER_S", 1)
    monkeypatch.setattr(writer_client, "GIVE_UP_AFTER_S", 10_000)

    def cancel_at_stall(event):
        if isinstance(event, Step) and event.state == "warning":
            cancel.set()

    with pytest.raises(Cancelled):
        write(image, card, emit=cancel_at_stall, cancel=cancel)


@pytest.mark.slow
def test_progress_follows_a_slow_card(image, insert_card):
    card, cancel, ahead = insert_card(write=2), threading.Event(), []

    def look(event):
        if isinstance(event, Progress) and event.task == "Write" and event.done > MIB:
            ahead.append(event.done - card.stats()["written"])
            cancel.set()

    with pytest.raises(Cancelled, match="will not boot"):
        write(image, card, emit=look, cancel=cancel)
    assert max(ahead) <= 0
    assert not has_table(card)


@pytest.mark.slow
def test_a_card_that_stays_mounted_is_not_called_safe_to_remove(image, insert_card, tmp_path):
    card, steps, point = insert_card(), [], tmp_path / "desktop"
    point.mkdir()

    def mount_as_a_desktop_would(event):
        if isinstance(event, Step):
            steps.append(event)
            if event.detail == "Writing.":
                # The writer has the card to itself, so this mount only bears its name.
                tool("mount", "-t", "tmpfs", card.device, point)
                browsing.enter_context((point / "open").open("w"))

    try:
        with contextlib.ExitStack() as browsing:
            result = write(image, card, emit=mount_as_a_desktop_would)
        assert (result.error, result.cards[0].fields()["ejected"]) == (None, False)
        assert steps[-1].state == "warning"
        assert f"written. Not ejected: it cannot be unmounted from {point}" in steps[-1].detail
    finally:
        again = write(image, card, emit=steps.append)
    assert again.cards[0].fields()["ejected"] and steps[-1].detail.endswith("Safe to remove.")


@pytest.mark.slow
def test_a_closed_lid_is_not_blamed_on_the_card(image, insert_card, sleeping_laptop):
    card, warnings = insert_card(write=8), []

    def close_the_lid(event):
        if isinstance(event, Progress) and event.done > MIB and not sleeping_laptop.slept:
            threading.Timer(0.01, sleeping_laptop.sleep, [65]).start()
        elif isinstance(event, Step) and event.state == "warning":
            warnings.append(event)

    assert (write(image, card, emit=close_the_lid).error, warnings) == (None, [])
    assert sleeping_laptop.slept
