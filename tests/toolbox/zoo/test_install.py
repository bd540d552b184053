import asyncio
import os
import shutil

import pytest
from msgspec.structs import replace

from assets.catalog.boards import board_model
from assets.catalog.platforms import default_platform, platforms
from assets.core.errors import DeckError
from assets.core.events import Progress, ignore
from assets.files.paths import config_dir
from demos.board.board import open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.sim import simulated_board
from tests.support import advised, dpudeck
from tests.toolbox.zoo.lab import B2304, B4096, FACES, Lab, xmodel
from toolbox.zoo.arch import board_arch
from toolbox.zoo.container import Container
from toolbox.zoo.install import Installation
from toolbox.zoo.model_store import editions

STOCK = "densebox_640_360"
RIGHT, WRONG = xmodel(B2304), xmodel(B4096)
OWN_DEMO = """[[demos]]
id = "mine"
folder = "{samples}/facedetect"
command = ["./test_video_facedetect", "{model}", "{source}"]
models = ["my_net"]
"""


@pytest.fixture
async def sim(monkeypatch):
    async with simulated_board("u96v2") as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        sim.models = sim.root / default_platform().models.lstrip("/")
        yield sim


@pytest.fixture
def build(site, tmp_path):
    environment = Lab(tmp_path / "lab").compiling_xmodels().environment

    def run(*words):
        common = ("--repo", site.repo, "--accept-licence")
        assert dpudeck("zoo", "build", *words, *common, env=environment).status == 0

    return run


def install(address, *words):
    return dpudeck("zoo", "install", *words, "--board", address, "--json")


def folder(parent, name, data):
    (parent / name).mkdir(exist_ok=True)
    (parent / name / f"{name}.xmodel").write_bytes(data)
    return parent / name


def snapshot(sim):
    paths = sim.models.parent.rglob("*")
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["ssh", "serial"])
async def test_a_model_built_for_the_board_reaches_the_demo_menu(sim, site, build, way):
    address = getattr(sim, way)
    site.add(extras={"faces_acc/faces_acc.prototxt": "accuracy"})
    build("faces", "--arch", "uz7ev")
    build("faces", "--board", address)
    (model,) = install(address, "faces").result["models"]
    assert "facedetect:faces" in model["demos"]
    assert (sim.models / "faces/faces.xmodel").read_bytes() == RIGHT
    assert os.readlink(sim.models / "faces_acc/faces_acc.xmodel") == "../faces/faces.xmodel"
    assert os.listdir(sim.models.parent) == ["models"]
    run = dpudeck("run", "facedetect:faces", "--board", sim.ssh, "--detach", "--json")
    assert run.status == 0
    (model,) = install(address, "faces").result["models"]
    assert (model["changed"], model["kept"]) == (False, [])


@pytest.mark.slow
async def test_every_replaced_model_is_kept_and_its_prototxt_carries_over(sim, tmp_path):
    stock = {path.name: path.read_bytes() for path in (sim.models / STOCK).iterdir()}
    for number in (1, 2):
        run = install(sim.ssh, folder(tmp_path, STOCK, xmodel(B2304, f"edition {number}")))
        kept = f"/usr/share/vitis_ai_library/replaced/{STOCK}.{number}"
        assert run.result["models"][0]["kept"] == [kept]
    first = sim.models.with_name("replaced") / f"{STOCK}.1"
    assert {path.name: path.read_bytes() for path in first.iterdir()} == stock
    now = {path.name: path.read_bytes() for path in (sim.models / STOCK).iterdir()}
    assert now == {**stock, f"{STOCK}.xmodel": xmodel(B2304, "edition 2")}


