"""Debian cards laid out as a board's are. Only the Xilinx programs and DPU files are stand-ins.

Avnet's models get sysvinit and OpenSSH. AMD's newer ones get systemd and Dropbear, with no SFTP.
Ubuntu's get cloud-init and NetworkManager, and `tests.system.ubuntu` makes their card.
"""

import hashlib
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

from platformdirs import user_cache_path

from assets.catalog.boards import platform_of
from demos.sim.system import set_password, tune
from demos.sim.system.tree import Tree
from demos.sim.system.vitis import install_vitis
from tests.rig.fixtures import MIB, tool

CHECKOUT = Path(__file__).parents[2]
FILES = Path(__file__).with_name("files")
CACHE = user_cache_path("dpudeck-system-test")
SITE = "usr/local/lib/python3.11/dist-packages"
BOOT_MIB, ROOT_MIB = 40, 1100
DEBIAN_PATH = b"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

PACKAGES = """
    linux-image-amd64 {init} udev kmod procps iproute2 {ssh} busybox sudo
    parted fdisk e2fsprogs dosfstools python3 xserver-xorg-core x11-xserver-utils xterm
    gstreamer1.0-tools gstreamer1.0-plugins-good
"""
INITS = {
    "sysvinit": PACKAGES.format(init="sysvinit-core", ssh="openssh-server"),
    "systemd": PACKAGES.format(init="systemd-sysv dbus", ssh="dropbear-bin"),
    "cloud-init": """
        linux-image-amd64 systemd-sysv dbus udev kmod procps iproute2 openssh-server sudo
        fdisk e2fsprogs dosfstools cloud-init netplan.io network-manager
        libpam-pwquality cracklib-runtime wamerican
    """,
}
# An emulated boot has no time for these units and scripts, and dpudeck needs none of them.
MASKED = """
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
    e2scrub_reap.service getty@tty1.service getty-static.service ldconfig.service
    modprobe@.service dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount
    sys-kernel-tracing.mount systemd-binfmt.service
"""
UNLINKED = """
    hwclock.sh checkfs.sh *-bootclean.sh kmod mount-configfs brightness urandom mountnfs.sh
    bootlogs dbus sudo rc.local
"""
MODULES = ("sdhci_pci", "mmc_block", "ext4", "crc32c_generic")
USB_MODULES = ("xhci_pci", "usb_storage", "sd_mod", "ext4", "crc32c_generic")
# An emulated processor is slow, so the guest gets nothing that it does not need.
TRIM = r"""
cd "$1"
rm -rf usr/share/doc usr/share/man usr/share/locale
rm -rf usr/lib/*/dri usr/lib/*/libLLVM* usr/lib/*/libz3*
(cd usr/lib/modules/*/kernel && rm -r sound drivers/net/wireless drivers/net/ethernet \
    drivers/infiniband drivers/gpu/drm/amd drivers/gpu/drm/i915 drivers/gpu/drm/nouveau)
"""
TRIM_PLUGINS = r"""find usr/lib/*/gstreamer-1.0 -name '*.so' |
    grep -Ev 'coreelements|ximagesrc|videoconvert|jpeg|multipart' | xargs rm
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


def tree_for(model):
    platform = platform_of(model)
    return debian_tree("cloud-init" if platform.ubuntu else platform.init)


def debian_tree(init):
    initramfs = '"$1"/etc/initramfs-tools'
    modules, trim = (USB_MODULES, TRIM) if init == "cloud-init" else (MODULES, TRIM + TRIM_PLUGINS)
    options = [
        "--variant=minbase",
        f"--include={','.join(INITS[init].split())}",
        f"--essential-hook=mkdir -p {initramfs}/conf.d"
        f" && echo MODULES=list >{initramfs}/conf.d/small"
        f" && printf '%s\\n' {' '.join(modules)} >{initramfs}/modules",
        f"--customize-hook={trim}",
    ]
    return cached(init, options, lambda new: tool("mmdebstrap", *options, "bookworm", new))


def pip_install(target, *what):
    for_guest = ("--python-version=3.11", "--only-binary=:all:", f"--target={target}")
    tool(sys.executable, "-m", "pip", "install", "--quiet", *for_guest, *what)


def dependencies():
    needed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = CHECKOUT / "constraints.txt"
    recipe = needed, pins.read_text()
    return cached("site", recipe, lambda new: pip_install(new, f"--constraint={pins}", *needed))


def enable_services(tree, init):
    scripts = {"board": 0, "inetd.busybox": 1}
    if init == "sysvinit":
        scripts["xserver-nodm"] = 1
        # PetaLinux runs every link in order. Without these files, so does Debian.
        for order in tree.root.glob("etc/init.d/.depend.*"):
            order.unlink()
        for name in UNLINKED.split():
            for start in tree.root.glob(f"etc/rc[S5].d/S??{name}"):
                start.unlink()
    else:
        for unit in ("dropbear.socket", "xserver-nodm.service", "tcf-agent.service"):
            link = f"/etc/systemd/system/multi-user.target.wants/{unit}"
            tree.link(link, f"/usr/lib/systemd/system/{unit}")
        # No runlevel that boots wants it, or the daemon might take the socket's place.
        tree.link("/etc/rcS.d/S10dropbear", "/etc/init.d/dropbear")
        for unit in MASKED.split():
            (tree / f"/etc/systemd/system/{unit}").symlink_to(os.devnull)
    for name, order in scripts.items():
        tree.link(f"/etc/rc5.d/S{order:02}{name}", f"/etc/init.d/{name}")


def take_sbin_from_dropbear(tree):
    """Debian builds its Dropbear with sbin on root's PATH. Upstream's has none."""
    program = (tree / "/usr/sbin/dropbear").read_bytes()
    assert program.count(DEBIAN_PATH) == 1
    upstream = b"/usr/bin:/bin".ljust(len(DEBIAN_PATH), b"\0")
    (tree / "/usr/sbin/dropbear").write_bytes(program.replace(DEBIAN_PATH, upstream))


def add_accounts(tree, password, public_key):
    """`observer` is a second root, whose key lets a test look without touching root's own."""
    accounts = (tree / "/etc/passwd").read_text().replace(":/root:/bin/bash", ":/home/root:/bin/sh")
    accounts += "user:*:1000:100::/tmp/user:/bin/sh\nobserver:*:0:0::/home/observer:/bin/sh\n"
    tree.write("/etc/passwd", accounts)
    tree.write("/home/observer/.ssh/authorized_keys", public_key)
    others = re.sub(r"(?m)^root:.*\n", "", (tree / "/etc/shadow").read_text())
    set_password(tree.root, password)
    tree.write("/etc/shadow", (tree / "/etc/shadow").read_text() + others)


