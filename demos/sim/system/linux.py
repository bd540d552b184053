"""The Linux part of the card: its tools, services and accounts."""

import os

from assets.catalog.boards import BoardModel, platform_of
from assets.catalog.platforms import Platform
from demos.sim.system.programs import fpga, shadow
from demos.sim.system.tree import Tree
from demos.sim.system.ubuntu import install_ubuntu

ADMIN = ("dmesg", "df", "hostname")
ADMIN_SBIN = ("chpasswd", "parted", "resize2fs", "devmem")
NETWORK_TOOLS = ("ip", "ifconfig", "udhcpc", "wpa_supplicant")
POWER = {"reboot": "reboot", "poweroff": "poweroff", "halt": "poweroff", "shutdown": "poweroff"}
# The simulated board lacks these, and the host's must stay out of reach.
ABSENT = ("killall", "passwd", "pkill", "systemctl", "sudo")
OFF_PATH = "/usr/lib/off-path"
# The KV260's, by release.
DASHBOARDS = {"2.0": "som-dashboard-init", "2.5": "som-dashboard", "3.0": "kria-dashboard"}
NETWORK = 'network={{\n\tssid="{}"\n\t{}\n}}\n'


def install_linux(tree: Tree, model: BoardModel) -> None:
    for name in ADMIN:
        tree.program(f"/usr/bin/{name}", f"admin.{name}")
    for name in ADMIN_SBIN + NETWORK_TOOLS:
        tree.program(f"/usr/sbin/{name}", f"admin.{name}")
    for name, action in POWER.items():
        tree.program(f"/usr/sbin/{name}", "admin.power", action)
    for name in ABSENT:
        tree.program(f"/usr/bin/{name}", "admin.absent")
    tree.write("/usr/bin/sync", "#!/bin/sh\n").chmod(0o755)
    for program in (tree / "/usr/sbin").iterdir():
        tree.script(f"{OFF_PATH}/{program.name}", "off-path")
    for name in ("xrandr", "xset"):
        tree.program(f"/usr/bin/{name}", f"screen.{name}")
    tree.program("/usr/bin/gst-launch-1.0", "screen.gst_launch")
    tree.write("/etc/hostname", f"{model.hostname}\n")
    tree.write("/etc/dpudeck-simulated")
    shadow.store(str(tree.root), shadow.crypt(model.password))
    tree.link("/var/run", "/run")
    tree.folder("/etc/ssh")
    platform = platform_of(model)
    if platform.ssh_server == "dropbear":
        tree.folder("/etc/dropbear")
        tree.service("dropbear", 10)
    second = "p2" if model.sd_device.startswith("mmc") else "2"
    tree.set(root_device=f"/dev/{model.sd_device}{second}", cid=f"035344{os.urandom(13).hex()}")
    tree.set(console=console_device(model))
    if is_kria(model):
        tree.program("/usr/bin/xmutil", "fpga.xmutil", model.name[:2], bool(platform.ubuntu))
        tree.write(f"{fpga.APPS}/{fpga.STARTER_KIT}/{fpga.STARTER_KIT}.bit.bin", fpga.STARTER_KIT)
    if platform.init == "systemd":
        tree.program("/usr/bin/systemctl", "systemd.systemctl")
        tree.program("/usr/bin/systemd-run", "systemd.run")
        tree.program("/lib/systemd/systemd", "systemd.boot")
    if platform.ubuntu:
        install_ubuntu(tree, model)
        return
    # The machine starts the SSH server itself.
    for name, order in {"sshd": None, "xserver-nodm": 9, "inetd.busybox": 20}.items():
        tree.service(name, order)
    _install_server(tree, "tcf-agent", platform)
    if platform.init == "systemd":
        tree.enable("dropbear.socket", "sockets", "[Unit]\nConflicts=dropbear.service\n")
    if platform.optimizes_at_boot:
        tree.service("dpu-auto-config", 99)
    if model.dpu_app:
        tree.service("dfx-mgr", 20)
        _install_server(tree, DASHBOARDS.get(platform.release, DASHBOARDS["3.0"]), platform)
    if model.wifi:
        _install_wifi(tree)
    elif not platform.optimizes_at_boot:
        tree.service("python-webserver.sh", 99)
    if model.pmic_check:
        tree.program("/home/root/pmic-prog/pmic_prog", "admin.pmic_prog")


def is_kria(model: BoardModel) -> bool:
    return bool(model.dpu_app or platform_of(model).ubuntu)


def console_device(model: BoardModel) -> str:
    return "ttyPS1" if is_kria(model) else "ttyPS0"


def _install_server(tree: Tree, name: str, platform: Platform) -> None:
    if platform.init == "systemd":
        tree.server(name)
    else:
        tree.service(name, 99)


def _install_wifi(tree: Tree) -> None:
    tree.service("ultra96-ap-setup.sh", 9)
    tree.service("ultra96-startup-page.sh", 99)
    access_point = NETWORK.format("Ultra96-V2_F8F005000001", "mode=2\n\tkey_mgmt=NONE")
    tree.write("/usr/share/wpa_ap/wpa_ap.conf", access_point)
    tree.write("/home/root/wpa_supplicant.conf", NETWORK.format("MySsidName", 'psk="MyPassword"'))
    tree.script("/home/root/wifi.sh", "wifi.sh")
