"""What the console shows between power-on and init, and U-Boot's prompt."""

import asyncio
from collections.abc import Callable

from assets.catalog.boards import BoardModel
from demos.sim.console import BoardConsole

# By the release of Vitis-AI.
VERSIONS = {
    "2.0": {"petalinux": "2021.2", "u_boot": "2021.01", "linux": "5.10.0"},
    "2.5": {"petalinux": "2022.1", "u_boot": "2022.01", "linux": "5.15.19"},
    "3.0": {"petalinux": "2022.2", "u_boot": "2022.01", "linux": "5.15.36"},
}
LOADERS = """Xilinx Zynq MP First Stage Boot Loader
Release {petalinux}   Oct 13 2021  -  07:15:53
NOTICE:  BL31: v2.4(release):xlnx_rebase_v2.4_2021.1_update1

U-Boot {u_boot} (Oct 12 2021 - 09:28:42 +0000)

Board: Xilinx ZynqMP
DRAM:  2 GiB
Bootmode: {mode}_MODE
"""
KERNEL = """Found U-Boot script /boot.scr
## Loading kernel from FIT Image at 10000000 ...

Starting kernel ...

[    0.000000] Booting Linux on physical CPU 0x0000000000 [0x410fd034]
[    0.000000] Linux version {linux}-xilinx-v{petalinux} (oe-user@oe-host) #1 SMP
"""
# The failure is part of every healthy boot.
SYSTEMD = """
Welcome to PetaLinux {petalinux} (honister)!

[  OK  ] Started Dispatch Password …ts to Console Directory Watch.
[FAILED] Failed to mount NFSD configuration filesystem.
[DEPEND] Dependency failed for NFS server and services.
[  OK  ] Listening on dropbear.socket.
"""
STARTING_SSH = {
    "openssh": "Starting OpenBSD Secure Shell server: sshd\n",
    "dropbear": "Starting Dropbear SSH server: dropbear.\n",
}
NO_ROOT = "VFS: Unable to mount root fs on unknown-block(179,2)"


def boot_text(template: str, model: BoardModel) -> str:
    # A KV260's loaders are in its flash, not on the card.
    mode = "QSPI" if model.dpu_app else "SD"
    return template.format(mode=mode, **VERSIONS.get(model.release, VERSIONS["2.0"]))


def panic_text(console: BoardConsole, reason: str) -> str:
    words = f"Kernel panic - not syncing: {reason}"
    lines = (words, "SMP: stopping secondary CPUs", f"---[ end {words} ]---")
    return "".join(map(console.stamped, lines))


async def load_kernel(
    console: BoardConsole, model: BoardModel, faults: set[str], enter: Callable[[str], None]
) -> None:
    """Boots as far as the kernel. `enter` is told each state that the board passes through."""
    while True:
        # The line glitches as the power comes up.
        await console.say(b"\xff")
        await console.say(boot_text(LOADERS, model))
        if await _count_down(console, faults, enter):
            break
        enter("u-boot")
        resume = await _prompt(console)
        enter("booting")
        if resume:
            break
    enter("booting")
    await console.say(boot_text(KERNEL, model))


async def _count_down(
    console: BoardConsole, faults: set[str], enter: Callable[[str], None]
) -> bool:
    """Returns whether it ran out undisturbed."""
    slow = bool(faults & {"slow-countdown", "slow-boot"})
    ticks, seconds = (4, 1.0) if slow else (2, 0.01)
    stopped = "stuck-uboot" in faults
    faults.discard("stuck-uboot")
    console.forget_keys()
    await console.say(f"Hit any key to stop autoboot: {ticks:2} ")
    if slow and not stopped:
        enter("countdown")
    while ticks:
        stopped = stopped or await console.key_within(seconds)
        ticks = 0 if stopped else ticks - 1
        console.write(f"\b\b\b{ticks:2} ")
    await console.say("\n")
    return not stopped


async def _prompt(console: BoardConsole) -> bool:
    """Returns True to go on with the boot, and False to reset."""
    while True:
        line = await console.ask("ZynqMP> ")
        if line is None:
            console.write("<INTERRUPT>\n")
        for command in (line or "").split(";"):
            match command.split():
                case ["boot" | "bootd"] | ["run", "bootcmd"]:
                    return True
                case ["reset"]:
                    await console.say("resetting ...\n")
                    await asyncio.sleep(0.1)
                    return False
                case ["echo", *words]:
                    console.write(" ".join(words) + "\n")
                case [name, *_]:
                    console.write(f"Unknown command '{name}' - try 'help'\n")
