"""The pages in Chromium, by what a person sees and does."""

import contextlib
import io
import os
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest
from PIL import Image, ImageChops

from demos.sim import scenes
from tests.browser import browse
from tests.demos.link.real_screen import real_screen
from tests.demos.link.real_server import PASSWORD, real_server
from tests.demos.picture.watching import grabbing
from tests.demos.show.booth import programs, turn
from tests.support import need, until
from tests.webui.serving import serving

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1">&amp;'
SCREENS = [(360, 740), (844, 390), (768, 1024), (1024, 768), (1920, 1080), (3840, 2160)]


def picture(tab, number=0):
    """That picture's part of the window, as it is painted."""
    box = tab.evaluate(f"""{{
        const box = document.querySelectorAll(".picture")[{number}].getBoundingClientRect();
        [box.left, box.top, box.right, box.bottom]
    }}""")
    return Image.open(io.BytesIO(tab.screenshot())).convert("RGB").crop(box)


def is_near(pixel, colour):
    return all(abs(a - b) < 12 for a, b in zip(pixel, colour, strict=True))


async def shows(tab, colour, number=0):
    """Waits until that colour fills a twentieth of the picture."""

    def share():
        counts = picture(tab, number).resize((40, 30), Image.Resampling.NEAREST).getcolors(1200)
        return sum(count for count, pixel in counts if is_near(pixel, colour)) / 1200

    await until(lambda: share() > 0.05, interval=0.3)


ROAD = tuple(bytes.fromhex(scenes.CLASSES["road"][1:]))
ROOM = (0x46, 0x59, 0x7C)


@contextlib.asynccontextmanager
async def network(port, link):
    """Stands between the browser and dpudeck, so that a test can take the network away."""
    need("socat")
    ends = [f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr", f"TCP:{urlsplit(link).netloc}"]
    with subprocess.Popen(["socat", *ends], start_new_session=True) as relay:
        try:
            await until(psutil.Process(relay.pid).net_connections)
            yield f"http://127.0.0.1:{port}{urlsplit(link).path}"
        finally:
            os.killpg(relay.pid, signal.SIGKILL)


async def test_a_visitor_sees_the_demo_and_chooses_by_finger_or_key(booth):
    left, right = await booth.board(), await booth.board()
    booth.write(
        (left.ssh, turn("facedetect", talk=MARKUP), "segmentation", "pose_detection"),
        (right.ssh, "segmentation", "resnet50_mt_py"),
        title=MARKUP,
        accent="#e4002b",
        link="https://example.com/stand",
    )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    async with contextlib.AsyncExitStack() as cable, serving("show", booth.path, "--web") as links:
        link = await cable.enter_async_context(network(port, links["visitor_url"]))
        with browse(link) as tab:
            for words in ("frames per second", "SIMULATED", "example.com/stand"):
                tab.see(words)
            assert tab.text.count(MARKUP) == 3 and tab.evaluate("document.title") == MARKUP
            assert Image.open(io.BytesIO(tab.screenshot())).getpixel((3, 3))[:3] == (228, 0, 43)
            await shows(tab, ROOM)
            first = picture(tab)
            await until(lambda: ImageChops.difference(first, picture(tab)).getbbox(), interval=0.3)

            for size in SCREENS:
                assert tab.fits(*size)
                sides = tab.evaluate("""[".picture", "#demos button"].map((name) => {
                    const { width, height } = document.querySelector(name).getBoundingClientRect();
                    return Math.min(width, height);
                })""")
                assert sides[0] > 0.45 * min(size) and sides[1] >= 44, size
            tab.fits(800, 600)

            tab.tap("button", "Every pixel")
            await shows(tab, ROAD)
            assert programs(left)[-1] == "segmentation"
            for key in ("ArrowDown", "Enter"):
                tab.press(key)
            await until(lambda: programs(left)[-1] == "pose_detection")
            for key in ("ArrowRight", "2"):
                tab.press(key)
            tab.see("No picture while the board measures its speed.")
            await grabbing(left, 0)

            await cable.aclose()
            tab.see("Reconnecting")
            await cable.enter_async_context(network(port, links["visitor_url"]))
            tab.wait("!document.body.innerText.includes('Reconnecting')")
            tab.tap("nav button", "Left")
            await shows(tab, ROOM)
            assert all(url.startswith((link, "data:")) for url in tab.requests)


async def test_staff_see_every_picture_and_each_alarm(booth):
    left, right = await booth.board(), await booth.board("uz3eg", "no-monitor")
    booth.write((left.ssh, "facedetect"), (right.ssh, "segmentation"))
    async with serving("show", booth.path, "--web") as links:
        with browse(links["url"]) as tab:
            for words in ("2 of 2 playing", "FPS", "°C", "Visitors can get into"):
                tab.see(words)
            await shows(tab, ROOM, 0)
            await shows(tab, ROAD, 1)
            assert "needs a person" not in tab.text
            await left.inject("no-monitor")
            tab.see("Left needs a person. Its monitor has gone.")
            assert all(tab.fits(*size) for size in SCREENS)
            tab.fits(800, 600)

            tab.tap(".tile", "Right")
            await grabbing(left, 0)
            tab.press("Escape")
            await shows(tab, ROOM, 0)
            await right.inject("network-down")
            tab.see("STALE")
            tab.wait("document.querySelectorAll('figcaption')[1].innerText")
            await right.clear("network-down")
            await shows(tab, ROAD, 1)

            # The enlarged board leaves the show, and a finger has no Esc.
            tab.tap(".tile", "Right")
            tab.wait("document.querySelector('.tile').hidden")
            booth.write((left.ssh, "facedetect"))
            tab.wait("!document.querySelector('.tile').hidden")


async def test_run_shows_a_real_x_screen_with_its_rate(monkeypatch):
    monkeypatch.setenv("DPUDECK_PASSWORD", PASSWORD)
    with real_screen() as screen:
        async with real_server("sshd") as (address, root):
            screen.attach(root)
            async with serving("run", "facedetect", "--board", address, "--web") as links:
                assert list(links) == ["event", "url"]
                with browse(links["url"]) as tab:
                    for words in ("Face detection", "frames per second", "the demo's own figure"):
                        tab.see(words)
                    for name, colour in (("red", (255, 0, 0)), ("blue", (0, 0, 255))):
                        screen.paint(name)
                        await shows(tab, colour)


async def test_look_over_serial_says_when_it_has_ended(booth):
    sim = await booth.board()
    with contextlib.ExitStack() as browser:
        async with serving("look", "--board", sim.serial, "--listen", "localhost") as links:
            tab = browser.enter_context(browse(links["url"].replace("localhost", "127.0.0.1")))
            tab.see("No demo")
            await shows(tab, (0x0B, 0x10, 0x20))
            tab.wait("document.querySelector('[data-state=live]') != null")
        tab.see("The connection is lost")
    await grabbing(sim, 0)
