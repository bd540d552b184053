"""Gives an Ubuntu card the stand-ins that installing PYNQ needs."""

from demos.sim.system.programs.board import VENV_PACKAGES
from demos.sim.system.tree import Tree

FAULTS = {
    "no-internet": "Ubuntu: the board reaches no host beyond the laptop.",
    "apt-locked": "Ubuntu: from the next boot, its own update holds apt's lock until stopped.",
    "wrong-clock": "Ubuntu: the date is ten months behind at each boot, so apt refuses its lists.",
    "install-fails": "Ubuntu: Kria-PYNQ's installer fails, after PYNQ and before the DPU.",
    "install-stalls": "Ubuntu: Kria-PYNQ's installer waits half way, until this is cleared.",
}


def add_installer(tree: Tree) -> None:
    for name in ("apt-get", "date", "dpkg", "git", "wget"):
        tree.program(f"/usr/bin/{name}", f"installer.{name.replace('-', '_')}")
    tree.write("/usr/bin/cloud-init", "#!/bin/sh\necho status: done\n").chmod(0o755)
    tree.program("/usr/libexec/install-pynq", "installer.install")
    tree.program("/etc/init.d/unattended-upgrades", "installer.updates")
    tree.enable("unattended-upgrades.service", "multi-user", "[Service]\n")


def add_pip(kit: Tree) -> None:
    kit.module(f"{VENV_PACKAGES}/pip.py", "from standins import installer\ninstaller.pip()")
