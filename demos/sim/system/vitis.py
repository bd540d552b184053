"""The Xilinx part of the card: samples, models, clips, xdputil and the optimize script."""

import re
import shutil
import tomllib

from assets.catalog import BoardModel
from demos.sim.system.programs.board import FLAGS, LIBRARY, MODELS
from demos.sim.system.tree import HERE, Tree

VART = "/home/root/Vitis-AI/demo/VART"
SAMPLES = "/home/root/Vitis-AI/demo/Vitis-AI-Library/samples"
POINT_CLOUD = "/home/root/xilinx_developer/ppdemo"
OPTIMIZE = "/home/root/dpu_sw_optimize/zynqmp/zynqmp_dpu_optimize.sh"
CLIPS = {
    "adas_detection": "adas.avi",
    "pose_detection": "pose.mp4",
    "segmentation": "traffic.mp4",
    "video_analysis": "structure.mp4",
}
WITH_SSD = ["ssd_pedestrian_pruned_0_97", "sp_net"]


def install_vitis(tree: Tree, model: BoardModel) -> None:
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(HERE / "programs", tree / LIBRARY, ignore=ignored, dirs_exist_ok=True)
    tree.folder(FLAGS)
    size = re.search(r"_B(\d+)", model.dpu.arch)
    tree.set(
        arch=model.dpu.arch,
        size=int(size[1]) if size else 2304,
        fingerprint=model.dpu.fingerprint,
        cores=model.dpu.cores,
        mhz=model.dpu.mhz,
        rail=model.core_rail,
        pmic=model.pmic_check,
        rate=None,
        startup=0.1,
        clip=30,
        pace=0.1,
        clock=1,
    )
    tree.program("/usr/bin/xdputil", "xdputil.main")
    tree.script(OPTIMIZE, "zynqmp_dpu_optimize.sh")
    boot = f"/media/sd-{model.sd_device}p1"
    for name in ("BOOT.BIN", "boot.scr", "image.ub", "init.sh", "platform_desc.txt", "dpu.xclbin"):
        tree.write(f"{boot}/{name}", "simulated\n")
    tree.write(f"{boot}/arch.json", f'{{"fingerprint":"0x{model.dpu.fingerprint:X}"}}\n')
    tree.write("/etc/vart.conf", f"firmware: {boot}/dpu.xclbin\n")
    _install_vart(tree)
    tree.write(f"{SAMPLES}/centerpoint/input_1.txt", "0 0 0 0\n")
    tree.write(f"{SAMPLES}/3Dsegmentation/salsanext_input/scan_x.txt", "0\n")
    for folder, sample in tomllib.loads((HERE / "samples.toml").read_text()).items():
        _install_sample(tree, folder, sample["programs"], sample["models"], sample.get("takes", 1))
        for name in sample["models"]:
            stem = f"{MODELS}/{name}/{name}"
            tree.write(f"{stem}.xmodel", f"simulated, for DPU {model.dpu.fingerprint:#x}\n")
            kind = f"  model_type : {sample['type']}\n" if "type" in sample else ""
            tree.write(f"{stem}.prototxt", f'model {{\n  name : "{name}"\n{kind}}}\n')


def _install_vart(tree: Tree) -> None:
    for name, clip in CLIPS.items():
        tree.program(f"{VART}/{name}/{name}", "vart.video", name)
        tree.write(f"{VART}/{name}/video/{clip}", "simulated clip\n")
    tree.program(f"{VART}/resnet50/resnet50", "vart.resnet50")
    for name in ("resnet50", "inception_v1"):
        tree.program(f"{VART}/{name}_mt_py/{name}.py", "vart.threaded", name)
    for number in range(1, 13):
        tree.write(f"{VART}/images/{number:03}.jpg", "simulated picture\n")
    tree.program(f"{POINT_CLOUD}/demo", "vart.point_cloud")
    tree.write(f"{POINT_CLOUD}/ppd/vlist.txt", "000000\n")


def _install_sample(
    tree: Tree, folder: str, programs: list[str], models: list[str], takes: int
) -> None:
    name = folder.rpartition("/")[2]
    for program in programs:
        kind = re.match("test_(video|performance)_", program)
        function = f"library.{kind[1] if kind else 'still'}"
        # A program that takes no model loads its own.
        own = [] if takes else models or [name]
        arguments = (0, WITH_SSD) if program.endswith("_with_ssd") else (takes, own)
        tree.program(f"{SAMPLES}/{folder}/{program}", function, *arguments)
    tree.write(f"{SAMPLES}/{folder}/sample_{name}.jpg", "simulated picture\n")
    if f"test_performance_{name}" in programs:
        tree.write(f"{SAMPLES}/{folder}/test_performance_{name}.list", f"sample_{name}.jpg\n")
