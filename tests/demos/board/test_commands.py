"""The board commands, as installed."""

import asyncio
import contextlib
import json
import os
import pty
import signal
import subprocess
import termios
import zipfile

import pytest

from assets.catalog.loading import catalog_files
from assets.core.errors import DeckError, Misuse
from assets.core.events import ignore
from assets.files.paths import config_dir
from demos.board import connection, network
from demos.board.board import open_board
from demos.board.lockdown import lock_down, open_doors
from demos.board.network import forget_wifi, join_wifi, supplicant_file
from demos.link.discovery import SerialPort
from demos.link.login import password_file
from demos.sim import simulated_board, system
from tests.demos.rig import command, demo_processes, status_with_a_rate
from tests.support import DPUDECK, dpudeck, until


@pytest.mark.slow
@pytest.mark.parametrize("link", ["serial", "ssh"])
async def test_set_up_and_a_live_rate_for_two_demos(link):
    async with simulated_board() as sim:
        setup = await command(sim, "setup", "--mode", "1280X720", link=link)
        assert setup.result["ok"], setup.out
        assert "1280x720" in (sim.root / "run/standins/mode").read_text()
        assert (sim.root / "var/lib/standins/filesystem-grown").exists()
        for demo, source in (("adas_detection", "DPU job counter"), ("facedetect", "demo")):
            run = await command(sim, "run", demo, "--seconds", "6", link=link)
            rates = run.events("rate")
            assert run.status == 0, run.out
            assert len(rates) > 1
            assert (rates[-1]["unit"], rates[-1]["source"]) == ("fps", source)
            assert rates[-1]["value"] == pytest.approx(system.runs(sim.root)[-1]["fps"], rel=0.3)
            assert await demo_processes(sim) == []


@pytest.mark.slow
async def test_a_detached_demo_runs_on_through_status_doctor_and_bundle(tmp_path):
    async with simulated_board("uz7ev", ["stubborn"]) as sim:
        assert (await command(sim, "status")).result["running"] is None
        assert not (sim.root / "home/root/.dpudeck").exists()
        assert (await command(sim, "run", "facedetect", "--detach")).status == 0
        doctor = await command(sim, "doctor")
        assert {check["state"] for check in doctor.result["checks"]} == {"done"}, doctor.out
        assert (await command(sim, "bundle", "-o", tmp_path / "b.zip")).status == 0
        status = await status_with_a_rate(sim)
        assert (status["running"], status["rate"] > 0) == ("facedetect", True)
        assert {"unit", "source", "stale"} < set(status)
        assert len(system.runs(sim.root)) == 1
        assert (await command(sim, "stop")).result["stopped"] == "facedetect"
        assert await demo_processes(sim) == []
        with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
            text = "".join(bundle.read(name).decode() for name in bundle.namelist())
            assert json.loads(bundle.read("doctor.json"))["format"] == 1
        assert "fingerprint" in text
        assert sim.password not in text
        assert "PRIVATE KEY" not in text


@pytest.mark.slow
@pytest.mark.parametrize(("number", "link"), [(signal.SIGINT, "serial"), (signal.SIGHUP, "ssh")])
async def test_an_interrupt_stops_a_foreground_demo(number, link, monkeypatch):
    async with simulated_board() as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        words = ["run", "facedetect", "--json", "--board", getattr(sim, link)]
        run = await asyncio.create_subprocess_exec(DPUDECK, *words, stdout=subprocess.PIPE)
        while json.loads(await run.stdout.readline())["event"] != "rate":
            pass
        run.send_signal(number)
        last = json.loads((await run.communicate())[0].splitlines()[-1])
        assert (run.returncode, last["error"]["kind"]) == (130, "interrupted")
        assert await demo_processes(sim) == []


@pytest.mark.slow
async def test_a_benchmark_gives_its_final_results():
    async with simulated_board(faults=["quick"]) as sim:
        run = await command(sim, "run", "facedetect_benchmark", "--threads", "1")
    assert set(run.result["results"]) == {"FPS", "E2E_MEAN", "DPU_MEAN"}
    assert run.events("rate")[-1]["source"] == "final result"


