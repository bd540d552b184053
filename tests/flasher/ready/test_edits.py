"""The edits of ext4 and FAT, judged by the filesystems' own tools."""

import itertools
import os
import random
import subprocess

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from assets.files.on_card import RootFile
from flasher.image.layout.fat import geometry
from flasher.image.layout.reader import Span, Unsure
from flasher.ready.blocks import PackedImage
from flasher.ready.ext4_edit import edit_files
from flasher.ready.ext4_files import Ext4Files
from flasher.ready.fat_edit import FatVolume
from flasher.ready.patches import NoRoom, Patch
from tests.flasher.kit import saved
from tests.rig.fixtures import MIB, tool
from tests.support import SYSTEM_PATH, need

EXAMPLES = int(os.environ.get("DPUDECK_EXAMPLES", 25))
HOOK = [
    RootFile("/etc/init.d/hook", b"#!/bin/sh\n" + b"# comment\n" * 250, 0o755),
    RootFile("/etc/rc5.d/S99hook", b"../init.d/hook", is_link=True),
    RootFile("/etc/rc5.d/far", b"../" * 30 + b"etc/init.d/hook", is_link=True),
]
FEATURES = [
    "-text2",
    "-text3",
    "-text2 -O^filetype",
    "-text4",
    "-text4 -O^metadata_csum,uninit_bg",
    "-text4 -O^metadata_csum,^64bit",
    "-text4 -O^64bit,^flex_bg",
    "-text4 -O^flex_bg,^resize_inode,sparse_super2",
    "-text4 -Ometadata_csum_seed,orphan_file",
    "-text4 -O^has_journal,^dir_index,^extent,^64bit",
]


@pytest.fixture(autouse=True)
def tools():
    need("mke2fs", "e2fsck", "debugfs", "mkfs.vfat", "fsck.vfat", "mcopy")


def packed(path, passes=None):
    def chunks():
        if passes is not None:
            passes.append(path)
        with path.open("rb") as file:
            yield from iter(lambda: file.read(1 << 16), b"")

    return PackedImage(chunks)


def whole(path):
    return Span(0, path.stat().st_size)


def apply(path, patches):
    spans = sorted(patch.span for patch in patches)
    assert all(a.end <= b.start for a, b in itertools.pairwise(spans))
    with path.open("r+b") as file:
        for (start, end), read in patches:
            file.seek(start)
            file.write(read(0, end - start))


def make_ext4(folder, options, mib=8, scripts=3, filler=0):
    root, image = folder / "root", folder / "root.img"
    for name in ("etc/init.d", "etc/rc5.d", "usr"):
        (root / name).mkdir(parents=True)
    for index in range(scripts):
        (root / f"etc/init.d/service-number-{index}").touch()
    (root / "etc/hostname").write_text("board\n")
    (root / "usr/filler").write_bytes(b"x" * filler)
    (root / "lib").symlink_to("usr/../etc")
    (root / "loop").symlink_to("loop")
    tool("mke2fs", "-qF", *options.split(), "-d", root, image, f"{mib}M")
    return image


def debugfs(image, command):
    return tool("debugfs", "-R", command, image)


def listing(image, folder):
    return {line for line in debugfs(image, f"ls -p {folder}").split() if line[:3] != "/0/"}


def check_ext4(image):
    # With -n, e2fsck exits 0 on some faults that it has only declined to mend.
    assert "? no" not in tool("e2fsck", "-fn", image)


