"""What the kernel shows in /proc and /sys. Each boot makes it afresh."""

import os
import uuid

from demos.sim.system.programs import board, fpga
from demos.sim.system.programs.board import COUNTER, FAT, KEYBOARD, MONITOR, RAM, SENSORS, X_SOCKET
from demos.sim.system.tree import Tree

USB_PORT = "/sys/devices/platform/axi/usb1/1-1"
CAMERAS = "/sys/class/video4linux"
TCP_TITLES = (
    "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt uid inode\n"
)


def start_kernel(tree: Tree) -> None:
    for folder in ("/proc", "/sys", "/run", "/tmp", "/dev/input"):
        tree.remove(folder)
        tree.folder(folder)
    settings = tree.settings
    tree.write("/proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
    tree.write("/proc/sys/kernel/printk", "7\t4\t1\t7\n")
    for name in ("panic", "panic_on_oops"):
        tree.write(f"/proc/sys/kernel/{name}", "0\n")
    tree.write("/proc/uptime", "0.00 0.00\n")
    root = settings["root_device"]
    # A KV260 starts from an initramfs, so only the mounts tell its root device.
    ubuntu = settings["ubuntu"]
    given = "LABEL=writable" if ubuntu else "/dev/ram0" if settings["dpu_app"] else root
    console = settings["console"]
    tree.write("/proc/cmdline", f"earlycon console={console},115200 root={given} rw rootwait\n")
    tree.write("/proc/mounts", f"{root} / ext4 rw,relatime 0 0\n")
    name = "SMK-K26 Rev1/B/A" if ubuntu else settings["device_tree"]
    tree.write("/proc/device-tree/model", f"ZynqMP {name}\0")
    if settings["init"] == "systemd":
        tree.folder("/run/systemd/system")
    if (tree / FAT).exists():
        tree.link(settings["boot_mount"], FAT)
    for path in ("/proc/net/tcp", f"{RAM}/tcp/0"):
        tree.write(path, TCP_TITLES)
    # A KR260's card is behind a USB reader, which hides its serial number.
    if settings["sd_device"].startswith("mmc"):
        tree.write(f"/sys/block/{settings['sd_device']}/device/cid", f"{settings['cid']}\n")
    os.mkfifo(tree / f"{RAM}/idle")
    os.mkfifo(tree / KEYBOARD)
    tree.write(f"{RAM}/dmesg", "Booting Linux on physical CPU 0x0000000000\n")
    tree.folder(os.path.dirname(X_SOCKET))
    tree.folder(board.FRAMES)
    if not (tree.faulty("no-x") or tree.faulty("slow-x")):
        tree.write(X_SOCKET)
    if ubuntu:
        tree.remove(board.PYNQ_STATE)
        tree.write("/sys/class/fpga_manager/fpga0/state", "operating\n")
        tree.write(f"{fpga.OVERLAYS}/{fpga.STARTER_KIT}_image_1/status", "applied\n")
        tree.write(board.LOADED_APP, fpga.STARTER_KIT)
    elif not settings["dpu_app"]:
        # It stays empty until a program first loads the xclbin.
        tree.write(COUNTER)
    for name in ("lo", "wlan0", "p2p0") if settings["wifi"] else ("lo", "eth0"):
        state = {"lo": "unknown", "wlan0": "down"}.get(name, "up")
        tree.write(f"/sys/class/net/{name}/operstate", f"{state}\n")
    show_devices(tree)


def show_devices(tree: Tree) -> None:
    """Brings /sys into line with the faults."""
    tree.replace(MONITOR, "disconnected\n" if tree.faulty("no-monitor") else "connected\n")
    _show_camera(tree)
    _show_sensors(tree)
    if tree.settings["ubuntu"]:
        cma = 0 if tree.faulty("no-cma") else 1024000
        sizes = {"MemTotal": 3955140, "MemAvailable": 3012344, "CmaTotal": cma, "CmaFree": cma}
        tree.replace("/proc/meminfo", "".join(f"{it}: {sizes[it]:14} kB\n" for it in sizes))
    if tree.faulty("no-counter"):
        tree.remove(COUNTER)
    if tree.faulty("no-network") and not tree.settings["wifi"]:
        tree.write("/sys/class/net/eth0/operstate", "down\n")


def _show_camera(tree: Tree) -> None:
    first = 2 if tree.faulty("camera-renumbered") else 0
    wanted = [] if tree.faulty("no-camera") else [f"video{first}", f"video{first + 1}"]
    for node in tree.folder(CAMERAS).iterdir():
        if node.name not in wanted:
            node.unlink()
    for node in tree.folder("/dev").glob("video*"):
        node.unlink()
    usb3 = tree.faulty("usb3-camera")
    tree.write(f"{USB_PORT}/speed", "5000\n" if usb3 else "480\n")
    # A webcam's second node carries metadata, and gives no frames.
    for index, name in enumerate(wanted):
        folder = f"{USB_PORT}/1-1:1.0/video4linux/{name}"
        tree.write(f"{folder}/index", f"{index}\n")
        tree.write(f"{folder}/name", "See3CAM_CU30\n" if usb3 else "HD Pro Webcam C920\n")
        tree.link(f"{folder}/device", f"{USB_PORT}/1-1:1.0")
        tree.write(f"/dev/{name}")
        if not (tree / f"{CAMERAS}/{name}").exists():
            tree.link(f"{CAMERAS}/{name}", folder)


def _show_sensors(tree: Tree) -> None:
    if tree.faulty("no-sensors"):
        tree.remove(SENSORS)
        tree.remove("/sys/bus/i2c")
        tree.remove("/sys/class/hwmon")
        return
    celsius = board.IDLE_CELSIUS + (50 if tree.faulty("overheating") else 0)
    for number, channel in enumerate(board.CHANNELS, 1):
        if tree.settings["ubuntu"]:
            tree.replace(f"{board.AMS}/name", "ams\n")
            tree.replace(f"{board.AMS}/temp{number}_input", f"{round(celsius * 1000)}\n")
            continue
        tree.write(f"{SENSORS}/{channel}_raw", board.raw_temperature(celsius))
        tree.replace(f"{SENSORS}/{channel}_offset", f"{board.OFFSET}\n")
        tree.replace(f"{SENSORS}/{channel}_scale", f"{board.SCALE}\n")
    if not (rail := tree.settings["core_rail"]):
        return
    chip, _, label = rail.partition("/")
    reading = board.power_file(rail)
    folder = os.path.dirname(reading)
    tree.write(reading, f"{round(board.IDLE_WATTS * 1e6)}\n")
    if label:
        tree.write(f"/sys/bus/i2c/devices/{chip}/name", "irps5401\n")
        tree.write(reading.replace("_input", "_label"), f"{label}\n")
        # Another output of the same chip, which only its label tells apart.
        tree.write(f"{folder}/power5_input", "100000\n")
        tree.write(f"{folder}/power5_label", "pout0\n")
    else:
        tree.write(f"{folder}/name", f"{chip}\n")
