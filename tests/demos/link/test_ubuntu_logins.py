"""A plain Ubuntu card's first login, against the real agetty, login, sshd, pwquality and sudo."""

import asyncio
import contextlib
import os

import pytest

from assets.catalog.boards import board_model
from assets.core.errors import DeckError
from assets.core.events import Step
from demos.link import console_login, login
from demos.link.address import parse_address
from demos.link.base import LinkDown
from demos.link.port import Port
from tests.demos.link.real_logins import OWNERS, UBUNTU, real_board
from tests.demos.link.test_logins import NEW, refusal, who
from tests.demos.rig import Person
from tests.support import need

AT_LOGIN = "chage -d 0 ubuntu"
# As when cloud-init ends between the login and the first sudo.
AT_SUDO = """
echo 'mkdir /run/expired && /usr/bin/chage -d 0 ubuntu' >/run/expire
echo 'session optional pam_exec.so quiet /bin/sh /run/expire' >>/etc/pam.d/common-session
"""
OPTIONS = {"sshd": ["VersionAddendum=Ubuntu-3"], "console": []}
REFUSED = {
    "ubuntu": "same as the old one",
    "elephant": "dictionary",
    "my ubuntu 4711": "user name",
}


@contextlib.asynccontextmanager
async def ubuntu_board(kind, change="", user=""):
    """Gives an address that names no account, unless `user` does."""
    need("cracklib-check")
    async with real_board(kind, UBUNTU + change, options=OPTIONS[kind]) as board:
        yield board.address(user).replace("root@", "")


@pytest.mark.slow
@pytest.mark.parametrize("kind", OPTIONS)
@pytest.mark.parametrize("expiry", [AT_LOGIN, AT_SUDO], ids=["at-login", "at-sudo"])
async def test_the_forced_change_outlasts_three_bad_passwords(kind, expiry, monkeypatch):
    async with ubuntu_board(kind, expiry) as address:
        person = Person(*(twice for word in (*REFUSED, NEW) for twice in (word, word)))
        events = []
        assert await who(address, asker=person, emit=events.append) == "root"
        assert "has expired" in person.asked[0] and "8 characters" in person.asked[0]
        for reason, question in zip(REFUSED.values(), person.asked[2::2], strict=True):
            assert "BAD PASSWORD" in question and reason in question
        assert NEW not in repr(events) and "now the new one" in repr(events)
        monkeypatch.setenv("DPUDECK_PASSWORD", NEW)
        assert await who(address) == "root"


@pytest.mark.slow
@pytest.mark.parametrize("kind", OPTIONS)
async def test_a_script_is_told_why_its_new_password_is_refused_at_sudo(kind, monkeypatch):
    async with ubuntu_board(kind, AT_SUDO, "ubuntu") as address:
        monkeypatch.setenv("DPUDECK_NEW_PASSWORD", "elephant")
        error = await refusal(address)
        assert error.kind == "password-change" and "dictionary" in error.message
        monkeypatch.setenv("DPUDECK_NEW_PASSWORD", f"{NEW}\nand a second line")
        assert (await refusal(address)).kind == "bad-password"
        monkeypatch.setenv("DPUDECK_NEW_PASSWORD", f"{NEW}\r")
        assert await who(address) == "root"


@pytest.mark.parametrize("password", ["hunter2\udcff", "hunter2\x7f!", "hunter2\nls"])
def test_a_password_that_cannot_be_typed_is_refused_and_not_repeated(password, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", password)
    with pytest.raises(DeckError, match="DPUDECK_PASSWORD") as caught:
        login.Login().stored()
    assert "hunter2" not in str(caught.value.fields())


@pytest.mark.slow
@pytest.mark.parametrize("kind", OPTIONS)
async def test_an_owner_is_led_to_name_their_own_account(kind, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    model = board_model("kr260")
    async with ubuntu_board(kind, "passwd -ql ubuntu") as address:
        person = Person("")
        error = await refusal(address, asker=person, model=model)
        assert len(person.asked) == 1 and "another account" in person.asked[0]
        named = str(parse_address(address)._replace(user="USER"))
        assert named in error.fix
        assert await who(named.replace("USER", "owner"), model=model) == "root"


@pytest.mark.slow
async def test_a_prompt_that_comes_before_the_stock_password_is_waited_out(monkeypatch):
    monkeypatch.setattr(login, "RETRY_EVERY", 0.1)
    early = "cp /etc/shadow /run/shadow; passwd -ql ubuntu; sed -i '1i Booting Linux' /etc/issue"
    async with real_board("console", UBUNTU + early) as board:

        def cloud_init(event):
            if "its account" in getattr(event, "detail", ""):
                (board.root / "etc/shadow").write_text((board.root / "run/shadow").read_text())

        assert await who(board.address(""), emit=cloud_init) == "root"


async def stalled_boot(u_boot, script):
    """Returns the error and the steps of a Kria's boot that prints nothing after the TPM's line."""
    board_side, our_side = os.openpty()
    port, events = Port(parse_address(os.ttyname(our_side))), []
    await port.open()
    lines = (
        *(f"U-Boot {u_boot} (Jun 11 2021)", "Model: ZynqMP SMK-K26 Rev1/B/A"),
        *(f"Found U-Boot script /{script}", "Starting kernel ..."),
        "[   15.000000] tpm tpm0: A TPM error (256) occurred attempting the self test\r\n",
    )
    os.write(board_side, "\r\n".join(lines).encode())
    with pytest.raises(DeckError) as caught:
        async with asyncio.timeout(30):
            await console_login.Boot(port, login.Login(emit=events.append)).reach_shell()
    await port.close()
    os.close(our_side)
    os.close(board_side)
    return caught.value, [event.name for event in events if isinstance(event, Step)]


async def test_old_firmware_is_blamed_only_by_its_banner_and_only_for_ubuntu(monkeypatch):
    monkeypatch.setattr(console_login, "STUCK_AFTER", 0.1)
    error, steps = await stalled_boot("2020.01", "boot.scr.uimg")
    assert error.kind == "old-firmware" and "U-Boot 2020.01" in error.message
    assert "Boot firmware" in steps
    for boot in (("2022.01", "boot.scr.uimg"), ("2020.01", "boot.scr")):
        error, steps = await stalled_boot(*boot)
        assert isinstance(error, LinkDown) and "Boot firmware" not in steps
