"""An xz with no published checksum, as for the Kria boards, where only its own check counts."""

import lzma
import subprocess
import threading

import pytest

from assets.catalog.boards import board_model
from assets.catalog.loading import catalog_files
from assets.core.asking import Nobody
from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import CancelFlag, Step
from assets.files.paths import config_dir
from assets.net import cache, download
from dpudeck.flash import FlashRequest, flash
from flasher.image import compression
from flasher.image.pinned import StoredFile
from flasher.source.fetch import adopt
from flasher.source.naming import parse_source
from tests.flasher.kit import call, drive_of, file_card, plain_image, saved, untouched, write
from tests.pilot import screen_text, see
from tests.rig.fixtures import MIB
from tests.support import dpudeck, need
from tui.app import DeckApp

IMAGE = plain_image(4 * MIB)
NAME = "iot-limerick-kria-classic-desktop-2204-20240304-165.img.xz"
PACKINGS = {
    "one block": ["-T1"],
    "blocks": ["-T2", "--block-size=512KiB"],
    "blocks of unstated sizes": ["-T1", "--block-size=512KiB"],
}


@pytest.fixture(scope="module")
def packed():
    need("xz")
    xz = ["xz", "--lzma2=preset=0,dict=4KiB"]
    return {k: subprocess.check_output([*xz, *v], input=IMAGE) for k, v in PACKINGS.items()}


@pytest.fixture
def kria(serve, packed, monkeypatch):
    """Stands for Canonical's server."""
    monkeypatch.setattr(download, "PAUSES", (0,) * 6)
    server = serve(packed["blocks"])
    shipped = catalog_files("boards.toml")[0].read_text()
    link = next(part for part in shipped.split('"') if part.endswith(NAME))
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "boards.toml").write_text(shipped.replace(link, server.url(f"/{NAME}")))
    return server


@pytest.fixture
def card(tmp_path):
    return file_card(tmp_path / "card", len(IMAGE))


def steps(source, card, image=IMAGE, **options):
    """Writes as a new run of the program would."""
    StoredFile._known.clear()
    events = []
    assert not write(source, card, emit=events.append, **options).error
    assert card.read_bytes().startswith(image)
    return {event.name: event for event in events if isinstance(event, Step)}


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def ready_in_cache():
    return [item.name for item in cache.listing() if item.state == "ready"]


def test_one_download_and_one_check_serve_both_boards_and_the_link(kria, tmp_path, monkeypatch):
    real, passes = compression.split_xz, []
    monkeypatch.setattr(compression, "split_xz", lambda file: passes.append(1) or real(file))
    for n, source in enumerate(["kr260", "kv260@ubuntu", board_model("kr260").image.url]):
        said = steps(source, card := file_card(tmp_path / str(n), len(IMAGE)))
        assert list(said)[-3:] == ["Checksum", "xz's own check", str(card)]
        assert "none is published" in said["Checksum"].detail
        assert said["xz's own check"].state == "done"
        assert "no checksum, but passed xz's own CRC64" in said[str(card)].detail
        assert "MD5" not in str(said)
    assert (kria.starts, len(passes)) == ([0], 1 + 3)


@pytest.mark.parametrize("first", [lzma.CHECK_NONE, lzma.CHECK_CRC32])
def test_a_stream_with_no_check_is_no_evidence(first, kria, card):
    image = plain_image(8192)
    kria.data = lzma.compress(image[:5000], check=first, preset=0)
    kria.data += lzma.compress(image[5000:], check=lzma.CHECK_NONE, preset=0)
    for _ in ("downloaded", "cached"):
        said = steps("kr260", card, image)
        assert said["xz's own check"].state == "warning"
        assert "(the image has no checksum)" in said[str(card)].detail


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_damaged_block_ends_the_download(packing, kria, packed, card):
    kria.data, kria.hold_at = flipped(packed[packing], 24), 3 * MIB
    with pytest.raises(Refused, match=f"{NAME} is damaged"):
        write("kr260", card)
    assert untouched(card) and not kria.release.is_set() and not cache.listing()


FAULTS = {
    "a bit of the image": lambda data: flipped(data, len(data) - 1000),
    "the first byte": lambda data: flipped(data, 0),
    "the last byte": lambda data: flipped(data, len(data) - 1),
    "cut short": lambda data: data[: 3 * MIB],
    "an error's text": lambda data: b"Over quota",
}


