"""The whole write, through the real writer process, on files as cards."""

import gzip
import hashlib
import io
import threading
import zipfile

import psutil
import pytest

from assets.core.errors import Cancelled, DeckError, Misuse, Refused
from assets.core.events import Note, Progress, Step
from dpudeck.flash import FlashRequest, flash
from flasher.image.layout.table import HEAD
from tests.flasher.kit import (
    DIRT,
    Agreeing,
    call,
    check,
    drive_of,
    file_card,
    has_table,
    plain_image,
    saved,
    served,
    untouched,
    write,
    zipped,
)
from tests.rig.fixtures import MIB, tool
from tests.support import need

IMAGE = plain_image(6 * MIB)


@pytest.fixture
def card(tmp_path):
    return file_card(tmp_path / "card")


@pytest.fixture
def image(tmp_path):
    return saved(tmp_path / "x.img", IMAGE)


def md5(data):
    return hashlib.md5(data).hexdigest()


def holds(card, data=IMAGE):
    return card.read_bytes().startswith(data)


def writers():
    children = [child for child in psutil.Process().children() if child.status() != "zombie"]
    return [child for child in children if "flasher/writer" in " ".join(child.cmdline())]


def test_progress_ends_whole_and_success_comes_last(image, card):
    events = []
    result = write(image, card, md5=md5(IMAGE), emit=events.append)
    assert (result.error, result.matched, result.used) == (None, "archive", len(IMAGE))
    assert holds(card)
    for task in ("Write", "Read back"):
        bar = [e for e in events if isinstance(e, Progress) and e.task == task]
        assert [e.done for e in bar] == sorted(e.done for e in bar)
        assert (bar[-1].done, bar[-1].total) == (len(IMAGE), len(IMAGE))
    assert (events[-1].name, events[-1].state) == (str(card), "done")
    assert not writers()


@pytest.mark.slow
def test_free_space_is_skipped_unless_exact(small_image, tmp_path):
    whole = small_image.img.read_bytes()
    card = file_card(tmp_path / "card", len(whole))
    assert write(small_image.zip, card).cards[0].written < len(whole) / 2
    assert check(small_image.zip, card).compared < len(whole) / 2
    with pytest.raises(DeckError, match="differs"):
        check(small_image.zip, card, exact=True)
    assert not write(small_image.zip, card, exact=True).error
    assert card.read_bytes() == whole


def test_verify_names_the_byte_and_writes_nothing(image, tmp_path):
    wrong = IMAGE[:5_000_001] + bytes([IMAGE[5_000_001] ^ 1]) + IMAGE[5_000_002:]
    card = saved(tmp_path / "card", wrong)
    with pytest.raises(DeckError, match="byte 5,000,001") as caught:
        check(image, card)
    assert (caught.value.status, card.read_bytes()) == (1, wrong)


def test_a_used_card_gets_only_what_differs(image, tmp_path):
    card = saved(
        tmp_path / "card", IMAGE[: 4 * MIB] + b"changed" + IMAGE[4 * MIB + 7 :] + DIRT * MIB
    )
    assert write(image, card).cards[0].written < MIB / 2
    assert holds(card)


def test_a_wrong_md5_leaves_the_card_alone(image, card):
    with pytest.raises(Refused, match="MD5"):
        write(image, card, md5="0" * 32)
    assert untouched(card)


def test_one_sector_short_fails_alone_and_an_exact_fit_passes(image, tmp_path):
    short = file_card(tmp_path / "short", len(IMAGE) - 512)
    exact = file_card(tmp_path / "exact", len(IMAGE))
    result = write(image, short, exact)
    assert [card.error and card.error.kind for card in result.cards] == ["too-small", None]
    assert (result.error.kind, result.error.status) == ("cards-failed", 1)
    assert untouched(short) and holds(exact)


@pytest.mark.slow
def test_padding_after_the_last_partition_need_not_fit(tmp_path):
    padded = saved(tmp_path / "x.img", IMAGE + bytes(MIB))
    card = file_card(tmp_path / "card", len(IMAGE))
    assert write(padded, card, exact=True).error.kind == "too-small"
    assert not write(padded, card).error
    assert check(padded, card).compared == len(IMAGE)


def test_a_card_swapped_after_choosing_is_not_written(image, card, tmp_path):
    chosen = drive_of(card)
    file_card(tmp_path / "other").replace(card)
    with pytest.raises(Refused) as caught:
        call(flash, FlashRequest(str(image), (chosen,)), asker=Agreeing())
    assert caught.value.kind == "changed"
    assert untouched(card)


def test_the_image_cannot_be_its_own_card(image):
    assert write(image, image).error.kind == "holds-source"
    assert image.read_bytes() == IMAGE


def test_a_card_named_twice_is_misuse(image, card):
    with pytest.raises(Misuse, match="named twice"):
        call(flash, FlashRequest(source=str(image), devices=(drive_of(card), drive_of(card))))


def test_names_need_not_be_utf8(tmp_path):
    image = saved(tmp_path / "caf\udce9.img", plain_image())
    card = file_card(tmp_path / "cart\udce9")
    assert not write(image, card).error
    assert card.read_bytes().startswith(plain_image())


def test_an_old_gpt_is_cleared(image, card):
    need("sfdisk")
    tool("sfdisk", "-q", card, stdin="label: gpt\n1M,2M\n")
    assert card.read_bytes().count(b"EFI PART") == 2
    assert not write(image, card).error
    assert b"EFI PART" not in card.read_bytes()