@pytest.mark.slow
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(
    features=st.sampled_from(FEATURES),
    block=st.sampled_from([1024, 2048, 4096]),
    inode=st.sampled_from([128, 256, 512]),
    mib=st.integers(12, 40),
    # Few inodes and small groups make the edit reach groups that were never initialised.
    crowded=st.booleans(),
    scripts=st.integers(0, 200),
    filler=st.integers(0, 3 * MIB),
    indexed=st.booleans(),
)
def test_e2fsck_accepts_the_edit(
    tmp_path_factory, features, block, inode, mib, crowded, scripts, filler, indexed
):
    options = f"{features} -b{block} -I{inode}"
    if crowded:
        options += " -g1024 -N512"
    image = make_ext4(tmp_path_factory.mktemp("ext4"), options, mib, scripts, filler)
    if indexed:
        # As Yocto does to its images. Status 1 says that folders were rewritten.
        optimise, env = ["e2fsck", "-fyD", image], {"PATH": SYSTEM_PATH}
        assert subprocess.run(optimise, env=env, capture_output=True).returncode in (0, 1)
    before = listing(image, "/etc/init.d")
    try:
        apply(image, edit_files(Ext4Files(packed(image), whole(image)), HOOK))
    except NoRoom:
        listed = 24 + sum(-(-len(f"8 bytes service-number-{n}") // 4) * 4 for n in range(scripts))
        assert listed % block > block * 0.8, "only a folder that is nearly full may be refused"
        return
    check_ext4(image)
    assert debugfs(image, "cat /etc/init.d/hook") == HOOK[0].data.decode().strip()
    assert 'Fast link dest: "../init.d/hook"' in debugfs(image, "stat /etc/rc5.d/S99hook")
    assert debugfs(image, "cat /etc/rc5.d/far") == HOOK[2].data.decode()
    (added,) = listing(image, "/etc/init.d") ^ before
    assert "/100755/0/0/hook/" in added
    image.unlink()


@pytest.mark.parametrize("features", FEATURES)
def test_e2fsck_accepts_a_removal_and_no_byte_of_it_is_left(tmp_path, features):
    root, image, secret = tmp_path / "root", tmp_path / "root.img", b"a secret"
    (root / "etc/old/deep/er").mkdir(parents=True)
    for index in range(150):
        (root / f"etc/{'old/' * (index % 2)}{secret.decode()} {index}").write_bytes(secret)
    # Holes make it need blocks that list its blocks, and it lies in several groups.
    with (root / "etc/old/deep/er/.clip").open("wb") as clip:
        for index in range(40):
            clip.seek(index * 100_000)
            clip.write(secret * 8000)
    (root / "etc/old/near").symlink_to(secret.decode())
    (root / "etc/old/far").symlink_to(secret.decode() * 20)
    (root / "etc/shadow").write_bytes(secret)
    (root / "etc/stays").write_text("stays")
    (root / "etc/old/twin").hardlink_to(root / "etc/stays")
    tool("mke2fs", "-qF", *features.split(), "-b1024", "-g1024", "-d", root, image, "16M")
    subprocess.run(["e2fsck", "-fyD", image], env={"PATH": SYSTEM_PATH}, capture_output=True)
    for field in ("mode 0100640", "uid 0", "gid 70042"):
        tool("debugfs", "-w", "-R", f"sif /etc/shadow {field}", image)
    removals = ["/etc/old", "/etc/a sec*", "/etc/shadow", "/etc/absent", "/absent/*"]
    files = Ext4Files(packed(image, passes := []), whole(image))
    apply(image, edit_files(files, [RootFile("/etc/shadow", b"new")], removals))
    check_ext4(image)
    assert secret not in image.read_bytes() and len(passes) <= 4
    assert [debugfs(image, f"cat /etc/{name}") for name in ("shadow", "stays")] == ["new", "stays"]
    assert "/100640/0/70042/shadow/" in debugfs(image, "ls -p /etc")


def test_the_edit_reaches_groups_that_were_never_initialised(tmp_path):
    image = make_ext4(tmp_path, "-text4 -O^has_journal,^resize_inode -b1024 -g256 -N512", mib=16)
    many = [RootFile(f"/usr/{n}", bytes([n + 1]) * 4096) for n in range(60)]
    # Folder entries for more files than one has room for.
    many += [file._replace(path=f"/etc/rc5.d{file.path[4:]}") for file in many]
    many += [file._replace(path=f"/etc{file.path[4:]}") for file in many[:60]]
    flags = [tool("dumpe2fs", image).count(flag) for flag in ("INODE_UNINIT", "BLOCK_UNINIT")]
    apply(image, edit_files(Ext4Files(packed(image), whole(image)), many))
    check_ext4(image)
    assert tool("dumpe2fs", image).count("INODE_UNINIT") < flags[0]
    assert tool("dumpe2fs", image).count("BLOCK_UNINIT") < flags[1]


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ("-Oquota", ""),
        ("-Oinline_data", ""),
        ("-Obigalloc", ""),
        ("", "feature needs_recovery"),
        ("", "ssv state 0"),
    ],
)
def test_a_filesystem_that_we_cannot_edit_safely_is_left_alone(tmp_path, options, change):
    image = make_ext4(tmp_path, f"-text4 {options}")
    if change:
        tool("debugfs", "-w", "-R", change, image)
    with pytest.raises(Unsure):
        edit_files(Ext4Files(packed(image), whole(image)), HOOK)


