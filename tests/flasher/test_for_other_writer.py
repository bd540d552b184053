"""Which file Raspberry Pi Imager and balenaEtcher are given, and how Imager is told of it."""

import gzip
import json
import lzma
import os
import zipfile
from pathlib import Path

import pytest

from assets.core.errors import Refused
from assets.net import cache
from dpudeck.other_writer import DiscardCopyRequest, PrepareFileRequest, discard_copy, prepare_file
from flasher.host import other_writers
from flasher.image.zstandard import zstd
from flasher.source.naming import parse_source
from tests.flasher.kit import call, mbr, saved, zipped

IMAGE = mbr((0x83, 4096, 61440)).ljust(65536, b"\1")


def handed(path):
    return call(prepare_file, PrepareFileRequest(parse_source(str(path))))


def test_a_file_that_both_read_rightly_is_not_copied(tmp_path):
    for path in (
        saved(tmp_path / "a.IMG", IMAGE),
        saved(tmp_path / "a.wic.gz", gzip.compress(IMAGE)),
        saved(tmp_path / "a.img.xz", lzma.compress(IMAGE)),
        zipped(tmp_path / "a.zip", {"a.img": IMAGE}),
    ):
        assert (handed(path).path, handed(path).unpacked_size) == (path, len(IMAGE))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("two.zip", lambda path: zipped(path, {"README": "Hello", "a.img": IMAGE})),
        ("bzip2.zip", lambda path: zipped(path, {"a.img": IMAGE}, zipfile.ZIP_BZIP2)),
        ("twice.zip", lambda path: zipped(path, {"a.img.gz": gzip.compress(IMAGE)})),
        ("twice.img.gz", lambda path: saved(path, gzip.compress(gzip.compress(IMAGE)))),
        ("misnamed.img", lambda path: saved(path, gzip.compress(IMAGE))),
        ("download", lambda path: saved(path, IMAGE)),
        ("a.img.zst", lambda path: saved(path, zstd.compress(IMAGE))),
    ],
)
def test_any_other_is_unpacked_where_a_clean_up_finds_it(name, make, tmp_path):
    copy = handed(make(tmp_path / name)).path
    assert (copy.name, copy.read_bytes()) == ("card.img", IMAGE)
    assert [item.name for item in cache.leftovers(cache.listing())] == ["card.img"]
    call(discard_copy, DiscardCopyRequest())
    assert not copy.exists()


def test_an_image_that_fails_the_sum_beside_it_is_not_handed_over(tmp_path):
    saved(tmp_path / "a.img.md5", b"0" * 32)
    with pytest.raises(Refused, match=r"says .*a\.img\.md5"):
        handed(saved(tmp_path / "a.img", IMAGE))


def test_imager_gets_the_file_in_both_ways_and_never_a_drive(tmp_path, monkeypatch):
    # As under Microsoft Store's Python, only the real path leads other programs to the cache.
    (private := tmp_path / "private").mkdir()
    (seen := Path(os.environ["XDG_CACHE_HOME"])).symlink_to(private)
    image, started = saved(private / "my card.img", IMAGE), []
    monkeypatch.setattr(other_writers, "_start", lambda _, arguments: started.extend(arguments))
    other_writers.open_writer(other_writers.IMAGER, seen / image.name, len(IMAGE))
    option, listing, file = started
    assert (option, file) == ("--repo", str(image)) and Path(listing).is_relative_to(private)
    offered = json.loads(Path(listing).read_text())
    [entry], [device] = offered["os_list"], offered["imager"]["devices"]
    assert (entry["url"], entry["devices"]) == (image.as_uri(), device["tags"])
