"""The first probe, run by a real shell on small trees of files."""

import subprocess
from types import SimpleNamespace

import pytest

from assets.catalog.boards import all_releases, board_model, platform_of
from assets.core.errors import DeckError
from demos.agent.machine import Machine
from demos.agent.protocol import PLATFORM_FILE
from demos.board.facts import IDENTITY, parse_query, probe, stored_platform

EMMC, CARD = "/sys/block/mmcblk0/device/cid", "/sys/block/mmcblk1/device/cid"
ULTRAZED = {EMMC: "emmc", CARD: "card", IDENTITY: "1 ab12 card"}
PETALINUX = [model for model in all_releases() if not platform_of(model).ubuntu]


@pytest.fixture
def facts_of(tmp_path):
    async def run(script, timeout=None):
        env = {"HOME": f"{tmp_path}/home/root", "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
        done = subprocess.run(
            ["sh", "-c", script], env=env | {"SUDO_USER": "ada"}, text=True, capture_output=True
        )
        return SimpleNamespace(output=done.stdout)

    async def facts(hostname, files, vitis_ai=("/usr/bin/xdputil",)):
        for name, text in {
            "/etc/hostname": hostname,
            **dict.fromkeys(vitis_ai, ""),
            **files,
        }.items():
            path = tmp_path / name[1:]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
        return await probe(SimpleNamespace(run=run))

    return facts


@pytest.mark.parametrize("model", PETALINUX, ids=lambda model: model.id)
async def test_each_image_is_known_by_its_hostname_and_once_renamed_by_its_record(facts_of, model):
    assert (await facts_of(model.hostname, {})).model == model
    record = stored_platform(model, platform_of(model)).decode()
    assert (await facts_of("uz3eg", {PLATFORM_FILE: record})).model == model


@pytest.mark.parametrize("model", PETALINUX, ids=lambda model: model.id)
async def test_a_hostname_or_a_record_counts_only_beside_vitis_ai(facts_of, model):
    platform = platform_of(model)
    record = {PLATFORM_FILE: stored_platform(model, platform).decode()}
    assert (await facts_of(model.hostname, record, vitis_ai=())).model is None
    samples = [f"{platform.expand(platform.vart)}/README"]
    assert (await facts_of(model.hostname, {}, samples)).model == model


@pytest.mark.parametrize(
    "trace",
    [
        {"/home/root/.dpudeck/settings": '{"rail": "3-0048/pout1", "format": 1}'},
        {"/etc/hosts": "127.0.0.1\tlocalhost\n127.0.1.1 uz7ev-evcc-base-2021-2\n"},
    ],
)
async def test_a_renamed_ultrazed_with_no_record_keeps_its_model_and_id(facts_of, trace):
    facts = await facts_of("left", ULTRAZED | trace)
    assert (facts.model.id, facts.id, facts.cloned) == ("uz7ev", "ab12", False)


async def test_an_unknown_board_keeps_its_id_and_a_copy_of_its_card_does_not(facts_of):
    files = ULTRAZED | {"/proc/cmdline": "root=/dev/mmcblk1p2 rw"}
    assert (await facts_of("left", files)).id == "ab12"
    assert (await facts_of("left", files | {IDENTITY: "1 ab12 emmc"})).id == "ab12"
    copy = await facts_of("left", files | {CARD: "other"})
    assert (copy.id, copy.cloned) == ("", True)


async def test_a_kv260_is_known_by_its_device_tree_and_its_release_by_its_folders(facts_of):
    facts = await facts_of(
        "mine",
        {
            "/proc/device-tree/model": "ZynqMP SMK-K26 Rev1/B/A\0",
            "/proc/cmdline": "console=ttyPS1,115200 root=/dev/ram0 rw",
            "/proc/mounts": "rootfs / rootfs rw 0 0\n/dev/mmcblk1p2 / ext4 rw 0 0\n",
            "/home/root/Vitis-AI/examples/VART/README": "",
            "/run/systemd/system/any": "",
        },
    )
    assert facts.model == board_model("KV260@2.5")
    assert (facts.platform, facts.root_device) == (platform_of(facts.model), "/dev/mmcblk1p2")


async def test_an_identity_of_a_newer_format_is_refused(facts_of):
    with pytest.raises(DeckError) as caught:
        await facts_of("left", {IDENTITY: "2 anything"})
    assert caught.value.kind == "newer-format"


def test_a_softmax_unit_is_not_a_core():
    core = '{"DPU Arch":"B4096","DPU Frequency (MHz)":300,"fingerprint":"0x101000056010407"},'
    softmax = '{"DPU Arch":"","cu_name":"sfm_xrt_top:sfm_xrt_top_1","fingerprint":"0x0"},'
    for text in (3 * core + softmax, softmax + 3 * core):
        dpu = parse_query(text)
        assert (dpu.arch, dpu.cores, dpu.fingerprint) == ("B4096", 3, 0x101000056010407)


@pytest.mark.parametrize(
    ("tree", "root", "carrier", "expected"),
    [
        ("ZynqMP SMK-K26 Rev1/B/A", "mmcblk1p2", "", "kv260@ubuntu"),
        ("ZynqMP SMK-K26 Rev1/B/A", "sda2", "", "kr260"),
        ("ZynqMP SMK-K26 Rev1/B/A", "sda2", "SCK-KV-G", "kv260@ubuntu"),
        ("ZynqMP SMK-K26 Rev1/B/A", "nvme0n1p2", "SCK-KR-G", "kr260"),
        ("ZynqMP KR260 revB", "mmcblk0p2", "", "kr260"),
        ("ZynqMP ZCU102 Rev1.0", "mmcblk0p2", "", None),
    ],
)
async def test_a_kria_on_ubuntu_is_told_by_its_carrier(facts_of, tree, root, carrier, expected):
    files = {
        "/etc/os-release": 'PRETTY_NAME="Ubuntu 24.04.1 LTS"\n',
        "/etc/passwd": "adam:x:1001:1001::/home/adam:/bin/sh\nada:x:1000:1000:A:/srv/ada:/bin/sh\n",
        "/home/ada/jupyter_notebooks/pynq-dpu/a.xmodel": "",
        "/proc/device-tree/model": tree,
        "/proc/mounts": f"/dev/{root} / ext4 rw 0 0\n",
        "/bin/xmutil": f"#!/bin/sh\necho FRU Board Product Name: {carrier}\n",
    }
    facts = await facts_of("kria" if expected else "zynqmp", files)
    assert (facts.model and facts.model.id) == expected
    assert Machine(facts.prefix).is_kria_on_ubuntu == bool(expected)
    if expected:
        assert (facts.platform.ubuntu, facts.platform.home) == ("24.04", "/srv/ada")
        assert facts.platform.notebooks == "/home/ada/jupyter_notebooks/pynq-dpu"


def test_a_fingerprint_with_no_name_gets_one():
    line = "core = {0} fingerprint = 0x101000016010406 batch = 1 full_cu_name=DPUCZDX8G:D_{0}\n"
    found = parse_query(line.format(0) + line.format(1))
    assert (found.arch, found.cores) == ("DPUCZDX8G_ISA1_B3136", 2)
