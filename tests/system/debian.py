"""A Debian card laid out as Avnet's is. Only the Xilinx programs and DPU files are stand-ins."""

import hashlib
import os
import shutil
import sys
import tomllib
from pathlib import Path

from platformdirs import user_cache_path

from demos.sim.system import set_password, tune
from demos.sim.system.tree import Tree
from demos.sim.system.vitis import install_vitis
from tests.rig.fixtures import MIB, tool

CHECKOUT = Path(__file__).parents[2]
FILES = Path(__file__).with_name("files")
CACHE = user_cache_path("dpudeck-system-test")
SITE = "usr/local/lib/python3.11/dist-packages"
BOOT_MIB, ROOT_MIB = 40, 1100

PACKAGES = """
    linux-image-amd64 sysvinit-core udev kmod procps iproute2 openssh-server busybox sudo
    parted fdisk e2fsprogs dosfstools python3 xserver-xorg-core x11-xserver-utils xterm
    gstreamer1.0-tools gstreamer1.0-plugins-good
"""
MODULES = ("sdhci_pci", "mmc_block", "ext4", "crc32c_generic")
# An emulated processor is slow, so the guest gets nothing that it does not need.
TRIM = r"""
cd "$1"
rm -rf usr/share/doc usr/share/man usr/share/locale
rm -rf usr/lib/*/dri usr/lib/*/libLLVM* usr/lib/*/libz3*
(cd usr/lib/modules/*/kernel && rm -r sound drivers/net/wireless drivers/net/ethernet \
    drivers/infiniband drivers/gpu/drm/amd drivers/gpu/drm/i915 drivers/gpu/drm/nouveau)
find usr/lib/*/gstreamer-1.0 -name '*.so' |
    grep -Ev 'coreelements|ximagesrc|videoconvert' | xargs rm
"""


def cached(name, recipe, make):
    """The folder that `make` fills. It is made again when the recipe changes."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        for stale in CACHE.glob(f"{name}-*"):
            tool("rm", "-rf", "--one-file-system", stale)
        make(folder.with_suffix(".new"))
        folder.with_suffix(".new").rename(folder)
    return folder


def debian_tree():
    initramfs = '"$1"/etc/initramfs-tools'
    options = [
        "--variant=minbase",
        f"--include={','.join(PACKAGES.split())}",
        f"--essential-hook=mkdir -p {initramfs}/conf.d"
        f" && echo MODULES=list >{initramfs}/conf.d/small"
        f" && printf '%s\\n' {' '.join(MODULES)} >{initramfs}/modules",
        f"--customize-hook={TRIM}",
    ]
    return cached("tree", options, lambda new: tool("mmdebstrap", *options, "bookworm", new))


def pip_install(target, *what):
    for_guest = ("--python-version=3.11", "--only-binary=:all:", f"--target={target}")
    tool(sys.executable, "-m", "pip", "install", "--quiet", *for_guest, *what)


def dependencies():
    needed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = CHECKOUT / "constraints.txt"
    recipe = needed, pins.read_text()
    return cached("site", recipe, lambda new: pip_install(new, f"--constraint={pins}", *needed))


def furnish(root, model, public_key):
    tree = Tree(root)
    install_vitis(tree, model)
    tune(root, clip=3600)
    shutil.copytree(FILES, root, dirs_exist_ok=True)
    tree.write("/etc/hostname", f"{model.hostname}\n")
    tree.write("/etc/hosts", f"127.0.0.1 localhost {model.hostname}\n")
    tree.write("/etc/ssh/test_key.pub", public_key)
    for key in root.glob("etc/ssh/ssh_host_*"):
        key.unlink()
    tree.link("/usr/bin/sh", "/usr/bin/bash")
    tree.link("/usr/sbin/devmem", "/usr/bin/true")
    for name, order in {"board": 0, "xserver-nodm": 1, "inetd.busybox": 1}.items():
        tree.link(f"/etc/rc5.d/S{order:02}{name}", f"/etc/init.d/{name}")
    # PetaLinux runs every link in order. Without these files, so does Debian.
    for order in root.glob("etc/init.d/.depend.*"):
        order.unlink()
    accounts = (root / "etc/passwd").read_text()
    accounts = accounts.replace(":/root:/bin/bash", ":/home/root:/bin/sh")
    tree.write("/etc/passwd", f"{accounts}user:*:1000:100::/tmp/user:/bin/sh\n")
    others = (root / "etc/shadow").read_text().partition("\n")[2]
    set_password(root, model.password)
    tree.write("/etc/shadow", (root / "etc/shadow").read_text() + others)
    shutil.copytree(dependencies(), root / SITE, dirs_exist_ok=True)
    pip_install(root / SITE, "--no-deps", "--upgrade", CHECKOUT)


def make_card_image(folder, model, public_key):
    root, boot, image = folder / "root", folder / "boot.img", folder / "debian.img"
    tool("cp", "-a", "--reflink=auto", debian_tree(), root)
    furnish(root, model, public_key)
    tool("mkfs.vfat", "-F32", "-nBOOT", "-C", boot, BOOT_MIB * 1024)
    for file in root.glob("media/*/*"):
        tool("mcopy", "-i", boot, file, "::")
        file.unlink()
    with image.open("wb") as card:
        card.seek(MIB)
        card.write(boot.read_bytes())
    os.truncate(image, (1 + BOOT_MIB + ROOT_MIB) * MIB)
    tool("sfdisk", image, stdin=f"1MiB,{BOOT_MIB}MiB,b,*\n,,83\n")
    offset = f"-Eoffset={(1 + BOOT_MIB) * MIB}"
    tool("mke2fs", "-Fq", "-text4", "-LROOTFS", "-d", root, offset, image, f"{ROOT_MIB}M")
    shutil.rmtree(root)
    return image
