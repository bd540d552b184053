"""dpudeck against real systemd, and a Dropbear that is started for each connection."""

import pytest

from assets.catalog.boards import board_model
from tests.system.conftest import CARD_SIZE, switched_on
from tests.system.guest import eventually
from tests.system.test_board import steps
from tests.system.test_show import BOTH, SHOW, plays_both

DOORS = "ss -Hltn '( sport = 23 or sport = 1534 )'"
ROOTS_HASH = "grep ^root: /etc/shadow | cut -d: -f2"


@pytest.fixture(scope="module")
def guest(folder, deck, key):
    with switched_on(folder / "systemd", deck, key, board_model("zcu102@3.0")) as machine:
        yield machine


@pytest.fixture(scope="module")
def show(guest, folder):
    file = folder / "systemd.toml"
    file.write_text(SHOW.format(guest.ssh))
    return file


def test_first_boot_is_set_up_over_a_console_that_logs_itself_in(guest, deck):
    eventually(guest.boots)
    run = deck("setup", "--board", guest.serial)
    assert run.result["model"].startswith("zcu102")
    assert set(steps(run).values()) == {"done"}, run.out
    assert guest.screen_size() == "640x480"
    assert guest.stays_lit()
    assert guest.sh("echo $PATH") == "/usr/bin:/bin"
    assert guest.sh("cat /proc/1/comm; find /usr -name '*sftp*server*'") == "systemd"
    assert int(guest.sh("df -B1 --output=size / | tail -n1")) > 0.9 * CARD_SIZE


def test_a_demo_outlives_the_console_login_that_started_it(guest, deck):
    deck("run", "adas_detection", "--detach", "--board", guest.serial)
    guest.sh("systemctl restart serial-getty@ttyS0")
    assert guest.demos() == ["adas_detection"]
    assert deck("status", "--board", guest.ssh).result["running"] == "adas_detection"


def test_set_up_and_a_clip_go_through_dropbear(guest, deck, folder):
    run = deck("setup", "--board", guest.ssh, "--mode", "800x600")
    assert set(steps(run).values()) == {"done"}, run.out
    assert guest.screen_size() == "800x600"
    clip = folder / "no sftp.webm"
    clip.write_bytes(bytes(range(256)) * 4000)
    deck("run", "video_analysis", "--source", clip, "--detach", "--board", guest.ssh)
    assert guest.demos() == ["video_analysis"]
    copy = guest.runs()[-1]["arguments"][0]
    assert bytes.fromhex(guest.sh(f"od -Anv -tx1 {copy}")) == clip.read_bytes()


def test_a_show_plays_on_with_the_laptop_gone(guest, deck, show):
    deck("show", show, "--seconds", "60")
    plays_both(guest, skipping=len(guest.runs()))


def test_lockdown_closes_a_script_and_a_unit_that_restarts_itself(guest, deck):
    board, before = ("--board", guest.ssh), guest.sh(f"{ROOTS_HASH} | tee /home/observer/hash")
    assert len(deck("lockdown", "--check", *board).result["open"]) == 3
    locked = deck("lockdown", "--yes", *board, DPUDECK_NEW_PASSWORD="a better one")
    assert locked.result["open"] == []
    assert guest.sh(DOORS) == ""
    assert guest.sh(ROOTS_HASH) != before


def test_the_show_resumes_after_a_power_cut_still_locked(guest, deck):
    guest.await_login(guest.power_cut())
    plays_both(guest)
    assert deck("status", "--board", guest.ssh).result["running"] in BOTH
    eventually(guest.stays_lit)
    assert guest.sh(DOORS) == ""


def test_lockdown_is_undone(guest, deck):
    assert len(deck("lockdown", "--undo", "--board", guest.ssh).result["open"]) == 3
    eventually(lambda: len(guest.sh(DOORS).splitlines()) == 2)
    assert guest.sh(ROOTS_HASH) == guest.sh("cat /home/observer/hash")
    assert guest.sh("systemctl is-enabled tcf-agent || true") != "masked"


def test_the_day_ends_with_no_hook_and_a_clean_shutdown(guest, deck, show):
    assert "dpudeck" in guest.sh("ls -R /etc/systemd/system")
    deck("show", show, "--no-resume")
    assert "dpudeck" not in guest.sh("ls -R /etc/systemd/system")
    deck("show", show, "--poweroff")
    eventually(lambda: "reboot: Power down" in guest.console())
