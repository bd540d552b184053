"""A small but real card image for `--sim`: an MBR, and a FAT16 volume with the boot files."""

import io
import json
import lzma
import random
import struct
import zipfile
from pathlib import Path

from assets.catalog.boards import BoardModel, platform_of

SECTOR, CLUSTER = 512, 2048
START, SECTORS = 2048, 30720
FAT_SECTORS, ROOT_ENTRIES = 30, 512
TABLES = (1 + 2 * FAT_SECTORS) * SECTOR + ROOT_ENTRIES * 32
IMAGE_SIZE = (START + SECTORS) * SECTOR
LAST_PART = 0x40
DATE = (2022, 2, 2, 0, 0, 0)
SEED = {
    "user-data": b"#cloud-config\nchpasswd:\n  expire: true\n  list:\n  - ubuntu:ubuntu\n",
    "meta-data": b"instance-id: simulated\n",
    "network-config": b"version: 2\nethernets:\n  eth0:\n    dhcp4: true\n",
}


def image_name(model: BoardModel) -> str:
    return f"simulated-{model.id}"


def make_image(model: BoardModel) -> bytes:
    """Returns the image, with the same bytes every time."""
    return _used_part(model).ljust(IMAGE_SIZE, b"\0")


def make_zip(model: BoardModel) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        member = zipfile.ZipInfo(f"{image_name(model)}.img", DATE)
        archive.writestr(member, make_image(model), zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def make_xz(model: BoardModel) -> bytes:
    return lzma.compress(make_image(model), preset=0)


def holds_image(card: Path, model: BoardModel) -> bool:
    """Looks only at what this model needs to boot. Free space may hold anything."""
    wanted = _used_part(model)
    try:
        with card.open("rb") as file:
            found = file.read(len(wanted))
    except OSError:
        return False
    volume = START * SECTOR
    return found[:SECTOR] == wanted[:SECTOR] and found[volume:] == wanted[volume:]


def _used_part(model: BoardModel) -> bytes:
    no_chs = b"\xfe\xff\xff"
    entry = struct.pack("<B3sB3sII", 0x80, no_chs, 0x0E, no_chs, START, SECTORS)
    table = _signed(bytes(440) + b"dpud\0\0" + entry)
    label = b"system-boot" if platform_of(model).ubuntu else b"BOOT".ljust(11)
    return table.ljust(START * SECTOR, b"\0") + _volume(label, _files(model))


def _files(model: BoardModel) -> dict[str, bytes]:
    filler = random.Random(model.id).randbytes
    if platform_of(model).ubuntu:
        system = {"boot.scr.uimg": filler(2_000), "image.fit": filler(500_000), **SEED}
    else:
        sizes = {"BOOT.BIN": 1_000_000, "BOOT.SCR": 2_000, "IMAGE.UB": 4_000_000}
        system = {name: filler(size) for name, size in sizes.items()}
    return {
        **system,
        "README.TXT": b"A card for dpudeck's simulator. No real board boots from it.\r\n",
        "BOARD.TXT": json.dumps({"model": model.id}).encode(),
    }


def _volume(label: bytes, files: dict[str, bytes]) -> bytes:
    """Returns the FAT volume, up to the last cluster in use."""
    chain, directory, data = [0xFFF8, 0xFFFF], _entry(label, 0x08, 0, 0), b""
    for name, content in files.items():
        first, count = len(chain), -(-len(content) // CLUSTER)
        chain += [*range(first + 1, first + count), 0xFFFF]
        stem, _, extension = name.partition(".")
        short = f"{stem:8}{extension:3}".encode()
        if not name.isupper():
            short = f"{stem[:6].upper()}~1".ljust(11).encode()
            directory += _long_name(name, short)
        directory += _entry(short, 0x20, first, len(content))
        data += content.ljust(count * CLUSTER, b"\0")
    geometry = (SECTOR, CLUSTER // SECTOR, 1, 2, ROOT_ENTRIES, SECTORS, 0xF8, FAT_SECTORS)
    header = struct.pack("<3s8sHBHBHHBH", b"\xeb\x3c\x90", b"DPUDECK ", *geometry)
    header += struct.pack("<HHIIBxBI11s8s", 32, 64, START, 0, 0x80, 0x29, 1, label, b"FAT16   ")
    fat = struct.pack(f"<{len(chain)}H", *chain).ljust(FAT_SECTORS * SECTOR, b"\0")
    return (_signed(header) + 2 * fat + directory).ljust(TABLES, b"\0") + data


def _long_name(name: str, short: bytes) -> bytes:
    """Returns its entries, which hold 13 characters each and come last first."""
    checksum, count, entries = 0, -(-len(name) // 13), b""
    for byte in short:
        checksum = ((checksum >> 1 | checksum << 7) + byte) & 0xFF
    text = f"{name}\0".encode("utf-16-le").ljust(26 * count, b"\xff")
    for number in range(count, 0, -1):
        part, order = text[26 * number - 26 :], number | LAST_PART if number == count else number
        entries += struct.pack("<B10sBxB12s2x4s", order, part, 0x0F, checksum, part[10:], part[22:])
    return entries


def _entry(name: bytes, attributes: int, cluster: int, size: int) -> bytes:
    date = (DATE[0] - 1980) << 9 | DATE[1] << 5 | DATE[2]
    return struct.pack("<11sB12xHHI", name, attributes, date, cluster, size)


def _signed(sector: bytes) -> bytes:
    return sector.ljust(SECTOR - 2, b"\0") + b"\x55\xaa"
