"""KV260, ZCU102 and ZCU104 on the simulator."""

import io
import shutil
import tarfile

import pytest

from assets.catalog.loading import catalog_files
from assets.core.events import Note, Step
from assets.files.paths import config_dir
from demos.board import clips
from demos.board.board import open_board
from demos.link.port import Port
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.sim import simulated_board, system
from tests.assets.server import Server
from tests.demos.rig import connected, watch_until, working
from tests.demos.sim.probes import stays_lit
from tests.pilot import see
from tests.support import dpudeck, until
from tui.app import DeckApp
from tui.widgets.board_picker import BoardPicker

pytestmark = pytest.mark.slow

FRESH_CARD = ["no-clips", "no-images", "no-lists"]
RUNTIME = {
    "./images/001.jpg": b"picture",
    "./adas_detection/video/adas.avi": b"avi",
    "./adas_detection/video/adas.webm": b"webm",
    "./adas_detection/adas_detection": b"not the program",
}
LIBRARY = {"samples/facedetect/test_performance_facedetect.list": b"sample_facedetect.jpg\n"}


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def downloads():
    """The shipped platforms, with the two archives on loopback."""
    runtime, library = Server(packed(RUNTIME)), Server(packed(LIBRARY))
    text = catalog_files("platforms.toml")[0].read_text()
    for server, name in ((runtime, "vitis_ai_runtime"), (library, "vitis_ai_library")):
        link = f"https://www.xilinx.com/bin/public/openDownload?filename={name}"
        text = text.replace(link, server.url(f"/card.zip?filename={name}"))
    assert "xilinx.com" not in text
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "platforms.toml").write_text(text)
    yield runtime, library
    runtime.stop()
    library.stop()


def steps(events):
    return {event.name: event for event in events if isinstance(event, Step)}


async def install(board):
    events = []
    await clips.install(board.shell, events.append)
    return steps(events)[clips.STEP]


async def test_a_new_kv260_gets_its_clips_offline_and_resumes_a_show(downloads, monkeypatch):
    assert len(dpudeck("fetch", "kv260", "--clips", "--json").result["clips"]) == 2
    for server in downloads:
        server.status = 404
    async with connected(monkeypatch, faults=FRESH_CARD, model="kv260") as (sim, board):
        await board.setup()
        runner, adas = Runner(board), Choice("adas_detection")
        assert "dpudeck setup" in (await runner.inventory()).lack(adas).fix
        assert (await install(board)).detail == "installed"
        assert (await install(board)).detail == "on the card"
        folder = sim.root / "home/root/Vitis-AI/examples/vai_runtime/adas_detection"
        assert [clip.name for clip in folder.glob("video/*")] == ["adas.webm"]

        shutil.rmtree(sim.root / "usr/share/vitis_ai_library/models/inception_v1")
        runner = Runner(board)
        inventory = await runner.inventory()
        assert inventory.why_not(Choice("inception_v1_mt_py")) is None
        assert inventory.why_not(Choice("yolov6")) is None
        assert inventory.why_not(Choice("ppdemo")) == "it is not part of this image"
        assert "resnet50_acc" not in inventory.own_models
        await runner.play([adas], resume=True)
        status = await watch_until(board, lambda now: working(now) and now.power)
        assert status.power_label == "module supply"
        assert not list(sim.root.glob("etc/init.d/dpudeck*"))
        await sim.inject("overheating")
        await watch_until(board, lambda now: "90 °C" in (now.alarm or ""))

        await sim.power_cut()
        await sim.power_on()
        await sim.settled()
        await until(lambda: system.runs(sim.root))
        assert system.runs(sim.root)[0]["program"] == "adas_detection"
        await until(lambda: stays_lit(sim.root))


async def test_an_archive_that_is_unfit_is_a_warning_and_writes_nothing(downloads, monkeypatch):
    runtime, _ = downloads
    async with connected(monkeypatch, faults=FRESH_CARD, model="zcu102@2.5") as (sim, board):
        await board.setup()
        assert (await board.query_dpu()).dpu.cores == 3
        vart = sim.root / "home/root/Vitis-AI/examples/VART"
        whole = packed(RUNTIME)
        for data, cause in (
            (packed({**RUNTIME, "../../../planted": b"x"}), "outside its folder"),
            (packed({str(sim.root / "planted"): b"x"}), "outside its folder"),
            (whole[:-30], "damaged"),
            (whole[:-8] + bytes(8), "CRC"),
        ):
            runtime.data = data
            step = await install(board)
            assert (step.state, cause in step.detail) == ("warning", True), step
        runtime.data = whole
        with monkeypatch.context() as patch:
            patch.setattr(clips, "KEEP_FREE", shutil.disk_usage(sim.root).total)
            assert "free" in (await install(board)).detail
        assert not [*sim.root.rglob("planted"), *vart.glob("images")]

        (vart / "adas_detection/video").rmdir()
        (vart / "adas_detection/video").symlink_to(sim.root / "etc")
        assert "outside" in (await install(board)).detail
        assert not (sim.root / "etc/adas.webm").exists()
        (vart / "adas_detection/video").unlink()
        assert (await install(board)).state == "done"
        assert (vart / "adas_detection/video/adas.webm").read_bytes() == b"webm"


async def test_over_serial_a_renamed_zcu104_is_told_what_it_lacks(downloads, monkeypatch):
    faults, typed, write = [*FRESH_CARD, "wrong-xclbin-path", "no-xset"], [], Port.write
    monkeypatch.setattr(Port, "write", lambda port, data: typed.append(data) or write(port, data))
    async with connected(monkeypatch, "serial", faults, "zcu104") as (sim, board):
        (sim.root / "etc/hostname").write_text("left\n")
        await board.reboot()
        assert b"root\r" not in typed
        events = []
        await board.setup(events.append)
        assert "zcu104-left" in steps(events)["Hostname"].fix
        assert "may blank" in steps(events)["Display"].detail
        (note,) = (event.text for event in events if isinstance(event, Note))
        assert "/run/media/mmcblk0p1/dpu.xclbin" in note
        step = await install(board)
        assert (step.state, "facedetect" in step.fix) == ("warning", True)
        await Runner(board).start(Choice("facedetect"))
        assert "may blank" in " ".join((await watch_until(board, working)).notes)
    assert [server.sent for server in downloads] == [0, 0]


async def test_the_wizard_moves_from_serial_to_ssh_for_the_clips(downloads, monkeypatch):
    app = DeckApp()
    async with (
        simulated_board("zcu102", FRESH_CARD) as sim,
        app.run_test(size=(80, 24)) as pilot,
    ):
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        async with open_board(sim.ssh) as board:
            await board.setup()
        await see(app, "Which board do you have?")
        await pilot.press("6")
        await see(app, "Where is the board?")
        app.screen.query_one(BoardPicker).connect(sim.serial)
        await until(lambda: app.focused and app.focused.id == "over-ssh", 180)
        await pilot.press("enter")
        await see(app, "Enter starts a demo")
        assert not app.session.board.link.serial
        assert list(sim.root.glob("home/root/Vitis-AI/examples/vai_runtime/*/video/adas.webm"))
