"""The whole job from Windows: from a download to a card's file, and from set-up to a show."""

import asyncio
import contextlib
import gzip
import json
import subprocess
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from demos.sim import simulated_board
from tests import support
from tests.assets.server import Server
from tests.demos.ready.images import BOOT_MIB, board_image, opened_card
from tests.demos.rig import avi
from tests.demos.run.models import network_file
from tests.demos.show.folder import booth_folder
from tests.flasher.kit import zipped
from tests.rig.fixtures import MIB
from tests.windows.wine import command, dpudeck, run, succeeds, windows_path

SHOW = """title = "Stand 4 – Zürich"
[[boards]]
name = "Left"
address = "{address}"
demos = ["adas_detection", "facedetect"]
"""
ROLE = r"""[[boards]]
name = "{}"
address = "{}"
demos = ["adas_detection", {{ demo = "facedetect", source = 'my clips\Straße.avi' }}]
"""
# Windows tells a program of a console's events by calling CtrlRoutine in a new thread.
CLOSED_WINDOW = """
import ctypes, os, sys, threading, time
from tui.cli.main import main
def close(sign):
    while not os.path.exists(sign):
        time.sleep(0.05)
    ctypes.windll.kernelbase.CtrlRoutine(2)
threading.Thread(target=close, args=[sys.argv.pop(1)], daemon=True).start()
main()
"""
APP = str(Path(__file__).with_name("drive_app.py"))

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return board_image(tmp_path_factory.mktemp("image"), "u96v2")


@pytest.fixture
def server(image, tmp_path, monkeypatch):
    """Serves the image in a zip that has a second file."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = {"README.txt": "Hello", "board.img": image.read_bytes()}
    server = Server(zipped(tmp_path / "served.zip", files).read_bytes())
    yield server
    server.stop()


def test_fetch_check_and_a_ready_image_file(server, tmp_path, monkeypatch):
    server.drops = [len(server.data) // 2]
    assert succeeds("fetch", server.url(), "--md5", server.md5).result["md5"] == server.md5
    assert dpudeck("fetch", server.url(), "--md5", "0" * 32).status == 3
    monkeypatch.setenv("DPUDECK_NEW_PASSWORD", "a secret for root")
    (show := tmp_path / "booth.toml").write_text(SHOW.format(address="left"))
    ready = "--show", show, "--lockdown", "--ip", "192.0.2.7/24"
    card = tmp_path / "Zürich 板.img"
    succeeds("flash", server.url(), "--md5", server.md5, "--to-file", card, *ready)
    files = [path for path in opened_card(card, tmp_path / "opened").rglob("*") if path.is_file()]
    assert any(b"192.0.2.7/24" in path.read_bytes() for path in files)
    assert not [path.name for path in files if "\\" in path.name]
    assert [saved["name"] for saved in succeeds("boards").result["boards"]] == ["left"]
    succeeds("clean", "--all", "--yes")
    assert not list((tmp_path / "cache").rglob("*.zip"))


@pytest.mark.parametrize("packing", ["gz", "tar.xz"])
def test_other_packings_give_the_same_image(packing, image, tmp_path):
    packed, copy = tmp_path / f"board.{packing}", tmp_path / "copy.img.gz"
    if packing == "gz":
        packed.write_bytes(gzip.compress(image.read_bytes(), 1))
    else:
        with tarfile.open(packed, "w:xz", preset=0) as archive:
            archive.add(image, image.name)
    succeeds("flash", packed, "--to-file", copy)
    assert gzip.decompress(copy.read_bytes()) == image.read_bytes()


def drive_app(*words):
    done = run("run", APP, *words)
    print(done.out)
    assert done.status == 0, done.err


def test_a_newcomer_goes_from_a_download_to_a_demo(server, image, board, tmp_path):
    run("com", 9, board["serial"])
    drive_app("newcomer", server.url(), server.md5, tmp_path)
    etcher, imager = (json.loads((tmp_path / name).read_text()) for name in ("etcher", "imager"))
    [copy] = etcher["arguments"]
    assert copy.startswith(windows_path(tmp_path)) and etcher["size"] == image.stat().st_size
    assert (imager["arguments"][0], imager["arguments"][2:]) == ("--repo", [copy])
    assert not list(tmp_path.rglob("card.img"))


def test_the_wizard_opens_a_writer_on_each_ready_file(server, tmp_path):
    drive_app("ready_cards", server.url(), server.md5, tmp_path)
    for name in ("a", "b"):
        given = json.loads((tmp_path / f"etcher-{name}").read_text())["arguments"]
        assert given == [windows_path(tmp_path / f"{name}.img.gz")]


async def test_a_show_file_becomes_three_playing_boards(image, tmp_path, monkeypatch):
    """No password is given: the cards hold the laptop's key."""
    (tmp_path / "my clips").mkdir()
    (tmp_path / "my clips/Straße.avi").write_bytes(avi(640, 360))
    show, names = tmp_path / "booth.toml", ("Left", "Mitte", "Right")
    async with contextlib.AsyncExitStack() as stack:
        sims = [await stack.enter_async_context(simulated_board()) for _ in names]
        roles = (ROLE.format(name, sim.ssh) for name, sim in zip(names, sims, strict=True))
        show.write_text('title = "Zürich"\n' + "".join(roles), "utf-8-sig", newline="\r\n")
        files = [word for name in names for word in ("--to-file", tmp_path / f"{name}.img")]
        await asyncio.to_thread(succeeds, "flash", image, "--show", show, *files)
        for name, sim in zip(names, sims, strict=True):
            await asyncio.to_thread(first_boot, sim, tmp_path / f"{name}.img")
        boards = (await asyncio.to_thread(succeeds, "status", "--all")).result["boards"]
        assert [(b["running"], b["fault"]) for b in boards] == [("adas_detection", None)] * 3
        await asyncio.to_thread(drive_app, "booth", show)


