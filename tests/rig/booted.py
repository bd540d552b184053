"""A card as a board leaves it: grown, given secrets under Linux's own ext4, and unplugged."""

import contextlib
import fcntl
import os
import struct

from demos.agent.files import write
from demos.agent.tasks.host_keys import DROPBEAR_KEY
from demos.agent.tasks.wifi import SYSTEM_COPY
from demos.board.identity import make_host_keys
from demos.board.network import supplicant_file
from flasher.image.layout.table import HEAD, read_table
from tests.rig.fixtures import MIB, tool

EXT4_SHUTDOWN, WITHOUT_FLUSH = 0x8004587D, 2
SCRAMBLE = bytes(value ^ 0xA5 for value in range(256))


def root_of(device):
    with open(device, "rb") as card:
        return read_table(card.read(HEAD)).partitions[1].start


@contextlib.contextmanager
def running(device, root):
    """Grows and mounts the root partition. At the end, what is not on the card yet is lost."""
    tool("sfdisk", "-q", "--no-reread", "--no-tell-kernel", "-N2", device, stdin=",+\n")
    loop = tool("losetup", "--find", "--show", "--offset", root_of(device), device)
    try:
        tool("resize2fs", "-f", loop)
        root.mkdir()
        tool("mount", "-o", "noinit_itable", loop, root)
        folder = os.open(root, os.O_RDONLY)
        try:
            yield root
        finally:
            fcntl.ioctl(folder, EXT4_SHUTDOWN, struct.pack("I", WITHOUT_FLUSH))
            os.close(folder)
            tool("umount", root)
    finally:
        tool("losetup", "--detach", loop)


def put_secrets(root):
    """Writes each kind twice, so that the first is deleted. Returns bytes that give each away."""
    secrets = []
    for turn in ("first", "second"):
        key, hashed = os.urandom(32).hex(), f"$6${os.urandom(24).hex()}"
        host_keys = make_host_keys(["/etc/ssh/ssh_host_ed25519_key", DROPBEAR_KEY]).files
        files = {
            "/home/root/wpa_supplicant.conf": supplicant_file(turn, key),
            SYSTEM_COPY: supplicant_file(turn, key),
            "/etc/shadow": f"root:{hashed}:19000:0:99999:7:::\n",
            "/home/root/.dpudeck/lockdown-1/hash": hashed,
            **host_keys,
        }
        for path, contents in files.items():
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            write(root / path[1:], contents)
        secrets += [key.encode(), hashed.encode()]
        secrets += [data[-100:-40] for path, data in host_keys.items() if path[-4:] != ".pub"]
    return secrets


def work(root, saves):
    """Fills the journal, as days of a show do."""
    for count in range(saves):
        write(root / f"home/root/state-{count % 50}", str(count))


def places_in_store(store, secrets):
    """Returns where a modelled card holds the secrets. It reads only what was ever written."""
    places, at = [], 0
    wanted = [secret.translate(SCRAMBLE) for secret in secrets]
    # The seek fails after the last data.
    with store.open("rb", buffering=0) as file, contextlib.suppress(OSError):
        while at := file.seek(at, os.SEEK_DATA) + len(data := file.read(MIB)):
            places += [at - len(data) + data.find(each) for each in wanted if each in data]
    return places