@pytest.mark.parametrize("packing", ["one block", "blocks"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_reaches_no_card_and_is_not_kept(fault, packing, kria, packed, card):
    kria.data = FAULTS[fault](packed[packing])
    with pytest.raises(Refused) as caught:
        write("kr260", card)
    assert "downloads it anew" in caught.value.fix
    assert untouched(card) and not ready_in_cache()
    kria.data = packed[packing]
    steps("kr260", card)


@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_download_of_any_other_link_is_not_kept(stream, serve, packed, card):
    with pytest.raises(DeckError, match="incomplete"):
        write(serve(packed["blocks"][:-1]).url(), card, stream=stream)
    assert not ready_in_cache() and (stream or untouched(card))


@pytest.mark.parametrize("etags", [True, False])
def test_a_file_that_changes_before_the_resume_is_never_spliced(etags, kria, packed, card):
    """With no ETag, and the same length and bytes at the join, only xz's check can tell."""
    kria.data, kria.etags, kria.drops = (
        flipped(packed["one block"], MIB),
        etags,
        [3 * MIB, *[0] * 6],
    )
    with pytest.raises(DeckError, match="Cannot download"):
        write("kr260", card)
    kria.data, kria.drops = packed["one block"], []
    if not etags:
        with pytest.raises(Refused, match="damaged"):
            write("kr260", card)
        assert untouched(card) and not ready_in_cache()
    steps("kr260", card)


def test_a_file_that_changes_within_one_download_is_checked_again(kria, packed, card):
    kria.data, kria.drops = packed["one block"], [3 * MIB]

    def change(event):
        if kria.starts:
            kria.data = FAULTS["a bit of the image"](packed["blocks"])

    with pytest.raises(Refused, match="damaged"):
        write("kr260", card, emit=change)
    assert untouched(card) and not ready_in_cache()


@pytest.mark.parametrize("packing", PACKINGS)
def test_unpacking_keeps_up_with_the_download(packing, kria, packed, card, monkeypatch):
    real, unpacked = compression.one_stream, []

    def counted(*given):
        for piece in real(*given):
            unpacked.append(len(piece))
            if sum(unpacked) >= 2 * MIB:
                kria.release.set()
            yield piece

    monkeypatch.setattr(compression, "one_stream", counted)
    kria.data, kria.hold_at, cancel = packed[packing], 3 * MIB + 500_000, CancelFlag()
    (limit := threading.Timer(60, cancel.set)).start()
    steps("kr260", card, cancel=cancel)
    limit.cancel()


def test_a_saved_file_suits_both_boards_but_no_other(kria, tmp_path):
    file = saved(tmp_path / NAME.replace(".xz", " (1).xz"), kria.data)
    for board in ("kr260", "kv260@ubuntu"):
        assert adopt(parse_source(board), file, cancel=CancelFlag()).path == file
    other = saved(tmp_path / board_model("kv260").image.form_file, kria.data)
    for board, wrong in (("kv260", file), ("kr260", other)):
        with pytest.raises(Refused, match="is the image for"):
            adopt(parse_source(board), wrong, cancel=CancelFlag())


def test_a_small_card_is_pointed_out_before_the_download(kria, card):
    class Declining(Nobody):
        async def confirm(self, confirmation):
            raise Cancelled(confirmation.situation)

    with pytest.raises(Cancelled, match="asks for a card of 16 GB"):
        call(flash, FlashRequest("kr260", (drive_of(card),)), asker=Declining())
    assert not kria.starts


@pytest.mark.slow
def test_fetch_and_images(kria, packed):
    kria.data = b"Over quota"
    assert dpudeck("fetch", "kr260").status == 3
    kria.data = packed["blocks"]
    assert "none is published" in dpudeck("fetch", "kr260").err
    rows = [row for row in dpudeck("images").out.splitlines() if "cached" in row]
    assert [(row.split()[0], "none published" in row) for row in rows] == [
        ("kv260@ubuntu", True),
        ("kr260", True),
    ]


@pytest.mark.slow
async def test_the_wizard_says_what_was_checked(kria):
    app = DeckApp()
    async with app.run_test(size=(80, 24)) as pilot:
        await see(app, "Which board do you have?")
        await pilot.press("down", "down", "down", "down", "enter")
        await see(app, "It has no published checksum, but passed xz's own CRC64.")
        assert "16 GB" in screen_text(app)
