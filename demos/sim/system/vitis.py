"""The Xilinx part of the card: samples, models, clips, xdputil and the optimize script."""

import re
import shutil
import tomllib

from msgspec import to_builtins

from assets.catalog.boards import BoardModel, platform_of
from assets.catalog.platforms import Platform
from demos.agent.tasks import xmodel
from demos.sim.system.programs.board import FAT, FLAGS, LIBRARY
from demos.sim.system.programs.speeds import stock_operations
from demos.sim.system.tree import HERE, Tree
from demos.sim.system.xmodel import OneOperator, build_xmodel

SITE_PACKAGES = "/usr/lib/python3"
MODULES = {
    "cv2": "from standins.opencv import *",
    "xir": "from standins.bindings import Graph",
    "vart": "from standins.bindings import VartRunner as Runner",
    "vitis_ai_library": "from standins.bindings import VartRunner as GraphRunner",
    **dict.fromkeys(("numpy", "PIL"), "from standins.packages import load; load(__name__)"),
}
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
    # The stand-ins import the reader by its usual name.
    shutil.copy(xmodel.__file__, tree.folder(f"{LIBRARY}/../demos/agent/tasks"))
    tree.folder(FLAGS)
    platform = platform_of(model)
    vart, samples, models = map(platform.expand, (platform.vart, platform.samples, platform.models))
    size = re.search(r"_B(\d+)", model.dpu.arch)
    tree.set(**to_builtins(platform) | to_builtins(model) | to_builtins(model.dpu))
    tree.set(vart=vart, samples=samples, models=models)
    tree.set(fingerprint=model.dpu.fingerprint, size=int(size[1]) if size else 2304)
    tree.set(rate=None, startup=0.1, clip=30, pace=0.1, clock=1)
    if platform.ubuntu:
        return
    tree.program("/usr/bin/xdputil", "xdputil.main")
    for name, line in MODULES.items():
        tree.module(f"{SITE_PACKAGES}/{name}.py", line)
    tree.script(OPTIMIZE, "zynqmp_dpu_optimize.sh")
    _install_bitstream(tree, model, platform)
    _install_vart(tree, vart, platform)
    tree.write(f"{samples}/centerpoint/input_1.txt", "0 0 0 0\n")
    tree.write(f"{samples}/3Dsegmentation/salsanext_input/scan_x.txt", "0\n")
    for name, sample in tomllib.loads((HERE / "samples.toml").read_text()).items():
        if sample.get("since", "") > platform.release:
            continue
        folder = f"{samples}/{name}"
        _install_sample(tree, folder, sample["programs"], sample["models"], sample.get("takes", 1))
        for name in sample["models"]:
            stem = f"{models}/{name}/{name}"
            parts = [
                OneOperator("DPU", stock_operations(name)),
                OneOperator("CPU", operator="fix2float"),
            ]
            compiled = build_xmodel(model.dpu.fingerprint, model.dpu.arch, parts)
            tree.write(f"{stem}.xmodel").write_bytes(compiled)
            kind = f"  model_type : {sample['type']}\n" if "type" in sample else ""
            tree.write(f"{stem}.prototxt", f'model {{\n  name : "{name}"\n{kind}}}\n')
    if platform.clips:
        # AMD's images have such a twin of most models, for the accuracy tests.
        for ending in ("xmodel", "prototxt"):
            original = (tree / f"{models}/resnet50/resnet50.{ending}").read_bytes()
            tree.write(f"{models}/resnet50_acc/resnet50_acc.{ending}").write_bytes(original)


def _install_bitstream(tree: Tree, model: BoardModel, platform: Platform) -> None:
    mounts = "/run/media/" if platform.init == "systemd" else "/media/sd-"
    boot = "/boot" if model.dpu_app else f"{mounts}{model.sd_device}p1"
    app = f"/lib/firmware/xilinx/{model.dpu_app}/{model.dpu_app}"
    xclbin = f"{app}.xclbin" if model.dpu_app else f"{boot}/dpu.xclbin"
    # /run is emptied at each boot, so the files are kept elsewhere until they are mounted.
    stored = FAT if boot.startswith("/run/") else boot
    tree.set(boot_mount=boot)
    tree.folder(stored)
    tree.write(xclbin.replace(boot, stored), "simulated\n")
    tree.write("/etc/vart.conf", f"firmware: {xclbin}\n")


def _install_vart(tree: Tree, vart: str, platform: Platform) -> None:
    for name, clip in CLIPS.items():
        tree.program(f"{vart}/{name}/{name}", "samples.vart_video", name)
        if not platform.plays(clip):
            clip = clip.partition(".")[0] + platform.clip_endings[0]
        tree.write(f"{vart}/{name}/video/{clip}", "simulated clip\n")
    tree.program(f"{vart}/resnet50/resnet50", "samples.resnet50")
    tree.write(f"{vart}/resnet50/words.txt", "simulated names\n")
    for name in ("resnet50", "inception_v1"):
        tree.program(f"{vart}/{name}_mt_py/{name}.py", "samples.threaded", name)
    for number in range(1, 13):
        tree.write(f"{vart}/images/{number:03}.jpg", "simulated picture\n")
    if not platform.clips:
        tree.program(f"{POINT_CLOUD}/demo", "samples.point_cloud")
        tree.write(f"{POINT_CLOUD}/ppd/vlist.txt", "000000\n")


def _install_sample(
    tree: Tree, folder: str, programs: list[str], models: list[str], takes: int
) -> None:
    name = folder.rpartition("/")[2]
    for program in programs:
        kind = "video" if program.startswith("test_video_") else "performance"
        # A program that takes no model loads its own.
        own = [] if takes else models or [name]
        arguments = (0, WITH_SSD) if program.endswith("_with_ssd") else (takes, own)
        tree.program(f"{folder}/{program}", f"samples.test_{kind}", *arguments)
    if f"test_performance_{name}" in programs:
        tree.write(f"{folder}/test_performance_{name}.list", f"sample_{name}.jpg\n")
