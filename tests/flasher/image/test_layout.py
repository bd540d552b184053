"""Skipping free space, judged by the filesystems' own tools on a card full of old data."""

import random
import re
import subprocess
import tracemalloc

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from flasher.image.layout.survey import LayoutSurvey, free_spans
from tests.flasher.kit import mbr, on_dirty_card, saved
from tests.rig.fixtures import MIB, tool
from tests.support import SYSTEM_PATH, need

EXT_FEATURES = [
    "^flex_bg", "^metadata_csum", "^metadata_csum,uninit_bg", "^64bit", "^has_journal",
    "^resize_inode", "sparse_super2", "^sparse_super,^resize_inode", "inline_data",
    "metadata_csum_seed", "orphan_file", "fast_commit", "quota", "ea_inode", "large_dir",
    "^extent,^64bit", "meta_bg,^resize_inode", "bigalloc",
]  # fmt: skip
EXT_LAYOUTS = [
    "lazy_itable_init=1", "lazy_itable_init=0", "packed_meta_blocks=1", "stride=16", "discard"
]  # fmt: skip


@pytest.fixture(autouse=True)
def tools():
    need("mke2fs", "e2fsck", "debugfs", "mkfs.vfat", "fsck.vfat", "mcopy", "sfdisk")


def works(*words):
    command = list(map(str, words))
    return not subprocess.run(command, capture_output=True, env={"PATH": SYSTEM_PATH}).returncode


def fill(folder, seed):
    rng = random.Random(seed)
    (folder / "empty").mkdir(parents=True)
    saved(folder / "zeros", bytes(200_000))
    for index in range(12):
        saved(folder / f"file{index}", rng.randbytes(rng.choice([0, 30, 5000, 150_000])))
    return folder


