"""Ready cards whose image is a backup of another board."""

import asyncio
import base64
import shlex
import shutil
from pathlib import Path

import pytest

from demos.board.lockdown import exposure
from demos.link.login import public_key
from demos.run.runner import Runner
from demos.sim import system
from tests.demos.ready.images import BOOT_MIB, board_image, opened_card, read_json
from tests.demos.rig import connected
from tests.rig.fixtures import MIB, tool
from tests.support import dpudeck

pytestmark = pytest.mark.slow

SECRETS = {"DPUDECK_NEW_PASSWORD": "the first booth's", "DPUDECK_WIFI_PASSWORD": "the venue's own"}
OWN = "home/root/.dpudeck"


def flash(image, *words):
    run = dpudeck("flash", image, *words, "--yes", env=SECRETS)
    assert run.status == 0, run.err
    return run


def show_file(folder, demo, top=""):
    (path := folder / "booth.toml").write_text(f'{top}\n[[boards]]\naddress="Left"\ndemos=[{demo}]')
    return path


def root_of(card):
    return f"{card}?offset={BOOT_MIB * MIB}"


def files_in(card, folder):
    """Returns the files and links of /etc and /home, by their paths."""
    folder.mkdir()
    tool("debugfs", "-R", f"rdump /etc /home {folder}", root_of(card))
    return {
        str(path.relative_to(folder)): b"" if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def secrets_of(folder):
    stored = read_json(folder / "secrets.json")
    keys = [base64.b64decode(key) for key in stored["host_keys"].values()]
    psk = stored["wifi"].split("psk=")[1][:64]
    texts = [psk, stored["password_hash"], *stored["host_keys"].values()]
    return [*keys, *map(str.encode, texts)]


async def first_boot(sim, board, files):
    folder = sim.root / "media/sd-mmcblk0p1/dpudeck"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(files, folder)
    for path in (folder, *folder.iterdir()):
        path.chmod(0o777)
    words = "python3", f"{folder}/first-boot.pyz", str(sim.root), "mmcblk0"
    assert (await board.link.run(shlex.join(words), timeout=90)).status == 0
    assert "failed" not in (log := (folder / "first-boot.log").read_text()), log


async def test_nothing_of_a_locked_board_on_wifi_reaches_the_next(u96_image, tmp_path, monkeypatch):
    first, second = tmp_path / "first.img", tmp_path / "second.img"
    (tmp_path / "ours.avi").write_bytes(clip := b"\0the first customer's film")
    show = show_file(tmp_path, '{demo="adas_detection", source="ours.avi"}')
    await asyncio.to_thread(
        flash,
        u96_image,
        "--show",
        show,
        "--wifi",
        "Hall",
        "--ip",
        "192.0.2.7/24",
        "--to-file",
        first,
    )
    folder = opened_card(first, tmp_path / "first")
    secrets = [*secrets_of(folder), clip, public_key().split()[1].encode(), b"192.0.2.7"]

    async with connected(monkeypatch) as (sim, board):
        stock = (sim.root / "etc/shadow").read_bytes()
        await first_boot(sim, board, folder)
        await board.link.run(f"cp {sim.root}/home/root/wpa_supplicant.conf {sim.root}/etc/")
        assert "telnet" not in await exposure(board)

        def as_used(root):
            for part in ("etc", "home/root/.ssh", OWN):
                shutil.copytree(sim.root / part, root / part, symlinks=True, dirs_exist_ok=True)
            shutil.copy(sim.root / "home/root/wpa_supplicant.conf", root / "home/root")

        backup = board_image(tmp_path, "u96v2", as_used)
        data = backup.read_bytes()
        assert sum(secret in data for secret in secrets) >= 8
        show = show_file(tmp_path, '"facedetect"', "resume = false")
        ready = "--show", show, "--no-lockdown", "--to-file", second
        await asyncio.to_thread(flash, backup, *ready)
        folder, data = opened_card(second, tmp_path / "second"), second.read_bytes()
        # This laptop's public key is in the new card's settings.
        assert [data.count(secret) for secret in secrets] == [0] * (len(secrets) - 2) + [1, 0]

        before, after = files_in(backup, tmp_path / "old"), files_in(second, tmp_path / "new")
        left = {path for path in after if "dpudeck" in path and "lockdown-1/links" not in path}
        hook = "etc/init.d/dpudeck-ready", "etc/rc5.d/S99dpudeck-ready"
        assert left == {*hook, f"{OWN}/platform", "etc/dpudeck-simulated"}
        assert after["etc/shadow"] == stock and b"left" not in after["etc/hosts"]

        # The same board stands in for the new one, with the new card's files.
        await Runner(board).stop()
        for path in before:
            if path not in after:
                (sim.root / path).unlink(missing_ok=True)
            elif after[path] != before[path]:
                (sim.root / path).write_bytes(after[path])
        await first_boot(sim, board, folder)
        assert system.password_matches(sim.root, "root")
        assert "telnet" in await exposure(board)
        assert b"facedetect" in (sim.root / "run/dpudeck/playing").read_bytes()
        assert not list(sim.root.glob("etc/rc5.d/*dpudeck*"))


def test_what_was_deleted_is_gone_and_the_owners_things_stay(insert_card, tmp_path):
    gone = [b"in %s" % place for place in (b"a model", b"a clip", b"shadow-", b"a draft")]
    files = {
        f"{OWN}/models/0123/net/net.xmodel": gone[0],
        f"{OWN}/clips/0123/theirs.avi": gone[1],
        "etc/shadow-": gone[2],
        "home/root/.wpa_supplicant.conf.new": gone[3],
        "home/root/.ssh/authorized_keys": b"ssh-ed25519 AAAAlaptop dpudeck\nssh-rsa AAAAlab me\n",
        "home/root/forgotten": b"in free space" * 1000,
    }
    stay = {
        f"{OWN}/clips/4567/Wanted.avi": b"a film",
        "home/observer/.ssh/authorized_keys": b"ssh-ed25519 AAAAobserver dpudeck\n",
        "etc/shadow": b"root:$6$owner:1::::::\n",
    }

    def as_used(root):
        for path, data in (files | stay).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)

    backup, card = board_image(tmp_path, "u96v2", as_used, "has_journal"), insert_card()
    tool("debugfs", "-w", "-R", "rm /home/root/forgotten", root_of(backup))
    with backup.open("r+b") as file:
        file.seek(BOOT_MIB * MIB + 4096 * int(tool("debugfs", "-R", "bmap <8> 9", root_of(backup))))
        file.write(b"in the journal")
    (tmp_path / "old").write_bytes(bytes(MIB) + b"in FAT")
    tool("mcopy", "-i", f"{backup}@@4096", tmp_path / "old", "::")
    tool("mdel", "-i", f"{backup}@@4096", "::old")
    gone += [b"AAAAlaptop", b"AAAAlab", b"in free space", b"in the journal", b"in FAT"]
    data = backup.read_bytes()
    assert all(each in data for each in gone)

    ready = "--show", show_file(tmp_path, '{demo="adas_detection", source="wanted.avi"}')
    run = flash(backup, *ready, "--to-file", target := tmp_path / "new.img")
    assert "authorized_keys" in run.out + run.err
    flash(backup, *ready, "--to", card.device, "--allow-fixed")
    for name, written in {"file": target, "card": Path(card.device)}.items():
        folder, data = opened_card(written, tmp_path / name), written.read_bytes()
        assert [each for each in gone if each in data] == []
        after = files_in(written, folder / "root")
        assert stay.items() <= after.items()
        assert "home/root/.ssh/authorized_keys" not in after
        assert read_json(folder / "playlist.json")["entries"][0]["clip"].endswith("/Wanted.avi")
        assert read_json(folder / "settings.json")["resume"]
    assert dpudeck("verify", backup, card.device, "--json").result["ready"]


def test_a_card_that_was_never_booted_passes_no_secret_on(u96_image, tmp_path):
    first, second = tmp_path / "first.img", tmp_path / "second.img"
    (tmp_path / "ours.avi").write_bytes(bytes(MIB) + b"the end of the film")
    show = show_file(tmp_path, '{demo="adas_detection", source="ours.avi"}')
    flash(u96_image, "--show", show, "--wifi", "Hall", "--to-file", first)
    flash(first, "--name", "next", "--to-file", second)
    assert read_json(opened_card(second, tmp_path / "second") / "settings.json")["name"] == "next"
    secrets = [*secrets_of(opened_card(first, tmp_path / "first")), b"the end of the film"]
    data = second.read_bytes()
    assert [secret for secret in secrets if secret in data] == []
