"""A Kria's Ubuntu card, and the two ways in which its owner gives it a DPU."""

import os
import shutil
import sys
from collections.abc import Callable

from assets.catalog.boards import BoardModel
from demos.sim.host import ACCOUNT
from demos.sim.system.programs import fpga, shadow
from demos.sim.system.programs.board import PYNQ_KIT, VENV, VENV_PACKAGES
from demos.sim.system.programs.shadow import OWNER
from demos.sim.system.tree import HOST_PATH, Tree
from demos.sim.system.vitis import MODULES
from demos.sim.system.xmodel import Quantized, build_network

RELEASE = "Ubuntu 22.04.4 LTS"
EXPIRED = "/usr/libexec/expired"
NOTEBOOKS = "/root/jupyter_notebooks/pynq-dpu"
# pynq_dpu adds this to the path, even in the 3.5 kit, whose runtime is elsewhere.
RUNTIME = "/usr/lib/python3/site-packages"
DIST_PACKAGES = "/usr/lib/python3/dist-packages"
# The host's would reach its network or its package lists.
ABSENT = "apt curl dpkg-query journalctl loginctl pip pip3 su timedatectl"
B4096 = "DPUCZDX8G_ISA1_B4096"
APPS = {
    "kv260-benchmark-b4096": f"{B4096} 0x101000016010407",
    "kv260-smartcam": "DPUCZDX8G_ISA1_B3136 0x101000016010406",
}
# Operations, then the input and each output as a shape and a fix point.
NETWORKS: dict[str, tuple[int, *tuple[Quantized, ...]]] = {
    "dpu_resnet50": (7_760_000_000, ((224, 224, 3), -1), ((1000,), 2)),
    "dpu_tf_inceptionv1": (3_000_000_000, ((224, 224, 3), 6), ((1, 1, 1001), 3)),
    "dpu_mnist_classifier": (1_800_000, ((28, 28, 1), 6), ((10,), 2)),
    "tf_yolov3_voc": (
        65_600_000_000,
        ((416, 416, 3), 6),
        *(((52, 52, 75), 2), ((26, 26, 75), 2), ((13, 13, 75), 2)),
    ),
}
PICTURES = ("bellpeppe-994958", "greyfox-672194", "irishterrier-696543", "jinrikisha-911722")
NEEDS_LIBRARY_PATH = """if "/usr/lib:" not in os.environ.get("LD_LIBRARY_PATH", "") + ":":
    raise ImportError("libvart-runner.so.3: cannot open shared object file")
"""


def install_ubuntu(tree: Tree, model: BoardModel) -> None:
    tree.write("/etc/os-release", f'PRETTY_NAME="{RELEASE}"\nVERSION_ID="22.04"\nID=ubuntu\n')
    tree.write("/etc/lsb-release", "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=22.04\n")
    tree.write("/.disk/info", "iot-limerick-kria-classic-desktop-2204-20240304-165\n")
    uid, gid = ACCOUNT.get("user", os.getuid()), ACCOUNT.get("group", os.getgid())
    owner = f"{OWNER}:x:{uid}:{gid}:Ubuntu:/home/{OWNER}:/bin/bash"
    tree.write("/etc/passwd", f"root:x:0:0:root:/root:/bin/bash\n{owner}\n")
    shadow.store(str(tree.root), "*", "root")
    shadow.store(str(tree.root), shadow.crypt(model.password), OWNER)
    for folder in (f"/home/{OWNER}", "/root", "/boot/firmware", "/etc/gdm3", "/etc/sudoers.d"):
        tree.folder(folder)
    for name in ABSENT.split():
        tree.program(f"/usr/bin/{name}", "admin.absent")
    for name in ("id", "whoami"):
        tree.script(f"/usr/bin/{name}", "id")
    tree.program("/usr/bin/sudo", "accounts.sudo", HOST_PATH)
    tree.program(EXPIRED, "accounts.expired")
    for name in ("ssh", "gdm", "dfx-mgr"):
        tree.service(name, None)
    for name in ("apt-get", "date", "dpkg", "git", "wget"):
        tree.program(f"/usr/bin/{name}", f"installer.{name.replace('-', '_')}")
    tree.write("/usr/bin/cloud-init", "#!/bin/sh\necho status: done\n").chmod(0o755)
    tree.program("/usr/libexec/install-pynq", "installer.install")
    tree.program("/etc/init.d/unattended-upgrades", "installer.updates")
    tree.enable("unattended-upgrades.service", "multi-user", "[Service]\n")
    _make_python(tree, "/usr", DIST_PACKAGES, _python_folder(tree))
    _renew_pynq(tree, installed=True)


def _python_folder(tree: Tree) -> str:
    return str((tree / "/usr/bin/python3").resolve().parent)


def _make_python(tree: Tree, prefix: str, packages: str, home: str) -> None:
    """A virtual environment hides the host's packages, and needs no variable that sudo drops."""
    site = f"{prefix}/lib/python3.{sys.version_info.minor}/site-packages"
    tree.write(f"{prefix}/pyvenv.cfg", f"home = {home}\ninclude-system-site-packages = false\n")
    tree.write(f"{site}/board.pth", os.path.relpath(packages, site))