def test_files_are_found_through_links_in_one_pass(tmp_path):
    image, passes = make_ext4(tmp_path, "-text4 -b1024", scripts=150, filler=MIB), []
    files = Ext4Files(packed(image, passes), whole(image))
    found = files.find(["/usr/*", "/etc/init.d/*-14?", "/loop/*"], read=["/etc/hostname"])
    assert found.pop("/etc/hostname").data == b"board\n"
    assert found.pop("/usr/filler") == (False, MIB, b"")
    assert sorted(found) == [f"/etc/init.d/service-number-14{n}" for n in range(10)]
    assert files.find([], read=["/lib/host*"])["/lib/hostname"].data == b"board\n"
    edit_files(files, HOOK)
    assert len(passes) <= 2


@pytest.mark.slow
def test_a_damaged_filesystem_is_refused_and_never_crashes_the_reader(tmp_path):
    image = make_ext4(tmp_path, "-text4 -b1024 -O^metadata_csum,^has_journal -N64", mib=1)
    good, rng, refused = image.read_bytes(), random.Random(1), 0
    in_use = [at for at, byte in enumerate(good) if byte not in (0, 0xFF)]
    for _ in range(300):
        data = bytearray(good)
        for at in rng.sample(in_use, 8):
            data[at] = rng.randrange(256)
        try:
            files = Ext4Files(PackedImage(lambda data=data: iter([bytes(data)])), whole(image))
            files.find(["/*/*/*"], read=["/etc/*"])
            edit_files(files, HOOK, ["/usr", "/etc/init.d/*"])
            list(files.unused())
        except (Unsure, NoRoom, FileNotFoundError):
            refused += 1
    assert 0 < refused < 300


FAT_SHAPES = [("-F12", 2), ("-F12 -s1", 1), ("-F16 -s1", 5), ("-F16 -S2048 -s1", 12)]
FAT_SHAPES += [("-F32 -s1", 34), ("-F32 -s1 -f1", 34)]
NAMES = st.text("abcXYZ019 _-é漢", min_size=1, max_size=40).map(lambda name: f"f{name}.bin")


@pytest.mark.slow
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(
    shape=st.sampled_from(FAT_SHAPES),
    present=st.integers(0, 34),
    sizes=st.dictionaries(NAMES, st.integers(0, 70_000), max_size=6),
    again=st.booleans(),
)
def test_fsck_vfat_accepts_the_edit(tmp_path_factory, monkeypatch, shape, present, sizes, again):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    folder, rng = tmp_path_factory.mktemp("fat"), random.Random(present)
    image, old, out = folder / "boot.img", folder / "old", folder / "out"
    tool("mkfs.vfat", "-C", "-nBOOT", *shape[0].split(), image, shape[1] * 1024)
    old.mkdir()
    for index in range(present + 1):
        (old / f"{index}.BIN").write_bytes(rng.randbytes(3000))
    tool("mcopy", "-i", image, *sorted(old.iterdir()), "::")
    # Holes, so that a new file lies in pieces.
    for file in sorted(old.iterdir())[1:-1:9]:
        tool("mdel", "-i", image, f"::{file.name}")
        file.unlink()
    files = {name.lower(): rng.randbytes(size) for name, size in sizes.items()}
    (folder / "clip").write_bytes(clip := rng.randbytes(20_000))
    for content in [{"stale.txt": b"old"}] if again else []:
        volume = FatVolume(packed(image).read, whole(image))
        volume.add_folder("dpudeck", content)
        apply(image, volume.patches())
    volume = FatVolume(packed(image).read, whole(image))
    volume.remove("dpudeck")
    volume.add_folder("dpudeck", {**files, "Clip.webm": folder / "clip"})
    apply(image, volume.patches())

    assert len(tool("fsck.vfat", "-n", image).splitlines()) == 2
    out.mkdir()
    tool("mcopy", "-s", "-i", image, "::*", out)
    expected = {f"dpudeck/{name}": data for name, data in {**files, "Clip.webm": clip}.items()}
    expected |= {file.name: file.read_bytes() for file in old.iterdir()}
    found = {str(f.relative_to(out)): f.read_bytes() for f in out.rglob("*") if f.is_file()}
    assert found == expected
    reread = FatVolume(packed(image).read, whole(image))
    assert reread.read_file("DPUDECK", "clip.webm", MIB) == clip
    image.unlink()


