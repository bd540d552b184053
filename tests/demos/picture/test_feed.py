"""When a simulated board is grabbed, what is said when it is not, and `look`."""

import asyncio
import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from assets.core.errors import DeckError
from assets.core.events import ignore
from demos.agent.tasks.capture import FRAME_HEADING, StreamPart, take_parts
from demos.agent.tasks.grab import ANSWER_HEADING
from demos.board.picture_file import decode
from demos.run import watch
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.sim import scenes, simulated_board
from tests.demos.picture.watching import grabbing, watching
from tests.demos.rig import command, connected
from tests.support import dpudeck, until
from tui.text.blocks import picture_cells

GSTREAMER = ["gst-launch"]


def of_size(*size):
    return lambda picture: decode(picture.jpeg).size == size


@pytest.mark.slow
async def test_one_grab_serves_all_watchers_and_none_runs_in_a_benchmark(monkeypatch):
    async with connected(monkeypatch, model="uz3eg") as (sim, board):
        runner = Runner(board)
        await runner.start(Choice("facedetect"))
        async with watching(board.picture) as seen:
            first = await seen.next("live", of_size(320, 240))
            await seen.next("live", lambda picture: picture.jpeg != first.jpeg)
            async with watching(board.picture, "large"):
                await seen.next("live", of_size(640, 480))
                await grabbing(sim, 1, GSTREAMER)
            await runner.start(Choice("segmentation", mode="1280x720"))
            await seen.next("live", of_size(320, 180))

            await runner.start(Choice("facedetect_benchmark", seconds=600))
            await seen.next("measuring")
            await grabbing(sim, 0, GSTREAMER)
            look = await command(sim, "look", "-o", sim.root / "tmp/no.png")
            assert look.status == 3 and "benchmark" in look.result["error"]["fix"]
            # Between a benchmark's runs too.
            async with runner.interlude(ignore):
                await runner.start(Choice("facedetect"))
                await runner.stop_own()
                for _ in range(2):
                    await seen.next("measuring")
            await seen.next("live")
        await grabbing(sim, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "faults"), [("ssh", ["ssh-drop", "ssh-stall", "reboot"]), ("serial", ["reboot"])]
)
async def test_a_picture_says_that_it_has_stopped_and_comes_back(monkeypatch, link, faults):
    async with connected(monkeypatch, link, model="uz3eg") as (sim, board):
        following = asyncio.create_task(watch.follow(Runner(board), ignore, lambda _: False))
        async with watching(board.picture) as seen:
            await seen.next("live")
            for fault in faults:
                stopped = asyncio.create_task(seen.next("stopped"))
                await sim.inject(fault)
                await stopped
                picture = await seen.next("live")
        following.cancel()
        assert decode(picture.jpeg).width == (160 if link == "serial" else 320)
        await grabbing(sim, 0)
        await until(lambda: not list(sim.root.glob("run/dpudeck-*")))


@pytest.mark.slow
async def test_a_viewer_who_keeps_switching_starts_one_grab(monkeypatch):
    async with connected(monkeypatch, model="uz3eg") as (sim, board):
        started = set()
        for size in ["large", "small"] * 5:
            async with watching(board.picture, size) as seen:
                await seen.next("live")
            started |= {pid for pid, line in (await sim.processes()).items() if "gst-la" in line}
        assert len(started) == 1


@pytest.mark.slow
async def test_a_still_waits_while_the_serial_line_has_other_work(monkeypatch):
    async with connected(monkeypatch, "serial", model="uz3eg") as (sim, board):
        await board.link.run("true")
        waiting = asyncio.create_task(board.link.exchange_when_idle("echo still >>order", b""))
        for _ in range(5):
            await board.link.run("echo command >>order")
        await waiting
        assert (sim.root / "home/root/order").read_text().split() == ["command"] * 5 + ["still"]