@pytest.mark.slow
async def test_the_doctor_names_each_trouble_with_a_fix():
    faults = "old-pmic wrong-xclbin-path no-clips no-monitor usb3-camera card-full overheating"
    async with simulated_board(faults=faults.split()) as sim:
        doctor = await command(sim, "doctor", link="serial")
        assert not (sim.root / "var/lib/standins/pmic-written").exists()
    checks = {check["name"]: check for check in doctor.result["checks"]}
    assert (doctor.status, doctor.result["error"]["kind"]) == (1, "no-go")
    assert [name for name, check in checks.items() if check["fix"]] == [
        *("xclbin", "Models and clips", "Monitor", "Camera", "Free space", "Temperature"),
        "PMIC firmware",
    ]
    assert "chapter 14" in checks["PMIC firmware"]["fix"]
    assert "USB 2 hub" in checks["Camera"]["fix"]


@pytest.mark.slow
async def test_the_doctor_and_set_up_agree_on_a_wrong_number_of_cores():
    shipped = catalog_files("boards.toml")[0].read_text()
    async with simulated_board() as sim:
        config_dir().mkdir(parents=True, exist_ok=True)
        (config_dir() / "boards.toml").write_text(shipped.replace("cores = 1", "cores = 3"))
        setup, doctor = await command(sim, "setup"), await command(sim, "doctor")
    (check,) = (check for check in doctor.result["checks"] if check["name"] == "DPU")
    assert (setup.status, doctor.status, setup.result["error"]["kind"]) == (1, 1, "wrong-dpu")
    assert (check["state"], check["detail"]) == ("failed", setup.result["error"]["message"])


@pytest.mark.slow
@pytest.mark.parametrize("link", ["serial", "ssh"])
async def test_the_board_used_last_is_passed_over_once_it_has_gone(link, monkeypatch):
    plugged_in = [SerialPort("the console", "", (), "console")]
    monkeypatch.setattr(connection, "serial_ports", lambda: plugged_in)
    async with simulated_board() as sim:
        assert (await command(sim, "status", link=link)).status == 0
        assert connection.default_address() == getattr(sim, link)
    assert connection.default_address() == "the console"
    plugged_in.clear()
    with pytest.raises(Misuse, match="is gone"):
        connection.default_address()


@pytest.mark.slow
async def test_poweroff_goes_on_after_a_failure_and_has_a_result_for_each_board(tmp_path):
    async with simulated_board() as sim:
        run = await command(sim, "poweroff", "--board", tmp_path / "unplugged")
    away, done = run.result["boards"]
    assert (run.status, run.result["error"]["kind"], away["ok"]) == (1, "boards-failed", False)
    assert done == {"name": sim.ssh, "ok": True, "error": None}
    alone = dpudeck("poweroff", "--board", tmp_path / "unplugged", "--json")
    assert alone.result["error"] == away["error"]


@pytest.mark.slow
async def test_a_network_that_turns_the_board_away_leaves_the_earlier_one(monkeypatch):
    async with simulated_board() as sim, open_board(sim.serial) as board:
        await join_wifi(board, "Hall 4", "correct horse", ignore, lock=False)
        assert "default password" in await open_doors(board)
        await sim.inject("wifi-refused")
        monkeypatch.setattr(network, "JOIN_TIME", 1)
        with pytest.raises(DeckError, match="no address from Hall 5") as failure:
            await join_wifi(board, "Hall 5", "mistyped one", ignore)
        assert "earlier network" in failure.value.fix
        await until(lambda: list(sim.root.glob("etc/rc5.d/*wifi")))
        for folder in ("etc", "home/root"):
            stored = (sim.root / folder / "wpa_supplicant.conf").read_bytes()
            assert stored == supplicant_file("Hall 4", "correct horse")


@pytest.mark.slow
async def test_a_locked_board_with_no_network_opens_its_access_point(monkeypatch):
    async with simulated_board() as sim, open_board(sim.serial) as board:
        await lock_down(board, "one of my own")
        await sim.inject("wifi-refused")
        with monkeypatch.context() as short, pytest.raises(DeckError, match="no address"):
            short.setattr(network, "JOIN_TIME", 1)
            await join_wifi(board, "Hall 4", "mistyped one", ignore)
        assert await open_doors(board) == ["access point"]
        assert "psk" not in (sim.root / "etc/wpa_supplicant.conf").read_text()

        await sim.clear("wifi-refused")
        await join_wifi(board, "Hall 4", "correct horse", ignore)
        assert system.password_matches(sim.root, "one of my own")
        await lock_down(board, "one of my own")
        assert await open_doors(board) == []
        # The network is gone at the next boot, which is made to wait 1 s for it.
        await sim.inject("wifi-refused")
        hook = sim.root / "etc/init.d/dpudeck-wifi"
        hook.write_text(hook.read_text().replace(" 60 <", " 1 <"))
        await board.link.run(f"sh -c '. {hook}; wait' hook start")
        assert await open_doors(board) == ["access point"]


