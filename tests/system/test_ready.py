"""Two ready cards from one run, under each init system, with no laptop until they are playing."""

import json
import os
import subprocess

import pytest

from assets.catalog.boards import board_model, platform_of
from assets.files.store import write_whole
from tests.rig.fixtures import MIB, tool
from tests.system.conftest import used_card
from tests.system.debian import BOOT_MIB, make_card_image
from tests.system.guest import Guest, eventually

SHOW = """
# The boards are not saved yet.
[[boards]]
address = "{left}"
mode = "1024x768"
duration = "20 s"
demos = ["adas_detection", {{demo = "segmentation", source = "own clip.webm"}}]

[[boards]]
address = "{right}"
demos = ["pose_detection", "own/read.py"]
"""
SCRIPT = "import hashlib; print(hashlib.md5(open('weights.so', 'rb').read()).hexdigest())"
FIXED = "10.0.2.20"


def on_fat(card, name):
    """A file of the ready card's, or nothing."""
    command = ["mtype", "-i", f"{card}@@{MIB}", f"::dpudeck/{name}"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def check_filesystems(card):
    boot = card.with_suffix(".fat")
    tool("dd", f"if={card}", f"of={boot}", "bs=1M", "skip=1", f"count={BOOT_MIB}")
    assert len(tool("fsck.vfat", "-n", boot).splitlines()) == 2
    assert "? no" not in tool("e2fsck", "-fn", f"{card}?offset={(1 + BOOT_MIB) * MIB}")


class Booth:
    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.left, self.right = f"left-{model.board}", f"right-{model.board}"
        self.cards = {name: folder / name / "card.img" for name in (self.left, self.right)}
        self.show = folder / "booth.toml"

    def boot(self, name, key):
        return Guest(self.folder / name, self.model, self.cards[name], key)


@pytest.fixture(scope="module", params=["u96v2", "zcu102@3.0"])
def booth(request, folder, deck, key):
    model = board_model(request.param)
    booth = Booth(folder / f"ready-{model.board}", model)
    for card in booth.cards.values():
        card.parent.mkdir(parents=True)
    image = make_card_image(booth.folder, model, key.with_suffix(".pub").read_text())
    booth.show.write_text(SHOW.format(left=booth.left, right=booth.right))
    # Neither the clip nor the script's folder has room on the FAT partition.
    large = os.urandom(BOOT_MIB * MIB)
    (booth.folder / "own clip.webm").write_bytes(b"\x1a\x45\xdf\xa3" + large)
    write_whole(booth.folder / "own/weights.so", large)
    write_whole(booth.folder / "own/read.py", SCRIPT.encode())
    with used_card(booth.cards[booth.left]) as one, used_card(booth.cards[booth.right]) as two:
        ready = "--show", booth.show, "--ip", f"{FIXED}/24", "--ip", "dhcp"
        cards = "--to", one, "--to", two, "--allow-fixed", "--yes"
        deck("flash", image, *ready, *cards)
        assert deck("verify", image, one).result["ready"]
    image.unlink()
    assert booth.show.read_text() == SHOW.format(left=booth.left, right=booth.right)
    for card in booth.cards.values():
        check_filesystems(card)
        assert "$6$" in on_fat(card, "secrets.json")
    yield booth
    for name, card in booth.cards.items():
        # The next booth takes the same fixed address.
        deck("boards", "--forget", name)
        card.unlink()


def plays(guest, *programs):
    eventually(lambda: {run["program"] for run in guest.runs()} == set(programs))


def await_first_boot(card):
    log = eventually(lambda: "First boot: finished" in (text := on_fat(card, "*.log")) and text)
    assert "failed" not in log, log
    assert not on_fat(card, "secrets.json")


def test_a_card_plays_locked_down_and_again_after_a_run_and_a_power_cut(booth, deck, key, folder):
    name = booth.left
    with booth.boot(name, key) as guest:
        guest.await_login(1)
        await_first_boot(booth.cards[name])
        plays(guest, "adas_detection", "segmentation")
        eventually(lambda: guest.screen_size() == "1024x768")
        eventually(guest.stays_lit)
        if platform_of(booth.model).init == "systemd":
            assert guest.sh("systemctl is-active dropbear.socket") == "active"
        assert guest.sh("uname -n") == name
        assert "dpudeck-ready" not in guest.sh("ls -R /etc/init.d /etc/rc5.d /etc/systemd")

        # QEMU's network has no route from outside, so OpenSSH's settings supply one.
        port = guest.forward_to(FIXED)
        home = booth.folder / "home"
        (home / ".ssh").mkdir(parents=True)
        (home / ".ssh/config").write_text(f"Host {FIXED}\nHostName 127.0.0.1\nPort {port}\n")

        def laptop(*words):
            return deck(*words, "--board", name, HOME=str(home))

        assert laptop("status").result["running"] in ("adas_detection", "segmentation")
        assert laptop("lockdown", "--check").result["open"] == []
        on_board = guest.sh("md5sum /home/root/.dpudeck/clips/*/own_clip.webm")
        assert on_board[:32] == tool("md5sum", booth.folder / "own clip.webm")[:32]

        kept = json.loads((folder / "config/dpudeck/passwords.json").read_text())["password"]
        assert guest.takes_password(kept) and not guest.takes_password(booth.model.password)

        assert laptop("run", "pose_detection", "--seconds", "5").result["ok"]
        eventually(lambda: guest.runs()[-1]["program"] != "pose_detection")
        assert laptop("status").result["resume"]
        guest.await_login(guest.power_cut())
        plays(guest, "adas_detection", "segmentation")
        assert not guest.takes_password(booth.model.password)


def test_a_card_with_dhcp_outlives_a_power_cut_in_its_first_boot(booth, deck, key):
    name = booth.right
    with booth.boot(name, key) as guest:
        eventually(lambda: "Identity" in on_fat(booth.cards[name], "*.log"))
        guest.await_login(guest.power_cut())
        await_first_boot(booth.cards[name])
        plays(guest, "pose_detection")

        first = deck("status", "--board", guest.ssh)
        assert not first.events("note")
        assert deck("status", "--board", name).result["running"] == "pose_detection"
        checks = {step["name"]: step for step in deck("doctor", "--board", name).events("step")}
        assert checks["Ready card"]["state"] == "done"
        role = deck("doctor", "--show", booth.show, "--board", name, status=1).result
        *_, pose, script = role["checks"]
        assert "Python has no OpenCV" in pose["detail"] and script["state"] == "done"
        read = guest.sh("cd /home/root/.dpudeck/own/read-* && python3 read.py")
        assert read == tool("md5sum", booth.folder / "own/weights.so")[:32]
        assert "dpudeck-ready" not in guest.sh("ls -a /home/root")