@pytest.mark.slow
async def test_look_saves_a_picture_or_a_recording_or_says_why_not(tmp_path):
    png, gif = tmp_path / "my monitor.PNG", tmp_path / "clip.gif"
    async with simulated_board("uz3eg", ["no-monitor"]) as sim:
        assert (await command(sim, "run", "adas_detection", "--detach")).status == 0
        saved = (await command(sim, "look", "-o", png)).result
        assert (saved["path"], saved["simulated"]) == (str(png), True)
        assert Image.open(png).size == (saved["width"], saved["height"]) == (1024, 768)

        saved = (await command(sim, "look", "--seconds", 2, "-o", gif)).result
        with Image.open(gif) as film:
            lengths = [film.seek(n) or film.info["duration"] for n in range(film.n_frames)]
        assert 1 < len(lengths) <= saved["frames"] and sum(lengths) == pytest.approx(2000, abs=200)

        assert (await command(sim, "look", "-yo", png, link="serial")).result["width"] == 320
        before = png.read_bytes()
        await sim.inject("no-x")
        assert (await command(sim, "look", "-yo", png)).result["error"]["kind"] == "no-display"
        await sim.inject("no-ximagesrc")
        error = (await command(sim, "look", "-yo", png)).result["error"]
        assert error["kind"] == "no-screenshot-tool"
        assert 'no element "ximagesrc"' in error["message"] and "OpenCV: " in error["message"]
        assert png.read_bytes() == before
        await grabbing(sim, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "look -o a.gif",
        "look -s 5 -o a.png",
        "look -s 61",
        "look --web -o a.png",
        "run facedetect --web --detach",
    ],
)
def test_a_mistake_is_told_before_a_board_is_reached(line, tmp_path):
    run = dpudeck(*line.split(), "--board", "no-such-board", "--json", cwd=tmp_path)
    assert run.status == 2 and "no-such-board" not in run.out


@pytest.mark.parametrize(
    "program", ["test_video_facedetect", "pose_detection", "segmentation", "resnet50", "demo", "x"]
)
def test_each_simulated_scene_moves_and_is_marked(program):
    one, other = (decode(scenes.draw(program, 640, 480, turn)) for turn in (0, 0.3))
    assert one != other
    assert one.getpixel((508, 444)) == pytest.approx((0xF2, 0xB8, 0x4B), abs=25)


def parts_of(pieces, heading):
    unread, found = bytearray(), []
    for piece in pieces:
        unread += piece
        found += take_parts(unread, heading)
    return found, unread


@pytest.mark.parametrize(
    ("heading", "form", "kind"),
    [
        (ANSWER_HEADING, b"picture=no-x,%d\n", "no-x"),
        (FRAME_HEADING, b"--b\r\nContent-Type: a\r\nContent-Length: %d\r\n\r\n", "Content-Length"),
    ],
)
@given(st.lists(st.binary(max_size=40), max_size=5), st.binary(max_size=20), st.integers(1, 50))
def test_parts_are_found_however_they_are_cut_and_whatever_lies_between(
    heading, form, kind, bodies, noise, length
):
    bodies = [body + form % 3 for body in bodies]
    stream = b"".join(noise + form % len(body) + body for body in bodies)
    pieces = (stream[start : start + length] for start in range(0, len(stream), length))
    assert parts_of(pieces, heading)[0] == [StreamPart(kind, body) for body in bodies]


def test_a_capture_that_prints_no_frames_fills_no_memory():
    noise = [b"Content-Length: 99999999\r\n\r\n" * 1000] * 100
    assert parts_of(noise, FRAME_HEADING) == ([], noise[0][-2000:])


@given(st.integers(0, 3000), st.binary(max_size=4))
def test_a_damaged_frame_is_a_picture_or_an_error_in_words(place, damage):
    file = io.BytesIO()
    Image.effect_mandelbrot((64, 48), (-2, -1, 1, 1), 9).save(file, "JPEG")
    with contextlib.suppress(DeckError):
        assert decode(file.getvalue()[:place] + damage).mode == "RGB"


@given(st.integers(1, 90), st.integers(1, 60), st.integers(1, 40), st.integers(1, 20))
def test_a_preview_fits_its_room_and_keeps_the_colour(width, height, columns, lines):
    Image.new("RGB", (width, height), (1, 128, 255)).save(file := io.BytesIO(), "JPEG")
    cells = picture_cells(file.getvalue(), columns, lines)
    assert len(cells) <= lines and all(len(row) <= columns for row in cells)
    for colour in {colour for row in cells for cell in row for colour in cell}:
        assert colour == pytest.approx((1, 128, 255), abs=4)
