"""Small images that hold the simulator's Vitis-AI files, and a look into what is made of them."""

import contextlib
import gzip
import json
import os
import shutil
import tomllib

import tomlkit

from assets.catalog.boards import board_model, platform_of
from assets.catalog.loading import catalog_files
from assets.files.paths import config_dir
from assets.files.store import write_whole
from demos.sim.system.tree import Tree
from demos.sim.system.vitis import install_vitis
from tests.assets.server import Server
from tests.rig.fixtures import MIB, tool
from tests.support import need

BOOT_MIB, ROOT_MIB = 4, 60


def furnish(root, model):
    """What a ready card looks for in a root filesystem."""
    platform, tree = platform_of(model), Tree(root)
    install_vitis(tree, model)
    tree.write("/etc/hostname", f"{model.hostname}\n")
    for folder in ("init.d", "rc5.d", "systemd/system/multi-user.target.wants"):
        (root / "etc" / folder).mkdir(parents=True, exist_ok=True)
    tree.write(
        "/etc/ssh/sshd_config" if platform.ssh_server == "openssh" else "/etc/dropbear/x", ""
    )


def board_image(folder, name, change=None, features="^has_journal"):
    """`change` is given the root folder. FAT starts at sector 8, as on the KV260."""
    furnish(root := folder / "root", board_model(name))
    if change:
        change(root)
    return _image_of(root, features)


def ubuntu_image(folder, files=(), seed=True):
    """What a ready card looks for in Canonical's image for a Kria, and these `files`."""
    tree = Tree(folder / "root")
    stock = {
        "/etc/os-release": 'ID=ubuntu\nVERSION_ID="22.04"\n',
        "/.disk/info": "iot-limerick-kria-classic-desktop-2204-20240304-165\n",
        "/usr/bin/cloud-init": "",
        "/etc/ssh/sshd_config": "",
    }
    for path, text in (stock | dict(files)).items():
        tree.write(path, text)
    tree.folder("/etc/systemd/system/multi-user.target.wants")
    image = _image_of(tree.root, "^has_journal")
    # The second puts the seed beyond the first MiB, which any later write covers.
    on_fat = {"image.fit": "the kernel", "boot.bin": "x" * MIB}
    on_fat |= {"user-data": "#cloud-config\n", "meta-data": ""} if seed else {}
    for name, text in on_fat.items():
        tool("mcopy", "-i", f"{image}@@4096", "-", f"::{name}", stdin=text)
    return image


def _image_of(root, features):
    need("mkfs.vfat", "mcopy", "mke2fs", "sfdisk", "e2fsck", "fsck.vfat")
    image = root.with_name("board.img")
    image.touch()
    os.truncate(image, (BOOT_MIB + ROOT_MIB) * MIB)
    tool("sfdisk", image, stdin=f"8,{BOOT_MIB * 2048 - 8},c\n{BOOT_MIB}MiB,,83\n")
    tool("mkfs.vfat", "--offset=8", image, BOOT_MIB * 1024 - 4)
    options = "-Fq", "-text4", f"-O{features}", "-b4096", "-N4000", f"-Eoffset={BOOT_MIB * MIB}"
    tool("mke2fs", *options, "-d", root, image, f"{ROOT_MIB}M")
    shutil.rmtree(root)
    return image


def opened_card(card, folder):
    """Checks both filesystems with their own tools, and copies the card's folder out."""
    folder.mkdir()
    tool("dd", f"if={card}", f"of={folder / 'fat'}", "bs=4k", "skip=1", f"count={BOOT_MIB * 256}")
    assert len(tool("fsck.vfat", "-n", folder / "fat").splitlines()) == 2
    assert "? no" not in tool("e2fsck", "-fn", f"{card}?offset={BOOT_MIB * MIB}")
    tool("mcopy", "-s", "-i", folder / "fat", "::dpudeck", folder)
    return folder / "dpudeck"


def read_json(path):
    return json.loads(path.read_text("utf-8"))


@contextlib.contextmanager
def published(folder, *names):
    """Gives these boards small images on loopback, through the user's own boards.toml."""
    shipped = tomllib.loads(catalog_files("boards.toml")[0].read_text("utf-8"))["boards"]
    rows = [row for row in shipped if row["id"] in names]
    with contextlib.ExitStack() as servers:
        for row in rows:
            (folder / row["id"]).mkdir()
            image = board_image(folder / row["id"], row["id"]).read_bytes()
            servers.callback((server := Server(gzip.compress(image, 1))).stop)
            row["image"] = {"url": server.url(), "md5": server.md5}
            row.pop("older", None)
        write_whole(config_dir() / "boards.toml", tomlkit.dumps({"boards": rows}).encode())
        yield
