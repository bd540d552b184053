"""Which files go to a board, and what becomes of those that it has."""

import hashlib
import os

import pytest

from assets.core.errors import Refused
from demos.agent.protocol import CARD, OWN
from demos.agent.tasks import own_files
from demos.own.demo import script_demo
from demos.own.files import read_pictures
from demos.own.script import script_files


def write(folder, *names, size=1):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
        os.truncate(folder / name, size)


def sent(script, *words):
    found = script_files(script, words)
    return [path.relative_to(script.parent).as_posix() for path in found.sent], found.left_out


def test_a_script_goes_with_its_code_and_models_but_no_history_environment_or_data(tmp_path):
    wanted = [
        "data/coco.names",
        "data/load.py",
        "infer.py",
        "models/labels.txt",
        "models/net.xmodel",
        "test.jpg",
    ]
    write(tmp_path, *wanted, ".git/HEAD", ".env", "env/pyvenv.cfg", "env/lib/a.py", "train.log")
    write(tmp_path, "id_rsa", "Prod.ENV", "data/my-credentials.json")
    write(tmp_path, "__pycache__/a.pyc", *(f"data/val/{n}.jpg" for n in range(101)))
    write(tmp_path, "models/net.xmodel", "models/best.pt", size=30_000_000)
    write(tmp_path, *(f"{n}.png" for n in range(3)), size=8_000_000)
    (tmp_path / "etc").symlink_to(tmp_path.parent)
    (tmp_path / "models/loop").symlink_to(tmp_path.parent)
    assert sent(tmp_path / "infer.py") == (
        wanted,
        [
            "*.png (3 files, 24.0 MB)",
            "data/*/ (101 files, 101 B)",
            "etc/ (a link to another folder)",
            "models/best.pt (30.0 MB)",
        ],
    )
    names, left_out = sent(tmp_path / "infer.py", "--images=data/val", "models/best.pt", "..", ".")
    assert len(names) == len(wanted) + 102 and "models/best.pt (30.0 MB)" not in left_out


def test_a_script_in_the_home_folder_goes_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, "infer.py", "net.xmodel", "letter.txt", "other/secret.py")
    assert sent(tmp_path / "infer.py", "net.xmodel")[0] == ["infer.py", "net.xmodel"]


def test_a_word_that_would_name_nothing_on_the_board_is_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "app/infer.py", "app/net.xmodel", "other.xmodel")
    astray = ["../other.xmodel", "app/net.xmodel", f"{tmp_path}/app/net.xmodel"]
    words = ["net.xmodel", "absent", *astray[:2], f"--model={astray[2]}"]
    assert script_files(tmp_path / "app/infer.py", words).astray == astray


def test_a_scripts_own_folder_as_its_source_has_a_place_of_its_own(tmp_path):
    write(tmp_path, "infer.py", "a.jpg")
    script = script_demo(str(tmp_path / "infer.py"), ["{source}"], has_source=True)
    assert read_pictures(tmp_path)[0].folder != script.upload.folder


def test_too_much_is_refused(tmp_path):
    write(tmp_path, "infer.py", "a.xmodel", size=600_000_000)
    with pytest.raises(Refused, match="has over"):
        sent(tmp_path / "infer.py")


@pytest.fixture
def arrange(tmp_path, monkeypatch):
    """Does the laptop's part, and returns the contents that it had to send."""
    # On a board each call is a process, whose end frees the lock.
    monkeypatch.setattr(own_files, "lock_until_exit", lambda folder: None)

    def arrange(name, files):
        sums = {hashlib.sha256(data).hexdigest(): data for data in files.values()}
        rows = {
            it: [hashlib.sha256(data).hexdigest(), len(data), 0o644] for it, data in files.items()
        }
        asked = str(tmp_path), f"{OWN}/{name}", rows, []
        missing = own_files.main(*asked).get("missing", [])
        for each in missing:
            (tmp_path / OWN[1:] / name / own_files.INCOMING / each).write_bytes(sums[each])
        assert "missing" not in own_files.main(*asked)
        return {sums[each] for each in missing}

    return arrange


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_only_new_contents_are_sent_and_only_what_was_sent_is_removed(tmp_path, arrange):
    folder = tmp_path / OWN[1:] / "app"
    first = {"a.py": b"1", "lib/b.py": b"2", "lib/c.py": b"2", "log.csv": b"head", "net": b"net"}
    assert arrange("app", first) == set(first.values())
    assert contents(folder) == first and arrange("app", first) == set()
    (folder / "out.jpg").write_bytes(b"made there")
    (folder / "log.csv").write_bytes(b"head, and rows")
    second = {"a.py": b"3", "lib": b"now a file", "log.csv": b"head", "renamed": b"net"}
    assert arrange("app", second) == {b"3", b"now a file", b"head"}
    assert contents(folder) == {
        **second,
        "out.jpg": b"made there",
        "log.csv.~1~": b"head, and rows",
    }
    assert arrange("copy", second) == set()


def test_old_uploads_go_unless_a_show_names_them(tmp_path, arrange):
    card = tmp_path / CARD[1:]
    write(card, "models/0123456789ab/net/net.xmodel", "models/ba9876543210/net/net.xmodel")
    (card / "playlist").write_text(f"{OWN}/in-show {CARD}/models/ba9876543210")
    own_files.main(str(tmp_path), f"{OWN}/unfinished", {"net": ["0" * 64, 1, 0o644]}, [])
    for name in ("old", "in-show", "wrote"):
        arrange(name, {"sub/net": name.encode()})
    (card / "own/wrote/out.txt").write_bytes(b"mine")
    for number in range(own_files.KEPT_FOLDERS):
        arrange(f"new{number}", {"net": b"new"})
    assert contents(card / "own/wrote") == {"out.txt": b"mine"}
    assert contents(card / "own/in-show") and contents(card / "own/new0")
    assert not (card / "own/old").exists() and not (card / "own/unfinished").exists()
    assert os.listdir(card / "models") == ["ba9876543210"]


def test_a_booths_script_that_names_an_overlay_takes_all_three_of_its_files(tmp_path):
    (tmp_path / "app.py").write_text('DpuOverlay("dpu.bit")\n')
    for name in ("dpu.bit", "dpu.hwh", "dpu.xclbin", "other.xclbin"):
        (tmp_path / name).touch()
    sent = script_files(tmp_path / "app.py", [], booth=tmp_path).sent
    assert [path.name for path in sent] == ["app.py", "dpu.bit", "dpu.hwh", "dpu.xclbin"]