def furnish(root, model, public_key):
    tree, init = Tree(root), platform_of(model).init
    install_vitis(tree, model)
    tune(root, clip=3600)
    for part in ("common", init):
        shutil.copytree(FILES / part, root, dirs_exist_ok=True)
    tree.write("/etc/hostname", f"{model.hostname}\n")
    tree.write("/etc/hosts", f"127.0.0.1 localhost {model.hostname}\n")
    for key in root.glob("etc/ssh/ssh_host_*"):
        key.unlink()
    tree.link("/usr/bin/sh", "/usr/bin/bash")
    tree.link("/usr/sbin/devmem", "/usr/bin/true")
    if init == "systemd":
        take_sbin_from_dropbear(tree)
    enable_services(tree, init)
    add_accounts(tree, model.password, public_key)


def install_dpudeck(root):
    shutil.copytree(dependencies(), root / SITE, dirs_exist_ok=True)
    pip_install(root / SITE, "--no-deps", "--upgrade", CHECKOUT)


def make_card_image(folder, model, public_key, add=None):
    """Returns an image that has never booted. `add` is given its root folder, to add files."""
    root, boot, image = folder / "root", folder / "boot.img", folder / f"{model.board}.img"
    tool("cp", "-a", "--reflink=auto", tree_for(model), root)
    furnish(root, model, public_key)
    if add:
        add(root)
    tool("mkfs.vfat", "-F32", "-nBOOT", "-C", boot, BOOT_MIB * 1024)
    for file in list(next(root.rglob("dpu.xclbin")).parent.iterdir()):
        tool("mcopy", "-i", boot, file, "::")
        file.unlink()
    return join_partitions(image, boot, root, fat_type="b", label="ROOTFS")


def join_partitions(image, boot, root, *, fat_type, label):
    """Makes the image of a FAT volume and a root tree, and removes those."""
    with image.open("wb") as card:
        card.seek(MIB)
        card.write(boot.read_bytes())
    os.truncate(image, (1 + BOOT_MIB + ROOT_MIB) * MIB)
    tool("sfdisk", image, stdin=f"1MiB,{BOOT_MIB}MiB,{fat_type},*\n,,83\n")
    offset = f"-Eoffset={(1 + BOOT_MIB) * MIB}"
    tool("mke2fs", "-Fq", "-text4", f"-L{label}", "-d", root, offset, image, f"{ROOT_MIB}M")
    shutil.rmtree(root)
    boot.unlink()
    return image
