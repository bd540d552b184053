"""The picture of a real 16-bit X server, through real GStreamer or OpenCV."""

import contextlib
import subprocess
import sys
import time

import psutil
import pytest

from demos.agent.tasks.capture import take_parts
from demos.agent.tasks.grab import ANSWER_HEADING
from demos.board.board import open_board
from demos.board.picture_file import decode
from tests.demos.link.real_screen import real_screen
from tests.demos.link.real_server import PASSWORD, real_server
from tests.demos.picture.watching import watching
from tests.support import until

pytestmark = pytest.mark.slow

COLOURS = {"#000000": (0, 0, 0), "#ff8200": (255, 130, 0), "#ffffff": (255, 255, 255)}


def shows(jpeg, colour):
    return all(abs(a - b) <= 8 for a, b in zip(decode(jpeg).getpixel((9, 9)), colour, strict=True))


def grabbers(screen):
    return [
        process
        for process in psutil.process_iter(["name", "environ"])
        if process.info["name"] == "gst-launch-1.0"
        and (process.info["environ"] or {}).get("DISPLAY") == screen.display
    ]


@pytest.mark.parametrize("server", ["sshd", "dropbear"])
async def test_the_stream_is_true_follows_the_mode_and_leaves_nothing(server, monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", PASSWORD)
    with real_screen() as screen:
        async with real_server(server) as (address, root), open_board(address) as board:
            screen.attach(root)
            async with watching(board.picture, "large") as seen:
                for name, colour in COLOURS.items():
                    screen.paint(name)
                    picture = await seen.next("live", lambda it, c=colour: shows(it.jpeg, c))
                assert decode(picture.jpeg).size == (640, 480)
                screen.resize(960, 540)
                await seen.next("live", lambda it: decode(it.jpeg).size == (640, 360))
                (gstreamer,) = grabbers(screen)
                task = gstreamer.parent()
            await until(lambda: not (task.is_running() or grabbers(screen)), 10)


@contextlib.contextmanager
def task_alone(display, path, lease=60):
    setting = f"grab.DISPLAY, grab.LEASE = {display!r}, {lease}"
    code = (
        f"from demos.agent.tasks import grab; {setting}\n"
        "grab.main('', '/none', True, [640, 10, 70], 1)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", code], env={"PATH": path}, **pipes) as task:
        yield task


def answers(task):
    unread, deadline = bytearray(), time.monotonic() + 60
    while data := task.stdout.read(1 << 16):
        unread += data
        for answer in take_parts(unread, ANSWER_HEADING):
            assert time.monotonic() < deadline, "the wanted answer never came"
            yield answer
            task.stdin.write(b"640 10 70\n")
    raise AssertionError(f"the task ended: {unread}")


def test_with_no_gstreamer_opencv_takes_the_picture():
    with real_screen() as screen, task_alone(screen.display, "/none") as task:
        frames = (answer.body for answer in answers(task) if answer.kind == "frame")
        for name, colour in COLOURS.items():
            screen.paint(name)
            assert decode(next(it for it in frames if shows(it, colour))).size == (640, 480)
        screen.resize(960, 540)
        assert any(decode(jpeg).size == (640, 360) for jpeg in frames)


@pytest.mark.parametrize("path", ["/usr/bin", "/none"], ids=["GStreamer", "OpenCV"])
def test_an_x_server_that_ends_is_named_as_the_cause(path):
    with contextlib.ExitStack() as running:
        screen = running.enter_context(real_screen())
        with task_alone(screen.display, path) as task:
            kinds = (answer.kind for answer in answers(task))
            assert "frame" in kinds
            running.close()
            assert next(kind for kind in kinds if kind not in ("frame", "waiting")) == "no-x"


async def test_the_task_ends_by_itself_when_the_laptop_falls_silent():
    with real_screen() as screen, task_alone(screen.display, "/usr/bin", lease=3) as task:
        await until(lambda: grabbers(screen))
        assert task.wait(30) == 0
        assert not grabbers(screen)
