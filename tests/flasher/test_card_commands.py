"""`cards`, `flash`, `verify` and `backup`, as installed, on block devices."""

import hashlib
import os

import pytest

from assets.core.errors import DeckError
from flasher.host import drives
from tests.flasher.kit import plain_image, saved, untouched
from tests.rig.fixtures import MIB, same_files, tool
from tests.support import DPUDECK, dpudeck, need


def flash(source, *cards, options=("--allow-fixed", "--yes")):
    targets = [word for card in cards for word in ("--to", getattr(card, "device", card))]
    return dpudeck("flash", source, *targets, *options, "--json")


def refused(run):
    assert run.status == 3, run.out
    return run.result["error"]["kind"]


@pytest.mark.slow
def test_from_a_sharing_link_to_a_card_to_a_backup_and_back(
    small_image, serve, insert_card, tmp_path
):
    server, card, other = serve(small_image.zip.read_bytes()), insert_card(), insert_card()
    server.drops = [300_000]
    link, sums = server.url("/share"), ("--md5", f"{small_image.zip}.md5")
    run = flash(link, card, options=(*sums, "--allow-fixed", "--yes"))
    assert (run.status, run.result["matched"]) == (0, "archive")
    assert run.result["cards"][0]["error"] is None
    assert {"Download", "Write", "Read back"} <= {e["task"] for e in run.events("progress")}
    same_files(small_image.img, card.device)

    server.stop()
    assert "matches" in dpudeck("verify", link, card.device, *sums).out
    differs = dpudeck("verify", link, other.device, "--json")
    assert (differs.status, differs.result["error"]["kind"]) == (1, "card-differs")

    copy = tmp_path / "my card.img.gz"
    copy.write_text("precious")
    assert refused(dpudeck("backup", card.device, copy, "--json")) == "not-confirmed"
    assert copy.read_text() == "precious"
    run = dpudeck("backup", card.device, copy, "--yes")
    assert (run.status, "It fits a card of" in run.err, "secrets" in run.err) == (0, True, True)
    assert flash(copy, other).status == 0
    same_files(small_image.img, other.device)


@pytest.mark.slow
def test_nothing_is_written_unless_it_is_admitted_confirmed_and_checked(small_image, insert_card):
    card, image = insert_card(), small_image.zip
    assert refused(flash(image, card, options=["--yes"])) == "fixed"
    assert refused(flash(image, card, options=["--allow-fixed"])) == "not-confirmed"
    wrong = ("--allow-fixed", "--yes", "--md5", "0" * 32)
    assert refused(flash(image, card, options=wrong)) == "md5-mismatch"
    assert refused(flash(image, card, image.with_name("no-such-device"))) == "no-such-device"
    assert flash(image, card, card).status == 2
    assert card.stats()["written"] == 0


@pytest.mark.slow
def test_a_sum_beside_the_image_is_used_by_every_command(insert_card, tmp_path):
    card, good, copy = insert_card(), plain_image(), tmp_path / "copy.img"
    image = saved(tmp_path / "x.img", good[:-4] + b"harm")
    sums = saved(tmp_path / "x.img.sha256", f"{hashlib.sha256(good).hexdigest()}  x.img".encode())
    for run in (
        flash(image, card),
        dpudeck("flash", image, "--to-file", copy, "--json"),
        dpudeck("verify", image, card.device, "--json"),
        dpudeck("fetch", image, "--json"),
        dpudeck("fetch", "http://127.0.0.1/x.img", "--saved", image, "--json"),
    ):
        assert refused(run) == "md5-mismatch"
        assert str(sums) in run.result["error"]["message"]
        assert "delete that file" in run.result["error"]["fix"]
    assert untouched(card) and not copy.exists()

    given = ("--checksum", hashlib.md5(image.read_bytes()).hexdigest())
    assert "Verified:" in dpudeck("flash", image, "--to-file", copy, *given).err
    saved(image, good)
    assert flash(image, card).result["matched"] == "archive"
    sums.unlink()
    said = dpudeck("flash", image, "--to", card.device, "--allow-fixed", "--yes").err
    assert "Verified as a copy (the image has no checksum)" in said


def test_a_missing_path_is_not_created_and_a_file_is_not_overwritten(small_image, tmp_path):
    target = tmp_path / "sdb"
    assert refused(flash(small_image.zip, target)) == "no-such-device"
    assert not target.exists()
    target.write_text("precious")
    assert refused(flash(small_image.zip, target)) == "not-a-device"
    assert target.read_text() == "precious"


@pytest.mark.slow
def test_cards_gives_each_reason_and_a_locked_card_fails_alone(small_image, insert_card):
    good, locked = insert_card(), insert_card(locked=True)

    def verdicts(*flags):
        rows = {row["device"]: row for row in dpudeck("cards", "--json", *flags).result["cards"]}
        return [(rows[card.device]["refusal"] or {}).get("kind") for card in (good, locked)]

    assert verdicts() == ["fixed", "locked"]
    assert verdicts("--allow-fixed") == [None, "locked"]
    run = flash(small_image.zip, good, locked)
    assert (run.status, [card["ok"] for card in run.result["cards"]]) == (1, [True, False])
    same_files(small_image.img, good.device)


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "status"), [("\n", 3), ("\x03", 130), ("y\n", 0)])
def test_the_question_names_the_card_and_takes_only_a_yes(
    small_image, insert_card, terminal, answer, status
):
    card = insert_card()
    tool("mkfs.vfat", "-I", "-n", "HOLIDAY", card.device)
    before = card.read(0, MIB)
    user = terminal(DPUDECK, "flash", small_image.zip, "--to", card.device, "--allow-fixed")
    user.expect("268.4 MB, labelled HOLIDAY")
    user.expect("[y/N]")
    user.type(answer)
    assert user.wait() == status
    assert (card.read(0, MIB) == before) == bool(status)


@pytest.mark.slow
def test_a_mounted_card_is_unmounted_unless_it_holds_the_image(small_image, insert_card):
    need("mount", "mke2fs", root=True)
    card = insert_card()
    tool("mke2fs", "-q", "-F", "-t", "ext4", card.device, "32M")
    # In a namespace of its own, under a name that a desktop would give it.
    script = 'mount -t tmpfs none /media && mkdir /media/me && mount "$1" /media/me'
    script += ' && cp "$2" /media/me/x.zip && "$0" flash "$3" --to "$1" --allow-fixed -y --json'
    script += "; grep -c /media/me /proc/self/mountinfo; true"
    command = ("unshare", "-m", "sh", "-c", script, DPUDECK, card.device, small_image.zip)
    *_, result, mounts = tool(*command, "/media/me/x.zip").splitlines()
    assert ('"holds-source"' in result, mounts) == (True, "1")
    *_, result, mounts = tool(*command, small_image.zip).splitlines()
    assert ('"ok": true' in result, mounts) == (True, "0")
    same_files(small_image.img, card.device)


def test_elsewhere_than_linux_the_way_on_is_named(monkeypatch):
    monkeypatch.setattr(drives, "WRITES_CARDS", False)
    with pytest.raises(DeckError) as caught:
        drives.find_drive(os.devnull)
    assert "--to-file" in caught.value.fix
