"""Ready cards of Kria's Ubuntu image. The real cloud-init boots one in the system test."""

import asyncio
import json
import subprocess

import pytest
from passlib.hash import sha512_crypt

from assets.core.errors import Refused
from assets.core.events import Note
from demos.board.board import open_board
from demos.board.lockdown import open_doors, undo
from demos.doctor.verdicts import first_boot
from demos.link.login import password_file, public_key
from demos.link.saved import book
from demos.ready.batch import ReadyBatch
from demos.ready.wishes import Wishes
from demos.sim import simulated_board
from tests.demos.ready.images import BOOT_MIB, opened_card, read_json, ubuntu_image
from tests.demos.ready.test_from_backup import files_in
from tests.demos.ready.test_writing import to_file
from tests.demos.rig import Person
from tests.flasher.kit import plain_image, saved, write
from tests.rig.fixtures import MIB, tool
from tests.support import dpudeck, need, until


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return ubuntu_image(tmp_path_factory.mktemp("kria"))


def on_fat(card, name):
    return tool("mtype", "-i", f"{card}@@4096", f"::{name}")


def seed_of(card):
    return json.loads(on_fat(card, "user-data").removeprefix("#cloud-config"))


def show_file(folder, lines):
    (path := folder / "booth.toml").write_text(f'[[boards]]\n{lines}\ndemos = ["resnet50"]')
    return path


@pytest.mark.slow
def test_cloud_init_accepts_the_seed_before_and_after_the_first_boot(image, tmp_path):
    need("cloud-init", "unshare", root=True)
    # To YAML, this name is a truth value unless it is quoted.
    to_file(image, card := tmp_path / "card.img", names=("No",))
    text = on_fat(card, "user-data")
    later = read_json(opened_card(card, tmp_path / "out") / "settings.json")["user_data"]

    def verdict(seed):
        (tmp_path / "seed").write_text(seed)
        command = "unshare", "--net", "cloud-init", "schema", "--config-file", tmp_path / "seed"
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, (done.stdout + done.stderr).lower()

    for seed in (text, later.ljust(len(text), "\n")):
        status, said = verdict(seed)
        assert (status, said.startswith("valid"), "deprecat" in said) == (0, True, False), said
    assert verdict(text.replace("hashed_passwd", "hashed_password"))[0] == 1


def test_a_role_gets_its_account_and_address_and_is_promised_no_playlist(image, tmp_path):
    show = show_file(tmp_path, 'name = "Left"\naddress = "ubuntu@192.0.2.7"\nmodel = "kr260"')
    label = to_file(image, card := tmp_path / "card.img", notes := [], show=show)
    assert (label.address, label.model, label.plays) == ("ssh://ubuntu@192.0.2.7", "kr260", [])
    assert any("no DPU" in note.text for note in notes if isinstance(note, Note))
    assert not list(opened_card(card, tmp_path / "out").glob("playlist*"))

    (user,), password = seed_of(card)["users"], password_file().load().password
    assert (user["name"], user["ssh_authorized_keys"]) == ("ubuntu", [public_key()])
    assert sha512_crypt.verify(password, user["hashed_passwd"])
    assert password.encode() not in card.read_bytes()
    assert label.id in json.loads(on_fat(card, "meta-data"))["instance-id"]
    assert "192.0.2.7/24" in on_fat(card, "network-config")
    assert on_fat(card, "image.fit") == "the kernel"


def test_what_such_a_card_cannot_do_is_refused_before_any_download(tmp_path):
    with pytest.raises(Refused, match="KR260 has no Wi-Fi"):
        ReadyBatch(Wishes(wifi="Hall"), 1, "kr260")
    with pytest.raises(Refused, match="as root") as caught:
        ReadyBatch(Wishes(show=show_file(tmp_path, 'address = "192.0.2.7"')), 1, "kr260")
    assert "ssh://ubuntu@192.0.2.7" in caught.value.fix


