"""The faults of the board's software and of what is plugged into it.

Most are a flag file that the stand-ins look for. The others change the card.
"""

from collections.abc import Callable

from demos.sim.system.kernel import show_devices
from demos.sim.system.programs.board import FAT, FLAGS, RAM, X_SOCKET
from demos.sim.system.tree import Tree
from demos.sim.system.ubuntu import VARIANTS
from demos.sim.system.vitis import OPTIMIZE, POINT_CLOUD

FAULTS = {
    "crash": "The running demo, or else the next, dies of a segmentation fault.",
    "hang": "The running demo, or else the next, stops giving jobs and output.",
    "press-q": "Someone presses q in a VART video sample's window, which crashes adas_detection.",
    "strange-fatal": "The running demo, or else the next, aborts with an unknown fatal line.",
    "dpu-timeout": "The DPU times out, and keeps doing so until a reboot.",
    "dpu-dead": "The DPU times out at every job, after a reboot too.",
    "crash-always": "Every demo dies just after it starts.",
    "stubborn": "Demos ignore every signal but KILL.",
    "one-inference": "One program works after each boot, and later ones time out.",
    "unstable-results": "The DPU's results for one input differ from run to run.",
    "oops": "The first DPU job causes a kernel oops.",
    "old-pmic": "Ultra96-V2: old PMIC firmware, so the five heavy demos reset the board.",
    "power-freeze": "The five heavy demos freeze the board.",
    "wrong-fingerprint": "The models were compiled for another DPU.",
    "no-xclbin": "dpu.xclbin is missing.",
    "wrong-xclbin-path": "/etc/vart.conf names a place where dpu.xclbin is not.",
    "xclbin-refused": "The bitstream does not load.",
    "no-dpu-driver": "The runtime finds no DPU driver.",
    "no-dpu-device": "The driver finds no DPU.",
    "dpu-busy": "A program started at boot holds the DPU.",
    "no-model": "resnet50 and the densebox models are missing.",
    "damaged-model": "The resnet50 and densebox xmodel files are empty.",
    "no-prototxt": "The resnet50 and densebox prototxt files are missing.",
    "no-clips": "The sample videos are missing.",
    "webm-clips": "The sample videos end in .webm.",
    "bad-video": "No video file can be decoded.",
    "no-images": "The VART samples' folder of pictures is missing.",
    "no-lists": "The benchmarks' lists of pictures are missing.",
    "not-built": "adas_detection and test_video_facedetect were never compiled.",
    "renamed-ppdemo": "The point-cloud demo's folder is ppdemo1216.",
    "false-fps": "The Python samples' threads fail, and a huge FPS follows.",
    "no-counter": "The driver has no job counter.",
    "newer-xrt": "The job counter's rows have one more field.",
    "no-camera": "The camera is unplugged.",
    "replug-camera": "The camera is plugged in again, under another number.",
    "usb3-camera": "A USB 3 camera, with which demos hang.",
    "no-monitor": "The monitor is unplugged, or behind a passive adapter.",
    "replug-monitor": "The monitor is plugged in again, in its preferred mode.",
    "few-modes": "The monitor offers nothing below 1280x720.",
    "no-x": "The X server is not running.",
    "new-opencv": "With no-x, OpenCV aborts instead of GTK warning.",
    "slow-x": "The X server starts six seconds after the prompt.",
    "no-xset": "The image has no xset, so nothing keeps the monitor from blanking.",
    "no-ximagesrc": "GStreamer cannot take a picture of the screen.",
    "no-optimize": "The optimize script is missing.",
    "resize-fails": "parted fails, so the optimize script stops before QoS.",
    "busybox-dmesg": "dmesg has no -D or -E.",
    "card-full": "df shows 2 MB free.",
    "overheating": "The die is near 100 C.",
    "no-sensors": "No temperature or power can be read.",
    "no-network": "UltraZed: no Ethernet cable.",
    "wifi-refused": "Ultra96-V2: the Wi-Fi network turns the board away.",
    "emmc-linux": "Another Linux has booted, from the eMMC.",
    "root-not-on-sd": "Root is on a USB disk, so the optimize script leaves early with status 0.",
    "new-card": "Ubuntu: no PYNQ and no runtime, and the first login demands a new password.",
    "expires-at-sudo": "Ubuntu: the login works, and the first sudo demands a new password.",
    "apt-runtime": "Ubuntu: no PYNQ, but the runtime from apt, and a KV260's two DPU apps.",
    "apps-too": "Ubuntu: a KV260 has its two DPU apps beside PYNQ.",
    "pynq-3.5": "Ubuntu: DPU-PYNQ for Vitis-AI 3.5, whose runtime needs LD_LIBRARY_PATH.",
    "numpy-2": "Ubuntu: PYNQ has numpy 2, and loads no overlay.",
    "load-fails-once": "Ubuntu: the next load of the FPGA fails.",
    "load-fails": "Ubuntu: every load of the FPGA fails.",
    "no-cma": "Ubuntu: CmaTotal is 0, so the FPGA cannot be loaded.",
    "no-internet": "Ubuntu: the board reaches no host beyond the laptop.",
    "apt-locked": "Ubuntu: from the next boot, its own update holds apt's lock until stopped.",
    "wrong-clock": "Ubuntu: the date is ten months behind at each boot, so apt refuses its lists.",
    "install-fails": "Ubuntu: Kria-PYNQ's installer fails, after PYNQ and before the DPU.",
    "install-stalls": "Ubuntu: Kria-PYNQ's installer waits half way, until this is cleared.",
    "real-time": "Waits are as long as on hardware.",
    "quick": "Clips last two seconds, and benchmarks a tenth of their time.",
}
FIRST_MODELS = ("resnet50", "densebox_320_320", "densebox_640_360")
REMOVALS = {
    "no-xclbin": ["/media/*/dpu.xclbin", f"{FAT}/dpu.xclbin", "/lib/firmware/xilinx/*/*.xclbin"],
    "no-model": [f"{{models}}/{name}" for name in FIRST_MODELS],
    "no-prototxt": [f"{{models}}/{name}/*.prototxt" for name in FIRST_MODELS],
    "no-clips": ["{vart}/*/video/*"],
    "no-images": ["{vart}/images"],
    "no-lists": ["{samples}/**/*.list"],
    "not-built": ["{vart}/adas_detection/adas_*", "{samples}/facedetect/test_video_*"],
    "no-optimize": [OPTIMIZE],
    "no-x": [X_SOCKET],
    "replug-camera": [f"{FLAGS}/no-camera"],
    "replug-monitor": [f"{FLAGS}/no-monitor", f"{RAM}/mode"],
}