def first_boot(sim, card):
    """Does what the card's hook would. A simulated board has its files below a prefix."""
    folder = sim.root / "media/sd-mmcblk0p1/dpudeck"
    opened_card(card, card.with_suffix("")).rename(folder)
    playlist = folder / "playlist.json"
    playlist.write_text(playlist.read_text().replace('"/', f'"{sim.root}/'))
    for path in (folder, *folder.iterdir()):
        path.chmod(0o777)
    words = (
        "shell",
        "--board",
        sim.serial,
        "-c",
        f"python3 {folder}/first-boot.pyz {sim.root} mmcblk0",
    )
    linux = {f"XDG_{name}_HOME": str(card.with_suffix("")) for name in ("CONFIG", "STATE")}
    assert support.dpudeck(*words, env=linux).status == 0


def test_every_screen_opens(board):
    drive_app("screens")


def test_set_up_run_show_and_bench(board, tmp_path):
    succeeds("setup")
    succeeds("doctor")
    run("com", 9, board["serial"])
    for link in (board["ssh"], "COM9"):
        assert succeeds("run", "adas_detection", "--seconds", 5, "--board", link).events("rate")
    (show := tmp_path / "booth.toml").write_text(SHOW.format(address=board["ssh"]))
    tiles = succeeds("show", show, "--seconds", 40).events("board")
    assert any(tile["state"] == "running" and tile["rate"] for tile in tiles)
    succeeds("show", show, "--export", tmp_path / "day.html", "--stop")
    assert "Stand 4 – Zürich" in (tmp_path / "day.html").read_text()
    measured = succeeds("bench", "facedetect", "--seconds", 10, "-o", tmp_path / "bench.csv")
    assert measured.events("measurement")
    assert b"\r\r" not in (tmp_path / "bench.csv").read_bytes()


def test_files_go_to_the_board_and_come_back(board, tmp_path):
    (tmp_path / "clips/inner").mkdir(parents=True)
    (tmp_path / "clips/inner/é.bin").write_bytes(data := bytes(range(256)) + b"\r\n\x1a")
    succeeds("put", tmp_path / "clips")
    succeeds("get", "clips", tmp_path / "back")
    assert (tmp_path / "back/inner/é.bin").read_bytes() == data
    succeeds("put", tmp_path / "clips/inner/é.bin", "one\\two\\")
    succeeds("shell", "-c", "test -f one/two/é.bin")
    succeeds("bundle", "-o", tmp_path / "bundle.zip")