@pytest.mark.parametrize(
    ("files", "seed", "reason"),
    [
        ({"/etc/os-release": 'ID=ubuntu\nVERSION_ID="24.04"'}, True, "Ubuntu 24.04"),
        ({"/.disk/info": "Ubuntu for another board"}, True, "not for a Kria"),
        ({"/etc/cloud/cloud-init.disabled": ""}, True, "switched off"),
        ({}, False, "no cloud-init seed"),
    ],
)
def test_an_image_that_would_not_obey_the_seed_is_refused(tmp_path, files, seed, reason):
    with pytest.raises(Refused, match=reason):
        to_file(ubuntu_image(tmp_path, files, seed), tmp_path / "card.img", names=("a",))
    assert not (tmp_path / "card.img").exists() and not book().load().boards


def test_nothing_by_which_its_owner_got_in_reaches_a_card_from_a_backup(tmp_path):
    files = {
        "/etc/shadow": "root:*:1::::::\nubuntu:$y$earlier:1::::::\nann:$y$ann:1::::::\n",
        "/etc/machine-id": "earlier",
        "/etc/ssh/ssh_host_rsa_key": "earlier",
        "/etc/NetworkManager/system-connections/Hall.nmconnection": "psk=earlier",
        "/var/lib/cloud/instances/first/user-data.txt": "earlier",
        "/home/ubuntu/.ssh/authorized_keys": "earlier",
        "/home/root/.dpudeck/lockdown-1/hash": "earlier",
        "/home/ubuntu/model.xmodel": "the owner's",
    }
    to_file(ubuntu_image(tmp_path, files), card := tmp_path / "card.img", names=("a",))
    opened_card(card, tmp_path / "fat")
    after = files_in(card, tmp_path / "ext4")
    assert b"earlier" not in card.read_bytes()[BOOT_MIB * MIB :]
    assert after["home/ubuntu/model.xmodel"] == b"the owner's" and b"$y$ann" in after["etc/shadow"]


@pytest.mark.slow
def test_writing_over_a_card_takes_the_hash_from_the_seed_and_cloud_inits_copy(image, tmp_path):
    to_file(image, card := tmp_path / "card.img", names=("a",))
    hashed = seed_of(card)["users"][0]["hashed_passwd"]
    (tmp_path / "copy").write_text(hashed)
    steps = [
        f"mkdir {name}\ncd {name}" for name in ("var", "lib", "cloud", "instances", "dpudeck-1")
    ]
    script = "\n".join([*steps, f"write {tmp_path / 'copy'} obj.pkl"])
    tool("debugfs", "-w", "-f", "-", f"{card}?offset={BOOT_MIB * MIB}", stdin=script)
    assert card.read_bytes().count(hashed.encode()) == 4
    assert not write(saved(tmp_path / "tiny.img", plain_image(MIB)), card).error
    assert hashed.encode() not in card.read_bytes()


@pytest.mark.slow
async def test_its_board_is_reached_with_nobody_to_ask(image, tmp_path):
    card = tmp_path / "card.img"
    await asyncio.to_thread(dpudeck, "flash", image, "--name", "Left", "--to-file", card)
    (written,) = book().load().boards
    # The image serves two boards, and only the running one tells which it is.
    assert (written.model, written.address) == ("", "ssh://ubuntu@left.local")
    async with simulated_board("kr260", card=card) as sim:
        log = sim.root / "home/root/.dpudeck/first-boot.log"
        await until(log.exists)
        assert "$6$" not in (sim.root / "media/ready/user-data").read_text()
        assert not (sim.root / "usr/local/share/pynq-venv").exists()
        person = Person()
        async with open_board(sim.serial, asker=person) as board:
            assert board.connection.login.known == password_file().load().password
        async with open_board(sim.ssh, asker=person) as board:
            facts = board.facts
            assert (board.name, facts.id, facts.hostname) == ("Left", written.id, "left")
            assert (await first_boot(board.shell)).state == "done", log.read_text()
            assert (facts.model.id, await open_doors(board)) == ("kr260", [])
            await undo(board)
        # The key and sudo's rule are the card's own, and stay.
        async with open_board("Left", asker=person) as board:
            assert await open_doors(board) == ["default password"]
            assert not board.link.no_root
    assert not person.asked
