"""Why a file gives no card image as it stands, and how to get one."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from assets.core.errors import ErrorKind, Refused
from assets.files.endings import PART


class Advice(NamedTuple):
    """What to do about a file. The text of a "command" calls the file FILE."""

    text: str
    remedy: Literal["new copy", "command", "all parts", "other"] = "other"


AGAIN = Advice(
    "Download or copy it again, and compare its checksum with the publisher's.", "new copy"
)
SEVEN_ZIP = Advice("Unpack it with 7-Zip ('7z x FILE'), then choose the image itself.", "command")
ALL_PARTS = Advice(
    "Save all the parts in one folder, under their own names, and choose the first.", "all parts"
)
_CHOOSE = Advice("Choose the .img or .wic file, or the archive that holds it.")
_WHOLE_CARD = Advice(
    "Look for the publisher's whole-card image, with a name such as sd_card.img or"
    " petalinux-sdimage.wic. 'petalinux-package --wic' makes one from such files."
)
_BROWSER = Advice("Open the link in a browser and save the image from there.")
_LFS = Advice("Fetch it with 'git lfs pull', or with the Download button on the file's web page.")
_UNRAR = Advice(
    "Run 'unrar x FILE' on it, or on its first part if it has several. Then choose the image.",
    "command",
)
_VENDOR = Advice(
    "Only its maker's tool writes that. Look for the publisher's raw image for SD cards."
)
_DECRYPT = Advice("Decrypt it as its publisher says, then choose the image.")
_TORRENT = Advice("Open it in a BitTorrent client.")
_NO_MAP = Advice("Choose the image beside it. No map is needed.")
_ITS_IMAGE = Advice("Choose the image that it belongs to.")


def _undo(command: str, more: str = "") -> Advice:
    return Advice(f"Run '{command}', then choose raw.img.{more}", "command")


_CONVERT = "qemu-img convert -O raw FILE raw.img"
_QEMU = _undo(_CONVERT)
_ON_A_MAC = " On a Mac, 'hdiutil convert FILE -format UDTO -o raw' does it too."
DMG = "an Apple DMG", _undo(_CONVERT, _ON_A_MAC)

# The archives that are read, by their first bytes. The oldest tars have a sum, but no "ustar".
_ARCHIVES = {
    "zip": rb"PK(\x03\x04|\x05\x06|\x07\x08|00PK)",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "tar": rb"(?s).{257}ustar|.{100}[0-7 \0]{48}[0-7]{6}\0 ",
}
# The offset, a pattern for the bytes there, what the file is, and what to do.
# These wrap an image, so they are never one, whatever else their first sectors seem to hold.
_PACKINGS = [
    *((0, start, "an archive inside an archive", SEVEN_ZIP) for start in _ARCHIVES.values()),
    (0, rb"\x1f\x8b\x08|\xfd7zXZ|\x28\xb5\x2f\xfd", "compressed many times over", SEVEN_ZIP),
    (0, rb"Rar!", "a RAR archive", _UNRAR),
    (0, rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "packed with LZ4", _undo("lz4 -d FILE raw.img")),
    (0, rb"\x89LZO", "packed with lzop", _undo("lzop -d FILE -o raw.img")),
    (0, rb"LZIP", "packed with lzip", _undo("lzip -d FILE -o raw.img")),
    (0, rb"\x1f\x9d[\x89-\x90]", "packed with compress (.Z)", SEVEN_ZIP),
    (0, rb"MSCF\0|MSWIM\0", "a Windows archive (CAB or WIM)", SEVEN_ZIP),
    (0, rb"QFI\xfb|QED\0", "a QCOW2 or other QEMU virtual disk", _QEMU),
    (0, rb"KDMV|# Disk DescriptorFile", "a VMDK virtual disk", _QEMU),
    (0, rb"conectix", "a VHD virtual disk", _QEMU),
    (0, rb"vhdxfile", "a VHDX virtual disk", _QEMU),
    (64, rb"\x7f\x10\xda\xbe", "a VDI virtual disk", _QEMU),
    (0, rb"\x3a\xff\x26\xed", "an Android sparse image", _undo("simg2img FILE raw.img")),
    (0, rb"RKFW|RKAF", "a Rockchip update package", _VENDOR),
    (0, rb"IMAGEWTY", "an Allwinner package for PhoenixCard", _VENDOR),
    (8, rb"\x56\x19\xb5\x27", "an Amlogic burning package", _VENDOR),
    (0, rb"Salted__|age-encryption|-----BEGIN PGP MESSAGE", "encrypted", _DECRYPT),
]  # fmt: skip
_KNOWN = [
    *_PACKINGS,
    (32769, rb"CD001", "an ISO for optical discs only, with no partition table", _CHOOSE),
    (0x24, rb"XNLX", "a boot file (BOOT.BIN)", _WHOLE_CARD),
    (0, rb"\xd0\x0d\xfe\xed", "a boot file (a device tree, or image.ub)", _WHOLE_CARD),
    (0, rb"\x27\x05\x19\x56", "a boot file for U-Boot", _WHOLE_CARD),
    (56, rb"ARM\x64", "a boot file (a Linux kernel)", _WHOLE_CARD),
    (0, rb"07070[127]", "a cpio archive, such as an initramfs or an update", _WHOLE_CARD),
    (0, rb"hsqs", "a SquashFS filesystem alone", _WHOLE_CARD),
    (0, rb"UBI#", "a UBI image, which is for NAND flash", _WHOLE_CARD),
    (0, rb"MZ|\x7fELF", "a program, perhaps a self-extracting archive", SEVEN_ZIP),
    (0, rb"%PDF", "a PDF document", _CHOOSE),
    (0, rb"version https://git-lfs", "a Git LFS pointer to one", _LFS),
    (0, rb"d\d+:(announce|comment|created)", "a torrent", _TORRENT),
    (0, rb"(?s)<\?xml.*<bmap", "a block map", _NO_MAP),
    (0, rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z][ -~]{3}", "a web page", _BROWSER),
    (0, rb"[0-9a-fA-F]{32,128}\b", "a checksum file", _ITS_IMAGE),
    (0, rb"\Z", "empty", _CHOOSE),
    (0, rb"[\t-\r -~]+\Z", "a text, such as a server's error message", _BROWSER),
    (0, rb"\x78[\x01\x5e\x9c\xda]", "packed with zlib", _undo("pigz -dz < FILE > raw.img")),
]  # fmt: skip
# These have no mark at their start, or have it in another part.
_KNOWN_BY_NAME = [
    (PART.pattern, "one part of a split file", ALL_PARTS),
    (r"\.dmg$", *DMG),
    (r"\.lzma$", "packed with unusual LZMA settings", _undo("xz -dc FILE > raw.img")),
    (r"\.br$", "packed with Brotli", _undo("brotli -d FILE -o raw.img")),
    (r"\.(gpg|pgp|enc)$", "encrypted", _DECRYPT),
    (r"\.zip$", "a zip whose start is damaged", AGAIN),
]

_BOOT_FILE = re.compile(r"(?i)(^|/)(boot\.bin|image\.ub|boot\.scr|[uz]?image|[^/]*\.dtb)$")
_ROOT_FILE = re.compile(r"(^|/)etc/(passwd|fstab|inittab|os-release)$")


class BadImage(Refused):
    """A file that gives no whole image. Whoever knows where it came from may improve the advice."""

    def __init__(self, kind: ErrorKind, message: str, advice: Advice) -> None:
        super().__init__(kind, message, advice.text)
        self.remedy = advice.remedy


def incomplete(name: str, why: str = "it ends too early", advice: Advice = AGAIN) -> BadImage:
    if PART.search(name):
        return lacks_part(name, "a later part is missing or cut short")
    return BadImage("incomplete-image", f"{name} is incomplete: {why}.", advice)


def lacks_part(name: str, why: str) -> BadImage:
    message = f"{name} is one part of a split file, and {why}."
    return BadImage("incomplete-image", message, ALL_PARTS)


def damaged(name: str, why: object) -> BadImage:
    return BadImage("damaged-image", f"{name} is damaged: {why}.", AGAIN)


def unsupported(name: str, trouble: str) -> BadImage:
    return BadImage("unsupported-archive", f"{name} {trouble}.", SEVEN_ZIP)


def archive_of(head: bytes) -> str:
    """Returns the kind of archive, or "" for none."""
    return next((kind for kind, start in _ARCHIVES.items() if re.match(start, head)), "")


def is_packed(head: bytes) -> bool:
    return any(re.match(pattern, head[at:]) for at, pattern, _, _ in _PACKINGS)


def is_dmg(tail: bytes) -> bool:
    """Tells from its last sector a DMG that is packed. It may well start as an image does."""
    stored, sectors = int.from_bytes(tail[32:40]), int.from_bytes(tail[492:500])
    return tail.startswith(b"koly\0\0\0\4") and stored != sectors * 512


def not_an_image(name: str, head: bytes, inside: str = "") -> BadImage:
    """Returns the refusal that says what the file is instead.

    `inside` is the file that had to be unpacked to find this one, which may have no `name`.
    """
    by_name = [(what, fix) for end, what, fix in _KNOWN_BY_NAME if re.search(end, name.lower())]
    found = [(what, fix) for at, pattern, what, fix in _KNOWN if re.match(pattern, head[at:])]
    # A part may start with anything, and a DMG starts as zlib does.
    name_first = (PART.search(name) or name.lower().endswith(".dmg")) and not is_packed(head)
    found = by_name + found if name_first else found + by_name
    shown = f"{name} in {inside}" if name and inside else name or f"What {inside} holds"
    if not found:
        why = "it starts with neither a partition table nor a filesystem"
        return BadImage("not-an-image", f"{shown} is not a card image: {why}.", _CHOOSE)
    what, (text, remedy) = found[0]
    if inside and remedy in ("command", "all parts"):
        text = f"First take it out of {inside}, with 7-Zip or the like. {text}"
    return named_file(shown, what, Advice(text, remedy))


def named_file(name: str, what: str, advice: Advice) -> BadImage:
    return BadImage("not-an-image", f"{name} is not a card image: it is {what}.", advice)


def loose_files(archive: str, names: Sequence[str]) -> BadImage | None:
    """Returns the refusal for an archive of what goes onto a card's partitions, if it is one."""
    if any(map(_ROOT_FILE.search, names)):
        what = "the files of a root filesystem"
    elif boot_files := [name.rpartition("/")[2] for name in names if _BOOT_FILE.search(name)]:
        what = f"boot files ({', '.join(list(dict.fromkeys(boot_files))[:4])})"
    else:
        return None
    return BadImage("no-image-in-zip", f"{archive} holds {what}, not a card image.", _WHOLE_CARD)


def no_image(archive: str, names: Sequence[str]) -> BadImage:
    message = f"{archive} holds no card image. It holds {listing(names)}."
    return BadImage("no-image-in-zip", message, _CHOOSE)


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return (", ".join(names[:8]) or "nothing") + more
