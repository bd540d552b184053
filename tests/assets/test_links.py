"""A token in a link reaches the server, and nothing that is stored or shown."""

import hashlib
import io
import json
import os
import zipfile

import pytest

from assets.core.events import CancelFlag, ignore
from assets.core.links import hide_secrets
from assets.files.error_log import log_text
from assets.files.paths import cache_dir, config_dir
from assets.net import cache
from tests.assets.server import Server
from tests.support import dpudeck
from toolbox.zoo import archives
from toolbox.zoo.listing import ModelArchive

QUERY = "?sv=1&sig=TOKEN"


@pytest.fixture
def server():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("noise", os.urandom(20_000))
    yield (server := Server(data.getvalue()))
    server.stop()


def stored():
    files = [path for path in cache_dir().rglob("*") if path.is_file()]
    return str([(path, path.read_bytes()) for path in files])


@pytest.mark.slow
def test_it_is_neither_stored_nor_shown_and_the_listed_link_still_names_the_file(server):
    link, runs = server.url() + QUERY, []
    for fault, value in (("status", 403), ("location", f"http://[x/{QUERY}")):
        setattr(server, fault, value)
        runs.append(dpudeck("fetch", link, "--json"))
    server.status, server.location = 200, None
    runs += [dpudeck("fetch", each, "--json") for each in (server.url("/page") + QUERY, link)]
    runs += [dpudeck("fetch", link.replace("http", "htp")), dpudeck("images", "--json")]
    assert [run.status for run in runs] == [1, 1, 1, 0, 2, 0]
    assert "TOKEN" not in f"{runs}{stored()}"

    listed = runs[-1].result["images"][-1]
    assert dpudeck("fetch", listed["url"], "--json").result["path"] == listed["path"]
    assert dpudeck("clean", link, "--yes", "--json").result["removed"] == ["card.zip"]
    assert "Give the whole link" in dpudeck("fetch", listed["url"]).err
    assert server.starts == [0]


def test_a_download_of_an_earlier_release_is_used_and_loses_its_token(server):
    link = server.url() + QUERY
    folder = cache.images_dir() / hashlib.sha256(link.encode()).hexdigest()[:16]
    folder.mkdir(parents=True)
    (file := folder / "card.zip").write_bytes(server.data)
    record = {"url": link, "file": file.name, "stamp": cache.stamp(file), "md5": server.md5}
    (folder / cache.RECORD).write_text(json.dumps({**record, "format": 1}))
    assert dpudeck("fetch", link, "--json").result["path"] == str(file)
    assert (server.starts, "TOKEN" in stored()) == ([], False)
    assert (folder / cache.RECORD).stat().st_mode & 0o777 == 0o600


def test_a_zoo_download_is_not_named_after_it(server):
    archive = ModelArchive(server.url() + QUERY, server.md5)
    assert archive.sibling("other.zip").url == server.url("/other.zip") + QUERY
    archives.fetch(archive, ignore, CancelFlag())
    path = archives.cached_path(archive)
    path.rename(path.with_name(path.name.replace("card.zip", "TOKEN")))
    archives.fetch(archive, ignore, CancelFlag())
    assert (server.starts, "TOKEN" in stored()) == ([0], False)


def test_a_link_in_the_users_catalogue_is_listed_without_it():
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "boards.toml").write_text(
        '[[boards]]\nid = "mine"\nname = "Mine"\nhostname = "mine"\nsd_device = "mmcblk1"\n'
        f'image = {{ url = "https://host/card.zip{QUERY}" }}\n'
        'dpu = { arch = "B4096", fingerprint = 1, cores = 1, mhz = 300 }\n'
    )
    listed = dpudeck("images", "--json").out
    assert ("TOKEN" in listed, "https://host/card.zip?hidden-" in listed) == (False, True)


def test_the_error_log_is_private_and_has_none():
    log = log_text(f"Cannot get 'https://me:TOKEN@host/a{QUERY}', with url: /a{QUERY} (Caused by)")
    text = log.read_text()
    assert ("TOKEN" in text, "https://host/a?hidden-" in text) == (False, True)
    assert "'/clips/take#1.mp4'" in log_text("No '/clips/take#1.mp4'").read_text()
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_question_mark_that_ends_a_sentence_is_no_query():
    assert hide_secrets("Did you mean https://a.zip?") == "Did you mean https://a.zip?"
    assert "TOKEN" not in hide_secrets(f"Did you mean https://a.zip{QUERY}?")
