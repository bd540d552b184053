"""A ready card's program on a simulated board. The hook that starts it is in the system test."""

import asyncio
import shlex

import pytest

from assets.catalog.boards import board_model, platform_of
from assets.system.ssh_library import asyncssh
from demos.board.board import open_board
from demos.board.lockdown import exposure, open_doors
from demos.doctor.verdicts import first_boot
from demos.link.saved import book
from demos.sim.system.tree import Tree
from tests.demos.ready.images import board_image, opened_card, read_json
from tests.demos.rig import Person, connected
from tests.support import dpudeck, until

pytestmark = pytest.mark.slow

# Runs the program, and ends it without warning as it is about to flush for the Nth time.
CUT_SHORT = """
import os, runpy, sys
left = int(sys.argv.pop(1)); del sys.argv[0]
def flush(*_):
    global left
    left -= 1
    if not left:
        os._exit(9)
os.fsync = os.sync = flush
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def insert(card, sim):
    """Puts the card's folder on the board's FAT partition."""
    folder = sim.root / Tree(sim.root).settings["boot_mount"][1:] / "dpudeck"
    opened_card(card, card.with_name("out")).rename(folder)
    for path in (folder, *folder.iterdir()):
        path.chmod(0o777)
    return folder


async def test_the_first_boot_outlives_power_cuts_and_applies_once(
    u96_image, tmp_path, monkeypatch
):
    (tmp_path / "booth.toml").write_text('[[boards]]\naddress = "Left"\ndemos = ["facedetect"]')
    ready = "--show", tmp_path / "booth.toml", "--to-file", tmp_path / "card.img"
    assert (await asyncio.to_thread(dpudeck, "flash", u96_image, *ready)).status == 0
    (saved,) = book().load().boards

    async with connected(monkeypatch) as (sim, board):
        folder = insert(tmp_path / "card.img", sim)
        password_hash = read_json(folder / "secrets.json")["password_hash"]
        (tmp_path / "same bytes").hardlink_to(folder / "secrets.json")
        assert "telnet" in await exposure(board)

        async def boot(flushes):
            words = "python3", "-c", CUT_SHORT, str(flushes), f"{folder}/first-boot.pyz"
            answer = await board.link.run(
                shlex.join([*words, str(sim.root), "mmcblk0"]), timeout=90
            )
            assert answer.status in (0, 9), answer.output
            return answer.status == 0

        assert not await boot(3)
        assert (await first_boot(board.shell)).state == "warning"
        (folder / "first-boot.log").chmod(0o444)
        flushes = 10
        while not await boot(flushes):
            flushes += 9
        assert flushes > 20
        assert (await first_boot(board.shell)).state == "done"
        assert not (folder / "secrets.json").exists()
        assert not (tmp_path / "same bytes").read_bytes().strip(b"\0")
        assert password_hash in (sim.root / "etc/shadow").read_text()
        assert (sim.root / "etc/rc5.d/S99dpudeck").exists()
        assert (sim.root / "etc/hostname").read_text() == "left\n"
        (sim.root / "etc/hostname").write_text("renamed\n")
        assert await boot(0)
        assert (sim.root / "etc/hostname").read_text() == "renamed\n"

        monkeypatch.delenv("DPUDECK_PASSWORD")
        person = Person()
        async with open_board(sim.ssh, asker=person) as found:
            assert (found.name, found.facts.id) == ("Left", saved.id)
            assert found.facts.model.id == "u96v2"
        async with open_board("left", asker=person) as by_name:
            # With no Wi-Fi network, that is the only way in.
            assert await open_doors(by_name) == ["access point"]
            assert await exposure(by_name) == []
        assert not person.asked


@pytest.mark.parametrize("locks", [True, False])
async def test_wifi_is_joined_only_once_the_board_is_locked(
    u96_image, tmp_path, monkeypatch, locks
):
    ready, env = ("--wifi", "Hall", "--to-file", tmp_path / "a.img"), {"DPUDECK_WIFI_PASSWORD": ""}
    await asyncio.to_thread(dpudeck, "flash", u96_image, *ready, env=env)
    async with connected(monkeypatch) as (sim, board):
        folder = insert(tmp_path / "a.img", sim)
        if not locks:
            [program] = sim.root.glob("usr/*bin/chpasswd")
            program.unlink()
            program.write_text("#!/bin/sh\nexit 1\n")
            program.chmod(0o755)
        await board.link.run(f"python3 {folder}/first-boot.pyz {sim.root} mmcblk0", timeout=90)
        assert (sim.root / "etc/init.d/dpudeck-wifi").exists() == locks
        if locks:
            await until((sim.root / "run/standins/wifi-leased").exists)
            assert await open_doors(board) == []
        else:
            assert "not joined" in (await first_boot(board.shell)).detail


@pytest.mark.parametrize("model", ["kv260@2.0", "kv260@2.5"])
async def test_dropbear_offers_the_cards_key_and_keeps_its_socket(tmp_path, monkeypatch, model):
    def with_samples(root):
        for archive in (platform := platform_of(board_model(model))).clips:
            Tree(root).write(f"{platform.expand(archive.folder)}/{archive.holds}")

    image, card = board_image(tmp_path, model, with_samples), tmp_path / "card.img"
    await asyncio.to_thread(dpudeck, "flash", image, "--name", "a", "--to-file", card)
    async with connected(monkeypatch, model=model) as (sim, board):
        program = f"{insert(card, sim)}/first-boot.pyz"
        await board.link.run(f"python3 {program} {sim.root} mmcblk1", timeout=90)
        assert (await first_boot(board.shell)).state == "done"
        assert not list(sim.root.glob("etc/rc5.d/*dashboard*"))
        assert (sim.root / "run/standins/dropbear.socket").exists() == (model == "kv260@2.5")
        offered = await asyncssh.get_server_host_key("127.0.0.1", int(sim.ssh.rpartition(":")[2]))
    assert [offered.get_fingerprint()] == list(book().load().boards[0].host_keys)
