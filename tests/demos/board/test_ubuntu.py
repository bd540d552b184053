"""A Kria on Ubuntu that its owner has set up. The simulated one hangs where real ones have."""

import json

import pytest
from PIL import Image

from assets.catalog.demos import find_demo
from assets.catalog.platforms import platforms
from assets.core.errors import DeckError
from assets.core.events import ignore
from demos.agent import kria
from demos.agent.machine import Machine
from demos.agent.protocol import DpuTrouble
from demos.board.board import open_board
from demos.board.inference import try_inference
from demos.board.transfer import put
from demos.run.choice import Choice
from demos.run.inventory import UPLOADS, Inventory
from demos.run.runner import Runner
from demos.sim import simulated_board, system
from demos.sim.system.programs.board import PYNQ_STATE, VENV_PACKAGES
from tests.demos.link.real_logins import OWNERS, real_board
from tests.demos.rig import command, connected, watch_until, working
from tests.demos.run.models import network_file
from tests.support import until

pytestmark = pytest.mark.slow
PYNQ_2_5, PYNQ_3_5, SMARTCAM = 0x101000016010407, 0x101000056010407, 0x101000016010406
WINDOW_SCRIPT = """import cv2, numpy
from pynq_dpu import DpuOverlay
DpuOverlay("dpu.bit")
cv2.namedWindow("mine")
while cv2.waitKey(20) < 0:
    cv2.imshow("mine", numpy.full((90, 120, 3), (0, 0, 250), numpy.uint8))
"""


