"""A card saved, and flashed back."""

import gzip
import hashlib
import signal
import subprocess
import sys

import pytest

from assets.core.errors import Cancelled, DeckError
from assets.core.events import Note, Progress
from dpudeck.backup import SECRETS, BackupRequest, backup
from flasher.saving import ENDINGS
from tests.flasher.kit import DIRT, Agreeing, call, drive_of, file_card, plain_image, saved, write
from tests.rig.fixtures import MIB, same_files, tool
from tests.support import need

IMAGE = plain_image(64 * 1024)


def save(card, target, exact=False, **how):
    return call(backup, BackupRequest(drive_of(card), str(target), exact), **how)


@pytest.fixture
def card(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("card") / "card", IMAGE + DIRT * 2 * MIB)


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_format_flashes_back_to_the_smallest_card(ending, card, tmp_path):
    events, target = [], tmp_path / f"my card{ending}"
    result = save(card, target, emit=events.append)
    assert (result.size, result.md5) == (len(IMAGE), hashlib.md5(target.read_bytes()).hexdigest())
    assert list(tmp_path.iterdir()) == [target]
    assert target.stat().st_mode & 0o077 == 0
    assert Note(SECRETS, "warning") in events
    smallest = file_card(tmp_path / "smallest", result.size)
    assert not write(target, smallest, md5=result.md5).error
    assert smallest.read_bytes() == IMAGE


def test_exact_keeps_the_whole_card(card, tmp_path):
    save(card, tmp_path / "x.gz", exact=True)
    assert gzip.decompress((tmp_path / "x.gz").read_bytes()) == card.read_bytes()


@pytest.mark.slow
def test_free_space_is_neither_read_nor_kept(small_image, insert_card, tmp_path):
    first, second, target = insert_card(), insert_card(), tmp_path / "x.img"
    write(small_image.zip, first)
    before = first.stats()
    result = save(first, target)
    assert first.stats()["written"] == before["written"]
    assert first.stats()["read"] - before["read"] < result.size / 2
    assert result.size == small_image.img.stat().st_size
    assert DIRT * 512 not in target.read_bytes()
    assert not write(target, second).error
    same_files(small_image.img, second.device)


def test_a_gpt_keeps_its_second_copy(card, tmp_path):
    need("sfdisk")
    tool("sfdisk", "-q", card, stdin="label: gpt\n1M,512K\n")
    save(card, tmp_path / "x.img")
    assert (tmp_path / "x.img").read_bytes() == card.read_bytes()


def test_refusals_change_nothing(card, tmp_path):
    precious = saved(tmp_path / "old.gz", b"precious")
    blank = file_card(card.with_name("blank"))
    for source, target, kind in (
        (card, precious, "not-confirmed"),
        (card, tmp_path / "x.rar", "unknown-format"),
        (card, tmp_path / "missing/x.gz", "cannot-write"),
        (blank, tmp_path / "x.gz", "blank-card"),
    ):
        with pytest.raises(DeckError) as caught:
            save(source, target)
        assert caught.value.kind == kind
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"precious"]


def test_a_cancelled_backup_keeps_the_old_file(card, tmp_path):
    old = saved(tmp_path / "x.gz", b"old")

    def interrupt(event):
        if isinstance(event, Progress) and event.task == "Read card" and event.done == event.total:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Cancelled):
        save(card, old, exact=True, asker=Agreeing(), emit=interrupt)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_draft_of_a_killed_run_goes_and_that_of_a_live_one_stays(card, tmp_path):
    target = tmp_path / "x.gz"
    drafting = (
        "import pathlib, sys, assets.files.store\n"
        "with assets.files.store.draft_folder(pathlib.Path(sys.argv[1])): input('drafting')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", drafting, target], **pipes) as other:
        assert other.stdout.read(8) == b"drafting"
        [draft] = tmp_path.iterdir()
        save(card, target)
        assert set(tmp_path.iterdir()) == {draft, target}
        other.kill()
    save(card, target, asker=Agreeing())
    assert list(tmp_path.iterdir()) == [target]
