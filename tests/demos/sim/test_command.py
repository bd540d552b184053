import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from assets.files.paths import config_dir
from demos.sim import system
from demos.sim.faults import MACHINE_FAULTS
from tests.demos.sim.probes import PROMPT, Wire, run
from tests.support import DPUDECK, dpudeck


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
async def test_it_serves_a_board_until_it_is_stopped(ending):
    command = [DPUDECK, "sim", "UltraZed-EV", "--fault", "Bracketed_Paste", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as served:
        try:
            ready = json.loads(served.stdout.readline())
            assert list(ready) == ["event", "serial", "ssh", "password"]
            assert ready["event"] == "ready"
            assert await run(SimpleNamespace(**ready), "echo $((6 * 7))") == "42"
            with contextlib.closing(Wire(ready["serial"])) as wire:
                await wire.send("\r")
                assert b"\x1b[?2004hroot@uz7ev" in await wire.expect(PROMPT)
        finally:
            os.killpg(served.pid, ending)
        assert json.loads(served.stdout.read()) == {"event": "result", "ok": True}
    assert served.returncode == 0
    assert not Path(ready["serial"]).parent.exists()


@pytest.mark.parametrize(
    ("words", "hint"), [(["--fault", "lost-byte"], "'lost-bytes'"), (["uz7"], "'uz7ev'")]
)
def test_an_unknown_name_gets_a_suggestion(words, hint):
    done = dpudeck("sim", *words, "--json")
    assert done.status == 2
    assert hint in done.result["error"]["fix"]


def test_every_fault_is_listed_once_and_those_of_the_machine_are_in_the_manual():
    listed = [fault["name"] for fault in dpudeck("sim", "--list-faults", "--json").result["faults"]]
    assert listed == [*MACHINE_FAULTS, *system.FAULTS]
    manual = (Path(__file__).parents[3] / "docs/reference/simulator.md").read_text()
    assert [name for name in MACHINE_FAULTS if f"`{name}`" not in manual] == []


@pytest.mark.slow
async def test_with_control_it_takes_faults_and_the_power_button_from_its_input():
    command = [DPUDECK, "sim", "--fault", "unpowered", "--control", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as served:
        try:
            with contextlib.closing(Wire(json.loads(served.stdout.readline())["serial"])) as wire:
                assert await wire.stays_silent()
                served.stdin.write(b"\xef\xbb\xbfstuck-uboot\r\n\r\nclear stuck-uboot\r\npanik\r\n")
                served.stdin.write(b"password-login\nPower-On\n")
                served.stdin.flush()
                steps = [json.loads(served.stdout.readline()) for _ in range(5)]
                assert [step["state"] for step in steps] == [
                    "done",
                    "done",
                    "failed",
                    "done",
                    "done",
                ]
                assert "'panic'" in steps[2]["fix"]
                await wire.expect(rb"login: ")
        finally:
            served.terminate()
        assert served.wait() == 0


@pytest.mark.slow
@pytest.mark.parametrize("mhz", [300, 0])
def test_a_board_and_a_platform_of_the_users_own_play_a_demo(mhz):
    config_dir().mkdir(parents=True)
    (config_dir() / "platforms.toml").write_text(
        '[[platforms]]\nid = "own"\nrelease = "3.5"\ninit = "systemd"\nmodels = "/opt/models"\n'
    )
    (config_dir() / "boards.toml").write_text(
        '[[boards]]\nid = "mine"\nname = "Mine"\nhostname = "mine"\nplatform = "own"\n'
        'dpu_app = "carrier"\ncore_rail = "6-0043/vout"\nimage.url = "http://localhost/a"\n'
        f'dpu = {{ arch = "B1024", fingerprint = 0x101000056010402, cores = 1, mhz = {mhz} }}\n'
    )
    done = dpudeck("run", "facedetect", "--board", "sim:mine", "--seconds", "1", "--json")
    assert done.status == 0, done.out