def test_both_gpt_headers_wait_for_the_read_back(tmp_path, card):
    need("sfdisk")
    image = saved(tmp_path / "gpt.img", bytes(card.stat().st_size))
    tool("sfdisk", "-q", image, stdin="label: gpt\n1M,2M\n")
    seen = []

    def look(event):
        if event == Step(str(card), "running", "Reading back."):
            seen.append(card.read_bytes().count(b"EFI PART"))

    assert not write(image, card, emit=look).error
    assert seen == [0]
    assert card.read_bytes() == image.read_bytes()


@pytest.mark.parametrize("task", ["Write", "Read back"])
@pytest.mark.parametrize("end", ["cancel", "kill"])
def test_a_write_that_is_cut_short_leaves_no_table(task, end, image, tmp_path):
    card, cancel, events = saved(tmp_path / "card", plain_image(8 * MIB, 1)), threading.Event(), []

    def interrupt(event):
        events.append(event)
        if isinstance(event, Progress) and event.task == task and event.done:
            cancel.set() if end == "cancel" else [writer.kill() for writer in writers()]

    try:
        error = write(image, card, emit=interrupt, cancel=cancel).error
    except Cancelled as cancelled:
        error = cancelled
    assert error.status == (130 if end == "cancel" else 1)
    assert card.read_bytes()[:HEAD] == bytes(HEAD)
    assert not any(isinstance(event, Step) and event.state == "done" for event in events)
    assert not writers()


def test_an_image_that_changes_under_the_write_fails(image, card):
    def change(event):
        if event == Step(str(card), "running", "Writing."):
            saved(image, IMAGE[: 2 * MIB])

    with pytest.raises(DeckError) as caught:
        write(image, card, emit=change)
    assert (caught.value.kind, caught.value.status) == ("source-changed", 1)
    assert not has_table(card)


def test_sleep_is_held_off_and_released_on_error(image, card, tmp_path, monkeypatch):
    stub = saved(tmp_path / "systemd-inhibit", b'#!/bin/sh\n/bin/cat\necho released > "$0.log"\n')
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    held = []

    def look(event):
        lines = (child.cmdline() for child in psutil.Process().children())
        held.append(any(str(stub) in line for line in lines))

    with pytest.raises(Refused):
        write(image, card, md5="0" * 32, emit=look)
    assert held and all(held)
    assert stub.with_suffix(".log").read_text() == "released\n"


class Pipe(io.BytesIO):
    """Makes zipfile put the sizes after the data."""

    def seek(self, *where):
        raise OSError


ARCHIVES = {
    "raw": IMAGE,
    "gz": gzip.compress(IMAGE, 1),
    "zip": zipped(io.BytesIO(), {"README": b"Hello", "x.img": IMAGE}).getvalue(),
    "piped zip": zipped(Pipe(), {"README": b"Hello", "x.img": IMAGE}).getvalue(),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ARCHIVES)
def test_stream_writes_while_it_downloads(kind, card):
    gate, events = threading.Event(), []

    def release(event):
        events.append(event)
        if isinstance(event, Progress) and event.task == "Write" and event.done:
            gate.set()

    with served(ARCHIVES[kind], gate=gate) as url:
        result = write(url, card, md5=md5(IMAGE), stream=True, emit=release)
    assert (result.error, result.matched) == (None, "archive" if kind == "raw" else "image")
    assert holds(card)
    assert any(isinstance(e, Note) and "before the checksum" in e.text for e in events)
    assert not write(url, card, md5=md5(IMAGE), stream=True).error  # now from the cache


@pytest.mark.parametrize(
    ("data", "wanted", "kind"),
    [
        (ARCHIVES["zip"], "0" * 32, "md5-mismatch"),
        (IMAGE[:-512], None, "incomplete-image"),
        (ARCHIVES["zip"][:-40], None, "incomplete-image"),
        (ARCHIVES["piped zip"].replace(IMAGE[-40:-20], bytes(20)), None, "damaged-image"),
        (
            zipped(io.BytesIO(), {"a.img": IMAGE, "b.img": IMAGE[:512]}).getvalue(),
            None,
            "several-images",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stream_that_turns_out_bad_gets_no_table(data, wanted, kind, card):
    with served(data) as url, pytest.raises(DeckError) as caught:
        write(url, card, md5=wanted, stream=True)
    assert (caught.value.kind, caught.value.status) == (kind, 1)
    assert not has_table(card)


def test_a_zip_that_cannot_be_streamed_is_downloaded_first(card):
    data = zipped(Pipe(), {"x.img": IMAGE}, zipfile.ZIP_STORED).getvalue()
    with served(data) as url:
        assert not write(url, card, md5=md5(data), stream=True).error
    assert holds(card)


def test_a_stream_that_is_no_image_or_does_not_fit_leaves_the_card_alone(tmp_path):
    card = file_card(tmp_path / "card", 4 * MIB)
    for data in (b"<!DOCTYPE html><html>Sign in</html>", IMAGE[512:]):
        with served(data) as url, pytest.raises(DeckError):
            write(url, card, stream=True)
    with served(ARCHIVES["gz"]) as url:
        assert write(url, card, stream=True).error.kind == "too-small"
    assert untouched(card)


def test_the_image_is_checked_while_the_question_is_open(tmp_path, card, monkeypatch):
    checked = threading.Event()
    monkeypatch.setattr("flasher.flash.size_at_hand", lambda *_: checked.set())

    class Slow(Agreeing):
        async def confirm(self, confirmation):
            assert checked.wait(60) and untouched(card)

    image = saved(tmp_path / "x.gz", ARCHIVES["gz"])
    call(flash, FlashRequest(str(image), (drive_of(card),)), asker=Slow())
    assert holds(card)
