"""The system tools that must never be the host's own."""

from __future__ import annotations

import os
import sys

from . import board
from .board import RAM, ROOT, fail, faulty, say

PRINTK = "/proc/sys/kernel/printk"
GROWN, RESIZED = "/var/lib/standins/partition-grown", "/var/lib/standins/filesystem-grown"


def dmesg() -> None:
    flag, *rest = sys.argv[1:] or [""]
    levels = {"-n": "".join(rest)}
    if not faulty("busybox-dmesg"):
        levels.update({"-D": "1", "-E": "7"})
    if flag in levels:
        board.write(PRINTK, f"{levels[flag]}\t4\t1\t7\n")
    elif flag in ("-D", "-E"):
        fail(f"dmesg: invalid option -- '{flag[1]}'\nBusyBox v1.32.0 () multi-call binary.")
    else:
        print(board.read(f"{RAM}/dmesg"))


def power(action: str) -> None:
    board.tell_machine("reboot" if "-r" in sys.argv else action)


def chpasswd() -> None:
    from . import shadow

    for line in sys.stdin:
        user, _, secret = line.rstrip("\n").partition(":")
        if not secret or f"\n{user}:" not in "\n" + board.read("/etc/shadow"):
            fail(f"chpasswd: (user {user}) pam_chauthtok() failed")
        shadow.store(ROOT, secret if "-e" in sys.argv else shadow.crypt(secret), user)


def parted() -> None:
    if faulty("resize-fails"):
        fail("Error: Can't have overlapping partitions.")
    if "resizepart" in sys.argv:
        board.write(GROWN, "")


def resize2fs() -> None:
    if board.exists(GROWN):
        board.write(RESIZED, "")


def devmem() -> None:
    board.write(f"{RAM}/devmem", " ".join(sys.argv[1:]) + "\n", "a")


def df() -> None:
    size = 14_800_000 if board.exists(RESIZED) else 7_400_000
    used = size - 2000 if faulty("card-full") else 6_700_000
    print("Filesystem     1024-blocks    Used Available Capacity Mounted on")
    print(f"/dev/root      {size:11} {used:7} {size - used:9} {-(-100 * used // size):7}% /")


def hostname() -> None:
    print(board.read("/etc/hostname"))


def absent() -> None:
    fail(f"sh: {os.path.basename(sys.argv[0])}: command not found", 127)


def pmic_prog() -> None:
    action, *words = sys.argv[1:] or [""]
    if action != "read" or len(words) != 3:
        if action in ("write", "program"):
            board.write("/var/lib/standins/pmic-written", " ".join(sys.argv[1:]) + "\n", "a")
        fail("Usage: pmic_prog read <i2c bus> <address> <register>", 255)
    say("WARNING! Issuing a wrong command can damage your system!\nContinue? [y/N] ", end="")
    if sys.stdin.readline() not in ("y\n", "Y\n"):
        fail("Aborting on user request.", 255)
    if words[0] != "6" or words[1] not in ("0x13", "0x14"):
        fail("Error: Read failed", 255)
    register = int(words[2], 16)
    day, month = (0x06, 0x03) if faulty("old-pmic") else (0x30, 0x10)
    print(f"0x{register:04X} : 0x{ {0x2A: day, 0x2B: month}.get(register, 0):02X}")


# Every address is loopback, so that nothing learned here leads off the host.
ADDRESS = "127.0.0.1"
JOINED, LEASED = f"{RAM}/wifi-joined", f"{RAM}/wifi-leased"


def _addressed(name: str) -> bool:
    if name == "wlan0":
        return board.exists(LEASED)
    return name == "lo" or board.read(f"/sys/class/net/{name}/operstate") == "up"


def ip() -> None:
    """Lists the addresses for `-o -4 addr`, and can drop the lease. It ignores all else."""
    if {"flush", "wlan0"} <= set(sys.argv):
        board.remove(LEASED)
    elif sys.argv[1:] == ["-o", "-4", "addr"]:
        names = sorted(os.listdir(f"{ROOT}/sys/class/net"))
        for number, name in enumerate(filter(_addressed, names), 1):
            print(f"{number}: {name}    inet {ADDRESS}/8")


def ifconfig() -> None:
    if sys.argv[2:] == ["down"]:
        board.overwrite(f"/sys/class/net/{sys.argv[1]}/operstate", "down\n")


def wpa_supplicant() -> None:
    import re

    settings = board.read("/etc/wpa_supplicant.conf")
    key = re.search(r'(?m)^\s*(psk=(".{8,63}"|[0-9a-fA-F]{64})|key_mgmt=NONE)\s*$', settings)
    name = re.search(r'(?m)^\s*ssid=(".+"|([0-9a-fA-F]{2})+)\s*$', settings)
    say("Successfully initialized wpa_supplicant")
    board.remove(JOINED)
    board.overwrite("/sys/class/net/wlan0/operstate", "down\n")
    if not (name and key):
        fail("Failed to read or parse configuration '/etc/wpa_supplicant.conf'.", 255)
    if not faulty("wifi-refused") and name[1] != '"MySsidName"':
        board.write(JOINED, name[1])
        board.overwrite("/sys/class/net/wlan0/operstate", "up\n")


def udhcpc() -> None:
    """Asks for an address until it gets one."""
    while not board.exists(JOINED):
        say("udhcpc: sending discover")
        board.wait(3)
    board.write(LEASED, "")
    say(f"udhcpc: lease of {ADDRESS} obtained, lease time 86400")
