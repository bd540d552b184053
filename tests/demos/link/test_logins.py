"""Expired passwords, barred roots, sudo and noisy start-up files, against the real programs."""

import asyncio
import contextlib
import io
import random

import pytest

from assets.core.errors import DeckError
from assets.core.events import Note, ignore
from demos.board.board import open_board
from demos.board.lockdown import lock_down
from demos.link.base import LinkDown
from demos.link.login import public_key
from demos.link.piping import run_piped
from tests.demos.link.real_logins import OWNERS, ROOTS, real_board
from tests.demos.rig import Person
from tests.support import dpudeck

NEW = "quite an0ther one"
EXPIRE = "chage -d 0 owner"
KEYBOARD = ["PasswordAuthentication=no", "KbdInteractiveAuthentication=yes"]


async def who(address, **how):
    async with open_board(address, **how) as board:
        return (await board.link.run("id -un")).output.strip()


async def refusal(address, **how):
    with pytest.raises(DeckError) as caught:
        await who(address, **how)
    return caught.value


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "options"), [("sshd", []), ("sshd", KEYBOARD), ("console", [])])
async def test_an_expired_password_is_named_or_changed(kind, options, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    async with real_board(kind, EXPIRE, options=options) as board:
        address, events = board.address("owner"), []
        error = await refusal(address)
        assert (error.kind, "expired" in error.message) == ("password-change", True)
        person = Person("short", "short", NEW, "a slip", NEW, NEW)
        assert await who(address, asker=person, emit=events.append) == "root"
        assert "longer password" in person.asked[2] and "differ" in person.asked[4]
        assert NEW not in repr(events) and "now the new one" in repr(events)


@pytest.mark.slow
async def test_no_other_command_runs_between_a_new_login_and_its_sudo(monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    async with real_board("sshd") as real, open_board(real.address("owner")) as board:
        again, seen = asyncio.create_task(board.reconnect()), set()
        while not again.done():
            await asyncio.sleep(0.001)
            with contextlib.suppress(LinkDown):
                seen.add((await board.link.run("id -un", timeout=5)).output)
        await again
    assert seen == {"root\n"}


async def test_an_expired_password_is_named_to_one_who_has_only_a_key():
    key = f"mkdir ~root/.ssh; echo {public_key()} >~root/.ssh/authorized_keys; chage -d 0 root"
    async with real_board("sshd", key) as board:
        error = await refusal(board.address("root"))
    assert (error.kind, "has expired" in error.message) == ("password-change", True)


@pytest.mark.slow
async def test_no_password_is_typed_after_a_banner_that_names_one(monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", ROOTS)
    banner = "printf 'Jupyter password: '; sleep 1; echo xilinx"
    async with real_board("console", "passwd -d root", rc=banner) as board:
        assert await who(board.address("")) == "root"


@pytest.mark.slow
async def test_a_console_waits_for_the_end_of_the_boot_and_then_names_a_barred_account(monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    booting = "echo System is booting up. >/run/nologin; chage -E 1 owner"
    async with real_board("console", booting) as board:
        error = await refusal(
            board.address("owner"), emit=lambda _: (board.root / "run/nologin").unlink(True)
        )
    assert "account has expired" in error.message


@pytest.mark.slow
async def test_petalinuxs_account_with_an_empty_password_and_a_locked_root():
    change = f"passwd -l root; passwd -d owner; {EXPIRE}"
    env = {"DPUDECK_PASSWORD": NEW, "DPUDECK_NEW_PASSWORD": NEW}

    async def shell(address):
        words = "shell", "--board", address, "-c", "id -un", "--json"
        return (await asyncio.to_thread(dpudeck, *words, env=env)).result

    async with real_board("console", change) as board:
        fix = (await shell(board.address("")))["error"]["fix"]
        assert "root locked" in fix and board.address("USER") in fix
        assert (await shell(board.address("owner")))["output"] == "root\n"
        # No root shell is left for whoever plugs in next.
        shells = board.root.glob("proc/[0-9]*/comm")
        assert "sudo\n" not in [path.read_text() for path in shells]
        assert await who(board.address("")) == "owner"


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ("", ["PermitRootLogin=no"], "not allow root over SSH"),
        ("", ["PasswordAuthentication=no"], "takes no password"),
        ("", ["ForceCommand=echo Please login as ubuntu.; exit 142"], "login as ubuntu"),
        ("sed -i '/^root/s|/bin/bash|/sbin/nologin|' /etc/passwd", [], "not available"),
        ("chage -E 1 root", [], "account has expired"),
    ],
)
async def test_a_barred_root_is_named(change, options, words, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", ROOTS)
    async with real_board("sshd", change, options=options) as board:
        error = await refusal(board.address("root"))
    assert error.kind == "login-refused" and words in error.message + error.fix


# Each as some image or guide has it. The prompt asks where the cursor is, and waits for ever.
NOISE = r"""
echo 'Firmware: U-Boot 2022.01. Default login: root, password: root'
printf 'no line end, and \377'; echo warning >&2
ask() { printf '\e[6n'; read -rsd R; }; ask
printf '\e[c'; read -rsd c
read -rp 'New VNC password: '
export LC_ALL=xx_XX.UTF-8 PROMPT_COMMAND=ask PS1='\[\e]0;\u\a\e[32m\]\t\n→\[\e[0m\] '
alias md5sum=false; cd() { echo moved; builtin cd "$@"; }
trap 'echo goodbye' EXIT
(sleep 60 &)
"""
# On the boards sh is bash, which warns of that locale each time that it starts.
STRICT = "echo 'Defaults requiretty' >>/etc/sudoers; mount --bind /bin/bash /bin/sh"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "user"),
    [("sshd", "root"), ("sshd", "owner"), ("dropbear", "owner"), ("console", "owner")],
)
async def test_whatever_the_start_up_files_do_files_stay_whole(kind, user, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", ROOTS if user == "root" else OWNERS)
    data = random.Random(1).randbytes(3000 if kind == "console" else 3 << 20)
    async with real_board(kind, STRICT, rc=NOISE) as real:
        for _ in range(2):
            async with open_board(real.address(user)) as board:
                await board.link.put(data, "/home/root/file")
                await board.link.get("/home/root/file", copy := io.BytesIO())
                assert copy.getvalue() == data
                assert await board.link.run("cd /; id -un; exit 3") == (3, "root\n")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sshd", "console"])
async def test_commands_through_sudo_are_as_those_of_root(kind, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    log = "echo 'Defaults logfile=/run/sudo.log' >>/etc/sudoers"
    async with real_board(kind, log) as real, open_board(real.address("owner")) as board:

        async def piped(command, timeout=60):
            async def stdin():
                yield b"\xff\n"

            streams = bytearray(), bytearray()
            sinks = (stream.extend for stream in streams)
            options = {"timeout": timeout, "emit": ignore}
            return await run_piped(board.link, command, stdin(), *sinks, **options), *streams

        assert await piped("cat; echo ~ >&2; exit 7") == (7, b"\xff\n", b"/home/root\n")
        assert await board.link.run("sh -c 'kill -INT $$; echo INT is ignored'") == (130, "")
        with pytest.raises(DeckError, match="It was ended"):
            await piped("trap '' INT; sleep 300", timeout=1)
        many = (board.link.run(f"echo {n}") for n in range(20))
        assert await asyncio.gather(*many) == [(0, f"{n}\n") for n in range(20)]
        assert (real.root / "run/sudo.log").read_text().count("COMMAND=") == 1
        with pytest.raises(DeckError, match="root's own login"):
            await lock_down(board, NEW)
        assert await board.reconnect() is False
        assert await board.link.run("id -un") == (0, "root\n")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sshd", "console"])
async def test_an_account_that_may_not_use_sudo_gets_a_shell_and_no_false_status(kind, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    events = []
    async with (
        real_board(kind, "gpasswd -d owner sudo") as real,
        open_board(real.address("owner"), emit=events.append) as board,
    ):
        assert await board.link.run("id -un") == (0, "owner\n")
        with pytest.raises(DeckError, match="not in the sudoers file"):
            await board.reports()
    assert any(isinstance(event, Note) and "sudoers" in event.text for event in events)


@pytest.mark.slow
async def test_a_console_that_logs_an_account_in_by_itself_and_a_password_that_expires_at_sudo():
    late = "sed -i '/common-account/c account required pam_permit.so' /etc/pam.d/login"
    async with real_board("console", f"{late}; {EXPIRE}", options=["-a", "owner"]) as board:
        assert await who(board.address("")) == "owner"
        person = Person("wrong", OWNERS, NEW, NEW)
        assert await who(board.address(""), asker=person) == "root"
        assert "Password for owner" in person.asked[0]
