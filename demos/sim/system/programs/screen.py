"""The programs that talk to X: xrandr, xset, and GStreamer grabbing the screen."""

from __future__ import annotations

import os
import sys
import time

from . import board
from .board import fail, faulty

MODE = f"{board.RAM}/mode"
BLANKING = f"{board.RAM}/blanking"
MODES = ("1920x1080", "1280x720", "1024x768", "800x600", "640x480")
WITH_NO_MONITOR = "1024x768"


def _size() -> str:
    connected = board.read(board.MONITOR) == "connected"
    return board.read(MODE) or (MODES[0] if connected else WITH_NO_MONITOR)


def xrandr() -> None:
    if not board.has_display():
        fail(f"Can't open display {os.environ.get('DISPLAY', '')}")
    connected = board.read(board.MONITOR) == "connected"
    offered = MODES[: 2 if faulty("few-modes") else None] if connected else ()
    current = _size()
    if "--mode" in sys.argv:
        wanted = sys.argv[sys.argv.index("--mode") + 1]
        if wanted not in offered:
            fail(f"xrandr: cannot find mode {wanted}")
        board.write(MODE, wanted)
    else:
        size = current.replace("x", " x ")
        print(f"Screen 0: minimum 320 x 200, current {size}, maximum 4096 x 4096")
        turns = "(normal left inverted right x axis y axis)"
        state = f"connected {current}+0+0 {turns} 527mm x 296mm"
        print(f"DP-1 {state if connected else f'disconnected {turns}'}")
        for mode in offered:
            in_use, preferred = "*" if mode == current else " ", "+" if mode == MODES[0] else " "
            print(f"   {mode:<12}  60.00{in_use}{preferred}")


def xset() -> None:
    """Knows the screen saver and DPMS, of which either can darken the monitor."""
    import json

    if faulty("no-xset"):
        fail("sh: xset: command not found", 127)
    if not board.has_display():
        fail(f'xset:  unable to open display "{os.environ.get("DISPLAY", "")}"')
    state = {"timeout": 600, "dpms": "Enabled", "saver": "off", "monitor": "On"}
    state.update(json.loads(board.read(BLANKING) or "{}"))
    options: dict[str, dict[str, object]] = {
        "s off": {"timeout": 0},
        "s activate": {"saver": "on"},
        "s reset": {"saver": "off", "monitor": "On"},
        "-dpms": {"dpms": "Disabled", "monitor": "On"},
        "dpms force on": {"dpms": "Enabled", "monitor": "On"},
        "dpms force off": {"dpms": "Enabled", "monitor": "Off"},
    }
    words = " ".join(sys.argv[1:])
    if words == "q":
        print(state)
        return
    while words:
        option = next((each for each in options if f"{words} ".startswith(f"{each} ")), "")
        if not option:
            fail(f"xset:  unknown option {words.split()[0]}", 0)
        state.update(options[option])
        words = words[len(option) + 1 :]
    board.write(f"{BLANKING}.{os.getpid()}", json.dumps(state))
    os.replace(f"{board.ROOT}{BLANKING}.{os.getpid()}", board.ROOT + BLANKING)


def gst_launch() -> None:
    """Streams what the machine draws. Like the images' own, it reads the screen's size once."""
    import re

    pipeline = " ".join(sys.argv[1:])
    if "ximagesrc" not in pipeline or faulty("no-ximagesrc"):
        fail('WARNING: erroneous pipeline: no element "ximagesrc"')
    if not board.has_display():
        element = "/GstPipeline:pipeline0/GstXImageSrc:ximagesrc0"
        fail(f"ERROR: from element {element}: Could not open X display for reading", 255)
    caps = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", pipeline)}
    wide, tall = map(int, _size().split("x"))
    width, period = caps.get("width", wide), 1 / caps.get("framerate", 25)
    while board.has_display():
        jpeg = _frame(width, width * tall // wide)
        head = b"--ThisRandomString\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
        sys.stdout.buffer.write(head % len(jpeg) + jpeg + b"\r\n")
        sys.stdout.buffer.flush()
        time.sleep(period - time.time() % period)
    fail('XIO:  fatal IO error 11 (Resource temporarily unavailable) on X server ":0.0"')


def _frame(width: int, height: int) -> bytes:
    import contextlib
    import re

    pid, _, program = board.read(board.WINDOW).partition(" ")
    try:
        os.kill(int(pid), 0)
    except (OSError, ValueError):
        return drawn_frame("", width, height)
    # A Python program has a picture of its own.
    with contextlib.suppress(OSError), open(f"{board.ROOT}{board.WINDOW}.{pid}", "rb") as file:
        return file.read()
    return drawn_frame(re.sub(r"[^\w-]", "_", program, flags=re.ASCII), width, height)


def drawn_frame(program: str, width: int, height: int) -> bytes:
    """The machine draws each frame once, as it has a library for JPEG and this program has not."""
    number = int(time.time() * 10) % board.FRAMES_A_SCENE if program else 0
    name = f"{program}.{width}.{height}.{number}"
    board.ask_machine(f"draw {name}", f"{board.FRAMES}/{name}")
    with open(f"{board.ROOT}{board.FRAMES}/{name}", "rb") as file:
        return file.read()
