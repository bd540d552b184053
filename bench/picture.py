"""The live picture: its rate and delay, a wall of 24, keys meanwhile, and a serial line.

The real board is OpenSSH in front of GStreamer and a 16-bit Xvfb. It needs root.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from aiohttp import ClientSession
from msgspec.structs import replace

from bench.booth import booth, newest_run, report_delays, until, verdict
from bench.startup import DPUDECK
from bench.terminal import on_terminal
from demos.board.board import open_board
from demos.run.choice import Choice
from demos.run.runner import Runner
from demos.run.watch import watch
from demos.show.file import Role, ShowFile
from demos.show.saving import save_show
from demos.sim import SimulatedBoard, system
from tests.browser import Tab, browse
from tests.demos.link.real_screen import Screen, real_screen
from tests.demos.link.real_server import PASSWORD, real_server

BOARDS, CHANGES, COUNTED = 24, 60, 30
WATCH_ALL = json.dumps({"type": "watch", "boards": [*range(1, BOARDS + 1)]}, separators=",:")
# Fine moving detail in every colour, which costs a terminal more than a camera's picture does.
FILM = """compositor name=mix sink_1::alpha=0.5 ! videoconvert ! ximagesink
videotestsrc is-live=true pattern=colors horizontal-speed=8 ! {0} ! mix.
videotestsrc is-live=true pattern=zone-plate kx2=20 ky2=20 kt=9 ! {0} ! mix.
""".format("video/x-raw,format=I420,width=1024,height=700,framerate=10/1")
# Counts the frames drawn, and notes when the bottom left corner turns light or dark.
PROBE = """{
window.drawn = 0; window.turned = [];
const draw = CanvasRenderingContext2D.prototype.drawImage;
CanvasRenderingContext2D.prototype.drawImage = function (frame, ...rest) {
    draw.call(this, frame, ...rest);
    if (this.canvas.className != "frame") return;
    drawn++;
    if (!window.timing) return;
    const light = this.getImageData(8, frame.height - 8, 1, 1).data[0] > 128;
    if (light != window.light) requestAnimationFrame(() => turned.push(Date.now()));
    window.light = light;
}}"""


@contextlib.asynccontextmanager
async def real_board() -> AsyncIterator[tuple[str, Screen]]:
    os.environ["DPUDECK_PASSWORD"] = PASSWORD
    with real_screen() as screen:
        async with real_server("sshd") as (address, root):
            screen.attach(root)
            with subprocess.Popen(["gst-launch-1.0", "-q", *FILM.split()], env=screen.env) as film:
                try:
                    yield address, screen
                finally:
                    film.terminate()


@contextlib.contextmanager
def serving(*words: object) -> Iterator[tuple[psutil.Process, str]]:
    """Gives the command's process, and its link."""
    command = [DPUDECK, *map(str, words), "--web", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as app:
        assert app.stdout
        link = next(event["url"] for event in map(json.loads, app.stdout) if "url" in event)
        with subprocess.Popen(["cat"], stdin=app.stdout, stdout=subprocess.DEVNULL):
            try:
                yield psutil.Process(app.pid), link
            finally:
                app.send_signal(signal.SIGINT)


def probe(tab: Tab) -> None:
    # Otherwise Chromium would copy every frame to us.
    tab.call("Network.disable")
    tab.fits(1920, 1080)
    tab.evaluate(PROBE)


def frames_a_second(tab: Tab, seconds: float) -> float:
    before, began = tab.evaluate("drawn"), time.monotonic()
    time.sleep(seconds)
    return (tab.evaluate("drawn") - before) / (time.monotonic() - began)


async def stream() -> None:
    async with booth([]), real_board() as (address, screen):
        with serving("run", "facedetect", "--board", address) as (_, link), browse(link) as tab:
            probe(tab)
            tab.see("frames per second")
            tab.wait("drawn > 20")
            rate = frames_a_second(tab, COUNTED)
            width = tab.evaluate("document.querySelector('.frame').width")
            tab.evaluate("window.timing = true; window.light = false")
            delays = []
            for number in range(CHANGES):
                time.sleep(random.uniform(0.2, 0.4))
                began = time.time()
                screen.paint("black" if number % 2 else "white")
                delays.append(tab.wait(f"turned[{number}]") / 1000 - began)
    print(
        f"Frames drawn at {width} wide: {rate:.2f} a second over {COUNTED} s"
        f" = {rate / 9:.2f}x the least of 9 ({verdict(rate >= 9)})"
    )
    middle = statistics.median(delays)
    print(
        f"From X to the page: {middle * 1000:.0f} ms (median of {CHANGES}) = {middle / 0.3:.2f}x"
        f" the limit of 0.3 s ({verdict(middle < 0.3)}); {max(delays) * 1000:.0f} ms at worst"
    )


def write_show(path: Path, addresses: Sequence[str]) -> None:
    role = Role(address="", duration="8 h", demos=("facedetect", "segmentation"))
    roles = (replace(role, name=f"B{n:02}", address=it) for n, it in enumerate(addresses))
    save_show(path, ShowFile(boards=tuple(roles)))


@contextlib.asynccontextmanager
async def watched_wall(link: str, sims: Sequence[SimulatedBoard]) -> AsyncIterator[None]:
    """Enters once every picture is live, and the simulated boards have drawn all their frames.

    The boards leave Chromium little processor, so a viewer that draws nothing takes the full load.
    """
    taken = 0

    async def take_frames() -> None:
        nonlocal taken
        origin = f"http://{urlsplit(link).netloc}"
        async with ClientSession() as web, web.ws_connect(f"{link}socket", origin=origin) as line:
            await line.send_str(WATCH_ALL)
            async for message in line:
                if isinstance(message.data, bytes):
                    taken += 1
                    await line.send_json({"type": "got", "board": message.data[0]})

    await until(lambda: all(newest_run(sim)["pid"] for sim in sims), 600)
    with browse(link) as tab:
        probe(tab)
        taking = asyncio.create_task(take_frames())
        live = f"document.querySelectorAll('[data-state=live]').length == {BOARDS}"
        await asyncio.to_thread(tab.wait, live, 300)
        await asyncio.sleep(30)
        drawn, taken, began = await asyncio.to_thread(tab.evaluate, "drawn"), 0, time.monotonic()
        yield
        seconds = time.monotonic() - began
        print(
            f"Of {5 * BOARDS} frames a second, one viewer took {taken / seconds:.0f},"
            f" and Chromium drew {(tab.evaluate('drawn') - drawn) / seconds:.0f}"
        )
        taking.cancel()


def stalled_viewer(link: str) -> socket.socket:
    """Asks for every picture, and never reads."""
    place = urlsplit(link)
    line = socket.create_connection((place.hostname, place.port))
    line.sendall(
        f"GET {place.path}socket HTTP/1.1\r\nHost: {place.netloc}\r\nConnection: Upgrade\r\n"
        f"Origin: http://{place.netloc}\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
    )
    assert line.recv(12).endswith(b"101")
    line.sendall(bytes([0x81, 0x80 | len(WATCH_ALL), 0, 0, 0, 0]) + WATCH_ALL.encode())
    return line


async def wall(minutes: float) -> None:
    async with booth(["uz3eg"] * BOARDS, nice=19) as (path, sims):
        write_show(path, [sim.ssh for sim in sims])
        with serving("show", path) as (app, link):
            async with watched_wall(link, sims):
                memory = []
                app.cpu_percent()
                with stalled_viewer(link) as line:
                    for _ in range(round(12 * minutes)):
                        # A pong, so that it is not dropped. This fails if it has been.
                        line.sendall(bytes([0x8A, 0x80, 0, 0, 0, 0]))
                        await asyncio.sleep(5)
                        memory.append(app.memory_info().rss / 1e6)
                share, sixth = app.cpu_percent(), len(memory) // 6
    early, late = statistics.mean(memory[sixth : 2 * sixth]), statistics.mean(memory[-sixth:])
    print(
        f"A wall of {BOARDS} over {minutes:g} min: {share:.1f}% of one core"
        f" ({verdict(share < 100)})\n"
        f"Memory, last sixth / second sixth: {late:.1f} / {early:.1f} MB = {late / early:.3f}x"
        f" ({verdict(late < 1.05 * early)})"
    )


async def keys() -> None:
    """The first board is the real one. The app goes first, as boards have their own processors."""
    async with booth(["uz3eg"] * (BOARDS - 1), nice=19) as (path, sims):
        for sim in sims:
            system.set_password(sim.root, PASSWORD)
        async with real_board() as (address, _):
            write_show(path, [address, *(sim.ssh for sim in sims)])
            with on_terminal("show", path, "--web") as app:
                await app.press(b"", "Stop serving")
                link = re.findall(r"http://[\d.:]+/[\w-]+/", app.drawn.decode(errors="replace"))[1]
                await app.press(b"\x1b", "▸B00")
                async with watched_wall(link, sims):
                    for thread in (
                        *psutil.Process(app.pid).threads(),
                        psutil.Process().threads()[0],
                    ):
                        os.sched_setscheduler(thread.id, os.SCHED_RR, os.sched_param(1))
                    staff = await app.presses((b"\x1b[C", "▸B01"), (b"\x1b[D", "▸B00"))
                    await app.press(b"k", "Choose a code")
                    await app.press(b"\x1b", "frames per second")
                    visitor = await app.presses((b"2", "▶ Street seg"), (b"1", "▶ Face det"))
    report_delays(f"{BOARDS} boards, key in the staff view", staff, 0.1)
    report_delays(f"{BOARDS} boards, choice in the visitor's menu, with its picture", visitor, 0.1)


async def menu() -> None:
    async with booth([]), real_board() as (address, _):
        for words in (["boards", "--save", "one"], ["run", "facedetect", "--detach"]):
            subprocess.run([DPUDECK, *words, "--board", address], check=True, capture_output=True)
        with on_terminal() as app:
            await app.press(b"", "Your boards")
            await app.press(b"\r", "Running for")
            await asyncio.sleep(5)
            delays = await app.presses((b"\x1b[B", "Two networks"), (b"\x1b[A", "A pruned"))
    report_delays("Key in the demo menu, with its picture", delays, 0.1)


async def serial() -> None:
    async with booth(["uz3eg"]) as (_, (sim,)), open_board(sim.serial) as board:
        runner, stills = Runner(board), []
        await runner.start(Choice("facedetect"))
        for title in ("With no picture", "With the picture"):
            reports, commands = [], []

            async def follow(reports: list[float] = reports) -> None:
                async for _ in watch(runner):
                    reports.append(time.monotonic())

            tasks = [asyncio.create_task(follow())]
            if title == "With the picture":
                watching = board.picture.watch("small", lambda it: stills.append(it.jpeg))
                tasks.append(asyncio.create_task(watching))
            for _ in range(60):
                await asyncio.sleep(random.uniform(0.5, 1.5))
                began = time.monotonic()
                await board.link.run("true")
                commands.append(time.monotonic() - began)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            gap = max(later - earlier for earlier, later in itertools.pairwise(reports[2:]))
            print(
                f"{title}, over serial: a command takes {statistics.median(commands) * 1000:.0f} ms"
                f" (median of 60), {max(commands) * 1000:.0f} ms at worst;"
                f" {len(reports)} rates, at most {gap:.2f} s apart"
            )
    print(f"A still every {(reports[-1] - reports[0]) / sum(map(bool, stills)):.1f} s")


def main() -> None:
    parts = {"stream": stream, "keys": keys, "menu": menu, "serial": serial}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=[*parts, "wall"])
    parser.add_argument("--minutes", type=float, default=30, help="how long the wall is watched")
    options = parser.parse_args()
    for name, part in {**parts, "wall": lambda: wall(options.minutes)}.items():
        if options.part in (None, name):
            asyncio.run(part())


if __name__ == "__main__":
    main()
