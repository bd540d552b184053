import hashlib
import io
import subprocess
import zipfile

import pytest
import requests

from demos.sim.image import START
from demos.sim.kit import simulated_kit
from tests.demos.sim.probes import gone, run
from tests.support import SYSTEM_PATH, need


def fetch(url, **headers):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers=headers)


def unpacked(model):
    with zipfile.ZipFile(io.BytesIO(fetch(model.image.url).content)) as archive:
        return archive.read(*archive.namelist())


async def test_the_download_has_its_md5_and_serves_ranges():
    async with simulated_kit() as kit:
        image = kit.model("ultra96").image
        whole = fetch(image.url).content
        assert hashlib.md5(whole).hexdigest() == image.md5 != kit.model("uz7ev").image.md5
        rest = fetch(image.url, Range="bytes=70-")
        assert (rest.status_code, rest.content) == (206, whole[70:])
        assert fetch(image.url, Range=f"bytes={len(whole)}-").status_code == 416
        assert fetch(image.url + "x").status_code == 404
    assert not kit.card.exists()


async def test_other_tools_accept_the_image(tmp_path):
    need("sfdisk", "fsck.vfat", "mtype")
    async with simulated_kit() as kit:
        image = unpacked(kit.model("uz3eg"))
    (tmp_path / "disk").write_bytes(image)
    (tmp_path / "volume").write_bytes(image[START * 512 :])

    def tool(*words):
        return subprocess.check_output(words, cwd=tmp_path, env={"PATH": SYSTEM_PATH}, text=True)

    assert "No errors detected" in tool("sfdisk", "--verify", "disk")
    assert "6 files" in tool("fsck.vfat", "-n", "volume")
    assert "uz3eg" in tool("mtype", "-i", "disk@@1M", "::BOARD.TXT")


@pytest.mark.slow
async def test_the_board_boots_only_from_its_own_image_written_whole():
    async with simulated_kit() as kit:
        image = unpacked(kit.model("uz3eg"))
        no_table = bytes(512) + image[512:]
        flipped = image[:3_000_000] + bytes([image[3_000_000] ^ 1]) + image[3_000_001:]
        for bad in (b"", no_table, flipped, unpacked(kit.model("uz7ev"))):
            kit.card.write_bytes(bad)
            sim = await kit.power_on("uz3eg")
            assert await sim.state() == "hung"
            assert (await sim.counters()).from_board == 0
        kit.card.write_bytes(image)
        assert await kit.power_on("uz3eg") is sim
        assert await run(sim, "echo booted") == "booted"
    assert gone(sim.pid)
