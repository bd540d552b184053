"""A guest serves many tests, in the order written, since an emulated boot takes minutes."""

import os
from contextlib import contextmanager

import pytest

from assets.catalog.boards import board_model
from tests.rig.fixtures import MIB, tool
from tests.support import dpudeck, need
from tests.system.debian import install_dpudeck, make_card_image
from tests.system.guest import PATIENCE, Guest

# QEMU takes only an SD card whose size is a power of two.
CARD_SIZE = 2048 * MIB


def pytest_collection_modifyitems(items):
    for item in items:
        if "key" in item.fixturenames:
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
def key(folder):
    """The private key with which tests look into a guest."""
    tools = "qemu-system-x86_64 mmdebstrap ssh mcopy mkfs.vfat mke2fs sfdisk losetup"
    need(*tools.split(), root=True)
    tool("ssh-keygen", "-q", "-ted25519", "-N", "", "-f", folder / "key")
    return folder / "key"


@contextmanager
def used_card(file):
    """A loop device over a new file of noise."""
    with file.open("wb") as used:
        used.writelines([os.urandom(MIB)] * (CARD_SIZE // MIB))
    device = tool("losetup", "--find", "--show", file).strip()
    try:
        yield device
    finally:
        tool("losetup", "--detach", device)


@contextmanager
def switched_on(folder, deck, key, model, add=None):
    """A guest, with a used card that dpudeck has written."""
    folder.mkdir()
    image = make_card_image(folder, model, key.with_suffix(".pub").read_text(), add)
    card = folder / "card.img"
    with used_card(card) as device:
        deck("flash", image, "--to", device, "--allow-fixed", "--yes")
    image.unlink()
    with Guest(folder, model, card, key) as machine:
        yield machine
    card.unlink()


@pytest.fixture(scope="session")
def guest(folder, deck, key):
    model = board_model("u96v2")
    with switched_on(folder / "sysvinit", deck, key, model, install_dpudeck) as machine:
        yield machine
