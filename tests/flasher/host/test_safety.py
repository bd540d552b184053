"""Which drives are offered, and why the others are not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flasher.host.drives import read_labels
from flasher.host.safety import Policy, admitting, refusal
from flasher.host.sysfs import Sysfs
from tests.flasher.host.machine import CARD, Computer

ANYTHING = admitting(Policy())


@pytest.fixture
def pc(tmp_path):
    return Computer(tmp_path / "pc")


def kind(pc, name, policy=ANYTHING, need=0):
    unfit = refusal(pc.drive(name), policy, need)
    return unfit and unfit.kind


@pytest.mark.parametrize(
    ("name", "disk", "by_default", "with_flags"),
    [
        ("sdb", {}, None, None),
        ("mmcblk0", {"bus": "mmc", "removable": 0, "card_type": "SD"}, None, None),
        ("mmcblk1", {"bus": "mmc", "removable": 0, "card_type": "MMC"}, "internal", "internal"),
        ("sda", {"bus": "sata", "removable": 1}, "internal", "internal"),
        ("nvme0n1", {"bus": "nvme", "removable": 0}, "internal", "internal"),
        ("sdb", {"removable": 0}, "fixed", None),
        ("loop0", {"bus": "virtual", "removable": 0}, "fixed", None),
        ("sdb", {"size": 255_869_321_216}, None, None),
        ("sdb", {"size": 2_000_000_000_000}, "large", None),
        ("sdb", {"ro": 1}, "locked", "locked"),
        ("sdb", {"size": 0}, "no-card", "no-card"),
    ],
)
def test_each_kind_of_drive(pc, name, disk, by_default, with_flags):
    pc.disk(name, **disk)
    assert (kind(pc, name, Policy()), kind(pc, name)) == (by_default, with_flags)


def test_each_flag_lifts_only_its_own_doubt(pc):
    pc.disk("sdb", removable=0, size=2_000_000_000_000)
    assert "--allow-fixed and --allow-large" in refusal(pc.drive("sdb"), Policy()).fix
    assert kind(pc, "sdb", Policy(allow_fixed=True)) == "large"
    assert kind(pc, "sdb", Policy(allow_large=True)) == "fixed"


@pytest.mark.parametrize(
    "point", ["/", "/boot/efi", "/home", "/var/lib/docker", "/cdrom", "/run/live/medium"]
)
def test_a_usb_drive_that_the_system_needs_is_refused(pc, point):
    pc.disk("sdb")
    pc.disk("sdc")
    pc.mount("sdb2", point)
    assert point in refusal(pc.drive("sdb"), ANYTHING).message
    assert kind(pc, "sdc") is None


@pytest.mark.parametrize("point", ["/media/me/MY BOOT", "/run/media/me/ROOTFS", "/mnt"])
def test_an_automounted_card_is_offered(pc, point):
    pc.disk("sdb")
    pc.mount("sdb1", point)
    assert (kind(pc, "sdb"), pc.drive("sdb").mounts) == (None, (point,))


def root_on_lvm_on_luks(pc):
    pc.layer("dm-0", "crypt", on="sdb2")
    pc.layer("dm-1", "vg-root", on="dm-0")
    pc.mount("dm-1", "/")


def btrfs_subvolumes(pc):
    pc.mount("sdb2", "/mnt/pool", number="0:31")
    pc.mount("sdb2", "/", number="0:31")


def second_btrfs_member(pc):
    for member in ("sdb1", "sda1"):
        pc.put(f"sys/fs/btrfs/1234/devices/{member}", "")


def swap_file(pc):
    pc.mount("sdb1", "/mnt/x")
    pc.put("proc/swaps", "/mnt/x/swap file 1 0 -2")


def loop_backing(pc):
    pc.mount("sdb1", "/mnt/x")
    pc.disk("loop3", "virtual")
    pc.put(pc.nodes["loop3"] / "loop/backing_file", "/mnt/x/live.squashfs")


def mounted_at_boot(pc):
    pc.mount("sdb1", "/data")
    pc.put("etc/fstab", "UUID=1 /data/ ext4 defaults 0 2")


@pytest.mark.parametrize(
    ("arrange", "reason"),
    [
        (root_on_lvm_on_luks, "the system's /"),
        (lambda pc: pc.layer("dm-0", "backup", on="sdb1"), "volume backup"),
        (btrfs_subvolumes, "the system's /"),
        (second_btrfs_member, "btrfs"),
        (lambda pc: pc.put("proc/swaps", "/dev/sdb2 partition 1 0 -2"), "swap"),
        (swap_file, "swap"),
        (loop_backing, "/dev/loop3"),
        (mounted_at_boot, "/data"),
    ],
)
def test_use_is_followed_through_layers(pc, arrange, reason):
    pc.disk("sdb")
    pc.disk("sdc")
    arrange(pc)
    unfit = refusal(pc.drive("sdb"), ANYTHING)
    assert (unfit.kind, reason in unfit.reason) == ("in-use", True)
    assert kind(pc, "sdc") is None


def test_a_member_of_an_imported_zfs_pool_is_refused(pc, monkeypatch):
    pc.disk("sdb")
    member = {"ID_FS_TYPE": "zfs_member", "ID_FS_LABEL": "tank"}
    monkeypatch.setattr(Sysfs, "properties", lambda _, node: member if node.name == "sdb1" else {})
    assert kind(pc, "sdb") is None
    pc.put("proc/spl/kstat/zfs/tank/state", "ONLINE")
    assert "ZFS pool tank" in refusal(pc.drive("sdb"), ANYTHING).reason


def test_only_the_drive_with_the_image_or_the_cache_is_blamed(pc, tmp_path, monkeypatch):
    for name, point in (("sdb", "/media/me/a"), ("sdc", "/media/me/ab"), ("sdd", "/media/me/c")):
        pc.disk(name)
        pc.mount(f"{name}1", point)
    (tmp_path / "link.zip").symlink_to("/media/me/ab/card.zip")
    monkeypatch.setenv("XDG_CACHE_HOME", "/media/me/c/cache")
    policy = ANYTHING.keeping(tmp_path / "link.zip")
    verdicts = [kind(pc, name, policy) for name in ("sdb", "sdc", "sdd")]
    assert verdicts == [None, "holds-source", "holds-source"]


def test_one_sector_short_is_refused_with_both_sizes_in_one_unit(pc):
    pc.disk("sdb")
    assert kind(pc, "sdb", need=CARD) is None
    reason = refusal(pc.drive("sdb"), ANYTHING, CARD + 512).reason
    assert "15,931,539,456 bytes" in reason and "15,931,539,968 bytes" in reason


def test_cards_come_first_and_boot_areas_are_left_out(pc):
    pc.disk("sda", "sata")
    pc.disk("mmcblk0boot0", "mmc")
    pc.disk("zram0", "virtual")
    pc.disk("sdb", model="Ev\x1b[2Jil\nreader")
    assert [drive.path for drive in pc.drives()] == ["/dev/sdb", "/dev/sda"]
    assert pc.drive("sdb").model == "Evil reader"


@pytest.mark.slow
def test_labels_are_read_where_no_udev_runs(pc, small_image):
    pc.disk("sdb")
    (pc.root / "dev").mkdir()
    (pc.root / "dev/sdb").symlink_to(small_image.img)
    assert pc.drive("sdb").labels == ("BOOT", "ROOTFS")


@given(table=st.binary(min_size=64, max_size=64), length=st.integers(0, 4096))
def test_a_damaged_table_gives_no_labels(tmp_path, table, length):
    (tmp_path / "card").write_bytes((bytes(446) + table + b"\x55\xaa" + bytes(4096))[:length])
    assert read_labels(str(tmp_path / "card"), f"{table}{length}") == ()
