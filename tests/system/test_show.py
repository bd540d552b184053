"""A show with the laptop gone. Between its commands, nothing of dpudeck's is connected."""

import json

import pytest

from demos.sim.system.programs.board import FLAGS
from tests.system.guest import eventually

SHOW = """
watchdog = true

[[boards]]
name = "Guest"
address = "{}"
mode = "1024x768"
duration = "20 s"
demos = ["adas_detection", "segmentation"]
"""
BOTH = {"adas_detection", "segmentation"}


@pytest.fixture(scope="module")
def show(guest, deck, folder):
    guest.await_login(guest.boots())
    file = folder / "booth.toml"
    file.write_text(SHOW.format(guest.ssh))
    deck("show", file, "--seconds", "90")
    return file


def plays_both(guest, skipping=0):
    eventually(lambda: {run["program"] for run in guest.runs()[skipping:]} == BOTH)
    eventually(lambda: guest.screen_size() == "1024x768")


def test_the_playlist_rotates_and_outlives_a_crash(guest, deck, show):
    guest.sh(f"touch {FLAGS}/crash; while [ -e {FLAGS}/crash ]; do sleep 1; done")
    plays_both(guest, skipping=len(guest.runs()))
    status = deck("status", "--board", guest.serial).result
    assert status["running"] in BOTH
    assert status["restarts"] == 1


def test_it_resumes_after_a_power_cut(guest, deck, show):
    guest.await_login(guest.power_cut())
    plays_both(guest)
    assert deck("status", "--board", guest.ssh).result["running"] in BOTH


def test_a_dpu_timeout_reboots_the_board(guest, show):
    boots = guest.boots()
    guest.sh(f"touch {FLAGS}/dpu-timeout")
    guest.await_login(boots + 1)
    assert "reboot: Restarting system" in guest.console().split("Linux version")[boots]
    plays_both(guest)


def test_the_watchdog_resets_a_board_whose_agent_is_stuck(guest, show):
    boots = guest.boots()
    guest.sh("kill -STOP $(find /proc/[0-9]*/fd -lname /dev/watchdog | cut -d/ -f3)")
    guest.await_login(boots + 1)
    # This is the second reset, so one of the two may have been set aside.
    assert eventually(guest.runs)[0]["program"] in BOTH
    eventually(lambda: guest.screen_size() == "1024x768")


def test_a_kernel_panic_reboots_the_board(guest, show):
    boots = guest.boots()
    eventually(lambda: guest.sh("cat /proc/sys/kernel/panic").strip() == "10")
    guest.sh("(sleep 1; echo c >/proc/sysrq-trigger) </dev/null >/dev/null 2>&1 &")
    guest.await_login(boots + 1)
    assert "Rebooting in 10 seconds" in guest.console().split("Linux version")[boots]
    assert eventually(guest.runs)


def test_the_day_ends_with_a_report_and_a_clean_shutdown(guest, deck, show, folder):
    deck("show", show, "--no-resume")
    assert "dpudeck" not in guest.sh("ls /etc/init.d /etc/rc5.d")
    deck("show", show, "--journal", folder / "history.json", "--poweroff")
    history = json.dumps(json.loads((folder / "history.json").read_text()))
    assert all(demo in history for demo in BOTH)
    eventually(lambda: "reboot: Power down" in guest.console())