def _stage_pynq(tree: Tree) -> None:
    from demos.sim.scenes import draw

    tree.remove(PYNQ_KIT)
    kit, name, newer = Tree(tree / PYNQ_KIT), tree.settings["name"], tree.faulty("pynq-3.5")
    fingerprint = 0x101000056010407 if newer else 0x101000016010407
    runtime = "/usr/lib/python3.10/site-packages" if newer else RUNTIME
    kit.write("/etc/xocl.txt", f"{name}\n")
    kit.write("/etc/vart.conf", "firmware: /usr/lib/dpu.xclbin\n")
    kit.script("/etc/profile.d/pynq_venv.sh", "pynq_venv.sh")
    if newer:
        with (kit / "/etc/profile.d/pynq_venv.sh").open("a") as profile:
            profile.write("export LD_LIBRARY_PATH=/usr/lib\n")
    kit.server("jupyter")
    kit.link(f"{VENV}/bin/python3", "/usr/bin/python3")
    _make_python(kit, VENV, VENV_PACKAGES, _python_folder(tree))
    check = NEEDS_LIBRARY_PATH if newer else ""
    for module in ("vart", "xir"):
        kit.module(f"{runtime}/{module}.py", check + MODULES[module])
    imports = "from standins.overlay import"
    modules = {
        "cv2": MODULES["cv2"],
        "numpy": f"{MODULES['numpy']}\n{imports} numpy_version\n"
        "sys.modules['numpy'].__version__ = numpy_version()",
        "pip": "from standins.installer import pip\npip()",
        "pynq/__init__": f"{imports} MMIO, Overlay",
        "pynq_dpu/__init__": f"from standins.board import ROOT\nsys.path.append(ROOT + {RUNTIME!r})"
        f"\nimport vart, xir\n{imports} DpuOverlay",
    }
    for module, text in modules.items():
        kit.module(f"{VENV_PACKAGES}/{module}.py", text)
    numpy = "2.2.6" if tree.faulty("numpy-2") else "1.26.4"
    for package in (f"numpy-{numpy}", "pynq-3.0.1", "pynq_dpu-2.5"):
        kit.folder(f"{VENV_PACKAGES}/{package}.dist-info")
    folder, design = f"{VENV_PACKAGES}/pynq_dpu", f"dpu {B4096} {fingerprint:#x}"
    for ending in ("bit", "xclbin", "hwh"):
        kit.write(f"{folder}/dpu.{ending}", design)
    for model, (operations, *tensors) in NETWORKS.items():
        compiled = build_network(fingerprint, B4096, operations, tensors)
        # Only pynq-get-notebooks gives a model its plain name.
        packaged = f"{folder}/notebooks/{model}.xmodel.d/{model}.{name}.xmodel"
        for path in (packaged, f"{NOTEBOOKS}/{model}.xmodel"):
            kit.write(path).write_bytes(compiled)
    for number, picture in enumerate(PICTURES):
        kit.write(f"{NOTEBOOKS}/img/{picture}.JPEG").write_bytes(
            draw("resnet50", 320, 240, number / 4)
        )
    for labels, count in {"words": 1000, "voc_classes": 20}.items():
        kit.write(f"{NOTEBOOKS}/img/{labels}.txt", "".join(f"thing {n}\n" for n in range(count)))
    shutil.copytree(kit / f"{NOTEBOOKS}/img", kit / f"{folder}/notebooks/img")


def _remove_pynq(tree: Tree) -> None:
    for path in (kit := tree / PYNQ_KIT).rglob("*"):
        if path.is_symlink() or path.is_file():
            tree.remove(str(path.relative_to(kit)))
    for folder in (VENV, os.path.dirname(NOTEBOOKS), RUNTIME):
        tree.remove(folder)


def _renew_pynq(tree: Tree, installed: bool = False) -> None:
    """Brings the kit into line with the faults, and the board too if it has PYNQ."""
    if (tree / VENV).exists():
        installed = True
        _remove_pynq(tree)
    _stage_pynq(tree)
    if installed:
        shutil.copytree(tree / PYNQ_KIT, tree.root, symlinks=True, dirs_exist_ok=True)


def _add_apps(tree: Tree) -> None:
    if tree.settings["name"] != "KV260":
        return
    for app, dpu in APPS.items():
        for ending in ("bit.bin", "xclbin"):
            tree.write(f"{fpga.APPS}/{app}/{app}.{ending}", f"{app} {dpu}")


def _add_runtime(tree: Tree) -> None:
    for module in ("vart", "xir", "cv2", "numpy"):
        tree.module(f"{DIST_PACKAGES}/{module}.py", MODULES[module])
    tree.program("/usr/bin/xdputil", "xdputil.main")
    tree.write("/etc/vart.conf", "firmware: /run/media/mmcblk0p1/dpu.xclbin\n")


def _expire(tree: Tree) -> None:
    shadow.expire(str(tree.root))


VARIANTS: dict[str, tuple[Callable[[Tree], None], ...]] = {
    "new-card": (_remove_pynq, _expire),
    "expires-at-sudo": (_expire,),
    "apt-runtime": (_remove_pynq, _add_runtime, _add_apps),
    "apps-too": (_add_apps,),
    "pynq-3.5": (_renew_pynq,),
    "numpy-2": (_renew_pynq,),
}


def must_change_at_login(tree: Tree) -> bool:
    return shadow.has_expired(str(tree.root)) and not tree.faulty("expires-at-sudo")