def _damage_models(tree: Tree) -> None:
    for name in FIRST_MODELS:
        tree.write(f"{tree.settings['models']}/{name}/{name}.xmodel")


def _rename_clips(tree: Tree) -> None:
    for clip in list((tree / tree.settings["vart"]).glob("*/video/*")):
        clip.rename(clip.with_suffix(".webm"))


def _rename_point_cloud(tree: Tree) -> None:
    if (tree / POINT_CLOUD).exists():
        (tree / POINT_CLOUD).rename(tree / f"{POINT_CLOUD}1216")


def _renumber_camera(tree: Tree) -> None:
    change = tree.remove if tree.faulty("camera-renumbered") else tree.write
    change(f"{FLAGS}/camera-renumbered")


def _boot_emmc(tree: Tree) -> None:
    tree.set(root_device="/dev/mmcblk0p2")
    tree.write("/etc/hostname", "uz-factory-2017-2\n")
    models = tree.settings["models"]
    for path in ("/home/root/Vitis-AI", POINT_CLOUD, OPTIMIZE, models, "/usr/bin/xdputil"):
        tree.remove(path)


CHANGES: dict[str, Callable[[Tree], object]] = {
    "wrong-xclbin-path": lambda tree: tree.write(
        "/etc/vart.conf", "firmware: /run/media/mmcblk2p1/dpu.xclbin\n"
    ),
    "dpu-busy": lambda tree: tree.service("forgotten-demo", 1),
    "damaged-model": _damage_models,
    "webm-clips": _rename_clips,
    "renamed-ppdemo": _rename_point_cloud,
    "replug-camera": _renumber_camera,
    "emmc-linux": _boot_emmc,
    "root-not-on-sd": lambda tree: tree.set(root_device="/dev/sda2"),
    "real-time": lambda tree: tree.set(pace=1, startup=3),
    "quick": lambda tree: tree.set(clip=2, clock=0.1),
}


def apply_fault(tree: Tree, name: str) -> None:
    tree.write(f"{FLAGS}/{name}")
    for pattern in REMOVALS.get(name, ()):
        for path in list(tree.root.glob(pattern.format(**tree.settings).lstrip("/"))):
            tree.remove(str(path.relative_to(tree.root)))
    if name in CHANGES:
        CHANGES[name](tree)
    if tree.settings["ubuntu"]:
        for change in VARIANTS.get(name, ()):
            change(tree)
    show_devices(tree)
