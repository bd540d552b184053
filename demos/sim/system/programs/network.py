"""The network tools. Every address is loopback, so that nothing learned here leads off the host."""

from __future__ import annotations

import os
import re
import sys

from . import board
from .board import RAM, ROOT, fail, faulty, say

ADDRESS = "127.0.0.1"
JOINED, LEASED = f"{RAM}/wifi-joined", f"{RAM}/wifi-leased"


def _addressed(name: str) -> bool:
    if name == "wlan0":
        return board.exists(LEASED)
    return name == "lo" or board.read(f"/sys/class/net/{name}/operstate") == "up"


def ip() -> None:
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    if {"flush", "wlan0"} <= set(words):
        board.remove(LEASED)
    if not words or words[0][0] not in "al" or {"set", "add", "del", "flush"} & set(words):
        return
    names = sorted(os.listdir(f"{ROOT}/sys/class/net"), key=lambda name: (name != "lo", name))
    wanted = [name for name in names if name in words] or names
    for name in wanted[wanted[0] == "lo" and "global" in words :]:
        start = f"{names.index(name) + 1}: {name}"
        scope = "host" if name == "lo" else "global"
        inet = f"    inet {ADDRESS}/{8 if name == 'lo' else 24} scope {scope} {name}"
        shown = _addressed(name) and words[0][0] == "a"
        if "-o" in sys.argv and words[0][0] == "a":
            if shown:
                print(f"{start}{inet}\\       valid_lft forever preferred_lft forever")
            continue
        state = board.read(f"/sys/class/net/{name}/operstate").upper()
        print(f"{start}: <{'LOOPBACK' if name == 'lo' else 'BROADCAST'}> mtu 1500 state {state}")
        print(f"    link/ether {board.read(f'/sys/class/net/{name}/address')}")
        if shown:
            print(inet)


def ifconfig() -> None:
    if sys.argv[2:] == ["down"]:
        board.overwrite(f"/sys/class/net/{sys.argv[1]}/operstate", "down\n")


def wpa_supplicant() -> None:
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
    """Asks for an address, and without -n or -b does so for ever."""
    say("udhcpc: started, v1.32.0")
    while not board.exists(JOINED):
        for _ in range(3):
            say("udhcpc: sending discover")
            board.wait(3)
        if {"-n", "-b"} & set(sys.argv):
            fail("udhcpc: no lease, failing")
    board.write(LEASED, "")
    say(f"udhcpc: lease of {ADDRESS} obtained, lease time 86400")