@pytest.mark.slow
async def test_refusals_and_the_dry_run_change_nothing(sim, site, build, tmp_path):
    before = snapshot(sim)
    build(site.add(), "--arch", "uz7ev")
    for word, kind, fix in (
        ("faces", "wrong-fingerprint", f"zoo build {FACES} --board {sim.ssh}"),
        (
            folder(tmp_path, STOCK, WRONG),
            "wrong-fingerprint",
            '{"fingerprint": "0x1000020f6014405"}',
        ),
        (folder(tmp_path, "empty", b""), "no-fingerprint", "vai_c_xir"),
        (folder(tmp_path, "raw", xmodel(0, device="CPU")), "no-fingerprint", "quantized"),
        (site.files, "not-a-model", "NAME.xmodel"),
    ):
        run = install(sim.ssh, word)
        assert (run.status, run.result["error"]["kind"]) == (3, kind)
        assert fix in run.result["error"]["fix"]
    assert "zoo" not in install(sim.ssh, "./mine").result["error"]["fix"]
    assert "Did you mean 'faces'?" in install(sim.ssh, "facez").result["error"]["fix"]
    script = install(sim.ssh, folder(tmp_path, STOCK, RIGHT), "--dry-run").result["script"]
    assert any("md5sum -c" in line for line in script)
    assert snapshot(sim) == before


@pytest.mark.slow
async def test_the_advice_on_a_missing_model_mends_it(sim, site, tmp_path):
    site.add("cf_stock", [STOCK])
    Container.choose().accept()
    env = {**Lab(tmp_path / "lab").compiling_xmodels().environment, "DPUDECK_ZOO": str(site.repo)}
    (config_dir() / "demos.toml").write_text(OWN_DEMO)
    (folder(tmp_path, "my_net", RIGHT) / "my_net.prototxt").write_text("model { }")
    shutil.rmtree(sim.models / STOCK)
    choices = Choice(f"facedetect:{STOCK}"), Choice("mine")
    async with open_board(sim.ssh) as board:
        before = await Runner(board).inventory()
        stock, own = (advised(before.lack(choice).fix) for choice in choices)
        assert [words[1] for words in (*stock, *own)] == ["build", "install", "install"]
        for words in (*stock, *own):
            run = await asyncio.to_thread(dpudeck, *words, cwd=tmp_path, env=env)
            assert run.status == 0, run.err
        assert not any(map((await Runner(board).inventory()).lack, choices))
    assert "zoo build" not in replace(before, platform=platforms()["amd-3.0"]).how_to_add(STOCK)


@pytest.mark.slow
def test_a_folder_from_a_mac_reaches_a_kria_that_has_no_xdputil(tmp_path):
    mine = folder(tmp_path, "mine", xmodel(board_model("kr260").dpu.fingerprint))
    (mine / "._mine.xmodel").write_bytes(b"\0\5\26\7")
    (model,) = install("sim:kr260", mine).result["models"]
    assert (model["folders"], model["changed"]) == (["mine"], True)


def test_a_build_that_our_reader_cannot_read_goes_by_its_record(site, lab):
    site.build(site.add())
    assert [each.fingerprints for each in editions("faces", site.output)] == [{B2304}]


def test_a_model_that_changed_since_its_build_is_refused(site, lab):
    site.build(site.add())
    (site.output / "vitis_ai_library/models/faces/faces.xmodel").write_text("cut sh")
    run = install("sim:u96v2", "faces", "--from", site.output)
    assert run.result["error"]["kind"] == "model-changed"


@pytest.mark.slow
async def test_a_cancelled_or_damaged_copy_leaves_nothing(sim, tmp_path):
    before = snapshot(sim)
    mine = folder(tmp_path, STOCK, xmodel(B2304, " " * 300_000))
    async with open_board(sim.ssh) as board:
        work = Installation(board, await board_arch(board), editions(str(mine)))
        task = asyncio.create_task(work.run(lambda e: isinstance(e, Progress) and task.cancel()))
        with pytest.raises(asyncio.CancelledError):
            await task
        assert snapshot(sim) == before

        folder(tmp_path, STOCK, xmodel(B2304, "edited meanwhile"))
        with pytest.raises(DeckError, match="FAILED"):
            await work.run(ignore)
        assert snapshot(sim) == before


@pytest.mark.slow
async def test_a_swap_that_fails_halfway_is_taken_back(sim, site, build):
    site.add(extras={"faces_acc/faces_acc.prototxt": "accuracy"})
    build("faces", "--arch", "u96v2")
    # The first folder goes in. The second has one to replace, and nowhere to keep it.
    shutil.copytree(sim.models / STOCK, sim.models / "faces_acc")
    sim.models.with_name("replaced").write_text("in the way")
    before = snapshot(sim)
    assert install(sim.ssh, "faces").result["error"]["kind"] == "install-failed"
    assert snapshot(sim) == before
