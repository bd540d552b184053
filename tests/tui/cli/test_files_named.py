"""The rules for files that a command is told to read or write."""

import json
import zipfile

import pytest

from assets.files.error_log import as_deck_error
from assets.files.paths import state_dir
from demos.show.file import ShowFile
from demos.show.saving import save_show
from tests.demos.bench.figures import keep
from tests.support import dpudeck

SIZES = "--shape 1x1x4 --threads 16"
SHOW = '[[boards]]\naddress = "sim:uz3eg"\ndemos = ["facedetect"]\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "explain gone",
        f"pad gone {SIZES} -o out.csv",
        f"unpad gone {SIZES} -o out.csv",
        "show gone",
        "lockdown --show gone",
        "fetch gone",
        "zoo list --repo gone",
        "zoo build faces --arch gone",
    ],
)
def test_a_missing_input_is_wrong_usage(words, tmp_path):
    run = dpudeck(*words.split(), "--json", cwd=tmp_path)
    assert (run.status, "gone" in run.result["error"]["message"]) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        f"pad in.csv {SIZES} -o out.csv",
        f"unpad in.csv {SIZES} -o out.csv",
        "bench --history -o out.csv",
        "bundle --board sim:uz3eg -o out.zip",
        "look --board sim:uz3eg -o out.png",
        "show show.toml --export out.csv",
        "show show.toml --journal out.csv",
    ],
)
def test_a_file_is_replaced_only_after_a_yes(words, tmp_path):
    (tmp_path / "in.csv").write_text("1\n2\n3\n4\n")
    (tmp_path / "show.toml").write_text(SHOW)
    (target := tmp_path / words.split()[-1]).write_bytes(b"precious")
    unasked = dpudeck(*words.split(), "--json", cwd=tmp_path)
    assert (unasked.status, unasked.result["error"]["kind"]) == (3, "not-confirmed")
    assert target.read_bytes() == b"precious"
    agreed = dpudeck(*words.split(), "--yes", "--json", cwd=tmp_path)
    assert (agreed.status, target.read_bytes() != b"precious") == (0, True)
    assert agreed.result["path"] == target.name
    assert agreed.result.get("journal") == (target.name if "--journal" in words else None)


def test_only_an_ordinary_file_is_ever_replaced(tmp_path):
    (link := tmp_path / "out.csv").symlink_to("nowhere")
    run = dpudeck("bench", "--history", "-o", link, "--yes", "--json")
    assert (run.status, run.result["error"]["kind"], link.is_symlink()) == (3, "file-exists", True)


def test_a_name_that_a_format_cannot_hold_is_the_users_to_change():
    with pytest.raises(UnicodeEncodeError) as caught:
        save_show(state_dir() / "show.toml", ShowFile(title="clips/caf\udce9.avi", boards=()))
    error = as_deck_error(caught.value)
    assert (error.kind, "'caf\udce9.avi'" in error.message) == ("bad-name", True)


def test_two_exports_cannot_share_a_file(tmp_path):
    (tmp_path / "show.toml").write_text(SHOW)
    words = "show", "show.toml", "--export", "a.csv", "--journal", "./a.csv"
    assert dpudeck(*words, cwd=tmp_path).status == 2


def test_a_measurement_is_the_same_in_the_history_the_export_and_the_result(tmp_path):
    keep({"latency_ms": 8.8})
    run = dpudeck("bench", "--history", "-o", tmp_path / "all.json", "--json")
    stored = json.loads((state_dir() / "benchmarks.json").read_text())["measurements"]
    assert stored == json.loads((tmp_path / "all.json").read_text())["rows"]
    assert stored == run.result["measurements"]
    assert ("event" in stored[0], stored[0]["reason"]) == (False, None)


def test_a_bundle_with_no_board_has_versioned_files(tmp_path):
    dpudeck("bundle", "--board", tmp_path / "unplugged", "-o", tmp_path / "b.zip")
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        formats = {name: json.loads(bundle.read(name))["format"] for name in bundle.namelist()}
    assert formats == {"laptop.json": 1, "no-board.json": 1}
