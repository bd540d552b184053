"""Finding the bitstream and the power sensor, on a tree of files."""

import pytest

from demos.agent import dpu
from demos.agent.machine import Machine
from demos.agent.protocol import PLATFORM_FILE

KRIA = {PLATFORM_FILE: '{"format": 1, "dpu_app": "kv260-benchmark-b4096"}'}
COUNTER = {"/sys/bus/platform/devices/axi:zyxclmm_drm/kds_custat_raw": ""}


@pytest.fixture
def machine_with(tmp_path):
    def machine(files):
        for name, text in {"/proc/uptime": "500.0 0", **files}.items():
            path = tmp_path / name[1:]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return Machine(str(tmp_path))

    return machine


def test_a_missing_bitstream_is_replaced_by_the_one_on_the_boot_card(machine_with):
    files = {
        "/etc/vart.conf": "firmware: /media/sd-mmcblk0p1/dpu.xclbin\n",
        "/proc/cmdline": "root=/dev/mmcblk1p2",
        "/media/a-stick/dpu.xclbin": "",
        "/media/sd-mmcblk1p1/dpu.xclbin": "",
    }
    assert dpu.other_xclbin(machine_with(files)) == "/media/sd-mmcblk1p1/dpu.xclbin"
    assert dpu.other_xclbin(machine_with({"/media/sd-mmcblk0p1/dpu.xclbin": ""})) == ""


@pytest.mark.parametrize(
    ("listing", "loaded"),
    [
        ("kv260-benchmark-b4096 XRT_FLAT (0+0) 0,\n k26-starter-kits XRT_FLAT (0+0) -1", None),
        ("kv260-benchmark-b4096 XRT_FLAT (0+0) -1\n my-own-app XRT_FLAT (0+0) 0,", None),
        ("kv260-benchmark-b4096 FLAT -1\n k26-starter-kits FLAT 0,", "kv260-benchmark-b4096"),
        ("  kv260-dpu XRT_FLAT 1\n base XRT_FLAT 0", None),
        ("  kv260-dpu XRT_FLAT 0\n base XRT_FLAT 1", "kv260-dpu"),
    ],
)
def test_a_kria_app_is_loaded_only_if_none_is(machine_with, monkeypatch, listing, loaded):
    calls = []
    monkeypatch.setattr(dpu, "call", lambda *argv, timeout: calls.append(argv) or (0, listing))
    dpu.await_bitstream(machine_with(KRIA | COUNTER))
    changes = [argv[1:] for argv in calls if argv[1] != "listapps"]
    assert changes == ([("unloadapp",), ("loadapp", loaded)] if loaded else [])


@pytest.mark.parametrize("bus", [6, 9])
def test_a_rail_is_found_on_whichever_bus_it_has(machine_with, bus):
    files = {}
    for address, watts in (("0043", 2), ("0044", 5)):
        stem = f"/sys/bus/i2c/devices/{bus}-{address}/hwmon/hwmon3/power8"
        files |= {f"{stem}_label": "pout4\n", f"{stem}_input": f"{watts}000000\n"}
    assert machine_with(files).power("6-0043/pout4") == 2


def test_a_power_sensor_is_found_by_its_name(machine_with):
    files = {}
    for number, name in enumerate(["ams", "ina226_u7", "ina226_u79"]):
        folder = f"/sys/class/hwmon/hwmon{number}"
        files |= {f"{folder}/name": f"{name}\n", f"{folder}/power1_input": f"{number}000000\n"}
    machine = machine_with(files)
    rails = ("ina226_u79", "ina226", "ina260_u14", "")
    assert [machine.power(rail) for rail in rails] == [2, 1, None, None]
