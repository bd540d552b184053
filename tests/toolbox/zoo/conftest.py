import pytest

from tests.support import need
from tests.toolbox.zoo.lab import REAL, STANDINS, Lab, Site, repository
from toolbox.rebuild import RECIPES


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """A folder that git takes for GitHub. It can use no other transport."""
    folder = tmp_path / "hub"
    monkeypatch.delenv("DPUDECK_ZOO", raising=False)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{folder.as_uri()}/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
    return folder


@pytest.fixture
def lab(tmp_path, monkeypatch):
    need(*REAL.split())
    lab = Lab(tmp_path / "lab")
    for name, value in lab.environment.items():
        monkeypatch.setenv(name, value)
    return lab


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "site") as site:
        yield site
        site.shutdown()


@pytest.fixture
def sources(hub, lab, tmp_path):
    """The repositories that a rebuild clones. Gives the folder to build in."""
    makefiles = {n: (STANDINS / "xilinx" / n).read_text() for n in ("Makefile", "steps.mk")}
    repository(hub / "Avnet/bdf", {"master": {"README": "boards"}})
    for name in ("hdl", "petalinux", "vitis"):
        repository(hub / "Avnet" / name, {"2021.2": {"README": name, **makefiles}, "master": {}})
    parts = ("dsa/DPU-TRD", "setup/docker", "models/AI-Model-Zoo/model-list", "examples")
    common = {"docker_run.sh": "run", **{f"{part}/README": part for part in parts}}
    recipe = f"{RECIPES}/vart/vart_2.0.bb"
    refs = {"tags/v2.0": {**common, recipe: "internal"}, "2.0": {**common, recipe: "public"}}
    repository(hub / "Xilinx/Vitis-AI", {**refs, "master": {}})
    return tmp_path / "avnet"


@pytest.fixture
def card_image(tmp_path, monkeypatch):
    """Makes a rebuild end with an image that a card can take."""
    image = tmp_path / "made.img"
    table = bytes([0, 0, 0, 0, 0x83, 0, 0, 0, 1, 0, 0, 0, 255, 7, 0, 0]).ljust(64, b"\0")
    image.write_bytes(bytes(446) + table + b"\x55\xaa" + b"new root" * (2047 * 64))
    monkeypatch.setenv("CARD_IMAGE", str(image))
    return image
