"""A booth goes from one laptop's folders to another's."""

import json
import zipfile

import pytest

from assets.core.errors import DeckError
from assets.core.events import ignore
from demos.board.board import open_board
from demos.board.lockdown import lock_down
from demos.link.login import (
    given_keys_folder,
    kept_password,
    key_file,
    password_file,
    public_key,
)
from demos.link.saved import SavedBoard, book
from demos.ready.handover import hand_over, read_handover, take_over
from demos.show import recent
from demos.show.booth import load_booth
from tests.demos.rig import connected
from tests.support import dpudeck

SHOW = """# Ours
[[boards]]
address = "left"
demos = [{demo = "adas_detection", source = "%s"}, {demo = "facedetect", source = "camera"}]
"""


def other_laptop(monkeypatch, folder, name="other"):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / name))
    monkeypatch.delenv("DPUDECK_PASSWORD", raising=False)


def write_show(folder, clip):
    (folder / "ours/clips").mkdir(parents=True)
    (folder / "ours" / clip).write_bytes(b"frames\0")
    (folder / "ours/booth.toml").write_text(SHOW % clip)
    return folder / "ours/booth.toml"


@pytest.mark.slow
async def test_the_colleague_logs_in_only_if_the_key_came_too(tmp_path, monkeypatch):
    show = write_show(tmp_path, "../far away.avi")
    async with connected(monkeypatch) as (_, board):
        await board.connection.save("left")
        await lock_down(board, "a new password")
        hand_over(show, tmp_path / "plain.zip", with_key=False)
        hand_over(show, tmp_path / "keyed.zip", with_key=True)
        assert b"PRIVATE KEY" not in (tmp_path / "plain.zip").read_bytes()
        (tmp_path / "far away.avi").unlink()

        other_laptop(monkeypatch, tmp_path)
        own = public_key()
        theirs = take_over(tmp_path / "plain.zip", tmp_path / "plain")
        clip = load_booth(theirs).playlists[0][0].choice.source
        assert (tmp_path / "plain" / clip).read_bytes() == b"frames\0"
        with pytest.raises(DeckError, match="refused the password"):
            async with open_board("left"):
                pass
        take_over(tmp_path / "keyed.zip", tmp_path / "keyed")
        async with open_board("left") as reached:
            assert reached.facts.id == board.facts.id
        assert key_file().exists() and public_key() == own

        hand_over(tmp_path / "keyed/booth.toml", tmp_path / "onward.zip", with_key=True)
        other_laptop(monkeypatch, tmp_path, "third")
        take_over(tmp_path / "onward.zip", tmp_path / "onward")
        async with open_board("left") as reached:
            assert reached.facts.id == board.facts.id


def booth_at(folder, name, address=None):
    """Saves a board and a show for it. Returns the show, and this laptop's key and password."""
    with book().edit() as known:
        known.add(SavedBoard(name, f"ssh://{name}.local", id=f"id of {name}"))
    show = folder / f"{name}.toml"
    show.write_text(f'[[boards]]\naddress = "{address or name}"\ndemos = ["facedetect"]')
    public_key()
    return show, key_file().read_text(), kept_password(ignore)


def exported(show, *flags):
    run = dpudeck("handover", "export", show, "-yo", show.with_suffix(".zip"), *flags)
    index = read_handover(show.with_suffix(".zip"))
    return [board.name for board in index.boards], index.private_keys, index.passwords, run.err


@pytest.mark.slow
def test_another_booths_boards_and_secrets_are_not_passed_on(tmp_path, monkeypatch):
    theirs, their_key, their_password = booth_at(tmp_path, "theirs")
    assert exported(theirs)[:3] == (["theirs"], [], [])
    exported(theirs, "--with-key")
    other_laptop(monkeypatch, tmp_path)
    take_over(tmp_path / "theirs.zip", tmp_path / "taken")
    booth_at(tmp_path, "spare")
    ours, key, password = booth_at(tmp_path, "ours", "root@ours.local")
    assert password_file().load().every() == [password, their_password]
    *held, said = exported(ours, "--with-key")
    assert held == [["spare", "ours"], [key], [password]]
    assert "cannot log in" not in said and password not in said
    both = ["theirs", "spare", "ours"], [key, their_key], [password, their_password]
    assert exported(theirs, "--with-key")[:3] == both

    with book().edit() as known:
        known.remove(known.named("theirs"))
    exported(ours)
    other_laptop(monkeypatch, tmp_path, "third")
    take_over(tmp_path / "ours.zip", tmp_path / "lent")
    index, _ = hand_over(tmp_path / "lent/ours.toml", tmp_path / "back.zip", with_key=False)
    assert [board.name for board in index.boards] == ["spare", "ours"]
    public_key()
    hand_over(tmp_path / "lent/ours.toml", tmp_path / "back.zip", with_key=True)
    other_laptop(monkeypatch, tmp_path)
    take_over(tmp_path / "back.zip", tmp_path / "back")
    assert exported(ours, "--with-key")[1] == [key]
    booth_at(tmp_path, "theirs")

    # As release 0.2.0 left it: a key, and no record of its booth.
    password_file().path.unlink()
    assert list(given_keys_folder().iterdir())
    _, keys, _, said = exported(theirs, "--with-key")
    assert keys == [key] and "cannot log in" in said
    take_over(tmp_path / "theirs.zip", tmp_path / "again")
    assert "cannot log in" in exported(theirs, "--with-key")[3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "words"),
    [
        (SavedBoard("mine", "ssh://left.local", id="id of left"), "'mine' would become 'left'"),
        (SavedBoard("left", "/dev/ttyUSB9", id="id of left"), "move from /dev/ttyUSB9"),
    ],
)
def test_a_board_that_is_saved_here_too_changes_only_after_a_yes(tmp_path, ours, words):
    hand_over(booth_at(tmp_path, "left")[0], tmp_path / "booth.zip", with_key=False)
    with book().edit() as known:
        known.add(ours)
        known.last = ours.name
    refused = dpudeck("handover", "import", "booth.zip", cwd=tmp_path)
    assert (refused.status, book().load().boards) == (3, [ours]) and words in refused.err
    assert dpudeck("handover", "import", "booth.zip", "--yes", cwd=tmp_path).status == 0
    known = book().load()
    assert known.named(known.last).address == "ssh://left.local"


