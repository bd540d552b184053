"""An image is checked once, and the bytes that were checked are the bytes that are written."""

import contextlib
import gzip
import hashlib
import io
import mmap
import os
import tarfile
import threading

import pytest

from assets.core.errors import DeckError, Refused
from assets.core.events import Note, Progress
from flasher.flash import checking_ahead, prepare
from flasher.image import compression
from flasher.image.pinned import CHECKING, StoredFile
from flasher.image.zstandard import zstd
from flasher.source.fetch import fetch
from flasher.source.naming import parse_source
from tests.flasher.kit import (
    file_card,
    has_table,
    plain_image,
    saved,
    served,
    untouched,
    write,
    zipped,
)
from tests.rig.fixtures import MIB
from tests.support import dpudeck

IMAGE = plain_image(3 * MIB)
GZ = gzip.compress(IMAGE, 0)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def tarred(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def prepared(source, checksum=None, member=""):
    """Prepares as a new run of the program would, and says which long tasks that took."""
    StoredFile._known.clear()
    events, cancel = [], threading.Event()
    fetched, image = prepare(
        parse_source(str(source), checksum), member=member, emit=events.append, cancel=cancel
    )
    return fetched, image, {event.task for event in events if isinstance(event, Progress)}


def overwrite(path, at):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(b"changed")


@contextlib.contextmanager
def changing_unseen(path):
    """A page that is mapped and dirty already can change while the file's times stay."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[2 * MIB] = mapped[2 * MIB]

        def change():
            mapped[2 * MIB] ^= 1

        yield change


@pytest.fixture
def card(tmp_path):
    return file_card(tmp_path / "card", 4 * MIB)


@pytest.mark.parametrize("moment", [MIB, len(IMAGE)], ids=["early", "at the last byte"])
def test_a_change_behind_the_hash_is_never_verified(moment, tmp_path, card):
    path = saved(tmp_path / "x.img", IMAGE)
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns

    def change(event):
        if isinstance(event, Progress) and (event.task, event.done) == ("SHA-256", moment):
            overwrite(path, 100_000)
            os.utime(path, ns=times)

    with pytest.raises(Refused) as caught:
        write(path, card, md5=sha256(IMAGE), emit=change)
    assert caught.value.kind == "source-changed"
    assert untouched(card)


def test_a_change_that_the_times_hide_gets_no_table_and_is_not_trusted_again(tmp_path, card):
    path = saved(tmp_path / "x.img", IMAGE)
    with changing_unseen(path) as change:
        prepared(path, sha256(IMAGE))
        change()
        with pytest.raises(DeckError) as caught:
            write(path, card, md5=sha256(IMAGE))
    assert caught.value.kind in ("source-changed", "md5-mismatch")
    assert not has_table(card)
    with pytest.raises(Refused, match="SHA-256 should be"):
        prepared(path, sha256(IMAGE))


def test_a_check_is_remembered_until_the_file_changes(tmp_path):
    path = saved(tmp_path / "x.gz", GZ)
    assert prepared(path, sha256(GZ))[2] == {"SHA-256", CHECKING}
    _, image, tasks = prepared(path, sha256(GZ))
    assert (tasks, b"".join(image.chunks())) == (set(), IMAGE)
    overwrite(path, 2 * MIB)
    with pytest.raises(Refused, match="damaged"):
        prepared(path)


@pytest.mark.parametrize("record", ["{", '{"format": 2}', '{"pins": 3}'])
def test_an_unreadable_record_only_costs_a_new_check(record, tmp_path):
    path = saved(tmp_path / "x.gz", GZ)
    prepared(path)[0].file._store.path.write_text(record)
    assert prepared(path)[2] == {CHECKING}


DOWNLOADS = {
    "gz": lambda: GZ,
    "zip": lambda: zipped(io.BytesIO(), {"README": b"Hello", "x.img": IMAGE}).getvalue(),
    "tar.zst": lambda: zstd.compress(tarred({"x.img": IMAGE, "README": b"Hello"})),
}


@pytest.mark.parametrize("of", ["archive", "image"])
@pytest.mark.parametrize("kind", DOWNLOADS)
def test_a_download_is_checked_as_it_comes(kind, of):
    data = DOWNLOADS[kind]()
    checksum = sha256(data if of == "archive" else IMAGE)
    with served(data) as url:
        fetch(parse_source(url, checksum), cancel=threading.Event())
    fetched, image, tasks = prepared(url, checksum)
    assert (fetched.matched, fetched.md5, tasks) == (of, hashlib.md5(data).hexdigest(), set())
    assert b"".join(image.chunks()) == IMAGE
    assert prepared(url + "?mirror", checksum)[0].path == fetched.path


def test_a_damaged_download_leaves_the_card_alone(card):
    with served(GZ[: 2 * MIB] + b"?" + GZ[2 * MIB + 1 :]) as url, pytest.raises(Refused):
        write(url, card)
    assert untouched(card)


def test_a_check_that_began_during_a_question_is_not_made_twice(tmp_path, monkeypatch):
    source = parse_source(str(saved(tmp_path / "x.gz", GZ)))
    begun, real, passes = threading.Event(), compression.one_stream, []

    def counted(*arguments):
        passes.append(begun.set())
        return real(*arguments)

    monkeypatch.setattr(compression, "one_stream", counted)
    with checking_ahead(source):
        assert begun.wait(60)
        assert prepare(source, cancel=threading.Event())[1].size == len(IMAGE)
    assert len(passes) == 1


def test_the_sum_of_one_image_does_not_vouch_for_another(tmp_path):
    path = zipped(tmp_path / "x.zip", {"a.img": plain_image(8192), "b.img": IMAGE})
    assert prepared(path, sha256(IMAGE), "b.img")[0].matched == "image"
    with pytest.raises(Refused, match=r"that is b\.img's, not a\.img's"):
        prepared(path, sha256(IMAGE), "a.img")


def test_stream_writes_the_image_in_a_tar(card):
    events = []
    data = DOWNLOADS["tar.zst"]()
    with served(data) as url:
        assert not write(url, card, md5=sha256(data), stream=True, emit=events.append).error
    assert card.read_bytes().startswith(IMAGE)
    assert any(isinstance(event, Note) and "Writing starts" in event.text for event in events)


def test_checksum_on_the_command_line(tmp_path):
    path = saved(tmp_path / "x.img.gz", GZ)
    sums = saved(tmp_path / "SHA512SUMS", f"{hashlib.sha512(GZ).hexdigest()}  x.img.gz".encode())
    for option in ("--checksum", "--md5"):
        assert dpudeck("fetch", path, option, sums, "--json").result["matched"] == "archive"
