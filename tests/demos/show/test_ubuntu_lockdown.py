"""Closing a Kria on Ubuntu, which is its owner's machine."""

import os

import pytest

from demos.board.board import open_board
from demos.board.lockdown import exposure, lock_down, undo
from demos.board.network import move_to_ssh
from demos.sim import simulated_board, system
from demos.sim.system.tree import Tree
from tests.demos.link.real_logins import OWNERS, UBUNTU, real_board
from tests.demos.rig import connected
from tests.support import need

pytestmark = pytest.mark.slow

# The host's own systemd, if it has one, is out of reach: /run is new.
KRIA = f"""{UBUNTU}
rm /etc/os-release; echo 'PRETTY_NAME="Ubuntu 22.04.4 LTS"' >/etc/os-release
mkdir /run/lib /run/more
mount -t overlay none -o lowerdir=/usr/lib,upperdir=/run/lib,workdir=/run/more /usr/lib
mkdir -p /usr/lib/firmware/xilinx/k26-starter-kits
"""
THEIR_KEY = "su ubuntu -c 'cd; mkdir .ssh; echo \\# mine >keys; ln -s ../keys .ssh/authorized_keys'"


def files_of(root):
    """Owner, mode and contents."""
    paths = [*(root / "home").glob("[ou]*/**/*"), *(root / "etc/sudoers.d").glob("*")]
    return {
        path: (path.lstat().st_uid, path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in [*paths, root / "etc/passwd"]
    }


def password_of(root, account):
    lines = (root / "etc/shadow").read_text().splitlines()
    return next(line.split(":")[1] for line in lines if line.startswith(f"{account}:"))


async def test_the_stock_password_goes_and_a_script_still_gets_root(monkeypatch):
    need("cracklib-check")
    monkeypatch.setenv("DPUDECK_PASSWORD", "ubuntu")
    async with real_board("sshd", KRIA + THEIR_KEY) as real:
        async with open_board(real.address("ubuntu")) as board:
            before, stock = files_of(real.root), password_of(real.root, "ubuntu")
            assert await exposure(board) == ["default password"]
            assert await lock_down(board, None) == "locked down"
        assert password_of(real.root, "ubuntu") != stock
        async with open_board(real.address("ubuntu")) as board:
            assert not board.link.no_root and await exposure(board) == []
            await undo(board)
        assert (files_of(real.root), password_of(real.root, "ubuntu")) == (before, stock)


async def test_another_account_keeps_its_password_and_its_sudo(monkeypatch):
    need("cracklib-check")
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    async with real_board("sshd", KRIA) as real, open_board(real.address("owner")) as board:
        own = password_of(real.root, "owner")
        assert await exposure(board) == ["default password"]
        await lock_down(board, None)
        assert await exposure(board) == []
        assert password_of(real.root, "owner") == own and not os.listdir(
            real.root / "etc/sudoers.d"
        )
        made = list((real.root / "home/owner").rglob("*"))
        assert real.root / "home/owner/.ssh/authorized_keys" in made
        assert {path.stat().st_uid for path in made} == {(real.root / "home/owner").stat().st_uid}
        await board.link.run("userdel ubuntu")
        assert await exposure(board) == []


async def test_jupyter_is_closed_for_good_and_the_owners_password_stays(monkeypatch):
    async with simulated_board("kr260") as sim:
        system.set_password(sim.root, OWNERS)
        monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
        async with open_board(sim.ssh) as board:
            assert await exposure(board) == ["JupyterLab"]
            settings = "/root/.jupyter/jupyter_notebook_config.json"
            own = Tree(sim.root).write(settings, '{"NotebookApp": {"password": "argon2:$their"}}')
            assert await exposure(board) == []
            own.unlink()
            assert "keeps the password" in await lock_down(board, None)
        assert system.password_matches(sim.root, OWNERS) and not os.listdir(
            sim.root / "etc/sudoers.d"
        )
        await sim.inject("reset")
        await sim.settled()
        async with open_board(sim.ssh) as board:
            assert ":2382 " not in (sim.root / "proc/net/tcp").read_text()
            assert await exposure(board) == []
            await undo(board)
            assert await exposure(board) == ["JupyterLab"]


async def test_the_move_to_ssh_installs_the_key_if_the_password_is_refused_there(monkeypatch):
    # The simulator takes the stock password only at its console.
    async with connected(monkeypatch, "serial", model="kv260@ubuntu") as (sim, board):
        await move_to_ssh(board)
        assert board.link.address.startswith("ssh://ubuntu@") and not board.link.no_root
        assert "dpudeck" in (sim.root / "home/ubuntu/.ssh/authorized_keys").read_text()
