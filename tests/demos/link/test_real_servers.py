"""Real OpenSSH and Dropbear on loopback, with the agent under the board's Python 3.8."""

import os
import subprocess
from pathlib import Path

import asyncssh
import psutil
import pytest

from assets.core.errors import DeckError
from assets.core.events import ignore
from demos.board.board import open_board
from demos.link.address import parse_address
from demos.link.login import public_key
from demos.link.piping import run_piped
from demos.link.ssh_config import find_route
from demos.run.choice import Choice
from demos.run.runner import Runner
from tests.demos.link.real_logins import real_board
from tests.demos.link.real_server import PASSWORD, USER, real_server
from tests.demos.rig import Person, watch_until, working
from tests.support import need

pytestmark = pytest.mark.slow


@pytest.fixture(params=["sshd", "dropbear"])
async def server(request):
    async with real_server(request.param) as address_and_root:
        yield address_and_root


async def piped(link, command, data):
    async def stdin():
        yield data

    output, errors = bytearray(), bytearray()
    sinks = output.extend, errors.extend
    return await run_piped(link, command, stdin(), *sinks, timeout=120, emit=ignore), output, errors


async def test_log_in_set_up_run_and_stop(server, monkeypatch):
    address, root = server
    with pytest.raises(DeckError, match="refused the password"):
        async with open_board(address):
            pass
    async with open_board(address, asker=Person("wrong", PASSWORD)) as board:
        assert board.facts.prefix == str(root)
        data = os.urandom(5 << 20)
        await board.link.put(data, f"{board.facts.home}/a clip.mp4")
        assert await board.link.exchange(f"cat {board.facts.home}/'a clip.mp4'", b"", 120) == (
            0,
            data,
        )
        assert await board.link.run("echo no >&2; exit 7") == (7, "no\n")
        assert await piped(board.link, "cat; echo no >&2; exit 7", data) == (7, data, b"no\n")
        for demo in ("adas_detection", "facedetect"):
            await Runner(board).start(Choice(demo))
            assert (await watch_until(board, lambda now: working(now) or now.fault)).fault is None
        agent = psutil.Process(int((root / "run/dpudeck/pid").read_text()))
        assert agent.exe().endswith("python3.8")
        assert await Runner(board).stop() == "facedetect"
        assert not await board.link.accepts_key()
        await board.link.run(
            "mkdir -p ~/.ssh; cat >~/.ssh/authorized_keys", stdin=public_key().encode()
        )
    # Set-up renewed the host keys, and the key alone now logs in.
    async with open_board(address) as board:
        assert await board.link.accepts_key()


async def test_every_prompt_counts_after_the_key_and_the_stored_passwords(server, monkeypatch):
    """OpenSSH hangs up at the sixth failure on one connection."""
    address, _ = server
    public_key()
    monkeypatch.setenv("DPUDECK_PASSWORD", "stale")
    with pytest.raises(DeckError, match="refused the password"):
        async with open_board(address, asker=Person("one", "two", "three")):
            pass


async def test_the_users_own_config_agent_and_jump_host(server, monkeypatch, tmp_path):
    """The board is its own jump host. Its key is the agent's eighth, past OpenSSH's six tries."""
    need("ssh-agent", "ssh-keyscan")
    address, root = server
    port = address.rpartition(":")[2]
    keys = [asyncssh.generate_private_key("ssh-ed25519") for _ in range(9)]
    (theirs := root / "home/root/.ssh").mkdir(0o700)
    (theirs / "authorized_keys").write_bytes(b"".join(k.export_public_key() for k in keys[-2:]))
    subprocess.run(["chown", "-R", f"{USER}:{USER}", theirs], check=True)
    (ours := Path.home() / ".ssh").mkdir()
    keys.pop().write_private_key(ours / "gate")
    (ours / "config").write_text(
        f"Host lab gate\n HostName 127.0.0.1\n Port {port}\n User board\n"
        f"Host lab\n ProxyJump gate\nHost gate\n IdentityFile {ours}/gate\n IdentitiesOnly yes\n"
        "Host *\n User somebody\n"
    )
    assert find_route(parse_address("ssh://192.0.2.1"))[:5] == ("192.0.2.1", 22, "", "", "")
    monkeypatch.setenv("SSH_AUTH_SOCK", socket_path := str(root.with_name("agent")))
    with subprocess.Popen(["ssh-agent", "-Da", socket_path], stdout=subprocess.PIPE) as agent:
        try:
            # Its socket exists a moment before it listens, and it prints only after that.
            agent.stdout.readline()
            async with asyncssh.connect_agent() as client:
                await client.add_keys(keys)
            with pytest.raises(DeckError, match="jump host gate"):
                async with open_board("ssh://lab"):
                    pass
            known = subprocess.check_output(["ssh-keyscan", "-p", port, "127.0.0.1"])
            (ours / "known_hosts").write_bytes(known)
            async with open_board("ssh://lab") as board:
                assert board.facts.prefix == str(root)
                assert await board.reconnect() is False
        finally:
            agent.terminate()


@pytest.mark.parametrize(
    "config",
    [
        # Through the shell, although `Host *` has one too. What it says is no part of the stream.
        "Host lab\n ProxyCommand echo noise >&2; exec ~/via %h $PORT\nHost *\n ProxyCommand false",
        "Host lab\n Port {port}\nMatch exec false\n Port 1\nHost *\n Port {port}",
    ],
)
async def test_what_ssh_takes_from_its_config_works_here_too(config, monkeypatch):
    """The account is also that of `Host *`, whose first key is missing."""
    need("ssh", "socat")
    async with real_board("sshd") as board:
        port = board.address("").rpartition(":")[2]
        monkeypatch.setenv("PORT", port)
        (ours := Path.home() / ".ssh").mkdir()
        (key := asyncssh.generate_private_key("ssh-ed25519")).write_private_key(ours / "127.0.0.1")
        (board.root / "home/root/.ssh").mkdir()
        (board.root / "home/root/.ssh/authorized_keys").write_bytes(key.export_public_key())
        (via := Path.home() / "via").write_text('#!/bin/sh\nexec socat - TCP:"$1:$2"')
        via.chmod(0o755)
        (ours / "config").write_text(
            f"Host lab\n HostName 127.0.0.1\n User root\n{config.format(port=port)}\n"
            " User root\n IdentityFile ~/.ssh/gone\n IdentityFile ~/.ssh/%h\n"
        )
        assert find_route(parse_address("ssh://lab")).user == "root"
        async with open_board("ssh://lab") as opened:
            assert await opened.link.run("id -un") == (0, "root\n")
            with monkeypatch.context() as patch:
                patch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("ssh -G ran again"))
                assert await opened.reconnect() is False