@pytest.mark.slow
def test_the_commands_keep_comments_and_ask_before_replacing_a_board(tmp_path, monkeypatch):
    show = write_show(tmp_path, "clips/road.avi")
    with book().edit() as known:
        known.add(SavedBoard("left", "ssh://192.0.2.1", id="theirs"))
    assert dpudeck("handover", "export", show, "-o", show, "--yes").status == 3
    assert dpudeck("handover", "export", show, "-o", tmp_path / "booth.zip").status == 0
    other_laptop(monkeypatch, tmp_path)
    with book().edit() as known:
        known.add(SavedBoard("Left", "ssh://192.0.2.2", id="ours"))
    assert dpudeck("handover", "import", "booth.zip", cwd=tmp_path).status == 3
    assert book().load().named("left").id == "ours"
    done = dpudeck("handover", "import", "booth.zip", "--yes", "--json", cwd=tmp_path)
    assert done.result["clips"] == ["clips/road.avi"]
    assert (tmp_path / done.result["show"]).read_text() == show.read_text()
    assert book().load().named("left").id == "theirs"


def test_the_boards_of_our_other_shows_stay_behind_and_a_spare_goes_along(tmp_path):
    shows = {name: booth_at(tmp_path, name)[0] for name in ("ours", "spare", "customer")}
    for name in ("ours", "customer"):
        recent.remember(shows[name])
    index, notes = hand_over(shows["ours"], tmp_path / "ours.zip", with_key=False)
    assert [board.name for board in index.boards] == ["ours", "spare"]
    assert "customer" in notes[0].text


def test_another_booths_key_stays_though_its_board_has_a_roles_name(tmp_path, monkeypatch):
    theirs, their_key, _ = booth_at(tmp_path, "left")
    hand_over(theirs, tmp_path / "theirs.zip", with_key=True)
    other_laptop(monkeypatch, tmp_path)
    take_over(tmp_path / "theirs.zip", tmp_path / "taken")
    theirs.write_text('[[boards]]\nname = "Left"\naddress = "192.0.2.7"\ndemos = ["facedetect"]')
    index, _ = hand_over(theirs, tmp_path / "ours.zip", with_key=True)
    assert their_key not in index.private_keys and not index.boards


def test_a_booth_of_very_many_files_can_be_read_again(tmp_path):
    names = [f"pictures/{'a long name ' * 4}{number}.jpg" for number in range(20_000)]
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        archive.writestr("handover.json", json.dumps({"show": "booth.toml", "clips": names}))
    assert read_handover(tmp_path / "many.zip").clips == names


def test_a_clip_that_is_not_here_is_never_left_out_in_silence(tmp_path):
    show = write_show(tmp_path, "clips/road.avi")
    with book().edit() as known:
        known.add(SavedBoard("left", "ssh://192.0.2.1"))
    show.write_text(SHOW % "raod.avi")
    _, (doubt, _) = hand_over(show, tmp_path / "booth.zip", with_key=False)
    assert "no file 'raod.avi' here" in doubt.text
    show.write_text(SHOW % "./raod.avi")
    with pytest.raises(DeckError, match="no file"):
        hand_over(show, tmp_path / "other.zip", with_key=False)


@pytest.mark.parametrize(
    ("index", "kind"),
    [
        ({"show": "../booth.toml"}, "bad-handover"),
        ({"show": "booth.toml", "clips": ["missing.avi"]}, "bad-handover"),
        ({"show": "booth.toml", "boards": [{"name": "a", "address": "b"}]}, "bad-handover"),
        ({"show": "booth.toml", "passwords": ["two\nlines"]}, "bad-handover"),
        ({"format": 2}, "newer-format"),
        ([], "bad-handover"),
    ],
)
def test_a_bad_file_changes_nothing(tmp_path, index, kind):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr("handover.json", json.dumps(index))
        archive.writestr("show/booth.toml", "")
    with pytest.raises(DeckError) as caught:
        take_over(tmp_path / "bad.zip", tmp_path / "new")
    assert caught.value.kind == kind
    assert [path.name for path in tmp_path.iterdir()] == ["bad.zip"]
    assert not book().load().boards
