"""Downloads, against a real server that misbehaves."""

import contextlib
import gzip
import hashlib
import random
import socketserver
import time
from email.utils import formatdate
from pathlib import Path
from threading import Event, Thread

import pytest

from assets.core.errors import Cancelled, DeckError, Refused
from assets.core.events import Progress, ignore
from assets.net import cache, download
from flasher.source.arriving import Arriving
from flasher.source.cached import cached
from flasher.source.fetch import adopt, fetch
from flasher.source.naming import Source
from tests.flasher.kit import plain_image


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0,) * 6)


def source(server, path="/card.zip", md5=None):
    return Source("card", server.url(path), checksum=server.md5 if md5 is None else md5)


def get(wanted, emit=ignore):
    return fetch(wanted, emit=emit, cancel=Event())


def failure(wanted):
    with pytest.raises(DeckError) as caught:
        get(wanted)
    return caught.value


def test_a_download_reports_progress_and_then_needs_no_network(server):
    events = []
    first = get(source(server), events.append)
    done = [event.done for event in events if isinstance(event, Progress)]
    assert len(done) > 5 and done == sorted(done) and done[-1] == len(server.data)
    assert (first.path.read_bytes(), first.matched) == (server.data, "archive")
    server.stop()
    assert get(source(server)) == first


def test_a_dropped_link_fetches_only_the_rest(server):
    server.drops = [600_000, 600_000]
    assert get(source(server)).path.read_bytes() == server.data
    assert len(server.starts) == 3
    assert server.sent <= len(server.data) + 2 * download.OVERLAP


def test_a_download_that_began_with_no_length_resumes(server):
    server.chunked, server.drops = True, [900_000]
    assert get(source(server)).path.read_bytes() == server.data
    assert len(server.starts) == 2 and server.starts[1] > 700_000


@pytest.mark.parametrize("ranges", ["served", "vague"])
def test_a_cut_that_looks_like_the_end_is_noticed_and_resumed(server, ranges):
    server.open_ended, server.ranges, server.drops = True, ranges, [900_000, 0, 300_000]
    assert get(source(server, md5="")).path.read_bytes() == server.data


def test_a_cut_that_only_unpacking_shows_does_not_stay_in_the_cache(serve):
    server = serve(gzip.compress(plain_image(), 1))
    server.open_ended, server.ranges, server.drops = True, "ignored", [900_000]
    with pytest.raises(Refused, match="incomplete"):
        get(source(server, md5="")).image(cancel=Event())
    assert cached(source(server, md5="")) is None
    assert get(source(server, md5="")).path.read_bytes() == server.data


@pytest.mark.parametrize(
    "location", ["http://[::1", "http://127.0.0.1:port/", "/caf\xe9", "ftp://127.0.0.1/"]
)
def test_a_malformed_redirect_is_named(server, location):
    server.location = location
    error = failure(source(server))
    assert error.kind == "download-failed"
    assert f"redirects to a malformed address, {location!r}" in error.message


@pytest.mark.parametrize(("status", "form"), [(429, "seconds"), (503, "date"), (503, "nonsense")])
def test_a_busy_server_gets_the_pause_that_it_asks_for(server, status, form, monkeypatch):
    headers = {"seconds": 90, "date": formatdate(time.time() + 90, usegmt=True), "nonsense": "soon"}
    server.status, server.retry_after = status, headers[form]

    class Clock(Event):
        def wait(self, timeout):
            if timeout > 60 or form == "nonsense":
                server.status = 200

    monkeypatch.setattr("flasher.source.arriving.CancelFlag", Clock)
    assert get(source(server)).path.read_bytes() == server.data


