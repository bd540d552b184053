"""A made-up computer: sysfs and procfs as the kernel lays them out, in a folder."""

from flasher.host.drives import list_drives
from flasher.host.sysfs import Sysfs

BUSES = {
    "usb": "pci0000:00/0000:00:14.0/usb2/2-1/2-1:1.0/host4/target4:0:0/4:0:0:0",
    "usbipd": "platform/vhci_hcd.0/usb2/2-1/2-1:1.0/host1/target1:0:0/1:0:0:0",
    "hyper-v": "LNXSYSTM:00/LNXSYBUS:00/ACPI0004:00/VMBUS:00/fd1d2cbd/host0/target0:0:0/0:0:0:0",
    "sata": "pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0",
    "nvme": "pci0000:00/0000:00:1d.0/nvme/nvme0",
    "mmc": "platform/mmc_host/mmc0/mmc0:aaaa",
    "virtual": "virtual",
}
CARD = 15_931_539_456


class Computer:
    def __init__(self, root):
        self.root = root
        self.nodes = {}
        self.put("proc/swaps", "Filename Type Size Used Priority")
        (root / "sys/block").mkdir(parents=True)

    def put(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.root / path).open("a") as file:
            print(text, file=file)

    def node(self, folder, attributes):
        self.nodes[folder.name] = folder
        for name, value in {"dev": f"8:{len(self.nodes)}", **attributes}.items():
            self.put(folder / name, value)

    def disk(self, name, bus="usb", size=CARD, removable=1, ro=0, card_type="", model="Reader"):
        folder = self.root / "sys/devices" / BUSES[bus] / "block" / name
        attributes = {"size": size // 512, "removable": removable, "ro": ro}
        self.node(folder, {**attributes, "device/type": card_type, "device/model": model})
        for number in (1, 2) if bus != "virtual" else ():
            self.node(folder / f"{name}{'p' * name[-1].isdigit()}{number}", {"partition": number})
        (self.root / "sys/block" / name).symlink_to(folder)

    def layer(self, name, label, on):
        self.disk(name, "virtual")
        self.put(self.nodes[name] / "dm/name", label)
        (self.nodes[on] / "holders").mkdir(exist_ok=True)
        (self.nodes[on] / "holders" / name).symlink_to(self.nodes[name])

    def mount(self, name, point, number=None):
        number = number or (self.nodes[name] / "dev").read_text().strip()
        point = str(point).replace(" ", "\\040")
        self.put("proc/self/mountinfo", f"30 1 {number} / {point} rw shared:1 - fs /dev/{name} rw")

    def drives(self):
        return list_drives(Sysfs(self.root))

    def drive(self, name):
        return next(drive for drive in self.drives() if drive.path == f"/dev/{name}")
