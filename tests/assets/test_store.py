"""Saving a file that is there already."""

import os
import subprocess
import sys
import zlib

import pytest

from assets.core.errors import DeckError, Refused
from assets.files.store import Store, draft_folder, write_whole
from demos.show.recent import RecentShows
from tests.support import need


@pytest.mark.parametrize(
    ("before", "private", "after"),
    [(0o600, False, 0o600), (0o664, False, 0o664), (0o644, True, 0o600)],
)
def test_a_link_a_mode_and_an_owner_are_kept(before, private, after, tmp_path):
    need(root=True)
    (tmp_path / "dotfiles").mkdir()
    (real := tmp_path / "dotfiles/show.toml").write_text("old")
    real.chmod(before)
    os.chown(real, 1234, 5678)
    os.utime(real, (0, 0))
    (link := tmp_path / "show.toml").symlink_to("dotfiles/show.toml")
    write_whole(link, b"new", private=private)
    now = real.stat()
    assert (link.is_symlink(), real.read_text(), now.st_mtime > 0) == (True, "new", True)
    assert (now.st_mode & 0o777, now.st_uid, now.st_gid) == (after, 1234, 5678)


def test_a_link_may_lead_to_a_file_that_is_yet_to_be_made(tmp_path):
    (link := tmp_path / "settings.json").symlink_to("kept.json")
    write_whole(link, b"new")
    assert (link.is_symlink(), (tmp_path / "kept.json").read_text()) == (True, "new")


def test_a_read_only_file_and_a_special_one_are_left_alone(tmp_path):
    (file := tmp_path / "show.toml").write_text("old")
    file.chmod(0o444)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    for name, words in (("show.toml", "read-only"), ("link", "not an ordinary file")):
        with pytest.raises(Refused, match=words):
            write_whole(tmp_path / name, b"new")
    assert (file.read_text(), (tmp_path / "pipe").is_fifo()) == ("old", True)


def test_a_name_that_is_not_utf8_is_an_error_that_callers_expect(tmp_path):
    store = Store(tmp_path / "shows.json", RecentShows)
    with pytest.raises(DeckError, match="is not UTF-8"), store.edit() as recent:
        recent.files = [os.fsdecode(b"/shows/caf\xe9.toml")]


def test_a_killed_runs_draft_goes_at_the_next_write_beside_it_and_a_live_one_stays(tmp_path):
    killed = (
        "import os, pathlib; from assets.files.store import draft_folder\n"
        "with draft_folder(pathlib.Path('monday.img')): os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    with draft_folder(tmp_path / "tuesday.img") as live:
        write_whole(tmp_path / "notes", b"")
        assert set(tmp_path.iterdir()) == {live, tmp_path / "notes"}


def test_a_live_draft_stays_when_a_container_writes_beside_it(tmp_path):
    need("unshare", root=True)
    write = "import pathlib, assets.files.store as s; s.write_whole(pathlib.Path('notes'), b'')"
    with draft_folder(tmp_path / "card.img") as live:
        contained = ["unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-c", write]
        subprocess.run(contained, cwd=tmp_path, check=True)
        assert live.exists()


def test_a_killed_draft_of_version_0_2_goes_when_its_target_is_written(tmp_path):
    (tmp_path / f".dpudeck-{zlib.crc32(b'notes'):08x}-999999999-abc").mkdir()
    write_whole(tmp_path / "notes", b"")
    assert os.listdir(tmp_path) == ["notes"]
