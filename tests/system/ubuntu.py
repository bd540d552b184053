"""A Debian card laid out as Canonical's for a Kria is, with a seed that forces a new password."""

import os
import shutil

from demos.sim.system.tree import Tree
from tests.rig.fixtures import tool
from tests.system.debian import BOOT_MIB, FILES, MASKED, join_partitions, tree_for

STOCK_SEED = {
    "user-data": "#cloud-config\npassword: ubuntu\nchpasswd: {expire: true}\nssh_pwauth: true\n",
    "meta-data": "instance-id: stock\n",
    "network-config": "version: 2\nethernets: {eth0: {dhcp4: true, optional: true}}\n",
}


def make_ubuntu_image(folder, model, add=None):
    root, boot, image = folder / "root", folder / "boot.img", folder / "kria.img"
    tool("cp", "-a", "--reflink=auto", tree_for(model), root)
    shutil.copytree(FILES / "ubuntu", root, dirs_exist_ok=True)
    shutil.copytree(FILES / "systemd/etc/systemd", root / "etc/systemd", dirs_exist_ok=True)
    tree = Tree(root)
    tree.folder("/boot/firmware")
    tree.folder("/usr/lib/firmware/xilinx/k26-starter-kits")
    tree.link(
        "/etc/systemd/system/basic.target.wants/jupyter.service",
        "/usr/lib/systemd/system/jupyter.service",
    )
    for unit in (*MASKED.split(), "NetworkManager-dispatcher.service"):
        (tree / f"/etc/systemd/system/{unit}").symlink_to(os.devnull)
    for key in root.glob("etc/ssh/ssh_host_*"):
        key.unlink()
    if add:
        add(root)
    tool("mkfs.vfat", "-F32", "-nsystem-boot", "-C", boot, BOOT_MIB * 1024)
    for name, text in STOCK_SEED.items():
        tool("mcopy", "-i", boot, "-", f"::{name}", stdin=text)
    return join_partitions(image, boot, root, fat_type="c", label="writable")
