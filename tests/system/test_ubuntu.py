"""A ready card's seed under the real cloud-init, NetworkManager, sshd, PAM and sudo."""

import json

import pytest

from assets.catalog.boards import board_model
from tests.rig.fixtures import MIB, tool
from tests.system.conftest import used_card
from tests.system.debian import BOOT_MIB
from tests.system.guest import Guest, eventually
from tests.system.test_ready import FIXED, await_first_boot, check_filesystems, on_fat
from tests.system.ubuntu import make_ubuntu_image

MODEL = board_model("kr260")
ROUTE = "Host {0}\nHostName 127.0.0.1\nPort {1}\n"


@pytest.fixture(scope="module")
def place(folder):
    (folder / "ubuntu").mkdir()
    return folder / "ubuntu"


def write(deck, image, card, *words):
    card.parent.mkdir()
    with used_card(card) as device:
        done = deck("flash", image, *words, "--to", device, "--allow-fixed", "--yes")
        assert deck("verify", image, device).result["ready"]
    return done.result["cards"][0]["label"]


def switch_on(card, folder):
    return Guest(card.parent, MODEL, card, folder / "config/dpudeck/id_ed25519")


def kept_password(folder):
    return json.loads((folder / "config/dpudeck/passwords.json").read_text())["password"]


def test_a_card_comes_up_named_and_locked_with_no_forced_change(folder, place, deck, key):
    card, image = place / "left/card.img", make_ubuntu_image(place, MODEL)
    label = write(deck, image, card, "--name", "Kria left", "--ip", f"{FIXED}/24")
    image.unlink()
    check_filesystems(card)
    assert (label["address"], label["plays"]) == (f"ssh://ubuntu@{FIXED}", [])
    assert "$6$" in on_fat(card, "../user-data")
    with switch_on(card, folder) as guest:
        await_first_boot(card)
        assert "$6$" not in on_fat(card, "../user-data")
        assert guest.sh("cloud-init status --wait").endswith("done")
        assert "[WARNING]" not in guest.console()
        assert guest.sh("uname -n") == "kria-left"

        (place / ".ssh").mkdir()
        (place / ".ssh/config").write_text(ROUTE.format(FIXED, guest.forward_to(FIXED)))

        def laptop(*words):
            return deck(*words, "--board", "Kria left", HOME=str(place))

        # With the key alone, at the fixed address, under the host keys and id that were saved.
        found = laptop("boards").result
        assert (found["id"], found["model"]) == (label["id"], "kr260")
        assert laptop("lockdown", "--check").result["open"] == []

        changed = guest.sh("sudo -n grep ^ubuntu: /etc/shadow")
        on_console = deck(
            "shell", "-c", "echo $SUDO_USER $(id -u)", "--board", f"ubuntu@{guest.serial}"
        )
        assert on_console.result["output"].split() == ["ubuntu", "0"]
        assert "Password:" in guest.console() and "New password" not in guest.console()
        assert guest.sh("sudo -n grep ^ubuntu: /etc/shadow") == changed

        # cloud-init reads the seed again at each boot.
        guest.await_login(guest.power_cut())
        assert guest.sh("cloud-init status --wait").endswith("done")
        assert guest.takes_password(kept_password(folder)) and not guest.takes_password("ubuntu")
        assert laptop("lockdown", "--undo").result["open"][0] == "default password"
        eventually(lambda: "JupyterLab" in laptop("lockdown", "--check").result["open"])
        assert guest.takes_password("ubuntu")
        assert laptop("lockdown", "--yes").result["open"] == []
        assert not guest.sh("ss -Htl sport = 9090; sudo -n find ~ ! -user ubuntu")
        guest.start("sudo -n poweroff").communicate()
        eventually(lambda: guest.process.poll() is not None)


def test_a_card_from_its_backup_is_another_board(folder, place, deck, key):
    card, backup = place / "right/card.img", place / "left/card.img"
    label = write(deck, backup, card, "--name", "Kria right", "--no-lockdown")
    assert "? no" not in tool("e2fsck", "-fn", f"{card}?offset={(1 + BOOT_MIB) * MIB}")
    with switch_on(card, folder) as guest:
        await_first_boot(card)
        assert guest.sh("uname -n") == "kria-right"
        assert FIXED not in guest.sh("ip addr")
        assert deck("boards", "--board", guest.ssh).result["id"] == label["id"]
        assert guest.takes_password("ubuntu") and not guest.takes_password(kept_password(folder))
        assert "JupyterLab" in deck("lockdown", "--check", "--board", "Kria right").result["open"]
    for name, file in {"Kria left": backup, "Kria right": card}.items():
        deck("boards", "--forget", name)
        file.unlink()