def test_a_link_that_drops_in_the_tls_handshake_is_tried_again(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hellos = []

    def hang_up(line, *_):
        hellos.append(line.recv(65536))

    with socketserver.TCPServer(("127.0.0.1", 0), hang_up) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        error = failure(Source("card", f"https://127.0.0.1:{server.server_address[1]}/card.zip"))
        server.shutdown()
    assert (len(hellos), error.fix.startswith("Check the network")) == (3, True)


@pytest.mark.parametrize("ranges", ["ignored", "refused", "shifted"])
def test_a_server_that_mishandles_ranges_still_gives_the_right_file(server, ranges):
    server.drops, server.ranges = [700_000], ranges
    assert get(source(server, md5="")).path.read_bytes() == server.data


@pytest.mark.parametrize("etags", [True, False])
@pytest.mark.parametrize("length", [500_000, 2_000_000])
def test_a_file_that_changed_between_attempts_is_not_spliced(server, etags, length):
    server.etags, server.drops = etags, [900_000, *[0] * 6]
    error = failure(source(server, md5=""))
    assert (error.kind, "900.0 kB so far is kept" in error.fix) == ("download-failed", True)
    assert [item.state for item in cache.listing()] == ["partial"]
    server.data, server.drops = random.Random(2).randbytes(length), []
    assert get(source(server, md5="")).path.read_bytes() == server.data


@pytest.mark.parametrize("path", ["/share", "/library"])
def test_a_sharing_page_is_passed_with_its_cookie_and_resumes(server, path):
    server.drops = [800_000]
    fetched = get(source(server, path))
    assert (fetched.path.name, fetched.path.read_bytes()) == ("card.zip", server.data)
    assert server.starts == [0, 800_000 - download.OVERLAP]


def test_a_page_is_explained_and_not_cached(server):
    server.walled = True
    error = failure(source(server, "/share"))
    assert error.kind == "web-page"
    assert server.url("/share") in error.fix and "--saved" in error.fix
    assert cache.listing() == []


def test_a_file_from_a_browser_is_found_by_its_sum_and_never_deleted(server, downloads):
    server.walled = True
    saved = Path(downloads, "card (1).ZIP")
    saved.write_bytes(server.data)
    Path(downloads, "other.zip").write_bytes(b"PK\x03\x04 something else")
    assert get(source(server, "/share")).path == saved
    server.stop()
    assert cached(source(server, "/share")) == saved
    cache.remove(*cache.listing())
    assert saved.read_bytes() == server.data
    assert cache.listing() == []


def test_a_wrong_saved_file_is_refused(server, tmp_path):
    (tmp_path / "wrong.zip").write_bytes(server.data[:-1])
    with pytest.raises(Refused, match="MD5 should be"):
        adopt(source(server), tmp_path / "wrong.zip", cancel=Event())
    (tmp_path / "caf\udce9.zip").write_bytes(server.data)
    with pytest.raises(Refused, match="not UTF-8"):
        adopt(source(server), tmp_path / "caf\udce9.zip", cancel=Event())
    assert cache.listing() == []


@pytest.mark.parametrize("status", [404, 503])
def test_an_error_status_is_named(server, status):
    server.status = status
    assert str(status) in failure(source(server)).message
    assert cache.listing() == []


def test_a_password_in_a_link_is_neither_shown_nor_stored(server):
    wanted = Source("card", server.url().replace("//", "//me:hunter2@"))
    server.status = 404
    assert "hunter2" not in str(failure(wanted).fields())
    server.status = 200
    assert "hunter2" not in (get(wanted).path.parent / cache.RECORD).read_text()


def test_the_sum_may_be_that_of_the_image_inside(serve):
    image = bytes(510) + b"\x55\xaa" + bytes(5000)
    server = serve(gzip.compress(image))
    assert get(source(server, md5=hashlib.md5(image).hexdigest())).matched == "image"
    assert get(source(server)).matched == "archive"
    assert len(server.starts) == 1


def test_a_mistyped_sum_does_not_cost_the_download(server):
    error = failure(source(server, md5="0" * 32))
    assert (error.kind, error.status, server.md5 in error.message) == ("md5-mismatch", 3, True)
    assert cached(source(server, md5="")) is None
    assert get(source(server)).matched == "archive"
    assert len(server.starts) == 1


def test_a_new_edition_at_the_same_link_replaces_the_cached_one(server):
    get(source(server))
    server.data = server.data[::-1]
    assert get(source(server)).path.read_bytes() == server.data


@pytest.mark.parametrize("spoiled", ["card.zip", cache.RECORD])
def test_a_damaged_cache_is_downloaded_again(server, spoiled):
    with (get(source(server)).path.parent / spoiled).open("r+b") as file:
        file.write(b"rot")
    assert get(source(server)).path.read_bytes() == server.data


def test_cancel_works_while_the_server_is_silent(server):
    server.hold_at = 1_000_000
    with pytest.raises(Cancelled):
        fetch(source(server), cancel=server.held)
    assert not server.release.is_set()


def test_a_stream_is_readable_before_the_download_ends(server):
    server.hold_at, server.drops = 1_000_000, [300_000]
    wanted, slot = Source("card", server.url()), cache.Slot.of(server.url())
    with contextlib.closing(Arriving(wanted, slot, "", ignore, Event())) as growing:
        early = growing.read(0, 500_000)
        server.release.set()
        assert early + growing.read(500_000, 5_000_000) == server.data
    assert cached(source(server)).read_bytes() == server.data