def test_a_volume_that_is_longer_than_its_partition_is_filled_only_to_the_partition(tmp_path):
    image = tmp_path / "boot.img"
    tool("mkfs.vfat", "-C", image, 8 * 1024)
    FatVolume(packed(image).read, whole(image)).add_folder("dpudeck", {"a": bytes(5 * MIB)})
    with pytest.raises(NoRoom):
        FatVolume(packed(image).read, Span(0, 4 * MIB)).add_folder("dpudeck", {"a": bytes(5 * MIB)})


def used_fat(folder, options="-F32 -s1", mib=34):
    image = folder / "boot.img"
    tool("mkfs.vfat", "-C", *options.split(), image, mib * 1024)
    tool("mmd", "-i", image, "::in")
    for name in ("a", "in/b"):
        tool("mcopy", "-i", image, saved(folder / "file", b"x" * 1500), f"::{name}")
    return image, geometry(image.read_bytes()[:512])


@pytest.mark.parametrize("harm", ["", "one table", "a cut chain", "a shared cluster"])
@pytest.mark.parametrize("shape", [("-F16 -s1", 5), ("-F32 -s1", 34)])
def test_a_fat_that_is_marked_dirty_is_edited_only_if_it_is_sound(tmp_path, shape, harm):
    image, fat = used_fat(tmp_path, *shape)
    width, last = fat.bits // 8, 8 + (fat.bits == 32)  # in/b has the three clusters up to there
    value = {"a shared cluster": last - 3}.get(harm, 0).to_bytes(width, "little")
    tables = [fat.first_table + fat.table_size, fat.first_table]
    tables = tables[: {"": 0, "one table": 1}.get(harm, 2)]
    changes = [Patch.of(table + (last - 1) * width, value) for table in tables]
    apply(image, [Patch.of(fat.dirty_flag, b"\1"), *changes])
    if harm:
        with pytest.raises(Unsure):
            FatVolume(packed(image).read, whole(image)).require_sound()
        subprocess.run(["fsck.vfat", "-a", image], env={"PATH": SYSTEM_PATH}, capture_output=True)
    volume = FatVolume(packed(image).read, whole(image))
    volume.require_sound()
    volume.add_folder("dpudeck", {"a": b"new"})
    apply(image, [*volume.patches(), Patch.of(fat.dirty_flag, b"\0")])
    assert len(tool("fsck.vfat", "-n", image).splitlines()) == 2


@pytest.mark.parametrize("info", [1, 0, 0xFFFF])
def test_the_free_count_goes_to_both_info_sectors_and_nowhere_else(tmp_path, info):
    image, fat = used_fat(tmp_path)
    apply(image, [Patch.of(48, info.to_bytes(2, "little"))])
    volume = FatVolume(packed(image).read, whole(image))
    volume.add_folder("dpudeck", {"a": b"new"})
    starts = [patch.span.start for patch in volume.patches()]
    outside = sorted(at for at in starts if not fat.first_table <= at < MIB)
    assert outside == ([512, 7 * 512] if info == 1 else [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    # Small groups cut a file into more extents than an inode, and then one leaf, has room for.
    [
        "-b4096",
        "-b4096 -g256 -O^flex_bg,^resize_inode",
        "-b1024 -g256 -O^flex_bg,^resize_inode",
        "-O^metadata_csum -g512",
    ],
)
def test_a_large_file_is_added_and_removed(tmp_path, options):
    image, data = (
        make_ext4(tmp_path, f"-text4 {options}", mib=48, filler=MIB),
        os.urandom(25 * MIB + 7),
    )
    (clip := tmp_path / "clip").write_bytes(data)
    apply(
        image,
        edit_files(Ext4Files(packed(image), whole(image)), [RootFile("/usr/clip", clip), *HOOK]),
    )
    check_ext4(image)
    debugfs(image, f"dump /usr/clip {tmp_path}/back")
    assert (tmp_path / "back").read_bytes() == data
    with pytest.raises(NoRoom):
        edit_files(Ext4Files(packed(image), whole(image)), [RootFile("/usr/more", clip)])
    apply(
        image,
        edit_files(
            Ext4Files(packed(image), whole(image)), [RootFile("/usr/more", clip)], ["/usr/clip"]
        ),
    )
    check_ext4(image)
