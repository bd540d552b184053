"""Closing a board to visitors."""

import asyncio
import zipfile

import pytest

from assets.core.events import ignore
from assets.files.error_log import log_path
from assets.files.paths import config_dir, state_dir
from assets.files.store import write_whole
from demos.board.board import open_board
from demos.board.lockdown import exposure, is_locked, lock_down, lock_down_unasked
from demos.link.login import kept_password, key_file, password_file
from demos.sim import system
from tests.support import dpudeck

SECRET = 'it\'s $a "quandong": pässword'


async def on(address, *words, **env):
    return await asyncio.to_thread(dpudeck, *words, "--board", address, "--json", env=env)


def guarded_files(sim):
    names = ("etc/shadow", "etc/rc?.d/*", "usr/share/wpa_ap/*")
    return {path: path.read_bytes() for name in names for path in sim.root.glob(name)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "link", "web"),
    [("u96v2", "ssh", "web app"), ("uz7ev", "serial", "web app"), ("kv260", "ssh", "dashboard")],
)
async def test_a_lock_down_lasts_through_a_reboot_and_can_be_undone(booth, model, link, web):
    sim = await booth.board(model)
    address, before = getattr(sim, link), guarded_files(sim)
    doors = (await on(address, "lockdown", "--check")).result["open"]
    assert {"default password", "telnet", "ftp", web, "tcf-agent"} <= set(doors)
    assert ("access point" in doors) == (model == "u96v2")

    locked = await on(address, "lockdown", "--yes", DPUDECK_NEW_PASSWORD=SECRET)
    assert (locked.status, locked.result["open"]) == (0, [])
    assert system.password_matches(sim.root, SECRET)
    kept = (path for top in (sim.root, config_dir(), state_dir()) for path in top.rglob("*"))
    assert not [path for path in kept if path.is_file() and b"quandong" in path.read_bytes()]

    await sim.inject("reset")
    await sim.settled()
    # The key is now the only way in that dpudeck has.
    assert (await on(sim.ssh, "lockdown", "--check")).result["open"] == []
    assert (await on(sim.ssh, "lockdown", "--undo")).result["open"] == doors
    assert guarded_files(sim) == before
    assert "dpudeck" not in (sim.root / "home/root/.ssh/authorized_keys").read_text()


@pytest.mark.slow
async def test_with_no_password_given_one_is_kept_and_opens_only_a_console(booth):
    sim = await booth.board("uz7ev", "password-login")
    locked = await on(sim.ssh, "lockdown", "--yes")
    path, password = password_file().path, password_file().load().password
    assert system.password_matches(sim.root, password)
    assert path.stat().st_mode & 0o777 == 0o600
    assert str(path) in locked.out and password not in locked.out + locked.err
    await sim.inject("reset")
    await sim.settled()
    async with open_board(sim.serial) as board:
        assert board.connection.login.known == password
    key_file().unlink()
    assert (await on(sim.ssh, "status")).result["error"]["kind"] == "login-refused"


def test_the_kept_password_stays_out_of_a_bundle(tmp_path):
    write_whole(log_path(), f"typed {kept_password(ignore)}".encode())
    dpudeck("bundle", "--board", tmp_path / "unplugged", "-o", tmp_path / "b.zip")
    assert zipfile.Path(tmp_path / "b.zip", "errors.log").read_text() == "typed [removed]"


@pytest.mark.slow
async def test_an_unasked_lock_down_changes_only_the_stock_password(booth):
    sim = await booth.board("uz7ev")
    async with open_board(sim.ssh) as board:
        assert not await is_locked(board)
        await lock_down_unasked(board)
        assert await is_locked(board) and not await exposure(board)
        assert system.password_matches(sim.root, password_file().load().password)
        await lock_down(board, SECRET)
        await lock_down_unasked(board)
    assert system.password_matches(sim.root, SECRET)


@pytest.mark.slow
async def test_a_shows_lock_down_has_a_result_for_each_board(booth):
    left, right = await booth.board(), await booth.board("uz3eg", "unpowered")
    booth.write((left.ssh, "facedetect"), (right.ssh, "facedetect"))
    words = "lockdown", "--show", booth.path, "--yes", "--json"
    run = await asyncio.to_thread(dpudeck, *words, env={"DPUDECK_NEW_PASSWORD": SECRET})
    locked, away = run.result["boards"]
    assert locked == {"name": "Left", "ok": True, "error": None}
    assert (run.status, away["ok"], list(away["error"])) == (1, False, ["kind", "message", "fix"])
    assert system.password_matches(left.root, SECRET)


@pytest.mark.slow
async def test_nothing_changes_without_a_yes_a_good_password_and_a_key_that_works(booth):
    sim = await booth.board()
    before = guarded_files(sim)
    unasked = await on(sim.ssh, "lockdown", DPUDECK_NEW_PASSWORD=SECRET)
    short = await on(sim.ssh, "lockdown", "--yes", DPUDECK_NEW_PASSWORD="root")
    # sshd ignores the keys in a home that anyone can write.
    (sim.root / "home/root").chmod(0o777)
    keyless = await on(sim.ssh, "lockdown", "--yes", DPUDECK_NEW_PASSWORD=SECRET)
    kinds = [run.result["error"]["kind"] for run in (unasked, short, keyless)]
    assert kinds == ["not-confirmed", "bad-password", "key-refused"]
    assert guarded_files(sim) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo pam_chauthtok failed >&2; exit 1", "pam_chauthtok failed"), ("true", "as it was")],
)
async def test_a_password_that_did_not_change_fails_the_lock_down(booth, script, cause):
    sim = await booth.board()
    before = guarded_files(sim)
    [program] = sim.root.glob("usr/*bin/chpasswd")
    program.unlink()
    program.write_text(f"#!/bin/sh\ncat >/dev/null; {script}\n")
    program.chmod(0o755)
    run = await on(sim.ssh, "lockdown", "--yes", DPUDECK_NEW_PASSWORD=SECRET)
    assert run.status == 1 and cause in run.result["error"]["message"]
    assert guarded_files(sim) == before