def tree(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def make_ext(folder, *options, size="16M", seed=0):
    volume = folder / "ext"
    if not works("mke2fs", "-qF", "-d", fill(folder / "files", seed), *options, volume, size):
        return None
    tool("debugfs", "-w", "-f", "-", volume, stdin="rm file1\nrm file4\nrm file7\n")
    works("e2fsck", "-fy", volume)  # debugfs leaves quotas stale
    return volume


def make_fat(folder, *options, kib=8192, seed=0):
    volume = folder / "fat"
    if not works("mkfs.vfat", "-C", *options, volume, kib):
        return None
    if not works("mcopy", "-s", "-i", volume, *fill(folder / "fat files", seed).iterdir(), "::"):
        return None
    tool("mdel", "-i", volume, "::file1", "::file4", "::file7")
    return volume


def ext_files(volume):
    tool("e2fsck", "-fn", volume)
    (out := volume.with_suffix(".files")).mkdir()
    tool("debugfs", "-R", f"rdump / {out}", volume)
    return tree(out)


def fat_files(volume):
    tool("fsck.vfat", "-n", volume)
    (out := volume.with_suffix(".files")).mkdir()
    tool("mcopy", "-s", "-i", volume, "::*", out)
    return tree(out)


def through_card(volume, start):
    """The volume as a used card holds it, and the share of it that was written."""
    data = volume.read_bytes()
    card, used = on_dirty_card(mbr((0x83, start, len(data))).ljust(start, b"\0") + data)
    return saved(volume.with_name("card"), card[start:]), (used - start) / len(data)


def worst_case(volume):
    """With old data in every free span, as a backup or a lucky alignment would leave them."""
    data = bytearray(whole := volume.read_bytes())
    for start, end in free_spans(whole[:MIB], len(whole), lambda at, n: whole[at : at + n]):
        data[start:end] = b"\xa5" * (end - start)
    return saved(volume.with_name("worst"), data)


STARTS = st.sampled_from([63 * 512, 4096, MIB])


@pytest.mark.slow
@settings(max_examples=40)
@given(
    kind=st.sampled_from(["ext4", "ext4", "ext4", "ext3", "ext2"]),
    block=st.sampled_from([1024, 2048, 4096]),
    group=st.sampled_from([512, 1024, 2048, 8192]),
    inode=st.sampled_from([128, 256, 512]),
    features=st.lists(st.sampled_from(EXT_FEATURES), max_size=3, unique=True),
    layout=st.sampled_from(EXT_LAYOUTS),
    kib=st.integers(9000, 20_000),
    start=STARTS,
)
def test_ext_survives(tmp_path_factory, kind, block, group, inode, features, layout, kib, start):
    options = ["-t", kind, "-b", block, "-g", group, "-I", inode, "-E", f"nodiscard,{layout}"]
    options += ["-O", ",".join(features)] if features else []
    volume = make_ext(tmp_path_factory.mktemp("ext"), *options, size=f"{kib}k", seed=kib)
    assume(volume)
    card, written = through_card(volume, start)
    assert ext_files(card) == ext_files(worst_case(volume)) == ext_files(volume)
    unknown = re.search("meta_bg|bigalloc", tool("dumpe2fs", "-h", volume))
    assert written == 1 if unknown else written < 0.9


@pytest.mark.slow
@settings(max_examples=40)
@given(
    shape=st.sampled_from([(12, 2000), (12, 4000), (16, 9000), (16, 20_000), (32, 34_000)]),
    cluster=st.sampled_from([None, 1, 2, 8]),
    sector=st.sampled_from([512, 512, 1024, 4096]),
    copies=st.sampled_from([1, 2]),
    extra=st.sampled_from([[], ["-a"], ["-R", 9], ["-r", 64], ["-M", "0xF0"]]),
    start=STARTS,
)
def test_fat_survives(tmp_path_factory, shape, cluster, sector, copies, extra, start):
    options = ["-F", shape[0], "-S", sector, "-f", copies, *extra]
    options += ["-s", cluster] if cluster else []
    volume = make_fat(tmp_path_factory.mktemp("fat"), *options, kib=shape[1], seed=start)
    assume(volume)
    card, written = through_card(volume, start)
    assert fat_files(card) == fat_files(worst_case(volume)) == fat_files(volume)
    assert written < 0.7


@pytest.mark.parametrize(
    "change",
    [
        "feature needs_recovery",
        "feature FEATURE_I30",
        "feature FEATURE_R30",
        "feature FEATURE_C30",
        "ssv state 0",
        "ssv state 3",
        "ssv last_orphan 12",
        "ssv blocks_count 99999",
        "set_bg 0 checksum 1",
    ],
)
def test_a_doubtful_ext4_is_written_whole(change, tmp_path):
    volume = make_ext(tmp_path, "-t", "ext4")
    assert through_card(volume, MIB)[1] < 0.5
    tool("debugfs", "-w", "-R", change, volume)
    assert through_card(volume, MIB)[0].read_bytes() == volume.read_bytes()


def test_a_bitmap_that_disowns_a_file_is_not_believed(tmp_path):
    volume = make_ext(tmp_path, "-t", "ext2")
    largest = max((tmp_path / "files").glob("file[0235689]"), key=lambda f: f.stat().st_size)
    blocks = tool("debugfs", "-R", f"blocks {largest.name}", volume).split()
    assert len(blocks) > 100
    tool("debugfs", "-w", "-f", "-", volume, stdin="".join(f"freeb {n}\n" for n in blocks))
    assert through_card(volume, MIB)[1] == 1


@pytest.mark.parametrize(("at", "value"), [(37, 1), (2048 + 600, 7), (2048 + 3, 0x7F)])
def test_a_dirty_or_inconsistent_fat_is_written_whole(at, value, tmp_path):
    volume = make_fat(tmp_path, "-F", 16, "-s", 1, "-R", 4)
    data = bytearray(volume.read_bytes())
    data[at] ^= value if at != 2048 + 3 else 0x80
    assert through_card(saved(volume, data), MIB)[1] == 1


@pytest.fixture(scope="module")
def disks(tmp_path_factory):
    """A FAT and an ext4 volume under each kind of table, with data in the gaps around them."""
    folder = tmp_path_factory.mktemp("disks")
    need("mke2fs", "mkfs.vfat", "mcopy", "sfdisk")
    fat = make_fat(folder, kib=2048).read_bytes()
    ext = make_ext(folder, "-t", "ext4", "-O", "^has_journal", "-g", 1024, size="4M").read_bytes()
    tables = {
        "mbr": "label: dos\n1M,2M,c\n5M,4M,83\n",
        "logical": "label: dos\n1M,2M,c\n4M,5M,5\n5M,4M,83\n",
        "gpt": "label: gpt\n1M,2M\n5M,4M\n",
    }
    made = {}
    for name, table in tables.items():
        data = bytearray(bytes(512) + random.Random(0).randbytes(10 * MIB - 512))
        data[MIB : 3 * MIB], data[5 * MIB : 9 * MIB] = fat, ext
        tool("sfdisk", "-q", "--wipe=never", saved(folder / name, data), stdin=table)
        made[name] = (folder / name).read_bytes()
    return made


@pytest.mark.slow
@pytest.mark.parametrize("table", ["mbr", "logical", "gpt"])
def test_gaps_outside_partitions_are_written(table, disks, tmp_path):
    image = disks[table]
    card, used = on_dirty_card(image)
    for start, end in ((0, MIB), (3 * MIB, 5 * MIB), (9 * MIB, 10 * MIB)):
        assert card[start:end] == image[start:end]
    assert used < 7 * MIB
    assert fat_files(saved(tmp_path / "fat", card[MIB : 3 * MIB]))
    assert ext_files(saved(tmp_path / "ext", card[5 * MIB : 9 * MIB]))


def test_overlapping_partitions_are_written_whole(disks):
    image = mbr((0xC, MIB, 5 * MIB), (0x83, 5 * MIB, 4 * MIB)) + disks["mbr"][512:]
    assert on_dirty_card(image)[0] == image


def spans_in_use(image):
    survey = LayoutSurvey(bytes(image[:MIB]), len(image))
    view = memoryview(image)
    return [s for at in range(0, len(image), MIB) for s in survey.used(at, view[at : at + MIB])]


def covers(spans, wanted):
    return all(any(s.start <= w.start and w.end <= s.end for s in spans) for w in wanted)


METADATA = [
    (446, 66), (512, 92), (1024, 256), (4 * MIB + 446, 66),  # tables
    (MIB, 64), (MIB + 512, 3000),  # FAT
    (5 * MIB + 1024, 256), (5 * MIB + 1024, 1024), (5 * MIB + 2048, 256), (5 * MIB, 150_000),
]  # fmt: skip


@pytest.mark.slow
@settings(max_examples=600)
@given(st.sampled_from(["mbr", "logical", "gpt"]), st.sampled_from(METADATA), st.integers())
def test_one_damaged_byte_never_loses_data(disks, table, place, seed):
    rng, image = random.Random(seed), bytearray(disks[table])
    needed = spans_in_use(image)
    image[place[0] + rng.randrange(place[1])] = rng.choice([0, 1, 255, rng.randrange(256)])
    assert covers(spans_in_use(image), needed)


@pytest.fixture(scope="module")
def unguarded(tmp_path_factory):
    """Volumes with no checksums, so that damage reaches the code behind them."""
    need("mke2fs", "mkfs.vfat", "mcopy")
    ext = make_ext(tmp_path_factory.mktemp("ext"), "-t", "ext2", "-g", 512, size="2M")
    fats = [make_fat(tmp_path_factory.mktemp("fat"), "-F", 12, kib=2048)]
    fats.append(make_fat(tmp_path_factory.mktemp("fat"), "-F", 32, kib=34_000))
    return [volume.read_bytes()[: 2 * MIB] for volume in (ext, *fats)]


@pytest.mark.slow
@settings(max_examples=600)
@given(st.integers(0, 2), st.integers(), st.sampled_from([2 * MIB, 1 << 41]))
def test_wild_metadata_costs_little_time_and_memory(unguarded, which, seed, size):
    rng, image = random.Random(seed), bytearray(unguarded[which])
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(64) if which else rng.choice([1024, 2048]) + rng.randrange(128)
        width = rng.choice([1, 2, 4])
        image[at : at + width] = rng.choice([bytes(width), b"\xff" * width, rng.randbytes(width)])
    tracemalloc.start()
    try:
        survey = LayoutSurvey(image, size)
        spans = survey.used(0, image)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30 * MIB
    assert spans[0].start == 0
    assert all(start < end <= len(image) and start % 4096 == 0 for start, end in spans)
