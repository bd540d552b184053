"""One guest serves every test, in the order written, since an emulated boot takes minutes."""

import os

import pytest

from assets.catalog import board_model
from tests.rig.fixtures import MIB, tool
from tests.support import dpudeck, need
from tests.system.debian import debian_tree, make_card_image
from tests.system.guest import PATIENCE, Guest

# QEMU takes only an SD card whose size is a power of two.
CARD_SIZE = 2048 * MIB


def pytest_collection_modifyitems(items):
    for item in items:
        if "guest" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(4 * PATIENCE))


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("system")


@pytest.fixture(scope="session")
def deck(folder):
    """Runs the installed command with --json. Saved boards and keys last from test to test."""
    env = {f"XDG_{name}_HOME": str(folder / name.lower()) for name in ("CONFIG", "CACHE", "STATE")}

    def run(*words, status=0, **variables):
        done = dpudeck(*words, "--json", env=env | variables, timeout=PATIENCE)
        assert done.status == status, done.out + done.err
        return done

    return run


@pytest.fixture(scope="session")
def guest(folder, deck):
    """Switched on, with a used card that dpudeck has written."""
    tools = "qemu-system-x86_64 mmdebstrap ssh mcopy mkfs.vfat mke2fs sfdisk losetup"
    need(*tools.split(), root=True)
    key = folder / "key"
    tool("ssh-keygen", "-q", "-ted25519", "-N", "", "-f", key)
    image = make_card_image(folder, board_model("u96v2"), key.with_suffix(".pub").read_text())
    card = folder / "card.img"
    with card.open("wb") as used:
        used.writelines([os.urandom(MIB)] * (CARD_SIZE // MIB))
    device = tool("losetup", "--find", "--show", card).strip()
    try:
        deck("flash", image, "--to", device, "--allow-fixed", "--yes")
    finally:
        tool("losetup", "--detach", device)
    image.unlink()
    machine = Guest(folder, debian_tree(), card, key)
    yield machine
    machine.close()
    card.unlink()
