"""As an ordinary user, with the real sudo.

The user, their password and their sudo rule exist only in a mount namespace that the test makes.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.rig.fixtures import same_files, tool
from tests.support import DPUDECK, need, until

UID = 54321
PASSWORD = "open sesame"
ENTER = """
for name in passwd shadow sudoers; do mount --bind "$0/$name" "/etc/$name" || exit; done
mount -t tmpfs none /run && cd "$0/home" || exit
exec setpriv --reuid=54321 --regid=54321 --clear-groups $(cat "$0/capabilities") \
    env -i HOME="$PWD" PATH="$0/bin" TERM=xterm-256color LANG=C.UTF-8 "$@"
"""
# The cards screen, on a list that holds only the test's card.
APP = """
import sys
from msgspec.structs import replace
from flasher.host import drives
from tui.app import DeckApp
from tui.screens.cards import CardsScreen
drives.list_drives = lambda: [replace(drives.find_drive(sys.argv[2]), model="Test card")]
DeckApp(first=CardsScreen(sys.argv[1])).run()
"""


class Account:
    def __init__(self, folder, image):
        self.folder, self.image = folder, shutil.copy(image, folder)
        folder.chmod(0o755)
        (folder / "bin").mkdir()
        (folder / "bin/sudo").symlink_to(shutil.which("sudo"))
        (folder / "home").mkdir()
        os.chown(folder / "home", UID, UID)
        hashed = tool("openssl", "passwd", "-6", "-stdin", stdin=PASSWORD)
        users = f"root:x:0:0::/root:/bin/sh\nada:x:{UID}:{UID}::{folder}/home:/bin/sh\n"
        (folder / "passwd").write_text(users)
        (folder / "shadow").write_text(f"root:*:19000::::::\nada:{hashed}:19000::::::\n")
        self.may("ada ALL=(root) ALL")
        # A checkout in root's own folder is hidden from other users. Reading opens no card.
        hidden = subprocess.run(["setpriv", f"--reuid={UID}", "test", "-x", DPUDECK]).returncode
        reading = "--inh-caps=+dac_read_search --ambient-caps=+dac_read_search"
        (folder / "capabilities").write_text(reading if hidden else "")

    def may(self, rule):
        defaults = "Defaults use_pty, !fqdn, !lecture, !syslog, !mail_no_user, timestamp_timeout=0"
        (self.folder / "sudoers").write_text(f"{defaults}\n{rule}\n")

    def has_pkexec(self, script):
        (self.folder / "bin/pkexec").write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin/pkexec").chmod(0o755)

    def command(self, *words):
        return ["unshare", "-m", "sh", "-c", ENTER, str(self.folder), *map(str, words)]

    def flash(self, card, source=None):
        target = ("--to", card.device, "--allow-fixed", "--yes", "--json")
        return self.command(DPUDECK, "flash", source or self.image, *target)


@pytest.fixture
def ada(small_image):
    need("sudo", "unshare", "setpriv", "openssl", root=True)
    with tempfile.TemporaryDirectory() as folder:
        yield Account(Path(folder), small_image.zip)


def outcome(command):
    done = subprocess.run(command, capture_output=True, input=b"", start_new_session=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout.splitlines()[-1])


def holders(card):
    """The raised processes that have the card open."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        with contextlib.suppress(OSError):
            if "writer/__main__.py" in " ".join(process.info["cmdline"] or ()):
                opened = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
                if card.device in opened:
                    found.append(process)
    return found


@pytest.mark.slow
def test_with_no_polkit_agent_sudo_asks_and_only_the_writer_is_root(
    ada, small_image, insert_card, serve, terminal
):
    ada.has_pkexec("echo 'No authentication agent found.' >&2; exit 127")
    card, server = insert_card(), serve(small_image.zip.read_bytes())
    user = terminal(*ada.flash(card, server.url()))
    user.expect("Password for ada:")
    assert (server.starts, psutil.Process(user.process.pid).uids().effective) == ([], UID)
    user.type(f"{PASSWORD}\n")
    assert user.wait() == 0
    assert PASSWORD not in user.text
    same_files(small_image.img, card.device)
    assert list((ada.folder / "home").rglob("card.zip"))
    assert {path.stat().st_uid for path in (ada.folder / "home").rglob("*")} == {UID}


@pytest.mark.slow
def test_a_sudo_that_logs_input_and_output_still_writes(ada, small_image, insert_card):
    logs = ada.folder / "logs"
    ada.may(f"Defaults log_input, log_output, iolog_dir={logs}\nada ALL=(root) NOPASSWD: ALL")
    card = insert_card()
    assert outcome(ada.flash(card))[0] == 0
    assert list(logs.rglob("stdin"))
    same_files(small_image.img, card.device)


@pytest.mark.slow
def test_pkexec_comes_first(ada, insert_card):
    ada.may("ada ALL=(root) NOPASSWD: ALL")
    (ada.folder / "bin/sudo").unlink()
    ada.has_pkexec(f'exec {shutil.which("sudo")} "$@"')
    assert outcome(ada.flash(insert_card()))[0] == 0


@pytest.mark.parametrize(("pkexec", "cause"), [("exit 126", "dismissed"), ("exit 127", "sudo")])
def test_without_permission_the_card_is_untouched(ada, insert_card, pkexec, cause):
    ada.has_pkexec(pkexec)
    card = insert_card()
    status, result = outcome(ada.flash(card))
    assert (status, result["error"]["kind"]) == (3, "no-permission")
    assert cause in result["error"]["message"]
    assert card.stats()["written"] == 0


@pytest.mark.slow
def test_a_read_only_cache_is_used_but_not_filled(ada, serve, small_image):
    server = serve(small_image.zip.read_bytes())
    fetch = ada.command(DPUDECK, "fetch", server.url(), "--md5", server.md5, "--json")
    assert outcome(fetch)[0] == 0
    tool("chmod", "-R", "a-w", ada.folder / "home")
    assert (outcome(fetch)[0], len(server.starts)) == (0, 1)
    status, result = outcome(ada.command(DPUDECK, "fetch", server.url("/share"), "--json"))
    assert (status, result["error"]["kind"]) == (1, "cannot-write")


async def test_killing_the_app_ends_roots_writer_with_the_card_unfinished(ada, insert_card):
    ada.may("ada ALL=(root) NOPASSWD: ALL")
    card = insert_card(write=1)
    with subprocess.Popen(ada.flash(card), stdout=subprocess.PIPE, text=True) as app:
        next(line for line in app.stdout if '"task": "Write"' in line)
        assert [writer.uids().effective for writer in holders(card)] == [0]
        app.kill()
    await until(lambda: not holders(card))
    assert card.read(510, 2) != b"\x55\xaa"


@pytest.mark.slow
def test_the_app_lends_sudo_the_terminal_once_for_a_stack(ada, small_image, insert_card, terminal):
    card = insert_card()
    user = terminal(*ada.command(sys.executable, "-c", APP, ada.image, card.device))

    def write():
        user.expect("Test card")
        user.type("\x1b[Bw")
        user.expect("Use it (y)")
        user.type("y")
        user.expect("Erase (y)")
        user.type("y")

    write()
    user.expect("Password for ada:")
    user.type("\x03")
    user.expect("That did not finish")
    user.type("n")
    write()
    user.expect("Password for ada:")
    user.type(f"{PASSWORD}\n")
    user.expect("Next card")
    user.type("n")
    write()
    user.expect("Finish")
    user.type("\x11")
    assert user.wait() == 0
    assert user.text.count("Password for ada:") == 2
    same_files(small_image.img, card.device)
