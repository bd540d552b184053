"""The PetaLinux part of the card: its tools, services and accounts."""

import os

from assets.catalog import BoardModel, platform_of
from demos.sim.system.programs import shadow
from demos.sim.system.tree import Tree

ADMIN = ("dmesg", "passwd", "df", "hostname", "killall")
ADMIN_SBIN = ("chpasswd", "parted", "resize2fs", "devmem")
POWER = {"reboot": "reboot", "poweroff": "poweroff", "halt": "poweroff", "shutdown": "poweroff"}
# The image lacks these, and the host's must stay out of reach.
ABSENT = ("pkill", "systemctl", "sudo")
NETWORK = 'network={{\n\tssid="{}"\n\t{}\n}}\n'


def install_linux(tree: Tree, model: BoardModel) -> None:
    for name in ADMIN:
        tree.program(f"/usr/bin/{name}", f"admin.{name}")
    for name in ADMIN_SBIN:
        tree.program(f"/usr/sbin/{name}", f"admin.{name}")
    for name, action in POWER.items():
        tree.program(f"/usr/sbin/{name}", "admin.power", action)
    for name in ABSENT:
        tree.program(f"/usr/bin/{name}", "admin.absent")
    for name in ("sync", "xset"):
        tree.write(f"/usr/bin/{name}", "#!/bin/sh\n").chmod(0o755)
    for name in ("ip", "ifconfig", "udhcpc", "wpa_supplicant"):
        tree.program(f"/usr/sbin/{name}", f"network.{name}")
    tree.program("/usr/bin/xrandr", "screen.xrandr")
    tree.program("/usr/bin/gst-launch-1.0", "screen.gst_launch")
    tree.write("/etc/hostname", f"{model.hostname}\n")
    tree.write("/etc/dpudeck-simulated")
    shadow.store(str(tree.root), shadow.crypt(model.password))
    tree.link("/var/run", "/run")
    tree.folder("/etc/ssh")
    platform = platform_of(model)
    if platform.ssh_server == "dropbear":
        tree.folder("/etc/dropbear")
    tree.set(init=platform.init, device_tree=model.device_tree, console=console_device(model))
    mac = f"f8:f0:05:{os.urandom(3).hex(':')}"
    tree.set(sd_device=model.sd_device, cid=f"035344{os.urandom(13).hex()}")
    tree.set(mac=mac, wifi=model.wifi, root_device=f"/dev/{model.sd_device}p2")
    # The machine starts the SSH server itself.
    for name, order in {
        "sshd": None,
        "xserver-nodm": 9,
        "inetd.busybox": 20,
        "tcf-agent": 99,
    }.items():
        tree.service(name, order)
    if platform.init == "systemd":
        _install_systemd(tree)
    if platform.optimizes_at_boot:
        tree.service("dpu-auto-config", 99)
    if model.dpu_app:
        tree.service("dfx-mgr", 20)
        tree.program("/usr/bin/xmutil", "kria.xmutil")
    if model.wifi:
        _install_wifi(tree, mac)
    elif not platform.optimizes_at_boot:
        tree.service("python-webserver.sh", 99)
    if model.pmic_check:
        tree.program("/home/root/pmic-prog/pmic_prog", "admin.pmic_prog")


def console_device(model: BoardModel) -> str:
    return "ttyPS1" if model.dpu_app else "ttyPS0"


def _install_systemd(tree: Tree) -> None:
    tree.program("/usr/bin/systemctl", "systemd.systemctl")
    tree.program("/usr/bin/systemd-run", "systemd.run")
    tree.program("/lib/systemd/systemd", "systemd.boot")
    # On these images it has a unit of its own, and no link in rc5.d.
    tree.remove("/etc/rc5.d/S99tcf-agent")
    unit = "/lib/systemd/system/tcf-agent.service"
    tree.write(unit, "[Service]\nExecStart=/usr/sbin/tcf-agent\n")
    tree.link("/etc/systemd/system/multi-user.target.wants/tcf-agent.service", unit)


def _install_wifi(tree: Tree, mac: str) -> None:
    tree.service("ultra96-ap-setup.sh", 9)
    tree.service("ultra96-startup-page.sh", 99)
    name = f"Ultra96-V2_{mac.replace(':', '').upper()}"
    tree.write("/usr/share/wpa_ap/wpa_ap.conf", NETWORK.format(name, "mode=2\n\tkey_mgmt=NONE"))
    tree.write("/home/root/wpa_supplicant.conf", NETWORK.format("MySsidName", 'psk="MyPassword"'))
    tree.script("/home/root/wifi.sh", "wifi.sh")
