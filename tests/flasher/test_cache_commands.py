"""`images`, `fetch` and `clean`, as installed, and under stress."""

import json
import os
import resource
import signal
from pathlib import Path

import pytest

from assets.net import cache
from tests.support import dpudeck


def read_until(process, condition):
    return next(event for event in map(json.loads, process.stdout) if condition(event))


def result(process):
    return read_until(process, lambda event: event["event"] == "result")


def held_download(server, launch):
    server.hold_at = 1_200_000
    process = launch("fetch", server.url(), "--md5", server.md5)
    read_until(process, lambda event: event.get("task") == "Download")
    server.held.wait()
    return process


@pytest.mark.slow
def test_fetch_list_and_clean(server):
    run = dpudeck("fetch", server.url(), "--md5", server.md5.upper())
    path = Path(run.out.strip())
    assert (run.status, path.read_bytes(), "the archive" in run.err) == (0, server.data, True)
    rows = dpudeck("images", "--json").result["images"]
    assert [(row["board"], row["state"]) for row in rows] == [
        ("u96v2", "absent"),
        ("uz7ev", "absent"),
        ("uz3eg", "absent"),
        *((f"kv260@{release}", "absent") for release in ("3.0", "2.5", "2.0", "ubuntu")),
        ("kr260", "absent"),
        *(
            (f"{board}@{release}", "absent")
            for board in ("zcu102", "zcu104")
            for release in ("3.0", "2.5", "2.0")
        ),
        (None, "ready"),
    ]
    assert "Kept 1 good image" in dpudeck("clean").out
    assert dpudeck("clean", "--all").status == 3
    assert "Did you mean 'card.zip'" in dpudeck("clean", "cart.zip").err
    assert path.exists()
    assert dpudeck("clean", "card.zip", "--yes", "--json").result["freed"] >= len(server.data)
    assert not path.exists()


@pytest.mark.slow
def test_a_saved_file_stands_for_the_link(server, tmp_path):
    server.walled = True
    words = ("fetch", server.url("/library"), "--md5", server.md5, "--json")
    run = dpudeck(*words)
    assert (run.status, run.result["error"]["kind"]) == (1, "web-page")
    (tmp_path / "saved").write_bytes(server.data)
    assert dpudeck(*words, "--saved", tmp_path / "saved").result["matched"] == "archive"
    assert dpudeck(*words).result["path"] == str(tmp_path / "saved")


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGHUP", 130), ("SIGKILL", -9)])
def test_a_stopped_download_resumes_in_the_next_run(server, launch, stop, status):
    process = held_download(server, launch)
    process.send_signal(getattr(signal, stop))
    assert process.wait() == status
    assert [item.state for item in cache.listing()] == ["partial"]
    server.release.set()
    assert dpudeck("fetch", server.url(), "--md5", server.md5).status == 0
    assert len(server.starts) == 2 and server.starts[1] > 100_000


@pytest.mark.slow
def test_two_copies_share_one_download_which_clean_leaves_alone(server, launch):
    first = held_download(server, launch)
    second = launch("fetch", server.url(), "--md5", server.md5)
    read_until(second, lambda event: "being downloaded already" in event.get("text", ""))
    assert dpudeck("clean", "--json").result["error"]["kind"] == "downloading"
    server.release.set()
    assert result(first)["matched"] == result(second)["matched"] == "archive"
    assert server.starts == [0]


def test_a_full_disk_is_named_and_leaves_nothing_posing_as_whole(server):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    error = dpudeck("fetch", server.url(), "--json", preexec_fn=limit).result["error"]
    assert error["kind"] == "disk-full" and os.environ["XDG_CACHE_HOME"] in error["message"]
    assert [item.state for item in cache.listing()] == ["partial"]
    assert dpudeck("fetch", server.url(), "--json").result["md5"] == server.md5


def test_a_cache_that_cannot_be_made_is_explained(server):
    Path(os.environ["XDG_CACHE_HOME"]).write_text("a file is in the way")
    assert dpudeck("fetch", server.url(), "--json").result["error"]["kind"] == "cannot-write"
    assert dpudeck("images").status == 0


def test_sleep_is_held_off_for_a_download_and_allowed_after_a_kill(server, launch, tmp_path):
    stand_in, log = tmp_path / "systemd-inhibit", tmp_path / "log"
    os.mkfifo(log)
    stand_in.write_text(f'#!/bin/sh\nexec >{log}\necho "$3"; shift 3; "$@"; echo released\n')
    stand_in.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        process = held_download(server, launch)
    with log.open() as lines:
        locks = {lines.readline(), lines.readline()}
        assert locks == {"--what=sleep:idle\n", "--what=handle-lid-switch\n"}
        process.kill()
        assert lines.read() == "released\n" * 2