def owners_files(sim):
    paths = (path for top in ("etc", "home/ubuntu", "root") for path in (sim.root / top).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


async def as_owner(board, script):
    answer = await board.link.run(f"p={board.facts.prefix}; {script}", timeout=60)
    assert not answer.status, answer.output


async def refusal(work):
    with pytest.raises(DeckError) as raised:
        await work
    return raised.value


async def test_every_job_works_through_pynq_with_one_load_and_no_file_of_the_owners_changed(
    tmp_path,
):
    network_file(tmp_path, fingerprint=PYNQ_2_5)
    network_file(tmp_path, name="newer.xmodel", fingerprint=PYNQ_3_5)
    async with simulated_board("kr260") as sim:
        await sim.settled()
        before = owners_files(sim)
        assert (await command(sim, "setup")).result["model"] == "kr260"
        assert not system.loads(sim.root)
        idle = await command(sim, "look", "-o", "idle.png", cwd=tmp_path)
        assert idle.status == 1 and "desktop is not shown" in idle.out

        misfit = await command(sim, "run", "newer.xmodel", cwd=tmp_path)
        assert misfit.status == 3 and f"against {PYNQ_2_5:#x}" in misfit.out
        timed = await command(sim, "bench", "net.xmodel", "--seconds", "1", cwd=tmp_path)
        (figure,) = timed.result["measurements"]
        assert figure["fps"] and figure["dpu"] == "DPUCZDX8G_ISA1_B4096"
        doctor = await command(sim, "doctor")
        assert doctor.result["ok"] and "dpu_mnist_classifier ran on the DPU" in doctor.out

        assert (await command(sim, "run", "pynq_inception", "--detach")).result["running"]
        assert (await command(sim, "look", "-o", "now.png", cwd=tmp_path)).result["ok"]
        assert system.loads(sim.root) == ["dpu.bit"] and owners_files(sim) == before

        (tmp_path / "mine.py").write_text(WINDOW_SCRIPT)
        assert (await command(sim, "run", "mine.py", "--detach", cwd=tmp_path)).result["running"]
        assert (await command(sim, "look", "-o", "mine.png", cwd=tmp_path)).result["ok"]
        seen = Image.open(tmp_path / "mine.png").convert("RGB")
        assert seen.getpixel((30, 30)) == pytest.approx((250, 0, 0), abs=20)


async def test_a_show_loads_the_newer_kit_again_after_a_power_cut_with_no_laptop(monkeypatch):
    async with connected(monkeypatch, "serial", ["pynq-3.5"], "kv260@ubuntu") as (sim, board):
        assert (await board.expected_dpu()).fingerprint == PYNQ_3_5
        assert not await Runner(board).play([Choice("pynq_yolov3", seconds=600)])
        assert (await watch_until(board, working)).temperature
        await sim.power_cut()
        await sim.power_on()
        await until(lambda: len(system.loads(sim.root)) == 2 and system.runs(sim.root))


async def test_a_design_that_the_owner_loaded_is_used_or_left_alone(monkeypatch, tmp_path):
    (tmp_path / "mine.py").write_text(WINDOW_SCRIPT)
    async with connected(monkeypatch, faults=["apps-too"], model="kv260@ubuntu") as (sim, board):
        await as_owner(board, "xmutil unloadapp; xmutil loadapp kv260-smartcam")
        # PYNQ's runtime has no tool that would tell, and no register is read under an app.
        assert await board.expected_dpu() is None
        mixing = await command(sim, "run", "mine.py", cwd=tmp_path)
        assert mixing.result["error"]["kind"] == "routes-mixed", mixing.out

        # This leaves /etc/vart.conf naming smartcam's bitstream.
        await as_owner(board, "xmutil unloadapp")
        assert await try_inference(board) == "dpu_mnist_classifier"
        assert (await board.expected_dpu()).fingerprint == PYNQ_2_5

        load = "import pynq; pynq.Overlay('$p/tmp/motor.bit')"
        python = '. $p/etc/profile.d/pynq_venv.sh; python3 -c "$0"'
        await as_owner(board, f"echo motor >$p/tmp/motor.bit; p=$p bash -c '{python}' \"{load}\"")
        assert (await refusal(board.expected_dpu())).kind == "design-in-use"
        in_the_way = await command(sim, "run", "pynq_resnet50")
        assert "motor.bit" in in_the_way.result["error"]["message"]
        displacing = await command(sim, "run", "mine.py", cwd=tmp_path)
        assert displacing.result["error"]["kind"] == "design-in-use"
        # As after PYNQ's PL.reset(), or with fpgautil.
        (sim.root / PYNQ_STATE[1:]).unlink()
        assert "neither PYNQ nor xmutil" in (await refusal(board.expected_dpu())).message
        assert system.loads(sim.root) == ["kv260-smartcam", "dpu.bit", "motor.bit"]


async def test_a_load_that_fails_gets_another_try_but_a_boot_gets_no_third_failure(monkeypatch):
    faults, app = ["apt-runtime", "load-fails-once"], "kv260-benchmark-b4096"
    async with connected(monkeypatch, faults=faults, model="kv260@ubuntu") as (sim, board):
        assert (await board.expected_dpu()).mhz == 300
        assert system.loads(sim.root) == [f"{app} failed", app]
        assert "no model that fits" in (await refusal(try_inference(board))).message
        await as_owner(board, "xmutil unloadapp; xmutil loadapp kv260-smartcam")
        assert (await board.expected_dpu()).fingerprint == SMARTCAM
        await as_owner(board, "xmutil unloadapp")
        await sim.inject("load-fails")
        for _ in range(2):
            assert "load Error: -1" in (await refusal(board.expected_dpu())).message
        assert system.loads(sim.root)[3:] == [f"{app} failed"]


async def test_what_would_stop_a_load_is_named_before_one_is_tried(monkeypatch):
    async with connected(monkeypatch, faults=["numpy-2", "no-cma"], model="kr260") as (sim, board):
        assert (await refusal(board.setup())).kind == "broken-runtime"
        (numpy,) = sim.root.glob(f"{VENV_PACKAGES[1:]}/numpy-*.dist-info")
        numpy.rename(numpy.with_name("numpy-1.26.4.dist-info"))
        assert (await refusal(board.expected_dpu())).kind == "no-cma"
        assert not system.loads(sim.root)


async def test_what_is_put_through_real_sudo_belongs_to_the_folders_owner(monkeypatch, tmp_path):
    monkeypatch.setenv("DPUDECK_PASSWORD", OWNERS)
    (tmp_path / "app/deep").mkdir(parents=True)
    (tmp_path / "app/deep/a.py").touch()
    async with real_board("sshd") as real, open_board(real.address("owner")) as board:
        for place in ("/home/owner/new/", "/home/root/"):
            await put(board.shell, tmp_path / "app", place, None, ignore)
        home = real.root / "home/owner"
        made = [home / "new", *(home / "new").rglob("*")]
        assert len(made) == 4 and {path.stat().st_uid for path in made} == {home.stat().st_uid} != {
            0
        }
        assert (real.root / "home/root/app/deep/a.py").stat().st_uid == 0


def test_a_video_of_the_owners_never_stands_in_for_a_camera():
    clips, demo = ["/home/ubuntu/Videos/family.mp4"], find_demo("facedetect")
    found = Inventory({}, clips, {}, [], 0, platform=platforms()["kria-ubuntu"])
    assert not found.default_clip(demo) and found.find_clip("family.mp4")
    clips.append(f"{UPLOADS}/ab/street.mp4")
    assert found.default_clip(demo) == clips[1]


MANAGER = "sys/class/fpga_manager/fpga0"
PARTS = "sys/kernel/config/device-tree/overlays"
# A board on which PYNQ has loaded its DPU. `dmesg` and `xmutil` are what those print.
WITH_OVERLAY = {
    f"{MANAGER}/state": "operating",
    f"{MANAGER}/flags": "0",
    f"{PARTS}/k26-starter-kits_image_1": "",
    "sys/bus/platform/devices/axi:zyxclmm_drm/kds_custat_raw": "0,DPUCZDX8G:D,0x80010000,0x4,0",
    "run/dpudeck/lock": "",
    "dpu.xclbin": "DPUCZDX8G",
    "dmesg": "fpga0: writing dpu.bin to Xilinx ZynqMP FPGA Manager",
    "xmutil": "k26-starter-kits XRT_FLAT (0+0) 0,",
}


def machine_with(folder, monkeypatch, changes):
    record = {PYNQ_STATE[1:]: json.dumps({"bitfile_name": f"{folder}/dpu.bit"})}
    for name, text in (files := WITH_OVERLAY | record | changes).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for module in (kria, kria.dpu):
        monkeypatch.setattr(module, "call", lambda tool, *_, **__: (0, files.get(tool, "")))
    return Machine(str(folder))


@pytest.mark.parametrize(
    ("changes", "route"),
    [
        ({}, "pynq"),
        ({"dmesg": ""}, "pynq"),
        ({f"{MANAGER}/flags": "100"}, None),
        ({f"{MANAGER}/state": "write error"}, None),
        ({f"{PARTS}/full": ""}, ""),
        ({f"{PARTS}/spidev": ""}, "pynq"),
        ({"dmesg": "fpga0: writing dpu.bin to X\nfpga0: writing motor.bit.bin to X"}, ""),
        ({f"{MANAGER}/flags": "100", "xmutil": "", f"{PARTS}/kv260-smartcam_image_2": ""}, ""),
        ({f"{MANAGER}/flags": "100", "xmutil": "smartcam A 0,", "dmesg": ""}, "xmutil"),
    ],
)
def test_pynqs_record_counts_only_while_all_else_agrees(tmp_path, monkeypatch, changes, route):
    design = kria.loaded_design(machine_with(tmp_path, monkeypatch, changes))
    assert (design and design.route) == route


@pytest.mark.parametrize("flags", ["0", "100"])
def test_both_routes_in_one_boot_are_refused_in_either_order(tmp_path, monkeypatch, flags):
    changes = {f"{MANAGER}/flags": flags, "xmutil": "kv260-smartcam A 0,"}
    with pytest.raises(DpuTrouble, match="routes-mixed"):
        kria.loaded_design(machine_with(tmp_path, monkeypatch, changes))


def test_a_script_whose_overlay_fails_twice_is_not_started_again(tmp_path, monkeypatch):
    machine = machine_with(tmp_path, monkeypatch, {f"{MANAGER}/state": "write error"})
    kria.allow_overlay(machine)
    with pytest.raises(DpuTrouble, match="load-failed"):
        kria.allow_overlay(machine)