@pytest.mark.parametrize("names", ["README readme", "ok log-12:00.txt", "ok aux.c", "ok ok."])
def test_names_that_windows_cannot_keep_are_refused_before_any_copy(names, board, tmp_path):
    succeeds("shell", "-c", f"rm -rf odd; mkdir odd; cd odd; touch {names}")
    done = dpudeck("get", "odd", tmp_path / "odd", "--json")
    assert (done.status, done.result["error"]["kind"]) == (3, "bad-name")
    assert not (tmp_path / "odd").exists()


def test_closing_the_window_stops_the_demo(board, tmp_path):
    words = command(
        "run", "-c", CLOSED_WINDOW, tmp_path / "close", "run", "adas_detection", "--json"
    )
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as running:
        assert any(b'"rate"' in line for line in running.stdout)
        (tmp_path / "close").touch()
        assert b'"interrupted"' in running.stdout.read()
    assert succeeds("status").result["running"] is None


def test_a_booth_is_handed_to_another_laptop(board, tmp_path, monkeypatch):
    succeeds("boards", "--save", "left", "--board", board["ssh"])
    (show := tmp_path / "booth.toml").write_text(SHOW.format(address="left"))
    succeeds("handover", "export", show, "-o", tmp_path / "booth.zip", "--with-key")
    (tmp_path / "colleague/dpudeck").mkdir(parents=True)
    monkeypatch.setenv("XDG_CONFIG_HOME", windows_path(tmp_path / "colleague"))
    succeeds("handover", "import", tmp_path / "booth.zip", tmp_path / "booth")
    succeeds("show", tmp_path / "booth/booth.toml", "--check")


def test_a_booth_gives_the_card_that_it_would_on_linux(tmp_path):
    show = booth_folder(tmp_path / "Messe Zürich", clip_size=BOOT_MIB * MIB)
    image, playlists = board_image(tmp_path, "kv260"), []
    succeeds("handover", "export", show, "-o", tmp_path / "booth.zip")
    succeeds("handover", "import", tmp_path / "booth.zip", tmp_path / "taken")
    for name, flash, file in (
        ("windows", succeeds, tmp_path / "taken/booth.toml"),
        ("linux", support.dpudeck, show),
    ):
        card = tmp_path / f"{name}.img"
        flash("flash", image, "--show", file, "--name", "Left", "--to-file", card, "--yes")
        playlists.append((opened_card(card, tmp_path / name) / "playlist.json").read_text())
    assert playlists[0] == playlists[1] and "street.webm" in playlists[0]


async def test_a_model_and_a_script_of_the_users(tmp_path, monkeypatch):
    (app := tmp_path / "Meine App/lib").mkdir(parents=True)
    model = network_file(app.parent)
    (labels := tmp_path / "names.txt").write_text("Hut\nTür\nKopf\n", "utf-16", newline="\r\n")
    Image.new("RGB", (300, 200)).save(app / "Straße.png")
    (app / "part.py").write_text("WORD = 'grüß'\n", "utf-8", newline="\r\n")
    (script := app.parent / "infer.py").write_text("from lib.part import WORD; print(WORD)")
    await asyncio.to_thread(succeeds, "inspect", model, "--labels", labels, "--write")
    async with simulated_board() as sim:
        monkeypatch.setenv("DPUDECK_PASSWORD", sim.password)
        words = "run", model, "--source", app, "--save", tmp_path / "out", "--board", sim.ssh
        await asyncio.to_thread(succeeds, *words)
        done = await asyncio.to_thread(succeeds, "run", script, "--board", sim.ssh)
    line = json.loads((tmp_path / "out/results.jsonl").read_text())
    assert (tmp_path / "out" / line["picture"]).name == "Straße.png.jpg"
    assert {it["label"] for it in line["found"]} <= {"Hut", "Tür", "Kopf"} and line["found"]
    assert json.dumps("grüß") in done.out