@pytest.mark.slow
async def test_a_board_with_no_radio_is_refused_before_any_question():
    async with simulated_board("uz7ev") as sim:
        refused = await command(sim, "wifi", "Hall 4")
    assert (refused.status, refused.result["error"]["kind"]) == (3, "no-wifi")


@pytest.mark.slow
async def test_wifi_is_joined_again_after_a_reboot_and_ssh_is_found_over_serial():
    async with simulated_board() as sim:
        secret = {"DPUDECK_WIFI_PASSWORD": "correct horse"}
        assert (await command(sim, "wifi", "Café's net", env=secret)).status == 3
        joined = await command(sim, "wifi", "Café's net", link="serial", env=secret)
        assert joined.status == 0, joined.out
        steps = [step["name"] for step in joined.events("step")]
        assert steps.index("Services") < steps.index("Wi-Fi")
        assert system.password_matches(sim.root, password_file().load().password)
        assert "horse" not in (sim.root / "home/root/wpa_supplicant.conf").read_text()
        assert (await command(sim, "poweroff", "--reboot", link="serial")).status == 0
        wait = "for n in $(seq 50); do ip -o -4 addr | grep wlan0 && break; sleep 0.2; done"
        assert "inet" in (await command(sim, "shell", "-c", wait)).result["output"]
        moved = await command(sim, "boards", "--save", "left", "--ssh", link="serial")
        assert moved.result["address"] == sim.ssh.replace("root@", "")
        assert moved.result["address"] in moved.result["ssh_addresses"]
        async with open_board(sim.serial) as board:
            assert await open_doors(board) == []
            await forget_wifi(board)
            await lock_down(board, "a new password")
            assert "is back" in await forget_wifi(board)
            await board.reboot()
            assert await open_doors(board) == ["access point"]
        assert not list(sim.root.glob("etc/rc5.d/*wifi"))
        settings = [*sim.root.glob("etc/wpa_supplicant.conf"), *sim.root.glob("home/root/wpa*")]
        assert [path.read_text().count("psk") for path in settings] == [0]
        assert (await command(sim, "poweroff")).status == 0
        async with asyncio.timeout(60):
            while await sim.state() != "off":
                await asyncio.sleep(0.1)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["serial", "ssh"])
async def test_shell_gives_a_terminal_and_hands_it_back(link):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    before, seen = termios.tcgetattr(theirs), bytearray()

    def shows(text):
        with contextlib.suppress(BlockingIOError):
            seen.extend(os.read(ours, 9999))
        return text in seen

    async with simulated_board() as sim:
        env = {**os.environ, "DPUDECK_PASSWORD": sim.password}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        words = ["shell", "--board", getattr(sim, link)]
        shell = await asyncio.create_subprocess_exec(DPUDECK, *words, env=env, **streams)
        await until(lambda: shows(b"# "))
        os.write(ours, b"echo $((6 * 7))-$(hostname)\r")
        await until(lambda: shows(b"42-u96v2"))
        os.write(ours, b"\x1d")
        assert await shell.wait() == 0
    assert termios.tcgetattr(theirs) == before


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("run adas_detecton --board sim:u96v2", "unknown-demo"),
        ("status --board lefft", "unknown-board"),
        ("status --board sim:zcu103", "unknown-model"),
        ("setup --board sim:u96v2 --mode big", "bad-mode"),
        ("run facedetect --board sim:u96v2 --mode big", "bad-mode"),
        ("run facedetect --board sim:u96v2 --seconds 31d", "bad-duration"),
        ("boards --save ssh://x", "bad-name"),
        ("wifi --board sim:u96v2", "usage"),
    ],
)
def test_wrong_usage_is_told_before_any_board_is_touched(words, kind):
    run = dpudeck(*words.split(), "--json")
    assert (run.status, run.result["error"]["kind"]) == (2, kind)
